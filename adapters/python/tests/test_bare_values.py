"""One-field tuples that travel as bare values, and texts that are encoded together."""

RELAY = """
class Subject(Bolt):
    def process(self, tup):
        values = [tup["value"]]
        self.emit(values)
        values[0] = "changed after the emit"
"""


def in_frames(host, *frames):
    for frame in frames:
        host.tuples(*frame).until(lambda: host.progress[1] == host.next_id)
    return host.finish()


def bare_values(host):
    return [value for run in host.all_of("emits") for value in run.get("values", ()) if value]


def test_texts_go_bare_among_other_values_until_those_are_many(start):
    frames = [["a"], ["b", None, "", "é", b"raw", ["c"], "d"], ["e", *range(20)], ["f"]]
    host = in_frames(start(RELAY), *frames)
    sent = [value for frame in frames for value in frame]
    assert host.emits == [("default", [value], [index]) for index, value in enumerate(sent)]
    assert host.acked == list(range(len(sent)))
    assert bare_values(host) == ["b", "é", "d", "e"]


def test_a_subclass_of_text_goes_as_its_text(start):
    code = """
    import enum

    class Colour(str, enum.Enum):
        RED = "red"
        TEA = "thé"

    class Subject(Bolt):
        def process(self, tup):
            self.emit(["first"])
            self.emit([Colour[tup["value"]]])
    """
    host = in_frames(start(code), ["RED"], ["RED", "TEA"])
    assert host.emitted[1::2] == ["red", "red", "thé"]
    assert bare_values(host) == ["first", "red", "first", "thé"]


def test_a_host_that_does_not_offer_them_gets_none(start):
    host = in_frames(start(RELAY, values=False), ["a"], ["b"], ["c"])
    assert host.emitted == ["a", "b", "c"]
    assert bare_values(host) == []


def test_emit_still_refuses_at_once(start):
    code = """
    class Subject(Bolt):
        def process(self, tup):
            self.emit(["before"])
            bad = {"surrogate": ["\\ud800"], "two": ["a", "b"], "none": [], "huge": ["x" * 9000]}
            self.emit(bad.get(tup["value"], ["fine"]))
    """
    host = start(code, max_frame_bytes=8000)
    in_frames(host, ["ok"], ["surrogate", "two", "none", "huge", "ok"])
    assert host.failed == [1, 2, 3, 4]
    for error, cause in zip(
        host.errors, ["lone surrogate", "2 values", "0 values", "max_frame_bytes"], strict=True
    ):
        assert cause in error
    assert host.emitted == ["before", "fine", *["before"] * 5, "fine"]


def test_a_fan_out_of_texts_is_cut_into_frames_within_the_limit(start):
    code = """
    class Subject(Bolt):
        def process(self, tup):
            for _ in range(tup["value"]):
                self.emit([""])
                self.emit(["é"])
    """
    host = in_frames(start(code, max_frame_bytes=4000), [1], [5000, 0, 2])
    assert [anchors for _, _, anchors in host.emits] == [[0]] * 2 + [[1]] * 10_000 + [[3]] * 4
    assert max(host.has("frame_bytes")) <= 4000
    assert bare_values(host)


def test_kept_tuples_keep_their_ids_and_values(start):
    code = """
    class Subject(Bolt):
        kept = []

        def process(self, tup):
            if tup["value"] != "dropped":
                self.kept.append(tup)

        def close(self):
            for tup in self.kept:
                self.emit([tup.id, tup.values.value], stream="other")
    """
    host = in_frames(start(code), ["a", "dropped", ["b"]], ["dropped", None, "dropped"])
    assert [values for _, values, _ in host.emits] == [[0, "a"], [2, ["b"]], [4, None]]
