"""The word count example: Ruby splits, Python counts and C# ranks."""

import json
import random
from collections import Counter

import pytest
import yaml

from tests.e2e.topologies import BOLTS, group_of
from tests.support import ROOT, dotnet_command

EXAMPLE = ROOT / "examples/wordcount"


@pytest.fixture(scope="module", autouse=True)
def _built():
    dotnet_command(EXAMPLE / "top/Top.csproj")


def example(kafka, topic):
    """The example's own topology, on a test's topic, with every word in its ranking."""
    topology = yaml.safe_load((EXAMPLE / "topology.yaml").read_text())
    topology["kafka"]["brokers"] = kafka.address
    topology["config"]["top"] = 1_000_000
    topology["spouts"]["sentences"]["kafka"] = {"topics": [topic], "group": group_of(topic)}
    for bolt in topology["bolts"].values():
        bolt["cwd"] = EXAMPLE
    return topology


def random_sentences(count):
    chance = random.Random(1)
    vocabulary = [f"{stem}{n}" for stem in ("w", "é", "語") for n in range(300)]
    return [" ".join(chance.choices(vocabulary, k=1 + n % 7)) for n in range(count)]


def count_words(sentences):
    return Counter(" ".join(sentences).split())


def ranking(host):
    return [(row["word"], row["count"]) for row in map(json.loads, host.stdout.splitlines())]


def test_the_demo_prints_the_top_words(run_host):
    sample = EXAMPLE / "sentences.txt"
    counts = count_words(sample.read_text().splitlines())

    host = run_host(EXAMPLE / "topology.yaml", "--local", "--feed", f"sentences={sample}")

    assert ranking(host) == sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:10]


def test_a_million_sentences_are_counted_exactly_and_only_once(kafka, run_host):
    topic = kafka.new_topic(16)
    sentences = random_sentences(1_000_000)
    kafka.produce(topic, sentences)

    first = run_host(example(kafka, topic), "--until-end", timeout=300)

    assert dict(ranking(first)) == count_words(sentences)
    spout = first.summary["spouts"]["sentences"]
    assert (spout["read"], spout["acked"], spout["failed"]) == (1_000_000, 1_000_000, 0)
    assert kafka.committed(group_of(topic), topic) == dict.fromkeys(range(16), 62_500)
    assert kafka.lag(group_of(topic), topic) == 0

    second = run_host(example(kafka, topic), "--until-end")

    assert second.summary["spouts"]["sentences"]["read"] == 0
    assert ranking(second) == []


def test_a_pystorm_bolt_works_between_framed_ones(kafka, run_host):
    topic = kafka.new_topic(4)
    sentences = random_sentences(3000)
    kafka.produce(topic, sentences)
    topology = example(kafka, topic)
    topology["bolts"]["count"]["inputs"][0]["from"] = "shout"
    topology["bolts"]["shout"] = {
        "command": ["python3", BOLTS / "pystorm_shout.py"],
        "parallelism": 2,
        "inputs": ["split"],
        "outputs": ["word"],
    }

    host = run_host(topology, "--until-end")

    assert dict(ranking(host)) == count_words(map(str.upper, sentences))
    assert host.summary["bolts"]["shout"]["restarts"] == 0
    assert kafka.lag(group_of(topic), topic) == 0
