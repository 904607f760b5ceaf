"""What a run has stored, kept as JSON: topics, groups' offsets, SQLite databases and letters."""

import base64
import json
import sqlite3
from contextlib import closing

from confluent_kafka import TopicPartition

from tests.support import Record
from tests.support.kafka import metadata_of

# Tests share a broker, so each puts a name of its own in the place of this one.
RECORDED_NAME = "recorded-shop"


def _text(data):
    try:
        return None if data is None else data.decode()
    except UnicodeDecodeError:
        return {"$bytes": base64.b64encode(data).decode()}


def _bytes(text):
    return base64.b64decode(text["$bytes"]) if isinstance(text, dict) else text and text.encode()


def _record(message):
    return {
        "partition": message.partition(),
        "timestamp": message.timestamp()[1],
        "key": _text(message.key()),
        "value": _text(message.value()),
        "headers": [[name, _text(value)] for name, value in message.headers() or ()],
    }


def save(kafka, folder, topics, groups):
    """`groups` gives each group's topic. Offsets are kept only where no transaction has written."""
    remains = {"topics": {}, "groups": [], "databases": {}, "files": {}}
    for topic in topics:
        records = [_record(message) for message in kafka.consume(topic)]
        remains["topics"][topic] = {"partitions": len(kafka.partitions(topic)), "records": records}
    for group, topic in groups.items():
        with closing(kafka.consumer(group)) as consumer:
            asked = [TopicPartition(topic, partition) for partition in kafka.partitions(topic)]
            remains["groups"] += [
                [group, topic, at.partition, at.offset, metadata_of(at)]
                for at in consumer.committed(asked, timeout=60)
                if at.offset >= 0
            ]
    for path in sorted(folder.glob("*.db")):
        with closing(sqlite3.connect(path)) as database:
            remains["databases"][path.name] = list(database.iterdump())
    for path in sorted(folder.glob("*.jsonl")):
        remains["files"][path.name] = path.read_text()
    return remains


def load(path, kafka, folder, name):
    remains = json.loads(path.read_text().replace(RECORDED_NAME, name))
    for topic, kept in remains["topics"].items():
        config = {"cleanup.policy": "compact"} if topic.endswith("-journal") else {}
        kafka.create_topic(topic, kept["partitions"], config)
        records = [
            Record(
                _bytes(record["value"]),
                _bytes(record["key"]),
                record["partition"],
                record["timestamp"],
                [(header, _bytes(value)) for header, value in record["headers"]],
            )
            for record in kept["records"]
        ]
        kafka.produce(topic, records)
    for group, topic, partition, offset, metadata in remains["groups"]:
        kafka.commit(group, topic, {partition: offset}, metadata)
    for file, statements in remains["databases"].items():
        with closing(sqlite3.connect(folder / file)) as database:
            database.executescript("\n".join(statements))
    for file, text in remains["files"].items():
        (folder / file).write_text(text)
