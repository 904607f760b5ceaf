"""`status`, `tap` and the other commands, from the outside."""

import json
import os
import pty
import re
import signal
import socket
import stat
import subprocess

from tests.host.topologies import DEAD, await_rows, chain, step
from tests.observe.watching import (
    HOSTILE,
    SHOWN,
    await_socket,
    command,
    keyed_lines,
    planted,
    start_command,
    status,
)
from tests.support import json_lines, polybolt_binary

SECRET = 'horse"battery'


def write(host, lines):
    host.process.stdin.write("".join(f"{line}\n" for line in lines).encode())
    host.process.stdin.flush()


def test_hostile_text_stays_text_and_secrets_stay_hidden(start_endless):
    bolt = planted(reject="bad", error=f"{HOSTILE} {SECRET}")
    topology = chain({"dead_letters": DEAD}, step=bolt)
    topology["kafka"] = {"brokers": "127.0.0.1:1", "properties": {"sasl.password": SECRET}}
    host = start_endless(topology, ["bad", "good"], arguments=["--log-format", "json"])
    await_rows(host, 1)

    table, as_json = command(host, "status", "test"), command(host, "status", "test", "--json")
    with start_command(host, "tap", "test", "step", "--count", 1) as tap:
        host.wait_until(lambda: write(host, [f"{HOSTILE} {SECRET}"]) or tap.poll() == 0, "the tap")
        tapped = tap.stdout.read()

    assert f"{SHOWN} [redacted]" in table
    assert json.loads(as_json)["errors"][0]["text"].endswith(f"{SHOWN} [redacted]")
    assert json.loads(tapped)["value"] == f"{HOSTILE} [redacted]"
    entries = json_lines(host.stop().files / "stderr")
    assert any(f"{HOSTILE} [redacted]" in entry["message"] for entry in entries)
    assert {"time", "level", "component", "message"} <= {key for each in entries for key in each}
    for text in table, as_json, tapped, host.log:
        assert text.replace("\n", "").isprintable()
        assert "battery" not in text


def test_what_a_dying_bolt_printed_is_logged_and_kept_out_of_reports(start_endless):
    host = start_endless(chain(step=planted(die="private")), ["private"])
    host.wait_for_log("working on private")

    errors = host.wait_until(lambda: status(host)["errors"], "the crash in a report")

    assert "status 3" in str(errors)
    assert "private" not in str(errors)


def test_mistakes_are_named_and_harm_nothing(start_endless):
    host = start_endless(chain(step=step()), ["a"])
    await_rows(host, 1)
    [path] = host.runtime_dir.glob("test/*/control")
    modes = [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)]
    assert modes == [0o600, 0o700]

    for arguments, code, message in [
        (["status", "tset"], 1, "no topology named `tset` is running; these are: test"),
        (["status", "../test"], 1, "no topology named"),
        (["status", "test", "--host", "0"], 2, f"no host 0 here; it has: {host.pid}-"),
        (["scale", "test", "stop", 2], 2, "test has no bolt named `stop`; it has: step"),
        (["scale", "test", "step", 0], 2, "0 is not in 1..=4096"),
        (["restart", "test", "in"], 2, "no bolt named `in`"),
        (["pause", "test", "step"], 2, "no spout named `step`; it has: in"),
        (["tap", "test", "step", "--stream", "x"], 2, "no stream named `x`; it has: default"),
    ]:
        assert message in command(host, *arguments, code=code)
    for request, answer in [
        (b'{"version": 2, "request": {}}\n', "version 1 of the control protocol, not 2"),
        (b"\xff" * 20_000, "cannot read the request"),
    ]:
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(path))
            client.sendall(request)
            assert answer in client.recv(1000).decode()

    assert status(host)["spouts"]["in"]["acked"] == 1
    host.kill()
    assert "nor is any other" in command(host, "status", "test", code=1)


