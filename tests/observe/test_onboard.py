"""The onboarding example."""

import json

import pytest
import yaml

from tests.e2e.topologies import group_of
from tests.observe.watching import LISTEN, await_report, metrics
from tests.support import ROOT, Record

EXAMPLE = ROOT / "examples/onboard"
SAMPLE = (EXAMPLE / "events.jsonl").read_text().splitlines()
WANTED = [json.loads(line) for line in SAMPLE if '"kind"' in line and "heartbeat" not in line]


def printed(host):
    return [json.loads(line) for line in host.stdout.splitlines()]


@pytest.mark.parametrize("rejects_urls", [False, True])
def test_the_sample_runs_as_its_readme_says(run_host, rejects_urls):
    env = {"REJECT": r'"https?://[^"]*"\s*:'} if rejects_urls else {}
    feed = f"events={EXAMPLE / 'events.jsonl'}"

    host = run_host(EXAMPLE / "topology.yaml", "--local", "--feed", feed, env=env)

    expected = [event for event in WANTED if not (rejects_urls and "links" in event)]
    assert [row["event"] for row in printed(host)] == expected
    spout = host.summary["spouts"]["events"]
    assert (spout["skipped"], spout["failed"]) == (7 if rejects_urls else 0, 0)


def test_any_record_is_acked_and_both_latencies_and_the_histogram_show(start_host, kafka):
    topic = kafka.new_topic()
    topology = yaml.safe_load((EXAMPLE / "topology.yaml").read_text())
    topology["kafka"]["brokers"] = kafka.address
    topology["spouts"]["events"]["kafka"] = {"topics": [topic], "group": group_of(topic)}
    for bolt in topology["bolts"].values():
        bolt["cwd"] = EXAMPLE
    view = '{"kind": "view", "x": %s}'
    malformed = ["{", "[" * 100_000, view % r'"\ud800"']
    odd = [Record(None), "", " ", b"\xff", "{}", "[1]", '{"kind": []}', *malformed]
    kafka.produce(topic, [*odd, Record(view % 1, timestamp=1000)])
    host = start_host(topology, *LISTEN)

    def is_done(report):
        spout = report["spouts"]["events"]
        return spout["acked"] + spout["skipped"] == len(odd) + 1

    assert await_report(host, is_done, "every record")["spouts"]["events"]["failed"] == 0
    series = metrics(host)

    [row] = printed(host)
    assert row["inside_ms"] < 60_000 < 10**12 < row["end_to_end_ms"]
    spout, parse = (f'topology="onboard",component="{name}"' for name in ("events", "parse"))
    assert series[f"spout_end_to_end_latency_seconds_sum{{{spout}}}"] > 10**9
    assert 0 < series[f"spout_complete_latency_seconds_sum{{{spout}}}"] < 600
    assert series[f'custom_total{{{parse},name="dropped_malformed"}}'] == len(malformed)
    assert series[f'custom_observations_count{{{parse},name="parse_seconds"}}'] == 6
