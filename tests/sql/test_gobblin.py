"""The Gobblin example's tables, against rows that are worked out here from the events."""

import datetime as dt
import io
import json
import shutil

import fastavro
import pytest

from tests.support import ROOT, json_lines
from tests.support.databases import sqlite_database

TOPICS = {
    "compaction": "GobblinTrackingEvent",
    "lumos": "GobblinTrackingEvent_lumos",
    "distcp": "GobblinTrackingEvent_distcp_ng",
}
EPOCH = dt.datetime(1970, 1, 1)


@pytest.fixture
def example(tmp_path):
    """A copy, since a run writes beside its topology."""
    made = shutil.ignore_patterns("*.db", "dead-*")
    return shutil.copytree(ROOT / "examples/gobblin", tmp_path / "gobblin", ignore=made)


def number(text):
    return text and int(text)


def time(text):
    """From milliseconds, or from the 16 digits of microseconds."""
    return text and EPOCH + dt.timedelta(microseconds=int(str(text).ljust(16, "0")))


def rows_of(event):
    get, name = event["metadata"].get, event["name"]

    def texts(keys):
        return map(get, keys.split())

    def common(partition):
        return (
            *(get("datasetUrn"), partition, time(event["timestamp"])),
            *texts("clusterIdentifier azkabanProjectName azkabanJobId"),
            number(get("azkabanExecId")),
            *texts("metricContextName metricContextID"),
        )

    if name == "CompactionCompleted":
        yield (*common(get("partition")), number(get("recordCount")), get("dedupeStatus"))
    elif name in ("DeltaPublished", "SnapshotPublished") and "-scn-" in get("partition"):
        until, _, scn = get("partition").split("-")
        yield (
            *(*common(get("partition")), name),
            *texts("azkabanFlowId Database Table DatasourceColo TargetDirectory JobType"),
            *(get("IsFull") and get("IsFull") == "true", number(get("recordCount"))),
            *(*map(time, texts("Dropdate originTimestamp")), time(until), int(scn)),
        )
    elif name == "DatasetPublished":
        for hour in json.loads(get("partition")):
            yield (
                *common(hour),
                *texts("azkabanFlowId jobName jobId class"),
                *map(time, texts("upstreamTimestamp originTimestamp")),
                dt.datetime(*map(int, hour.split("-"))),
            )


def events_of(example, table):
    return json_lines(example / f"events/{table}.jsonl")


def create_tables(example, database):
    database.run(*(example / "tables.sql").read_text().split(";")[:-1])


def assert_tables_match(example, database):
    def read(value):
        """SQLite has times as text."""
        is_time = isinstance(value, str) and value.startswith("2016-") and ":" in value
        return dt.datetime.fromisoformat(value) if is_time else value

    for table in TOPICS:
        expected = {row for event in events_of(example, table) for row in rows_of(event)}
        stored = database.run(f"SELECT * FROM stg_kafka_gobblin_{table}")
        assert {tuple(map(read, row)) for row in stored} == expected
        assert len(stored) == len(expected) > 30
    (dead,) = [letter for file in example.glob("dead-*") for letter in json_lines(file)]
    assert "'latest'" in dead["error"]


def test_the_feeds_fill_the_tables(example, run_host):
    database = sqlite_database(example / "staging.db")
    create_tables(example, database)
    feeds = [f"--feed={topic}={example}/events/{table}.jsonl" for table, topic in TOPICS.items()]
    run_host(example / "topology.yaml", "--local", *feeds)
    assert_tables_match(example, database)


def test_the_tables_match_after_the_database_crashes_in_mid_run(
    example, kafka, postgres, start_host
):
    database = postgres.new_database()
    create_tables(example, database)
    schema = json.loads((example / "GobblinTrackingEvent.avsc").read_text())

    def encoded(event):
        fastavro.schemaless_writer(out := io.BytesIO(), schema, event)
        return out.getvalue()

    def produce(part):
        for table, topic in TOPICS.items():
            kafka.produce(topic, map(encoded, events_of(example, table)[part]))

    def lag():
        spouts = ("compactions", "publications", "copies")
        return sum(map(kafka.lag, (f"gobblin-{spout}" for spout in spouts), TOPICS.values()))

    for topic in TOPICS.values():
        kafka.create_topic(topic, 2)
    env = {"KAFKA_BROKERS": kafka.address, "DATABASE_URL": database.url}
    host = start_host(example / "topology.yaml", env=env)
    produce(slice(20))
    host.wait_until(lambda: lag() == 0, "the first events")
    with postgres.down():
        produce(slice(20, None))
        for table in TOPICS:
            host.wait_for_log(f"{table}_table: .*refused")
    host.wait_until(lambda: lag() == 0, "the other events")
    host.stop()
    assert_tables_match(example, database)
