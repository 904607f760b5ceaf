"""A registry that is away, that refuses, or that wants TLS."""

import base64
import json
import ssl
from urllib.parse import quote

import pytest

from tests.e2e.topologies import await_commit, group_of, holder, pipeline, rows, totals
from tests.formats.samples import (
    DEAD,
    USER,
    avro,
    framed,
    letter_errors,
    record,
    saved,
    user,
    writing,
)
from tests.secure.broker import KEY_PASSWORD, certify
from tests.secure.topologies import all_written_by
from tests.support import Registry, free_port

PASSWORD = "Zq7-horse/staple@9,x"
LATER = record("User", id="long", name="string", more=("int", 0))
OUTAGES = [
    ((503, {"error_code": 50004, "message": "no leader"}), "503.*no leader"),
    ((200, "<html>back soon</html>"), "not a registry's"),
    ((404, "<html>no such page</html>"), "404"),
    ((401, ""), "401"),
    ((403, ""), "403"),
]


def reading(kafka, topic, registry, **spout):
    spout = {"format": {"avro": {"registry": registry}}, "outputs": ["value.id"], **spout}
    return pipeline(kafka, topic, dead_letters=DEAD, retry={"attempts": 1}, **spout)


def one_user(kafka, registry):
    topic = kafka.new_topic()
    kafka.produce(topic, [framed(registry.add("users", USER), avro(USER, user(1)))])
    return topic


@pytest.mark.parametrize(("trouble", "said"), OUTAGES)
def test_an_outage_is_waited_out_and_is_no_bad_record(kafka, stand_in, start_host, trouble, said):
    topic = one_user(kafka, stand_in)
    host = start_host(reading(kafka, topic, stand_in.url))
    host.wait_until(lambda: rows(host), "the first record")

    stand_in.trouble = trouble
    later = framed(stand_in.add("users", LATER), avro(LATER, user(2)))
    kafka.produce(topic, [later, framed(1, avro(USER, user(3)))])
    host.wait_for_log(f"cannot reach the schema registry at {stand_in.url}: .*{said}")
    stand_in.trouble = None

    await_commit(host, kafka, topic, {0: 3})
    assert rows(host.stop()) == [{"id": 1}, {"id": 2}, {"id": 3}]
    assert totals(host, "read", "failed", "dead") == (3, 0, 0)
    assert host.log.count("the outage is over") == 1


def test_a_schema_is_fetched_once_and_a_broken_one_is_named(kafka, stand_in, run_host):
    topic, broken = one_user(kafka, stand_in), stand_in.add("broken", {"type": "recrod"})
    kafka.produce(topic, [framed(broken, b""), framed(1, avro(USER, user(2)))])

    host = run_host(reading(kafka, topic, stand_in.url), "--until-end")

    assert rows(host) == [{"id": 1}, {"id": 2}]
    assert f"schema {broken} is not valid" in letter_errors(host)[1]
    assert stand_in.requests.count("GET /schemas/ids/1") == 1


def test_a_waiting_source_commits_rebalances_and_stops(kafka, stand_in, start_host, tmp_path):
    topic, first = kafka.new_topic(), stand_in.add("names", '"string"')
    kafka.produce(topic, [framed(first, avro("string", "held"))])
    topology = reading(kafka, topic, stand_in.url, outputs=["value"], bolt=holder("held"))
    host = start_host(topology)
    host.wait_until(lambda: rows(host), "the held record")
    stand_in.trouble = (500, "")
    kafka.produce(topic, [framed(2, b"")])
    host.wait_for_log("cannot reach the schema registry")

    (tmp_path / "release").touch()
    await_commit(host, kafka, topic, {0: 1})
    topology["sinks"]["out"]["file"]["path"] = "other.jsonl"
    other = start_host(topology | {"name": "other"})
    host.wait_until(lambda: sorted(kafka.assignments(group_of(topic))) == [[], [0]], "a rebalance")

    other.stop()
    assert letter_errors(host.stop()) == {}
    assert kafka.committed(group_of(topic), topic) == {0: 1}


def test_an_address_that_is_down_is_passed_over_or_named(kafka, stand_in, run_host):
    topic, down = one_user(kafka, stand_in), f"http://127.0.0.1:{free_port()}"

    host = run_host(reading(kafka, topic, f"{down}, {stand_in.url}/"), "--until-end")
    check = run_host(reading(kafka, topic, down), "--start", command="check", code=1)

    assert rows(host) == [{"id": 1}]
    assert f"in: cannot reach the schema registry at {down}: Connection refused" in check.log


@pytest.mark.parametrize("trouble", [(200, "<html>back soon</html>"), (404, "")])
def test_an_address_at_which_no_registry_answers_is_passed_over(kafka, stand_in, run_host, trouble):
    with Registry() as proxy:
        proxy.trouble = trouble
        topology = reading(kafka, one_user(kafka, stand_in), f"{proxy.url},{stand_in.url}")

        assert rows(run_host(topology, "--until-end")) == [{"id": 1}]


def test_linkedins_404_is_an_outage_if_a_known_schema_is_gone_too(kafka, stand_in, start_host):
    topic = kafka.new_topic()
    old, new = (stand_in.add_linkedin(json.dumps(schema)) for schema in (USER, LATER))
    kafka.produce(topic, [b"\0" + old + avro(USER, user(1))])
    format = {"avro": {"registry": stand_in.url, "framing": "linkedin"}}
    host = start_host(reading(kafka, topic, stand_in.url, format=format))
    host.wait_until(lambda: rows(host), "the first record")

    stand_in.trouble = (404, "")
    kafka.produce(topic, [b"\0" + new + avro(LATER, user(2)), bytes(17)])
    host.wait_for_log("cannot reach the schema registry")
    stand_in.trouble = None

    await_commit(host, kafka, topic, {0: 3})
    assert rows(host.stop()) == [{"id": 1}, {"id": 2}]
    assert list(letter_errors(host)) == [2]


