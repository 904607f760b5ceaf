"""A signal handler may use the component, wherever it interrupts the adapter."""

COUNT = 600

# Each tuple is interrupted one line later than the one before, until past the end of its work.
SUBJECT = """
    import signal

    class Subject(Bolt):
        def initialize(self, conf, context):
            signal.signal(signal.SIGUSR1, self.on_signal)

        def on_signal(self, *_):
            values = ["signal", self.number]
            self.log(f"signal {self.number}")
            self.emit(values, stream="other", anchors=[])
            values.clear()
            self.counter("calls").inc()

        def trace(self, frame, event, arg):
            self.lines_left -= 1
            if self.lines_left == -1:
                signal.raise_signal(signal.SIGUSR1)
            return self.trace

        def process(self, tup):
            self.number = self.lines_left = tup["value"]
            sys.settrace(self.trace)
            self.emit(["own", self.number], stream="other")
            self.counter("calls").inc()
            self.log(f"own {self.number}")
            self.fail(tup, "on purpose")
            sys.settrace(None)
            if self.lines_left >= 0:
                self.on_signal()
                self.log("past the end")
"""


def test_nothing_is_lost_at_any_line(start, mode):
    host = start(SUBJECT, **mode).tuples(*range(COUNT)).finish()

    numbers = range(COUNT)
    signalled = [("other", ["signal", number], []) for number in numbers]
    own = [("other", ["own", number], [number]) for number in numbers]
    assert sorted(host.emits) == own + signalled
    assert host.failed == list(numbers)
    if host.framed:
        logs = [log["text"] for log in host.all_of("logs")]
        assert sum(metric["value"] for metric in host.all_of("metrics")) == 2 * COUNT
    else:
        logs = [message["msg"] for message in host.commands("log")]
    lines = {f"{who} {number}" for who in ("own", "signal") for number in numbers}
    assert set(logs) == lines | {"past the end"}
