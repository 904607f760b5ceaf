"""What Storm's real clients do by habit or by accident. Storm dies of most of it."""

import textwrap

import pytest

from tests.support import json_lines

LINES = ["one", "two", "three"]
PYSTORM = "from pystorm import Bolt\nclass It(Bolt):\n{}\nIt().run()\n"
STORM_PY = "import os, storm\nclass It(storm.Bolt):\n{}\nIt().run()\n"
STORM_JS = "class It extends require('./storm').BasicBolt {{\n{}\n}}\nnew It().run();\n"
JS_SPOUT = STORM_JS.replace("BasicBolt", "Spout")
RELAY = "def process(self, tup): self.emit([tup.values[0]])"


@pytest.fixture
def program(workspace):
    """Puts a class's body in a template, and returns a component that runs it."""

    def write(template, body, name="it", **keys):
        interpreter = "node" if "require(" in template else "python3"
        (workspace.folder / name).write_text(
            template.format(textwrap.indent(textwrap.dedent(body), "    "))
        )
        return {"command": [interpreter, name], "cwd": workspace.folder, **keys}

    return write


@pytest.fixture
def topology(tmp_path):
    """Lines, with the attempt, through the bolt `it` to a file."""

    def build(bolt, fields=("value", "attempt"), **others):
        (tmp_path / "lines.txt").write_text("\n".join(LINES))
        lines = {"file": {"path": "lines.txt"}, "outputs": fields, "retry": {"backoff": "1ms"}}
        return {
            "name": "quirks",
            "spouts": {"lines": lines},
            "bolts": {"it": {"inputs": ["lines"], "outputs": ["out"], **bolt}, **others},
            "sinks": {"out": {"inputs": [[*others, "it"][0]], "file": {"path": "out.jsonl"}}},
        }

    return build


def written(host):
    return [line["out"] for line in json_lines(host.folder / "out.jsonl")]


def restarts(host):
    return host.summary["bolts"]["it"]["restarts"]


@pytest.mark.parametrize("unbuffered", ["1", ""])
def test_a_print_in_a_pystorm_bolt_is_logged(program, topology, run_host, unbuffered):
    body = "def process(self, tup): print('saw', tup.values[0]); self.emit([tup.values[0]])"
    host = run_host(topology(program(PYSTORM, body, env={"PYTHONUNBUFFERED": unbuffered})))
    assert (written(host), restarts(host)) == (LINES, 0)
    assert "saw one" in host.log


def test_after_a_manual_ack_or_fail_pystorms_own_ack_changes_nothing(program, topology, run_host):
    body = """
        def process(self, tup):
            if tup.values == ("two", 1):
                self.fail(tup)
            else:
                self.emit([list(tup.values)])
                self.ack(tup)
    """
    host = run_host(topology(program(PYSTORM, body)))
    assert sorted(written(host)) == [["one", 1], ["three", 1], ["two", 2]]
    assert restarts(host) == 0


@pytest.mark.parametrize(("exits", "restarted"), [(True, 1), (False, 0)])
def test_an_exception_in_pystorm_fails_one_tuple(program, topology, run_host, exits, restarted):
    body = f"""
        exit_on_exception = {exits}
        def process(self, tup):
            if tup.values == ("two", 1):
                raise ValueError("not this time")
            self.emit([list(tup.values)])
    """
    host = run_host(topology(program(PYSTORM, body)))
    assert sorted(written(host)) == [["one", 1], ["three", 1], ["two", 2]]
    assert restarts(host) == restarted
    assert "ValueError: not this time" in host.log


def test_an_exception_in_pystorms_initialize_stops_the_run(program, topology, run_host):
    body = "def initialize(self, conf, context): raise KeyError('no model')"
    assert "KeyError: 'no model'" in run_host(topology(program(PYSTORM, body)), code=1).log


def test_field_names_that_crash_pystorm_are_kept_from_it(program, topology, run_host):
    fields = [{"a-b": "value"}, {"class": "attempt"}, {"_x": "offset"}]
    host = run_host(topology(program(PYSTORM, RELAY), fields))
    assert (written(host), restarts(host)) == (LINES, 0)


def test_nan_from_storm_py_does_not_end_a_pystorm_reader(program, topology, run_host):
    body = """
        def process(self, tup):
            print('{"command": "emit", "tuple": [NaN], "need_task_ids": false}\\nend')
            storm.ack(tup)
    """
    reader = program(PYSTORM, RELAY, "reader", inputs=["it"], outputs=["out"])
    host = run_host(topology(program(STORM_PY, body), reader=reader))
    assert written(host) == [None] * 3


def test_a_msgpack_bolt_without_its_serializer_is_told_so(program, topology, run_host):
    bolt = program(PYSTORM.replace("It()", "It(serializer='msgpack')"), RELAY)
    host = run_host(topology(bolt), code=1)
    assert "serializer: msgpack" in host.log