def test_a_check_finds_a_url_with_the_wrong_path(kafka, stand_in, run_host):
    topology = reading(kafka, kafka.new_topic(), f"{stand_in.url}/wrong")

    check = run_host(topology, "--start", command="check", code=1)

    assert f"registry at {stand_in.url}/wrong: asked for its kinds of schema" in check.log


@pytest.mark.parametrize("exactly_once", [False, True])
def test_a_sink_waits_for_its_registry(kafka, stand_in, start_host, tmp_path, exactly_once):
    target, stand_in.trouble = kafka.new_topic(), (429, "")
    to_avro = {"avro": {"registry": stand_in.url, "schema": saved(tmp_path, USER)}}
    topology = writing(kafka, [user(1)], {"topic": target}, format=to_avro)
    topology["exactly_once"] = exactly_once and {"topic": f"{target}-journal", "interval": "50ms"}

    stopped = start_host(topology | {"drain_timeout": "100ms"}, "--until-end")
    stopped.wait_for_log("out: cannot reach the schema registry")
    stopped.stop()
    host = start_host(topology, "--until-end")
    host.wait_for_log("out: cannot reach the schema registry")
    stand_in.trouble = None

    assert letter_errors(host.finish()) == {}
    assert [each.value() for each in kafka.consume(target)] == [framed(1, avro(USER, user(1)))]


def with_password(url, form):
    return {
        "keys": {"url": url, "username": "app", "password": PASSWORD},
        "variable": {"url": url, "username": "app", "password": "${WORD}"},
        "url": url.replace("//", f"//app:{quote(PASSWORD, safe='')}@"),
        "unescaped": url.replace("//", f"//app:{PASSWORD}@"),
        "no scheme": url.replace("http://", f"app:{PASSWORD}@"),
        "cut short": {"url": url, "user": "app", "pass": PASSWORD},
        "misspelt": {"url": url, "username": "app", "pasword": PASSWORD},
    }[form]


def assert_no_password(*hosts):
    written = "".join(map(all_written_by, hosts))
    assert "horse" not in written
    assert base64.b64encode(f"app:{PASSWORD}".encode()).decode() not in written


@pytest.mark.parametrize("form", ["keys", "variable", "url"])
def test_credentials_are_sent_and_never_shown(kafka, run_host, form):
    options = {"env": {"WORD": PASSWORD}}
    with Registry("app:another") as stand_in:
        access = with_password(stand_in.url, form)
        topology = reading(kafka, one_user(kafka, stand_in), access)
        sink = writing(kafka, [user(1)], {"topic": kafka.new_topic()})
        sink["sinks"]["out"]["format"] = {"avro": {"registry": access}}
        refused = [
            run_host(topology, "--log-level", "debug", code=1, **options),
            run_host(topology, "--start", command="check", code=1, **options),
            run_host(sink, code=1, **options),
        ]
        stand_in.credentials = f"app:{PASSWORD}"
        host = run_host(topology, "--until-end", "--log-level", "debug", **options)

    for each in refused:
        assert f"authentication failed with the schema registry at {stand_in.url}" in each.log
    assert rows(host) == [{"id": 1}]
    assert_no_password(host, *refused)


def test_a_long_error_is_not_cut_in_the_middle_of_a_password(kafka, run_host):
    with Registry() as stand_in:
        access = {"url": stand_in.url, "username": "app", "password": PASSWORD}
        topology = reading(kafka, one_user(kafka, stand_in), access)
        # The host shows 500 characters of the message.
        stand_in.trouble = 401, {"error_code": 401, "message": "x" * 494 + PASSWORD}
        host = run_host(topology, "--start", command="check", code=1)

    assert "x" * 494 in host.log
    assert "x" + PASSWORD[:6] not in host.log


@pytest.mark.parametrize("form", ["unescaped", "no scheme", "cut short", "misspelt"])
def test_an_error_in_the_file_shows_no_password(kafka, run_host, form):
    topology = reading(kafka, "users", with_password("http://127.0.0.1:1", form))

    assert_no_password(run_host(topology, command="check", code=2))


def test_tls_takes_an_own_authority_and_a_client_certificate(kafka, run_host, tmp_path):
    certify(tmp_path, "ca")
    certify(tmp_path, "server", "ca")
    certify(tmp_path, "client", "ca", KEY_PASSWORD)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "ca.crt")
    context.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    identity = {"cert": "client.crt", "key": "client.key", "key_password": KEY_PASSWORD}

    with Registry(tls=context) as stand_in:
        topic = one_user(kafka, stand_in)

        def run(code, **keys):
            topology = reading(kafka, topic, {"url": stand_in.url, **keys})
            return run_host(topology, "--until-end", code=code)

        assert "certificate verify failed" in run(1, **identity).log
        assert "certificate required" in run(1, ca="ca.crt").log
        assert "key_password" in run(2, **identity | {"key_password": "wrong"}).log
        assert "private key of `cert`" in run(2, cert="client.crt", key="server.key").log
        assert rows(run(0, ca="ca.crt", **identity)) == [{"id": 1}]
