"""Scaling and restarting bolts under load, by hand and by `auto`."""

import contextlib
import itertools
import threading

import pytest

from tests.host.topologies import BOLTS, both_dialects, chain, numbers, rows, spout_totals, values
from tests.observe.watching import command


def stamp(library="polybolt", **settings):
    program = ["python3", BOLTS / "stamp.py"]
    outputs = ["value", "key", "stamp"]
    return {"command": program, "env": {"LIBRARY": library}, "outputs": outputs, **settings}


def steer(host, verb, *arguments, code=0):
    return command(host, verb, "test", *arguments, code=code)


def await_stamp(host, **wanted):
    def seen():
        return any(wanted.items() <= row["stamp"].items() for row in rows(host))

    host.wait_until(seen, f"a row stamped {wanted}")


@pytest.fixture
def under_load(start_endless, tmp_path):
    """Keeps a host's input full, then ends it, and checks that each number came out once."""

    @contextlib.contextmanager
    def run(topology):
        (tmp_path / "version").write_text("first")
        host = start_endless(topology, [])
        enough, sent = threading.Event(), itertools.count()

        def feed():
            with contextlib.suppress(BrokenPipeError, ValueError), host.process.stdin as stdin:
                while not enough.wait(0.02):
                    stdin.write("".join(f"{n}\n" for n in itertools.islice(sent, 10)).encode())
                    stdin.flush()

        threading.Thread(target=feed, daemon=True).start()
        await_stamp(host)
        yield host
        enough.set()
        host.finish(timeout=120)
        assert sorted(values(host), key=int) == numbers(next(sent))
        assert spout_totals(host, "failed") == (0,)

    return run


@both_dialects
def test_restarting_and_scaling_under_load_lose_and_repeat_nothing(under_load, library):
    by_key = [{"from": "spread", "grouping": {"fields": ["key"]}}]
    keyed = stamp(library, parallelism=2, inputs=by_key, config={"seconds": 0.004})

    with under_load(chain(spread=stamp(library), keyed=keyed)) as host:
        assert "has 3 tasks" in steer(host, "scale", "spread", "3")
        (host.folder / "version").write_text("second")
        assert "has restarted 2 tasks" in steer(host, "restart", "keyed")
        await_stamp(host, version="second", task=2)
        steer(host, "scale", "keyed", "4")
        # The plan's own ids end at 5, and `spread` has taken the next two.
        await_stamp(host, task=9, peers=4)
        steer(host, "restart", "spread")
        steer(host, "scale", "spread", "1")
        steer(host, "scale", "keyed", "3")
        await_stamp(host, peers=3)
        assert len(host.children("stamp.py")) == 4

    history = sorted(rows(host), key=lambda row: (row["key"], row["stamp"]["at"]))
    for _, of_key in itertools.groupby(history, lambda row: row["key"]):
        owners = [pid for pid, _ in itertools.groupby(row["stamp"]["pid"] for row in of_key)]
        assert len(owners) == len(set(owners)), "a key went back to a process that it had left"


def test_the_old_process_stays_when_the_new_one_never_gets_ready(under_load):
    troubles = {
        "unloadable": "no module named sorcery",
        "fatal": "the licence has expired",
        "hanging": "`startup_timeout`",
    }
    with under_load(chain(step=stamp(startup_timeout="4s"))) as host:
        for version, words in troubles.items():
            (host.folder / "version").write_text(version)
            refusal = steer(host, "restart", "step", code=1)
            assert "keeps its old processes" in refusal
            assert words in refusal
        assert len(host.children("stamp.py")) == 1

    assert len({row["stamp"]["pid"] for row in rows(host)}) == 1


def test_a_direct_subscriber_is_not_scaled(start_endless, tmp_path):
    (tmp_path / "version").write_text("first")
    direct = stamp(inputs=[{"from": "sender", "grouping": "direct"}])
    host = start_endless(chain(sender=stamp(), receiver=direct), [])
    host.wait_until(lambda: host.children("stamp.py"), "a process")

    assert "it has a `direct` input" in steer(host, "scale", "receiver", "2", code=1)


@pytest.mark.parametrize("knob", ["parallelism", "concurrency"])
def test_auto_grows_a_waiting_bolt_up_to_its_bound(under_load, knob):
    waiting = stamp(config={"seconds": 0.005}, **{knob: "auto", f"max_{knob}": 3})

    with under_load(chain(step=waiting)) as host:
        host.wait_for_log(f"`{knob}: auto` goes to 2")
        if knob == "parallelism":
            await_stamp(host, peers=2)

    assert "goes to 4" not in host.log
