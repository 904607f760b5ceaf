"""Spouts, in a real process."""

NUMBERS = """
    class Subject(Spout):
        left = [3, 2, 1]
        def next_tuple(self):
            if not self.left:
                return self.finish()
            number = self.left.pop()
            self.emit([number], tup_id=("id", number))
        def ack(self, tup_id):
            self.emit(["acked", repr(tup_id)], stream="other")
        def fail(self, tup_id):
            self.left.append(tup_id[1])
"""


def command(host, **message):
    """Sends one command, and returns what came up to its sync."""
    host.seen.clear()
    host.send(**message)
    return host.until(lambda: host.has("synced") if host.framed else host.commands("sync"))


def until_ended(host):
    runs = []
    while not command(host, op="next", count=64).has("ended"):
        runs += host.all_of("emits")
    runs += host.all_of("emits")
    return [pair for run in runs for pair in enumerate(run["tuples"], run["id"])]


def test_a_framed_spout_numbers_its_tuples_ends_and_resumes_after_a_failure(start):
    host = start(NUMBERS, role="spout")
    assert command(host, op="next", count=1).emitted == [1]
    assert until_ended(host) == [(1, [2]), (2, [3])]
    command(host, op="settle", acks=[[0, 1]], fails=[[1, 1]])
    assert host.emits == [("other", ["acked", "('id', 1)"], [])]
    assert until_ended(host) == [(3, [2])]
    host.finish()


def test_a_classic_spout_gets_its_own_ids_back(start):
    host = start(NUMBERS, framed=False, codec="json")
    assert command(host, command="activate", id="").emits == []
    (emit,) = command(host, command="next", id="").commands("emit")
    assert command(host, command="ack", id=emit["id"]).emits[0][1] == ["acked", "('id', 1)"]
    host.finish()


def test_a_hook_that_raises_is_reported_and_the_command_still_syncs(start, mode):
    host = start("class Subject(Spout):\n  def next_tuple(self): 1 / 0", **mode)
    command(host, **({"op": "next", "count": 5} if host.framed else {"command": "next", "id": ""}))
    assert "ZeroDivisionError" in str(host.finish().seen)
