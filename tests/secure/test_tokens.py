"""OAUTHBEARER, with tokens from a command."""

import time
from pathlib import Path

import pytest

from tests.e2e.topologies import await_no_lag, numbers
from tests.host.test_processes import AS_PID_1
from tests.secure.topologies import RECORDS, REJECTED, Copy, all_written_by, start_every_command

ISSUER = Path(__file__).parent / "issue_token.py"
LIFE = 4
EXACTLY_ONCE = {"exactly_once": {"interval": "200ms"}}


def with_tokens(broker, kafka, command, properties=None):
    cluster = broker.cluster("TOKEN", properties) | {"oauth": {"command": command}}
    return Copy(kafka, cluster)


def issuer(*lives):
    return ["python3", "-S", ISSUER, *lives]


def issued(folder):
    return (folder / "tokens").read_text().split()


def assert_no_token_in(written, folder):
    claims = {token.split(".")[1] for token in issued(folder)}
    assert claims
    assert not [claim for claim in claims if claim in written]


def test_every_client_signs_in_with_one_run_of_a_slow_command(broker, kafka, run_host, tmp_path):
    # `check --start` gives up sooner than this, once it knows what is wrong.
    slow = ["sh", "-c", '[ -e tokens ] || sleep 3; exec "$@"', "sh", *issuer(600)]
    copy = with_tokens(broker, kafka, slow, {"debug": "all"})

    written = copy.check_every_command(run_host)

    assert len(issued(tmp_path)) == 3
    assert "OAUTHBEARER" in written
    assert_no_token_in(written, tmp_path)


def test_a_run_outlives_its_tokens_where_a_stale_one_is_refused(
    broker, kafka, start_host, tmp_path
):
    """One wait serves four hosts. As PID 1, a host reaps every process but the command."""
    honest = with_tokens(broker, kafka, issuer(LIFE))
    journalled = with_tokens(broker, kafka, issuer(LIFE))
    stale = with_tokens(broker, kafka, issuer(2 * LIFE, 3600))
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    faltering = with_tokens(broker, kafka, ["env", "-C", elsewhere, *issuer(LIFE)])
    runs = {
        honest: start_host(honest.topology, wrapper=AS_PID_1),
        journalled: start_host(journalled.topology | EXACTLY_ONCE),
        stale: start_host(stale.topology),
        faltering: start_host(faltering.topology),
    }
    for copy, host in runs.items():
        await_no_lag(host, kafka, copy.source)
    signed_in = time.monotonic()

    (elsewhere / "broken").touch()
    runs[faltering].wait_for_log("no valid token, because .* the identity service is away")
    kafka.produce(faltering.source, numbers(100, 110))
    (elsewhere / "broken").unlink()

    runs[stale].wait_for_log("authentication failed with Kafka.*invalid_token")
    runs[honest].wait_until(lambda: time.monotonic() > signed_in + 3 * LIFE, "three lifetimes")
    for copy in (honest, journalled, stale):
        kafka.produce(copy.source, numbers(100, 110))

    for copy in (honest, journalled, faltering):
        await_no_lag(runs[copy], kafka, copy.source)
        assert set(copy.values(copy.target)) == {*RECORDS, *numbers(100, 110)} - {REJECTED}
    assert stale.lag == 10
    for copy in (honest, journalled):
        assert "authentication" not in runs[copy].log
        assert "token command" not in runs[copy].log
    runs[faltering].stop()
    assert_no_token_in(all_written_by(runs[faltering]), elsewhere)
    assert_no_token_in("".join(host.log for host in runs.values()), tmp_path)


TOKEN = "dG9rZW4.hidden-horse"
FAILURES = {
    "echo no credentials found >&2; exit 3": "exited with status 3: no credentials found",
    'echo "$T"; echo "so far: $T" >&2; kill -9 $$': "was killed by SIGKILL: so far: [redacted]",
    'echo "$T"': "printed no JSON object",
    'yes "$T"': "printed more than 64 KiB",
    "sleep 600 & sleep 600": "did not finish in 2s",
}


def test_a_command_that_fails_stops_every_command_and_says_how(broker, kafka, start_host):
    topology, started = Copy(kafka, {}).topology, []
    for script, how in FAILURES.items():
        oauth = {"oauth": {"command": ["sh", "-c", script], "timeout": "2s"}}
        failing = topology | {"kafka": broker.cluster("TOKEN") | oauth}
        hosts = start_every_command(start_host, failing, env={"T": TOKEN})
        hosts.append(start_host(failing | EXACTLY_ONCE, env={"T": TOKEN}))
        started += [(host, how) for host in hosts]

    for host, how in started:
        written = all_written_by(host.finish(1))
        assert f"the token command `sh` {how}" in written
        assert "hidden-horse" not in written


def test_a_missing_program_and_a_missing_command_are_named(broker, kafka, run_host):
    topology = with_tokens(broker, kafka, ["./absent"]).topology
    assert "`./absent` cannot be run: No such file" in run_host(topology, code=1).log

    sasl = {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER"}
    topology["kafka"] = broker.cluster("TOKEN", sasl)
    assert "OAUTHBEARER needs tokens: add `oauth" in run_host(topology, code=2).log


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_running_command_and_its_children_end_with_the_host(broker, kafka, start_host, ending):
    host = start_host(with_tokens(broker, kafka, ["sh", "-c", "sleep 601 & wait"]).topology)
    host.wait_until(lambda: len(host.children("sleep 601")) == 2, "the command and its child")

    getattr(host, ending)()

    host.assert_no_process_left()


def test_a_local_run_needs_no_token(broker, kafka, run_host, tmp_path):
    copy = with_tokens(broker, kafka, ["./absent"])
    (tmp_path / "feed").write_text("one\n")

    host = run_host(copy.topology, "--local", "--feed", f"{copy.source}=feed")

    assert host.summary["sinks"]["out"]["written"] == 1