def test_storm_py_may_emit_while_it_starts_and_gets_task_ids(program, topology, run_host):
    body = """
        def initialize(self, conf, context):
            tasks = storm.emit(["early"])
            storm.emit([[context["task->component"][str(task)] for task in tasks]])
        def process(self, tup):
            storm.ack(tup)
    """
    assert written(run_host(topology(program(STORM_PY, body)))) == ["early", ["out"]]


def test_storm_pys_exit_0_after_an_exception_is_a_crash(program, topology, run_host):
    body = """
        def process(self, tup):
            if tup.values[0] == "two" and not os.path.exists("crashed"):
                os.mkdir("crashed")
                raise ValueError("not this time")
            storm.emit([tup.values[0]], anchors=[tup])
            storm.ack(tup)
    """
    host = run_host(topology(program(STORM_PY, body)))
    assert (sorted(written(host)), restarts(host)) == (sorted(LINES), 1)


def test_a_direct_emit_reaches_its_task_and_gets_no_reply(program, topology, run_host):
    body = """
        def process(self, tup):
            storm.emitBolt([tup.values[0]], stream="picked", anchors=[tup], directTask=3)
            assert storm.emit(["nobody reads this"]) == []
            storm.ack(tup)
    """
    sender = program(STORM_PY, body, outputs={"default": ["out"], "picked": ["out"]})
    reader = program(
        PYSTORM,
        "def process(self, tup): self.emit([self.task_id])",
        "reader",
        parallelism=2,
        inputs=[{"from": "it", "stream": "picked", "grouping": "direct"}],
        outputs=["out"],
    )
    host = run_host(topology(sender, k=reader))
    assert (written(host), restarts(host)) == ([3, 3, 3], 0)


def test_a_tick_reaches_storm_pys_handler_and_may_be_anchored_to(program, topology, run_host):
    body = """
        def process(self, tup):
            if tup.stream == "__tick":
                storm.emit([[tup.component, tup.task, tup.values]], anchors=[tup])
            storm.ack(tup)
    """
    bolt = program(STORM_PY, body, config={"topology.tick.tuple.freq.secs": 3600})
    assert written(run_host(topology(bolt))) == [["__system", -1, [3600]]]


def test_loose_framing_and_odd_commands_are_put_up_with(program, topology, run_host):
    body = r"""
        def process(self, tup):
            import json
            emit = {"command": "emit", "tuple": tup.values[:1], "anchors": tup.id, "task": 0,
                    "stream": None, "need_task_ids": False}
            text = "\ufeff\n" + json.dumps(emit, indent=1) + "\nend\nend\n"
            os.write(1, text.replace("\n", "\r\n").encode())
            storm.rpcMetrics("never registered", 1)
            storm.sendMsgToParent({"command": "dance"})
            storm.sendMsgToParent({"command": "log", "msg": "any level", "level": 99})
            storm.sendMsgToParent({"command": "ack", "id": "-6640061512064385494"})
            storm.reportError("only reported")
            storm.ack(tup)
    """
    host = run_host(topology(program(STORM_PY, body)))
    assert (written(host), restarts(host)) == (LINES, 0)
    assert host.summary["spouts"]["lines"]["failed"] == 0
    assert "any level" in host.log
    assert "only reported" in host.log


def test_a_client_that_knows_no_heartbeats_is_told_so(program, topology, start_host):
    old = STORM_PY.replace("It().run()", "storm.Tuple.is_heartbeat_tuple = lambda _: 0\nIt().run()")
    bolt = program(old, "def process(self, tup): pass", startup_timeout="3s")
    assert start_host(topology(bolt)).wait_for_log("heartbeat")


def test_storm_js_may_log_before_its_pid(program, topology, run_host):
    body = """
        initialize(conf, context, done) { this.log("warming up"); done(); }
        process(tuple, done) { this.emit({tuple: [tuple.values[0]]}, () => done()); }
    """
    host = run_host(topology(program(STORM_JS, body)))
    assert (written(host), restarts(host)) == (LINES, 0)
    assert "warming up" in host.log


def test_a_storm_js_spout_that_never_answers_activate_is_told_so(program, start_host):
    spout = program(JS_SPOUT, "nextTuple(done) { done(); }", timeout="500ms")
    host = start_host({"name": "quirks", "spouts": {"it": spout}})
    assert host.wait_for_log("activate")


def test_a_storm_py_spout_with_no_readers_is_acked_after_its_sync(program, start_host):
    body = """
        def activate(self):
            self.tasks = storm.emit(["unread"], id=1.5)
        def ack(self, id):
            storm.log(f"acked {id!r} after {self.tasks}")
    """
    spout = program(STORM_PY.replace("Bolt", "Spout"), body)
    host = start_host({"name": "quirks", "spouts": {"it": spout}})
    assert host.wait_for_log(r"acked 1\.5 after \[\]")
    host.stop()
