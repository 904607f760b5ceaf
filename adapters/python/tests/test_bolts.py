"""Plain bolts, in a real process."""

import pytest
from fake_host import expand

RELAY = """
    class Subject(Bolt):
        def process(self, tup):
            self.emit([tup["value"]])
"""


def test_returning_acks_and_raising_fails_just_that_tuple(start, mode):
    code = """
        class Subject(Bolt):
            def process(self, tup):
                for word in tup["value"].split():
                    self.emit([word])
    """
    host = start(code, **mode).tuples("a b", None, "", "c").finish()
    assert host.emits == [("default", ["a"], [0]), ("default", ["b"], [0]), ("default", ["c"], [3])]
    assert (host.acked, host.failed) == ([0, 2, 3], [1])
    assert host.errors[0].startswith("AttributeError: 'NoneType'")
    assert 'subject.py", line' in host.errors[0]


def test_a_failed_encode_names_the_field_and_spoils_no_other_emit(start, mode):
    code = """
        BAD = [2**70, {1, 2}, "\\ud800", [b"fine", object()]]
        class Subject(Bolt):
            def process(self, tup):
                self.emit(["before"])
                self.emit([BAD[tup["value"]] if tup["value"] < 4 else "good"])
    """
    host = start(code, **mode).tuples(0, 1, 2, 3, 4).finish()
    assert host.emitted == ["before"] * 5 + ["good"]
    assert (host.acked, host.failed) == ([4], [0, 1, 2, 3])
    for error, cause in zip(host.errors, ["integer", "set", "surrogate", "object"], strict=True):
        assert "field 'out' holds" in error
        assert cause in error.splitlines()[0]


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("'x'", "a list of values, not str"),
        ("[1, 2]", "has the fields ['out'], but emit got 2 values"),
        ("[1], stream='nope'", "'nope' is not declared"),
        ("[1], anchors=['x']", "an anchor is an input tuple"),
        ("[1], direct_task='4'", "direct_task is a task id"),
    ],
)
def test_a_bad_emit_raises_inside_the_handler(start, call, complaint):
    host = start(f"class Subject(Bolt):\n  def process(self, tup): self.emit({call})")
    host.tuples("a").finish()
    assert (host.emits, host.failed) == ([], [0])
    assert complaint in host.errors[0]


def test_emits_keep_their_order_across_streams_and_are_encoded_at_once(start, mode):
    code = """
        from collections import Counter
        class Subject(Bolt):
            def process(self, tup):
                row = [1]
                self.emit(row)
                row[0] = 2
                self.emit((2, 2), stream="other")
                self.emit([Counter("a")], anchors=[])
                self.emit(tup.values, anchors=[tup])
    """
    assert start(code, **mode).tuples("x").finish().emits == [
        ("default", [1], [0]),
        ("other", [2, 2], [0]),
        ("default", [{"a": 1}], []),
        ("default", ["x"], [0]),
    ]


@pytest.mark.parametrize("read", ["tup['value']", "tup.values.value"])
def test_a_tuple_that_is_kept_never_changes(start, read):
    code = f"""
        class Subject(Bolt):
            kept = []
            def process(self, tup):
                if {read} % 2:
                    self.kept.append(tup)
            def close(self):
                self.emit([[[tup.id, tup["value"], tup.values[0]] for tup in self.kept]])
    """
    host = start(code).tuples(10, 11, 12, 13).tuples(14, 15, 17, 18).finish()
    assert host.emitted == [[[1, 11, 11], [3, 13, 13], [5, 15, 15], [6, 17, 17]]]


def test_manual_acks_and_several_anchors(start, mode):
    code = """
        class Subject(Bolt):
            auto_ack = auto_anchor = False
            kept = []
            def process(self, tup):
                self.kept.append(tup)
                if tup["value"] == "go":
                    self.emit(["joined"], anchors=self.kept)
                    self.emit(["one"], anchors=self.kept[:1])
                    self.emit(["loose"])
                    self.ack(self.kept[0]); self.ack(self.kept[0].id)
                    self.fail(self.kept[1], "late"); self.ack(self.kept[1])
    """
    host = start(code, **mode).tuples("a", "b").tuples("go").finish()
    assert [anchors for *_, anchors in host.emits] == [[0, 1, 2], [0], []]
    assert (host.acked, host.failed, host.errors) == ([0], [1], ["late"])


