"""The enrich example, as its service and a reader of its topics see it."""

import json
import os
import subprocess
import sys
from itertools import pairwise

import pytest

from tests.e2e.examples import copy_of, on_broker
from tests.support import ROOT, Record, json_lines
from tests.support.system import DIE_WITH_PARENT

EVENTS = int(os.environ.get("ENRICH_EVENTS", "150"))
PER_SECOND = 50


@pytest.fixture
def service(request, tmp_path):
    """Its address. It writes each request to requests.jsonl."""
    program = [sys.executable, ROOT / "examples/enrich/service.py", "--port", "0", *request.param]
    with (
        (tmp_path / "requests.jsonl").open("w") as log,
        subprocess.Popen(
            [*DIE_WITH_PARENT, *program], stdout=log, stderr=subprocess.PIPE, text=True
        ) as process,
    ):
        yield process.stderr.readline().split()[-1]
        process.kill()


def enriched(event):
    tier = ["bronze", "silver", "gold"][int(event["customer"].removeprefix("user-")) % 3]
    return event | {"customer": {"id": event["customer"], "tier": tier}}


@pytest.mark.parametrize("service", [["--busy", "0"]], indirect=True)
def test_the_sample_is_enriched(service, run_host, tmp_path):
    topology = copy_of("enrich", tmp_path)
    sample = topology.with_name("events.jsonl")

    host = run_host(
        topology, "--local", "--feed", f"events={sample}", env={"CUSTOMERS_URL": service}
    )

    lines = host.stdout.splitlines()
    events = sorted((json.loads(line)["event"] for line in lines), key=lambda event: event["id"])
    assert events == list(map(enriched, json_lines(sample)))
    assert any(line in topology.with_name("README.md").read_text() for line in lines)


@pytest.mark.parametrize("service", [["--busy", "0.5"]], indirect=True)
def test_a_busy_service_is_spared_and_costs_no_record(service, kafka, run_host, tmp_path):
    source, topics = kafka.new_topic(3), {"order": kafka.new_topic(), "refund": kafka.new_topic()}
    events = [
        {"id": n, "kind": "order" if n % 3 else "refund", "customer": f"user-{n % 17}"}
        for n in range(EVENTS)
    ]

    def headers(event):
        return [("trace", b"\xff%d" % event["id"]), ("empty", None)]

    kafka.produce(
        source, [Record(json.dumps(e), f"k{e['id']}", headers=headers(e)) for e in events]
    )
    topology = on_broker("enrich", kafka, events=source)
    topology["config"] = {"service": service, "topics": topics}
    assert topology["spouts"]["events"]["retry"]["attempts"] == 2
    assert topology["bolts"]["lookup"]["rate_limit"] == f"{PER_SECOND}/s"
    # Shorter than Retry-After, so that the spout's own back-off cannot pass for it.
    topology["spouts"]["events"]["retry"]["backoff"] = "10ms"

    host = run_host(topology, "--until-end", timeout=120 + EVENTS / 10)

    assert host.summary["spouts"]["events"]["dead"] == 0
    assert json_lines(tmp_path / "dead.jsonl") == []
    for kind, topic in topics.items():
        written = [(json.loads(m.value()), m.key(), m.headers()) for m in kafka.consume(topic)]
        assert sorted(written, key=lambda each: each[0]["id"]) == [
            (enriched(e), b"k%d" % e["id"], headers(e)) for e in events if e["kind"] == kind
        ]

    requests = sorted(json_lines(tmp_path / "requests.jsonl"), key=lambda each: each["arrived"])
    by_record = {}
    for request in requests:
        by_record.setdefault(request["request"], []).append(request)
    assert len(by_record) == EVENTS
    assert 0.4 < 1 - EVENTS / len(requests) < 0.6
    assert max(map(len, by_record.values())) > 2  # More tries than `attempts`.
    for tries in by_record.values():
        assert [each["status"] for each in tries] == [429] * (len(tries) - 1) + [200]
        assert all(later["arrived"] >= earlier["left"] + 1 for earlier, later in pairwise(tries))
    for first, one_too_many in zip(requests, requests[PER_SECOND:], strict=False):
        assert one_too_many["arrived"] - first["arrived"] >= 1
