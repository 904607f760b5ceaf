"""The trending example, against a plain computation of every step."""

import json
import math
import random
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing

import pytest

from tests.e2e.examples import await_read, copy_of, on_broker
from tests.support import Record, json_lines

STEP, HOUR, GRACE = 5000, 3_600_000, 5000
PARTITIONS = 3


def expected_rates(tweets, watermark):
    earliest = {}
    for tweet in sorted(tweets, key=lambda tweet: tweet["ts"]):
        for word in tweet["text"].lower().split():
            if word.startswith("#"):
                earliest.setdefault((tweet["user"], word[1:], tweet["ts"] // HOUR), tweet["ts"])
    counts = Counter((tag, time // STEP) for (_, tag, _), time in earliest.items())
    tags, weight, rates = {tag for tag, _ in counts}, 1 - math.exp(-5 / 60), {}
    for step in range(min(earliest.values()) // STEP, (watermark - GRACE) // STEP):
        for tag in tags:
            rate = rates.pop(tag, 0)
            rate += weight * (12 * counts[tag, step] - rate)
            if rate >= 0.01:
                rates[tag] = rate
    assert 0 < len(rates) < len(tags)  # Some tags have gone stale.
    return rates


def stored_rates(path):
    with closing(sqlite3.connect(path)) as database:
        return dict(database.execute("SELECT tag, rate FROM trends"))


def random_tweets(count):
    """Twenty minutes around a full hour, out of order by less than the grace. Tags come and go."""
    chance = random.Random(1)
    for number in range(count):
        elapsed = number * 1_200_000 // count
        tags = [f"#tag{elapsed // 60_000 + chance.randrange(8)}" for _ in range(number % 3)]
        time = 490_000 * HOUR - 1_000_000 + elapsed - chance.randrange(GRACE)
        user = f"user-{chance.randrange(60)}"
        yield {"user": user, "text": " ".join(["see", *tags]), "ts": time}


def test_the_sample_gives_its_trends_and_a_second_run_says_what_to_delete(run_host, tmp_path):
    topology = copy_of("trending", tmp_path)
    sample, database = topology.with_name("tweets.jsonl"), topology.with_name("trends.db")
    tweets = json_lines(sample)

    run_host(topology, "--local", "--feed", f"tweets={sample}")
    again = run_host(topology, "--local", "--feed", f"tweets={sample}", code=1)

    assert f"{database} was filled from another journal" in again.log
    assert stored_rates(database) == pytest.approx(expected_rates(tweets, tweets[-1]["ts"]))
    top = subprocess.check_output(["ruby", topology.with_name("top.rb")], text=True)
    assert "\n".join(top.splitlines()[:3]) in topology.with_name("README.md").read_text()


def test_a_backlog_gives_the_same_trends_as_live_tweets_with_a_crash(
    kafka, start_host, run_host, tmp_path
):
    topic, tweets = kafka.new_topic(PARTITIONS), list(random_tweets(3000))
    records = [Record(json.dumps(t), partition=n % PARTITIONS) for n, t in enumerate(tweets)]
    records.insert(5, Record('{"ts": 1, "text": "#nobody"}', partition=0))

    def topology(name, **batches):
        example = on_broker("trending", kafka, tweets=topic)
        example["config"]["database"] = tmp_path / f"{name}.db"
        example["exactly_once"] = batches
        example["spouts"]["tweets"]["event_time"]["idle"] = "1h"
        example["spouts"]["tweets"]["dead_letters"]["file"]["path"] = f"{name}.jsonl"
        return example

    live = topology("live", batch_size=170, interval="200ms")
    host = start_host(live)
    for start in (0, 700):
        kafka.produce(topic, records[start : start + 700])
        await_read(host, kafka, live)
    before = stored_rates(tmp_path / "live.db")
    kafka.produce(topic, records[1400:2400])
    host.wait_until(lambda: stored_rates(tmp_path / "live.db") != before, "a further commit")
    host.kill()
    kafka.produce(topic, records[2400:])
    for name in ("mentions", "count", "trends"):
        live["bolts"][name]["parallelism"] = 3
    rest = run_host(live, "--until-end")
    backlog = run_host(topology("backlog", batch_size=10_000), "--until-end")

    watermark = min(max(t["ts"] for t in tweets[n::PARTITIONS]) for n in range(PARTITIONS))
    rates = stored_rates(tmp_path / "live.db")
    assert rates == pytest.approx(expected_rates(tweets, watermark))
    assert rates == stored_rates(tmp_path / "backlog.db")
    assert len(json_lines(tmp_path / "backlog.jsonl")) == 1
    assert "locked" not in host.log + rest.log + backlog.log
