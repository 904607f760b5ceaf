"""Each key's changes reach a sink in their records' order."""

import pytest

from tests.answers.topologies import (
    PAIRS,
    PATIENCE,
    bolt,
    by,
    from_topic,
    histories,
    into,
    into_keyed_topic,
    into_sums,
    into_table,
    lines_of,
    noted,
    pair_chain,
    pairs_in,
    send_pairs,
    stored,
)
from tests.host.topologies import attempts, chain, dead, rows, values

# The numbers all differ, and sorting them does not give their order.
CHANGES = [(f"key {n % 100}", n * 2711 % 6000) for n in range(6000)]


def test_the_emits_of_one_record_keep_their_order(guarantee, run_host, given, database):
    orders = given("abcdefgh")
    database.run("CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT)")
    fields = ["id", "status"]
    topology = chain(
        statuses=bolt("Statuses", outputs=fields),
        relay=bolt("Relay", outputs=fields, inputs=by("id", "statuses"), parallelism=2),
    )
    run_host(into_table(topology, database, "orders", key="id") | guarantee)
    assert dict(database.run("SELECT * FROM orders")) == dict.fromkeys(orders, "paid")


def test_an_ordered_key_keeps_its_order_through_shuffled_tasks(guarantee, run_host, kafka):
    source, output = kafka.new_topic(), kafka.new_topic()
    changes = [("a", n) for n in range(20)]
    send_pairs(kafka, source, changes)
    topology = pair_chain({"ordered": "key"}, relay=bolt("Uneven", {"naps": 1}, parallelism=2))
    topology = into(topology, kafka={"topic": output}, format="json")
    run_host(from_topic(topology, kafka, source) | guarantee, "--until-end", timeout=PATIENCE)
    assert pairs_in(kafka, output) == changes


@pytest.mark.parametrize("inputs", [["in"], by("n", "in")], ids=["shuffled", "by another field"])
def test_a_table_with_a_key_ends_at_each_last_change(guarantee, run_host, kafka, database, inputs):
    source = kafka.new_topic(3)
    send_pairs(kafka, source, CHANGES)
    relay = bolt("Uneven", inputs=inputs, parallelism=3)
    topology = into_table(pair_chain(relay=relay), database, key="k")
    run_host(from_topic(topology, kafka, source) | guarantee, "--until-end")
    assert stored(database) == dict(CHANGES)


@pytest.mark.parametrize("tasks", [1, 3])
def test_a_row_for_each_tuple_of_a_batch_keeps_its_place(guarantee, run_host, kafka, tasks):
    source, output = kafka.new_topic(3), kafka.new_topic(2)
    send_pairs(kafka, source, CHANGES)
    rows = bolt("RowEach", inputs=["relay"], parallelism=tasks)
    topology = into_keyed_topic(pair_chain(relay=bolt("Uneven", parallelism=3), rows=rows), output)
    run_host(from_topic(topology, kafka, source) | guarantee, "--until-end", timeout=PATIENCE)
    assert histories(pairs_in(kafka, output)) == histories(CHANGES)


@pytest.mark.parametrize("config", [{}, {"fails_every": 97}], ids=["no failures", "retries"])
def test_a_topic_with_a_key_gets_each_key_in_order(guarantee, run_host, kafka, config):
    source, output = kafka.new_topic(3), kafka.new_topic(2)
    send_pairs(kafka, source, CHANGES)
    topology = into_keyed_topic(pair_chain(relay=bolt("Uneven", config, parallelism=3)), output)
    run_host(from_topic(topology, kafka, source) | guarantee, "--until-end", timeout=PATIENCE)
    assert histories(pairs_in(kafka, output)) == histories(CHANGES)


def test_records_with_no_key_keep_the_order_of_their_partition(guarantee, run_host, given, kafka):
    output = kafka.new_topic()
    given(lines_of(CHANGES))
    topology = into_keyed_topic(pair_chain(relay=bolt("Uneven", parallelism=3)), output)
    run_host(topology | {"name": output, "kafka": {"brokers": kafka.address}} | guarantee)
    assert pairs_in(kafka, output) == CHANGES


def test_a_key_keeps_its_order_across_a_hop(start_host, kafka):
    source, output = kafka.new_topic(3), kafka.new_topic(2)
    send_pairs(kafka, source, CHANGES)
    topology = pair_chain(
        before=bolt("Uneven", parallelism=2),
        keyed=bolt("Relay", inputs=by("k", "before")),
        after=bolt("Uneven", {"fails_every": 97}, parallelism=2),
    )
    topology = from_topic(into_keyed_topic(topology, output), kafka, source)
    host = start_host(topology | {"cluster": {"partitions": 4}})
    host.wait_until(lambda: sum(kafka.end_offsets(output).values()) >= len(CHANGES), "every change")
    host.stop()
    assert histories(pairs_in(kafka, output)) == histories(CHANGES)


@pytest.mark.parametrize(
    ("spout", "written"), [({}, [1, 2]), ({"ordered": "none"}, [2, 1])], ids=["default", "none"]
)
def test_a_change_that_overtakes_is_put_back_unless_order_is_off(run_host, kafka, spout, written):
    source, output = kafka.new_topic(), kafka.new_topic()
    send_pairs(kafka, source, [("a", 1), ("a", 2)])
    topology = pair_chain(spout, swap=bolt("Late", {"keeps": ["a", 1], "until": ["a", 2]}))
    topology = from_topic(into_keyed_topic(topology, output), kafka, source)
    run_host(topology, "--until-end", timeout=PATIENCE)
    assert histories(pairs_in(kafka, output)) == {"a": written}


