"""What is particular to Storm's dialect."""

import pytest

HEARTBEAT = {"id": "h", "comp": None, "stream": "__heartbeat", "task": -1, "tuple": []}


@pytest.fixture(params=["json", "msgpack"])
def storm(request, start):
    return lambda code: start(code, framed=False, codec=request.param)


@pytest.mark.parametrize("prefix", ["", "async "])
def test_task_ids_are_awaited_and_what_arrives_first_is_kept(storm, prefix):
    host = storm(f"""
        class Subject(Bolt):
            {prefix}def process(self, tup):
                if tup["value"] == "ask":
                    self.emit([self.emit(["asking"], need_task_ids=True)])
                    self.emit([self.emit(["direct"], direct_task=9, need_task_ids=True)])
    """)
    host.tuples("ask").until(lambda: host.emits)
    host.tuples("other").send(**HEARTBEAT)
    host._write_classic([4, 5])
    host.until(lambda: host.commands("sync"))
    assert host.emitted == ["asking", [4, 5], "direct", [9]]
    assert host.has("need_task_ids") == [True, False, False, False]
    assert host.acked == [0, 1]


def test_a_thread_gets_its_task_ids_while_the_bolt_waits_for_input(storm):
    host = storm("""
        class Subject(Bolt):
            def process(self, tup):
                threading.Timer(0.05, self.ask).start()
            def ask(self):
                self.emit([self.emit(["asking"], need_task_ids=True)])
    """)
    host.tuples("a").until(lambda: host.emits)._write_classic([7])
    assert host.until(lambda: len(host.emits) == 2).emitted == ["asking", [7]]


def test_nothing_is_sent_that_storm_would_die_of(storm):
    host = storm("""
        class Subject(Bolt):
            def process(self, tup):
                self.ack(tup); self.ack(tup); self.ack("unknown")
                self.emit(["after"], anchors=[tup])
                self.counter("seen").inc(); self.report_metric("level", 1); self.extend_timeout(5)
    """)
    assert host.tuples("a").finish().seen == [
        {"command": "ack", "id": "0"},
        {"command": "emit", "need_task_ids": False, "tuple": ["after"]},
    ]


def test_a_rejection_is_a_failure_and_a_fatal_error_is_an_exit(storm):
    host = storm("""
        class Subject(Bolt):
            def process(self, tup):
                if tup["value"] == "key":
                    self.emit([{1: 2}])
                raise Reject("bad row") if tup["value"] else Fatal("no licence")
    """)
    host.tuples("key", 1, 0).finish(1)
    assert "keys must be text" in host.errors[0]
    assert (host.errors[1:], host.failed) == (["bad row", "no licence"], [0, 1])


def test_an_offer_with_no_known_version_is_declined(start):
    host = start("class Subject(Bolt):\n  def process(self, tup): pass", versions=[99])
    assert host.answer == {"pid": host.process.pid}
    assert host.tuples("a").finish().acked == [0]