def test_a_hand_made_answer_replaces_the_automatic_one(start, mode):
    code = """
        class Subject(Bolt):
            def process(self, tup):
                getattr(self, tup["value"])(tup)
                if tup.id in (2, "2"):
                    raise ValueError("after the ack")
    """
    host = start(code, **mode).tuples("ack", "fail", "ack", "is_tick").finish()
    assert (host.acked, host.failed) == ([0, 2, 3], [1])
    assert "after the ack" in str(host.seen)


def test_without_auto_fail_a_tuple_that_raises_gets_no_answer(start):
    code = """
        class Subject(Bolt):
            auto_fail = False
            def process(self, tup):
                1 / tup["value"]
    """
    host = start(code).tuples(1, 0, 1).finish()
    assert (host.acked, host.failed, host.progress) == ([0, 2], [], (3, 3))
    assert "ZeroDivisionError" in host.all_of("logs")[0]["text"]


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("prefix", ["", "async "])
def test_reject_marks_the_failure_and_fatal_ends_the_process(start, prefix, concurrency):
    code = f"""
        class Subject(Bolt):
            {prefix}def process(self, tup):
                raise Reject("bad row") if tup["value"] else Fatal("no licence")
    """
    host = start(code, concurrency=concurrency).tuples(1)
    host.until(lambda: host.failed).tuples(0).finish(1)
    assert host.all_of("fails") == [{"ids": [[0, 1]], "error": "bad row", "reject": True}]
    assert (host.has("fatal"), host.acked) == (["no licence"], [])


def test_hooks_may_emit_and_a_tick_that_raises_is_only_logged(start, mode):
    code = """
        class Subject(Bolt):
            def initialize(self, conf, context):
                self.emit([[conf["greeting"], self.component_name, self.task_id]])
            def process(self, tup):
                pass
            def process_tick(self, tup):
                self.emit([self.is_tick(tup)])
                raise ValueError("bad tick")
            def close(self):
                self.emit(["closed"])
    """
    host = start(code, conf={"greeting": "hi"}, **mode).tuples("a").tick().tuples("b").finish()
    assert [(values, anchors) for _, values, anchors in host.emits] == [
        ([["hi", "subject", 3]], []),
        ([True], []),
        (["closed"], []),
    ]
    assert (host.acked, host.failed) == ([0, 2] if host.framed else [0, 1, 2], [])
    assert "bad tick" in str(host.seen)


def test_work_done_is_reported_while_a_later_handler_is_stuck(start):
    code = """
        class Subject(Bolt):
            def process(self, tup):
                self.emit([tup["value"]])
                while tup["value"] == "stuck" and not os.path.exists("go"):
                    time.sleep(0.2)
    """
    host = start(code).tuples("a", "b", "stuck", "c")
    host.until(lambda: "stuck" in host.emitted)
    assert (host.acked, host.progress) == ([0, 1], (3, 2))
    host.release()
    host.finish()
    assert (host.acked, host.progress) == ([0, 1, 2, 3], (4, 4))
    assert all("emits" in report or "acks" in report for report in host.seen[1:])


def test_an_exit_in_a_handler_first_reports_how_far_the_bolt_got(start):
    code = "class Subject(Bolt):\n  def process(self, tup): tup['value'] and sys.exit(3)"
    host = start(code).tuples(0, 0, 1, 0).finish(3)
    assert (host.acked, host.progress) == ([0, 1], (3, 2))


def test_a_great_fan_out_is_sent_in_bounded_reports(start):
    code = """
        class Subject(Bolt):
            def process(self, tup):
                for _ in range(3000):
                    self.emit(["x" * 1000])
    """
    host = start(code).tuples("a").finish()
    assert len(host.emits) == 3000
    assert max(host.has("frame_bytes")) < 300_000


def test_no_frame_passes_a_small_limit(start):
    code = """
        class Subject(Bolt):
            def process(self, tup):
                self.emit(["x" * tup["value"]])
                self.histogram("h").observe(0.5)
    """
    host = (
        start(code, codec="json", max_frame_bytes=1000).tuples(*[0] * 300, 240, 790, 1000).finish()
    )
    assert max(host.has("frame_bytes")) <= 1000
    assert (len(host.emits), len(host.acked), host.failed) == (302, 302, [302])
    assert "max_frame_bytes" in host.errors[0]