def test_hosts_of_one_name_are_told_apart(start_endless, tmp_path):
    # Far too long for a socket's address.
    env = {"POLYBOLT_RUNTIME_DIR": str(tmp_path / ("long" * 40))}
    first, second = hosts = [start_endless(chain(step=step()), [n], env=env) for n in "ab"]
    await_rows(first, 2)

    def ask(*arguments, code=0):
        return command(first, *arguments, code=code, env=env)

    def each(read):
        reports = map(json.loads, ask("status", "test", "--json").splitlines())
        found = {report["host"]["pid"]: read(report) for report in reports}
        return [found[host.pid] for host in hosts]

    assert "choose one with --host, or all with --all" in ask("pause", "test", code=2)
    ask("scale", "test", "step", 2, "--host", second.pid)
    ask("pause", "test", "--all")

    assert each(lambda report: report["bolts"]["step"]["parallelism"]) == [1, 2]
    assert each(lambda report: report["spouts"]["in"]["state"]) == ["paused", "paused"]


def test_a_tap_that_nobody_reads_holds_nothing_up_and_watching_ends_with_the_run(start_endless):
    host = start_endless(chain(), ["a"])
    await_socket(host)
    with (
        start_command(host, "tap", "test", "in", "--rate", 1000) as tap,
        start_command(host, "status", "test", "--watch", "--json") as watch,
    ):
        try:
            os.set_blocking(tap.stdout.fileno(), False)
            host.wait_until(lambda: write(host, ["b"]) or tap.stdout.buffer.read(), "the tap")
            tap.send_signal(signal.SIGSTOP)
            write(host, ["x" * 100_000] * 200)
            reports = map(json.loads, watch.stdout)
            next(report for report in reports if report["sinks"]["out"]["written"] > 201)
            host.stop()
            assert watch.wait(30) == 0
        finally:
            tap.kill()
            watch.kill()


def test_watch_restarts_the_bolts_whose_code_changed(start_endless, tmp_path):
    source = (
        "from polybolt import Bolt\nfrom lib.shared import MARK\n"
        "class Step(Bolt):\n    def process(self, tup): self.emit([tup['value'] + MARK + {!r}])\n"
        "Step().run()\n"
    )
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/shared.py").write_text("MARK = '-'")
    for name in "ab":
        (tmp_path / f"{name}.py").write_text(source.format(name))
    topology = chain(a={"command": "python3 a.py"}, b={"command": "python3 b.py"})
    host = start_endless(topology, ["x"], arguments=["--watch"])
    await_rows(host, 1)

    def await_output(value):
        def comes():
            write(host, ["x"])
            return json_lines(tmp_path / "out.jsonl")[-1]["value"] == value

        host.wait_until(comes, value)

    [untouched] = host.children("b.py")
    (tmp_path / "saved").write_text(source.format("A"))
    (tmp_path / "saved").replace(tmp_path / "a.py")
    await_output("x-A-b")
    assert host.children("b.py") == [untouched]

    (tmp_path / "lib/shared.py").write_text("MARK = '++'")
    await_output("x++A++b")

    (tmp_path / "b.py").write_text("this is not Python")
    host.wait_for_log("b: was not restarted")
    done = len(json_lines(tmp_path / "out.jsonl"))
    write(host, ["y"])
    await_rows(host, done + 1)
    await_output("x++A++b")
    assert host.log.count("its files have changed") == 4


def test_a_run_with_an_end_shows_a_bar_on_a_terminal_alone(given, run_host):
    given(keyed_lines(150))
    host = run_host(chain(step=planted(sleep=0.001)))
    assert "%" not in host.log
    host.topology.write_text(host.topology.read_text().replace("0.001", "0.02"))

    screen, terminal = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "POLYBOLT_RUNTIME_DIR": str(host.runtime_dir)}
    with subprocess.Popen(
        [polybolt_binary(), "run", host.topology], stderr=terminal, env=env
    ) as run:
        assert run.wait(60) == 0
    shown = os.read(screen, 1 << 16).decode(errors="replace")
    os.close(screen)
    os.close(terminal)

    assert re.search(r" [1-9]\d?% \d+ records, \d+/s, \w+ left", shown), shown
    assert re.search(r"\x1b\[2K\S+ INFO  in: read 150, acked 150, .*\s*$", shown), shown
