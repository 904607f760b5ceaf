"""The trending example, against a plain computation of every step."""

import json
import math
import random
from collections import Counter

import pytest

from tests.e2e.examples import await_read, copy_of, on_broker
from tests.support import Record, json_lines

STEP, MINUTE, HOUR, LAG = 5000, 60_000, 3_600_000, 5000
PARTITIONS = 3


def expected_rates(tweets, until):
    """Every tag's rate at the end of each minute, up to that time."""
    earliest = {}
    for tweet in sorted(tweets, key=lambda tweet: tweet["ts"]):
        for word in tweet["text"].lower().split():
            if word.startswith("#"):
                earliest.setdefault((tweet["user"], word[1:], tweet["ts"] // HOUR), tweet["ts"])
    counts = Counter((tag, time // STEP) for (_, tag, _), time in earliest.items())
    tags, weight, rates, minutes = {tag for tag, _ in counts}, 1 - math.exp(-5 / 60), {}, {}
    for step in range(min(earliest.values()) // STEP, until // STEP):
        for tag in tags:
            rate = rates.get(tag, 0)
            rates[tag] = rate + weight * (12 * counts[tag, step] - rate)
        if (step + 1) * STEP % MINUTE == 0:
            rates = {tag: rate for tag, rate in rates.items() if rate >= 0.01}
            minutes[(step + 1) * STEP] = dict(rates)
    return minutes


def random_tweets(count):
    """Twenty minutes around a full hour, out of order by less than the lag. Tags come and go."""
    chance = random.Random(1)
    for number in range(count):
        elapsed = number * 1_200_000 // count
        tags = [f"#tag{elapsed // 60_000 + chance.randrange(8)}" for _ in range(number % 3)]
        time = 490_000 * HOUR - 1_000_000 + elapsed - chance.randrange(LAG)
        user = f"user-{chance.randrange(60)}"
        yield {"user": user, "text": " ".join(["see", *tags]), "ts": time}


def test_the_sample_gives_the_charts_in_the_readme(run_host, tmp_path):
    topology = copy_of("trending", tmp_path)
    sample = topology.with_name("tweets.jsonl")
    tweets = json_lines(sample)

    lines = run_host(topology, "--local", "--feed", f"tweets={sample}").stdout.splitlines()

    charts = [
        ", ".join(f"#{tag} {rate:.1f}" for tag, rate in Counter(rates).most_common(3))
        for rates in expected_rates(tweets, tweets[-1]["ts"]).values()
    ]
    assert [json.loads(line)["top"] for line in lines] == charts
    assert "\n".join(lines[-3:]) in topology.with_name("README.md").read_text()


def test_a_backlog_gives_the_same_charts_as_live_tweets_with_a_crash(kafka, start_host, run_host):
    topic, tweets = kafka.new_topic(PARTITIONS), list(random_tweets(3000))
    records = [Record(json.dumps(t), partition=n % PARTITIONS) for n, t in enumerate(tweets)]

    def topology(name, **batches):
        example = on_broker("trending", kafka, tweets=topic)
        example["exactly_once"] = batches
        example["spouts"]["tweets"]["event_time"]["idle"] = "never"
        example["spouts"]["tweets"]["dead_letters"]["file"]["path"] = f"{name}.jsonl"
        example["sinks"]["topic"]["kafka"]["topic"] = kafka.new_topic(1)
        return example

    def charts(example):
        written = kafka.consume(example["sinks"]["topic"]["kafka"]["topic"])
        return [json.loads(record.value()) for record in written]

    live = topology("live", batch_size=170, interval="200ms")
    host = start_host(live)
    for start in (0, 700):
        kafka.produce(topic, records[start : start + 700])
        await_read(host, kafka, live)
    kafka.produce(topic, records[1400:2400])
    host.kill()
    kafka.produce(topic, records[2400:])
    for name in ("mentions", "trends"):
        live["bolts"][name]["parallelism"] = 3
    backlog = topology("backlog", batch_size=10_000)
    for example in (live, backlog):
        run_host(example, "--until-end")

    reached = min(max(t["ts"] for t in tweets[n::PARTITIONS]) for n in range(PARTITIONS))
    expected, found = expected_rates(tweets, reached - LAG), charts(live)
    assert found == charts(backlog)
    assert [chart["window_end"] for chart in found] == list(expected)
    for chart in found:
        rates, top = expected[chart["window_end"]], chart["tags"]
        assert [it["rate"] for it in top] == pytest.approx([rates[it["tag"]] for it in top])
        assert [it["rate"] for it in top] == pytest.approx(sorted(rates.values())[:-4:-1])