@pytest.mark.parametrize("auto_ack", [True, False])
def test_no_ack_overtakes_an_emit_while_other_threads_report(start, auto_ack):
    code = f"""
        sys.setswitchinterval(1e-5)
        class Subject(Bolt):
            auto_ack = {auto_ack}
            def initialize(self, conf, context):
                self.threads = [threading.Thread(target=self.chatter) for _ in range(3)]
            def chatter(self):
                for number in range(500):
                    self.emit([[number]], anchors=[])
                    self.extend_timeout(1)
            def process(self, tup):
                if tup.id == 0:
                    for thread in self.threads: thread.start()
                self.emit([tup.id])
                if tup.id % 7 == 0: raise Reject("seventh")
                if not self.auto_ack: self.ack(tup)
            def close(self):
                for thread in self.threads: thread.join()
    """
    host = start(code).tuples(*[0] * 20_000).finish()
    finished = set()
    for report in host.seen:
        for run in report.get("emits", []):
            for (value,), anchor in zip(run["tuples"], run.get("anchors", ()), strict=False):
                assert anchor in ([], None) if isinstance(value, list) else anchor == value
                assert isinstance(value, list) or (value not in finished and value < report["read"])
        finished.update(expand(report.get("acks", [])))
    assert len(host.emits) == 21_500
    assert host.acked == [each for each in range(20_000) if each % 7]
    assert host.failed == list(range(0, 20_000, 7))


def test_a_thread_s_emit_is_sent_while_the_bolt_waits_for_input(start, mode):
    code = """
        class Subject(Bolt):
            auto_ack = False
            def process(self, tup):
                threading.Timer(0.15, self.finish, [tup]).start()
            def finish(self, tup):
                self.emit(["late"], anchors=[tup])
                self.ack(tup)
    """
    host = start(code, **mode).tuples("a")
    assert host.until(lambda: host.acked).emits == [("default", ["late"], [0])]


def test_logs_metrics_and_extensions_reach_the_host(start):
    code = """
        logging.basicConfig()
        class Subject(Bolt):
            def process(self, tup):
                self.counter("seen").inc(tup["value"])
                self.gauge("level").set(tup["value"])
                self.histogram("size").observe(tup["value"])
            def close(self):
                logging.getLogger("app").debug("hidden")
                logging.getLogger("app").info("lone \\udc80")
                self.log("plain", level="warning")
                self.extend_timeout(1.1)
    """
    host = start(code).tuples(2, 1.5).finish()
    metrics = host.all_of("metrics")
    assert sum(m["value"] for m in metrics if m["kind"] == "counter") == 3.5
    assert [m["value"] for m in metrics if m["kind"] == "gauge"][-1] == 1.5
    assert [value for m in metrics for value in m.get("values", [])] == [2, 1.5]
    assert host.all_of("logs") == [
        {"level": "info", "text": "lone \\udc80"},
        {"level": "warn", "text": "plain"},
    ]
    assert (host.has("extend_ms"), host.stderr) == ([1100], "")


def test_a_coroutine_that_nothing_would_await_is_fatal_and_not_acked(start):
    code = """
        class Subject(Bolt):
            def process(self, tup):
                return asyncio.sleep(0)
    """
    host = start(code).tuples("a").finish(1)
    assert "async def" in host.has("fatal")[0]
    assert host.acked == []


def test_unknown_frames_are_ignored_and_a_cut_frame_is_an_error(start):
    host = start(RELAY)
    host.send(op="from the future")
    host.tuples("a").write(b"\0\0\0\x09half")
    assert host.finish(1).acked == [0]
    assert "ended 8 bytes into a message" in host.stderr


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_handler_that_yields_stops_the_run_and_acks_nothing(start, kind):
    code = f"""
        class Subject(Bolt):
            {kind} process(self, tup):
                yield [tup["value"]]
    """
    host = start(code).tuples("a").finish(status=1)
    assert host.acked == []
    assert "`yield`" in host.has("fatal")[0]


def test_a_rejection_inside_an_exception_group_is_a_rejection(start):
    code = """
        class Subject(Bolt):
            def process(self, tup):
                raise ExceptionGroup("tasks", [OSError(), ExceptionGroup("more", [Reject("bad")])])
    """
    failures = start(code).tuples("a").finish().all_of("fails")
    assert failures == [{"ids": [[0, 1]], "error": "bad", "reject": True}]
