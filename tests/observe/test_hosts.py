"""`status` and the page on one of several hosts."""

import re
import uuid

from playwright.sync_api import expect

from tests.host.topologies import chain
from tests.observe.watching import (
    LISTEN,
    address,
    await_report,
    command,
    keyed_lines,
    metrics,
    planted,
)
from tests.support.broker import QUICK_SESSION
from tests.support.browser import chromium

BY_KEY = {"inputs": [{"from": "split", "grouping": {"fields": ["key"]}}]}


def keyed_job(kafka, topic, name, **plant):
    topology = chain(split=planted(), count=planted(BY_KEY, **plant))
    topology["spouts"]["in"] = {"kafka": {"topics": [topic]}, "max_pending": 200}
    topology["sinks"]["out"]["file"]["path"] = "-"
    cluster = {"brokers": kafka.address, "properties": QUICK_SESSION}
    return topology | {"name": name, "kafka": cluster, "drain_timeout": "1s"}


def owned(report, spout):
    return [each["partition"] for each in report["spouts"][spout]["partitions"]]


def test_an_active_host_and_its_standby_say_so(start_host, kafka):
    topic, name = kafka.new_topic(3), f"job-{uuid.uuid4().hex[:8]}"
    active = start_host(keyed_job(kafka, topic, name), *LISTEN)
    await_report(active, lambda report: owned(report, "in") == [0, 1, 2], "the partitions")
    standby = start_host(keyed_job(kafka, topic, name), *LISTEN)
    await_report(standby, lambda report: report["verdict"]["kind"] == "standby", "standing by")

    leading, waiting = (command(host, "status", name) for host in (active, standby))

    assert re.search(f"the active host.*Partitions of in: {topic} 0-2\\.", leading, re.DOTALL)
    assert re.search("standing by.*Partitions of in: none on this host", waiting, re.DOTALL)


def test_a_stage_that_is_slow_on_another_host_is_named_on_both(start_host, kafka):
    topic, name = kafka.new_topic(2), f"job-{uuid.uuid4().hex[:8]}"
    cluster = {"cluster": {"partitions": 2, "max_lag": 100}}
    quick, slow = hosts = [
        start_host(keyed_job(kafka, topic, name, sleep=sleep) | cluster, *LISTEN)
        for sleep in (0, 0.1)
    ]
    for host in hosts:
        await_report(host, lambda report: len(owned(report, "count.hop")) == 1, "a fair share")
    kafka.produce(topic, keyed_lines(20_000))

    def await_verdict(host, *wanted):
        def is_given(report):
            return (report["verdict"]["kind"], report["verdict"]["component"]) == wanted

        return await_report(host, is_given, f"the verdict {wanted}")

    await_verdict(slow, "waiting", "count")
    report = await_verdict(quick, "later_stage", "count.hop")

    assert report["host"]["role"] == "sharing"
    assert report["hops"]["count.hop"]["lag"] > 50
    assert metrics(quick)[f'hop_lag_records{{topology="{name}",component="count.hop_writer"}}'] > 50
    with chromium() as browser:
        page = browser.new_page()
        page.goto(address(quick))
        names = ["in", "count.hop", "split", "count", "out"]
        expect(page.locator(".node .name")).to_have_text(names)
        expect(page.locator(".node.hop.marked")).to_contain_text("Later stage")
        expect(page.locator(".edge")).to_have_count(4)
        expect(page.locator("header")).to_contain_text("shares its group")
        expect(page.locator(".topic", has_text=f"{name}-hop-count").locator(".tile")).to_have_count(
            1
        )
