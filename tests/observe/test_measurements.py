"""The figures are right, Prometheus takes them, and the probes follow progress."""

import time

import pytest

from tests.e2e.topologies import group_of
from tests.host.topologies import chain, rows
from tests.observe.watching import (
    HOSTILE,
    LISTEN,
    await_report,
    command,
    get,
    keyed_lines,
    metrics,
    planted,
    status,
)
from tests.support import free_port

IN = '{topology="test",component="in"}'


def from_kafka(topology, brokers, topic):
    topology["spouts"]["in"] = {"kafka": {"topics": [topic], "group": group_of(topic)}}
    return topology | {"kafka": {"brokers": brokers}}


def await_probe(host, path, code):
    return host.wait_until(lambda: (got := get(host, path))[0] == code and got[1], f"{path} {code}")


def test_planted_delays_are_reported_to_within_a_tenth(start_host, kafka):
    first, second, producer_delay, count = 0.3, 0.9, 2.0, 9
    topic = kafka.new_topic()
    topology = chain(first=planted(sleep=first), second=planted({"concurrency": 8}, sleep=second))
    host = start_host(from_kafka(topology, kafka.address, topic), *LISTEN)
    await_report(host, lambda report: report["spouts"]["in"]["lag"] == 0, "the partition")
    producer = kafka.producer({"linger.ms": 0})
    producer.list_topics(topic)
    for sent, line in enumerate(keyed_lines(count), 1):
        producer.produce(topic, line, timestamp=int((time.time() - producer_delay) * 1000))
        producer.flush()
        # The next must not queue behind it.
        host.wait_until(lambda n=sent: status(host)["bolts"]["first"]["acked"] == n, "an ack")
    await_report(host, lambda report: report["spouts"]["in"]["acked"] == count, "every record")

    report, series = status(host), metrics(host)
    summary = host.stop().summary

    for bolt, delay in ("first", first), ("second", second):
        assert report["bolts"][bolt]["handler_ms"]["p50"] == pytest.approx(1e3 * delay, rel=0.1)
        labels = f'{{topology="test",component="{bolt}"}}'
        assert series[f"bolt_handler_seconds_count{labels}"] == count
        assert series[f"bolt_handler_seconds_sum{labels}"] == pytest.approx(count * delay, rel=0.1)
    inside = first + second
    for latency, delay in ("complete", inside), ("end_to_end", producer_delay + inside):
        for figures in report, summary:
            median = figures["spouts"]["in"][f"{latency}_latency_ms"]["p50"]
            assert median == pytest.approx(1e3 * delay, rel=0.1)
        total = series[f"spout_{latency}_latency_seconds_sum{IN}"]
        assert total == pytest.approx(count * delay, rel=0.1)


def test_lag_grows_while_paused_and_goes_after(start_host, kafka):
    topic = kafka.new_topic(2)
    host = start_host(from_kafka(chain(), kafka.address, topic), *LISTEN)
    await_report(host, lambda report: report["spouts"]["in"]["lag"] == 0, "the partitions")
    command(host, "pause", "test")
    kafka.produce(topic, keyed_lines(60_000))

    await_report(host, lambda report: report["spouts"]["in"]["lag"] == 60_000, "the lag")
    lags = [value for name, value in metrics(host).items() if name.startswith("spout_lag_records")]
    assert (lags, status(host)["verdict"]["kind"], rows(host)) == ([30_000] * 2, "paused", [])
    assert get(host, "healthz") == (200, "ok\n")

    command(host, "resume", "test")
    spout = await_report(host, lambda report: not report["spouts"]["in"]["lag"], "no lag")
    assert (spout["spouts"]["in"]["acked"], spout["spouts"]["in"]["lag_seconds"]) == (60_000, 0)


def test_promtool_passes_own_metrics_whatever_their_names(start_endless):
    names = ["seen", "waitMs_count", 'a"} 1\nforged 2', "\\n", "\n", "语 ms", HOSTILE]
    bolts = {'odd "bolt\\': planted({"parallelism": 2}, metrics=names)}
    host = start_endless(chain(**bolts), ["a:1", "b:22"], arguments=LISTEN)
    await_report(host, lambda report: report["spouts"]["in"]["acked"] == 2, "both records")

    series = metrics(host)

    labels = r'topology="test",component="odd \"bolt\\\\"'
    assert [value for name, value in series.items() if name.startswith("custom_total")] == [2] * 7
    assert series[f'custom_observations_sum{{{labels},name="seen sizes"}}'] == 7
    assert series[f'custom_observations_bucket{{{labels},name="seen sizes",le="2.5"}}'] == 0
    assert series[f'custom_observations_bucket{{{labels},name="seen sizes",le="5"}}'] == 2
    assert {value for name, value in series.items() if name.startswith("custom_value")} == {7}
    assert series[f"spout_acked_total{IN}"] == series[f"bolt_tasks{{{labels}}}"] == 2
    assert not any(name.startswith("forged") or not name.isprintable() for name in series)


def test_a_handler_that_takes_long_leaves_the_host_healthy_but_not_ready(start_endless):
    bolt = planted({"timeout": "2s"}, extend_timeout=600, wait_for="go")
    host = start_endless(chain(step=bolt), ["a:1"], arguments=LISTEN)
    await_probe(host, "readyz", 200)

    assert "step has had work and finished none" in await_probe(host, "readyz", 503)
    assert get(host, "healthz") == (200, "ok\n")
    assert metrics(host)['stalled{topology="test",component="step"}'] == 1
    await_report(host, lambda report: report["verdict"]["kind"] == "hung", "the verdict")

    (host.folder / "go").touch()
    await_probe(host, "readyz", 200)
    assert metrics(host)['stalled{topology="test",component="step"}'] == 0


def test_a_batch_that_takes_longer_than_timeout_leaves_the_host_healthy(start_host, given):
    given(keyed_lines(1000))
    topology = chain(step=planted({"timeout": "1s"}, sleep=0.05)) | {"exactly_once": True}
    host = start_host(topology, *LISTEN)

    host.wait_until(lambda: "finished none" in get(host, "readyz")[1], "the batch to take long")

    assert get(host, "healthz") == (200, "ok\n")


def test_a_host_whose_database_is_down_stays_healthy(start_host, given):
    given(["a:1"])
    topology = chain(step=planted({"timeout": "1s"}))
    url = f"postgres://nobody@127.0.0.1:{free_port()}/shop"
    topology["sinks"]["out"] = {"inputs": ["step"], "sql": {"url": url, "table": "t"}}
    host = start_host(topology, *LISTEN)
    await_report(host, lambda report: report["errors"], "the outage")

    stalled = 'stalled{topology="test",component="out"}'
    host.wait_until(lambda: metrics(host)[stalled], "the outage to outlast `timeout`")

    assert (get(host, "readyz"), get(host, "healthz")[0]) == ((503, "out is in an outage\n"), 200)


def test_a_host_without_its_broker_is_alive_but_not_ready(start_host):
    host = start_host(from_kafka(chain(), f"127.0.0.1:{free_port()}", "t"), *LISTEN)

    report = await_report(host, lambda report: report["errors"], "the outage")

    assert (report["verdict"]["kind"], report["verdict"]["component"]) == ("broker", "in")
    assert (get(host, "readyz"), get(host, "healthz")[0]) == ((503, "in is in an outage\n"), 200)
