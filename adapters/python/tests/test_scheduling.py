"""Concurrent handlers and batches, in a real process."""

import pytest

GATED = {
    "threads": """
        class Subject(Bolt):
            def process(self, tup):
                self.emit([["enter", tup.id]])
                while not os.path.exists("go"):
                    time.sleep(0.005)
                self.emit([["leave", tup.id]])
            def process_tick(self, tup):
                self.emit([["tick", tup.id]])
    """,
    "async": """
        class Subject(Bolt):
            async def process(self, tup):
                self.emit([["enter", tup.id]])
                while not os.path.exists("go"):
                    await asyncio.sleep(0.005)
                self.emit([["leave", tup.id]])
            async def process_tick(self, tup):
                self.emit([["tick", tup.id]])
    """,
}
BY_LETTER = """
    class Subject(BatchingBolt):
        batch_size, batch_age = 3, 1000
        def group_key(self, tup):
            return tup["value"][0]
        def process_batch(self, key, tups):
            assert key != "x", "bad group"
            self.emit([[tup["value"] for tup in tups]])
"""


@pytest.fixture(params=GATED)
def gated(request):
    return GATED[request.param]


def test_handlers_run_at_once_up_to_the_limit_and_keep_their_own_anchors(start, gated):
    host = start(gated, concurrency=3).tuples(*"abcde")
    assert host.until(lambda: len(host.emits) == 3).progress == (3, 0)
    host.release()
    host.finish()
    assert all(anchors == [values[0][1]] for _, values, anchors in host.emits)
    assert (host.acked, host.progress) == ([0, 1, 2, 3, 4], (5, 5))


def test_equal_keys_run_one_at_a_time_in_order(start, gated):
    host = start(gated, concurrency=4).tuples(*"aaba", keys=[7, 7, 8, 7])
    assert sorted(host.until(lambda: len(host.emits) == 2).emitted) == [["enter", 0], ["enter", 2]]
    host.release()
    steps = [step for step in host.finish().emitted if step[1] != 2]
    assert steps == [[what, number] for number in (0, 1, 3) for what in ("enter", "leave")]


def test_no_more_input_is_taken_while_many_tuples_wait_for_one_key(start, gated):
    host = start(gated, concurrency=2).tuples(*"a" * 20, keys=[1] * 20)
    assert host.until(lambda: host.progress[0] >= 9).progress == (9, 0)


def test_a_tick_runs_alone(start, gated):
    host = start(gated, concurrency=4).tuples("a", "b").tick().tuples("c")
    host.until(lambda: len(host.emits) == 2).release()
    assert host.finish().emitted[4:] == [["tick", 2], ["enter", 3], ["leave", 3]]


def test_async_hooks_share_one_event_loop_and_a_cancelled_handler_fails(start, mode):
    code = """
        class Subject(Bolt):
            async def initialize(self, conf, context):
                self.loop = asyncio.get_running_loop()
            async def process(self, tup):
                asyncio.current_task().cancel()
                await asyncio.sleep(0)
            async def close(self):
                self.emit([self.loop is asyncio.get_running_loop()])
    """
    host = start(code, **mode).tuples("a").finish()
    assert (host.emitted, host.failed) == ([True], [0])


def test_batches_are_cut_by_size_and_at_the_end_and_fail_alone(start, mode):
    host = start(BY_LETTER, **mode).tuples("a1", "b1", "x1", "a2", "x2", "a3", "a4", None).finish()
    assert [(values[0], anchors) for _, values, anchors in host.emits] == [
        (["a1", "a2", "a3"], [0, 3, 5]),
        (["b1"], [1]),
        (["a4"], [6]),
    ]
    assert (host.acked, host.failed, len(host.errors)) == ([0, 1, 3, 5, 6], [2, 4, 7], 2)


def test_a_partial_batch_is_read_but_not_handled_until_a_flush(start):
    host = start(BY_LETTER).tuples("a1").tick().tick()
    assert host.until(lambda: host.progress[0] == 3).progress == (3, 0)
    host.send(op="flush")
    assert host.until(lambda: host.progress == (3, 3)).emitted == [["a1"]]


@pytest.mark.parametrize("concurrency", [1, 2])
def test_the_topology_s_age_overrides_the_class_s(start, concurrency):
    host = start(BY_LETTER, batch={"age_ms": 10}, concurrency=concurrency).tuples("a1", "b1")
    assert sorted(host.until(lambda: len(host.acked) == 2).emitted) == [["a1"], ["b1"]]


def test_batches_that_share_a_key_do_not_overlap(start):
    code = """
        class Subject(BatchingBolt):
            def group_key(self, tup):
                return tup["value"]
            async def process_batch(self, key, tups):
                self.emit([key])
                while not os.path.exists("go"):
                    await asyncio.sleep(0.005)
    """
    host = start(code, concurrency=4, batch={"size": 1}).tuples(*"abac", keys=[1, 1, 2, 3])
    assert host.until(lambda: len(host.emits) >= 2).emitted == ["a", "c"]
    host.release()
    assert host.finish().acked == [0, 1, 2, 3]
