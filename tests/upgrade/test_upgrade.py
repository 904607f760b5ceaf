"""What an earlier release has stored is taken up in mid-run. `record.py` made the files."""

import uuid
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import TopicPartition

from tests.answers.topologies import PATIENCE, histories
from tests.batches.helpers import stored_journal
from tests.support import json_lines
from tests.support.kafka import metadata_of
from tests.upgrade.remains import load
from tests.upgrade.shop import HEADERS, ROUNDS, Shop

RELEASES = sorted((Path(__file__).parent / "releases").iterdir())
EVERY = [pair for pairs in ROUNDS for pair in pairs]
GOOD = [(customer, amount) for customer, amount in EVERY if amount > 0]
REFUNDS = [(customer, amount) for customer, amount in EVERY if amount < 0]


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def left_with(request, kafka, tmp_path):
    """left_with(scene) gives a shop as the release left it, with a third round of orders."""

    def restore(scene):
        shop = Shop(kafka, tmp_path, f"shop-{uuid.uuid4().hex[:8]}")
        load(request.param / f"{scene}.json", kafka, tmp_path, shop.name)
        shop.send(ROUNDS[2])
        return shop

    return restore


def assert_counted_once(shop, pairs):
    sums = {customer: sum(amounts) for customer, amounts in histories(pairs).items()}
    assert dict(shop.query("sums.db", "SELECT customer, amount FROM sums")) == sums
    assert dict(shop.query("totals.db", "SELECT customer, amount FROM totals")) == sums
    assert Counter(shop.pairs_in(shop.output)) == Counter(pairs)


def test_a_batch_that_only_some_stores_have_is_finished_without_its_excluded_record(
    left_with, run_host, kafka
):
    shop = left_with("unfinished_batch")
    journal = stored_journal(kafka, shop.journal)
    (pending,) = journal["pending"]
    assert len(pending["ranges"][0]["excluded"]) == 1
    commits = "SELECT journal_id, txid FROM polybolt_commits"
    assert shop.query("sums.db", commits) == [(journal["id"], pending["batch"]["txid"])]

    # The bolt would now take the refund, which the stores went without.
    shop.mend()
    run_host(shop.exactly_once(), "--until-end", timeout=PATIENCE)
    assert_counted_once(shop, GOOD)
    assert shop.pairs_in(shop.letters) == REFUNDS
    migrated = stored_journal(kafka, shop.journal)
    assert (journal["version"], migrated["version"], migrated["id"]) == (1, 2, journal["id"])
    assert migrated["logs"] == {
        shop.group: {shop.input: {"id": kafka.topic_id(shop.input), "leader_epochs": {"0": 0}}}
    }
    assert kafka.lag(shop.group, shop.input) == 0

    run_host(shop.exactly_once(), command="redrive", timeout=PATIENCE)
    assert_counted_once(shop, EVERY)

    kafka.delete_topic(shop.input)
    kafka.create_topic(shop.input)
    shop.send(EVERY + EVERY)
    assert "deleted and created again" in run_host(shop.exactly_once(), code=1).log
    assert_counted_once(shop, EVERY)


@pytest.mark.parametrize(
    ("scene", "store"), [("letters_in_a_file", "file"), ("letters_in_a_topic", "kafka")]
)
def test_old_letters_are_redriven_once_beside_new_ones(left_with, run_host, kafka, scene, store):
    shop, new_refund = left_with(scene), ("cyd", -1)
    shop.send([new_refund])
    run_host(shop.at_least_once(store), "--until-end", timeout=PATIENCE)
    assert Counter(shop.pairs_in(shop.output)) == Counter(GOOD)

    shop.mend()
    for _ in range(2):
        run_host(shop.at_least_once(store), command="redrive", timeout=PATIENCE)
        assert Counter(shop.pairs_in(shop.output)) == Counter([*EVERY, new_refund])
    assert all(sorted(m.headers()) == sorted(HEADERS) for m in kafka.consume(shop.output))


def test_hop_records_are_read_in_order_before_new_ones(left_with, start_host, run_host, kafka):
    shop = left_with("unread_hops")
    assert kafka.lag(shop.hop, shop.hop) == len(ROUNDS[1])

    def work_off():
        host = start_host(shop.cluster())
        for group, topic in [(shop.group, shop.input), (shop.hop, shop.hop)]:
            host.wait_until(lambda g=group, t=topic: kafka.lag(g, t) == 0, group, PATIENCE)
        host.stop()

    work_off()
    assert histories(shop.pairs_in(shop.output)) == histories(GOOD)
    with closing(kafka.consumer(shop.hop)) as consumer:
        asked = [TopicPartition(shop.hop, number) for number in kafka.partitions(shop.hop)]
        commits = consumer.committed(asked, 60)
    assert all(kafka.topic_id(shop.hop) in metadata_of(commit) for commit in commits)
    assert len(json_lines(shop.folder / "dead.check.jsonl")) == len(REFUNDS)
    places = {(message.key(), message.partition()) for message in kafka.consume(shop.hop)}
    assert len(places) == len(histories(EVERY)), "a customer's old and new hops share a partition"

    shop.mend()
    run_host(shop.cluster(), command="redrive", timeout=PATIENCE)
    work_off()
    assert histories(shop.pairs_in(shop.output)) == histories(GOOD + REFUNDS)
