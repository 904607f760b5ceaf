"""The word count example: Ruby splits, Python counts and C# ranks."""

import json
import random
from collections import Counter

import pytest

from tests.e2e.examples import on_broker
from tests.e2e.topologies import BOLTS, group_of
from tests.support import ROOT, dotnet_command

EXAMPLE = ROOT / "examples/wordcount"


@pytest.fixture(scope="module", autouse=True)
def _built():
    dotnet_command(EXAMPLE / "top/Top.csproj")


def example(kafka, topic):
    """The example's own topology, on a test's topic, with every word in its ranking."""
    topology = on_broker("wordcount", kafka, sentences=topic)
    topology["config"]["top"] = 1_000_000
    topology["spouts"]["sentences"]["kafka"]["group"] = group_of(topic)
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


def test_the_totals_survive_a_kill_and_count_each_sentence_once(kafka, start_host, run_host):
    topic = kafka.new_topic(16)
    sentences = random_sentences(200_000)
    topology = example(kafka, topic)
    kafka.produce(topic, sentences[:40_000])
    first = start_host(topology)
    first.wait_until(lambda: kafka.lag(group_of(topic), topic) == 0, "the first commits")
    logged = first.log.count("top words")
    kafka.produce(topic, sentences[40_000:])
    first.wait_until(lambda: first.log.count("top words") > logged, "a further batch")
    first.kill()

    second = run_host(topology, "--until-end", timeout=300)

    assert ranking(second) == []
    assert kafka.committed(group_of(topic), topic) == dict.fromkeys(range(16), 12_500)

    last = run_host(topology, "--until-end", "--flush")

    assert last.summary["spouts"]["sentences"]["read"] == 0
    assert dict(ranking(last)) == count_words(sentences)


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

    host = run_host(topology, "--until-end", "--flush")

    assert dict(ranking(host)) == count_words(map(str.upper, sentences))
    assert host.summary["bolts"]["shout"]["restarts"] == 0
    assert kafka.lag(group_of(topic), topic) == 0