def test_with_order_off_every_change_is_still_written_once(guarantee, run_host, kafka):
    source, output = kafka.new_topic(3), kafka.new_topic(2)
    send_pairs(kafka, source, CHANGES)
    topology = pair_chain({"ordered": "none"}, relay=bolt("Uneven", parallelism=2))
    topology = from_topic(into_keyed_topic(topology, output), kafka, source)
    run_host(topology | guarantee, "--until-end")
    assert sorted(pairs_in(kafka, output)) == sorted(CHANGES)


def test_a_late_emit_of_a_failed_try_does_not_follow_the_next_change(guarantee, run_host, kafka):
    source = kafka.new_topic()
    send_pairs(kafka, source, [("a", 1), ("a", 2)])
    late = bolt("Late", {"keeps": ["a", 1], "until": ["a", 2]}, hold_timeout="500ms")
    topology = from_topic(pair_chain({"ordered": "key"}, late=late), kafka, source)
    host = run_host(topology | guarantee, "--until-end", timeout=PATIENCE)
    assert noted(host, "late") == [["a", 1]]
    assert [row["n"] for row in rows(host)] == [1, 2]


def test_a_batch_grows_until_a_join_by_hand_keeps_nothing(run_host, tmp_path, database):
    sides = {"left": [(str(n), n) for n in range(300)], "right": [(str(n), n) for n in range(300)]}
    sides["right"].append(sides["right"].pop(20))
    for name, pairs in sides.items():
        (tmp_path / name).write_text("\n".join(lines_of(pairs)))
    topology = pair_chain(join=bolt("Join", inputs=["left", "right"]))
    topology["spouts"] = {name: {"file": {"path": name}, **PAIRS} for name in sides}
    topology = into_sums(topology, database) | {"exactly_once": {"batch_size": 201}}
    run_host(topology, timeout=PATIENCE)
    assert stored(database) == {k: 2 * n for k, n in sides["left"]}


def test_a_pair_that_batches_part_stops_the_run_and_is_no_dead_letter(run_host, given, database):
    near = [(str(n // 2), n) for n in range(400)]
    given(lines_of([("first", 1), *near[:100], ("far", 1), ("first", 2), *near[100:], ("far", 2)]))
    spout = attempts(1) | {"max_pending": 200}
    topology = pair_chain(spout, join=bolt("Join", hold_timeout="2s"))
    topology = into_sums(topology, database) | {"exactly_once": {"batch_size": 150}}
    host = run_host(topology, code=1, timeout=PATIENCE)
    assert "a plain bolt can join only within a batch" in host.log
    assert dead(host) == []


def test_spouts_with_backlogs_take_turns(guarantee, run_host, tmp_path):
    topology = chain(relay=bolt("Relay", inputs=["left", "right"], rate_limit="4000/s"))
    topology["spouts"] = {name: {"file": {"path": name}} for name in ("left", "right")}
    for name in topology["spouts"]:
        (tmp_path / name).write_text(f"{name}\n" * 3000)
    top = {"exactly_once": {"batch_size": 500}} if guarantee else {}
    assert set(values(run_host(topology | top))[:3000]) == {"left", "right"}


@pytest.mark.parametrize("joiner", ["Join", "BatchJoin"])
@pytest.mark.parametrize(
    "top", [{}, {"exactly_once": {"interval": "5m"}}], ids=["at least once", "exactly once"]
)
def test_a_join_ends_though_partners_are_far_more_than_max_pending_apart(
    run_host, tmp_path, database, joiner, top
):
    near = [(str(n), n) for n in range(500)]
    # Each side's rows queue at the sink behind its first record, whose partner comes last.
    sides = {"left": [("x", 1), *near, ("y", 2)], "right": [("y", 2), *near, ("x", 1)]}
    for name, pairs in sides.items():
        (tmp_path / name).write_text("\n".join(lines_of(pairs)))
    topology = pair_chain(join=bolt(joiner, inputs=by("k", "left") + by("k", "right")))
    topology["spouts"] = {
        name: {"file": {"path": name}, "max_pending": 20, **PAIRS} for name in sides
    }
    host = run_host(into_table(topology, database, key="k") | top, timeout=PATIENCE)
    assert stored(database) == {k: 2 * n for k, n in sides["left"]}
    assert host.summary["bolts"]["join"]["failed"] == 0


def test_batches_by_key_that_max_pending_never_lets_fill_are_written_in_order(
    guarantee, run_host, kafka
):
    source, output, changes = kafka.new_topic(2), kafka.new_topic(), CHANGES[:500]
    send_pairs(kafka, source, changes)
    topology = into_keyed_topic(pair_chain({"max_pending": 20}, rows=bolt("RowEachByKey")), output)
    run_host(from_topic(topology, kafka, source) | guarantee, "--until-end", timeout=PATIENCE)
    assert histories(pairs_in(kafka, output)) == histories(changes)
