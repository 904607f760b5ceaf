"""Bytewax: one worker a process, and one call for each batch. Only totals have a recovery store."""

import json
import sys
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import orjson
from bytewax import operators as op
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig
from bytewax.run import cli_main
from bytewax.testing import TestingSink

from benches.programs.job import COMMIT_SECONDS, CONSUMER_TUNING, PRODUCER_TUNING, Job
from benches.programs.logic import KEPT_TYPE, Delays, Tally

BATCH_SIZE = 1000

Step = Callable[[list[Any]], list[Any]]


def relay(logic: Tally | Delays) -> Step:
    def step(messages: list[Any]) -> list[Any]:
        for message in messages:
            logic.relay(message.value.decode())
        return []

    return step


def parse_and_filter(tally: Tally) -> Step:
    def step(messages: list[Any]) -> list[Any]:
        for message in messages:
            event = json.loads(message.value.decode())
            if event["type"] == KEPT_TYPE:
                tally.purchase(event["user"]["id"], event["amount"])
        return []

    return step


def copy(tally: Tally) -> Step:
    return lambda messages: [
        KafkaSinkMessage(None, tally.relay(message.value.decode())) for message in messages
    ]


def count(messages: Any, tally: Tally, processes: int) -> Any:
    def split(batch: list[Any]) -> list[str]:
        return [word for message in batch for word in message.value.decode().split()]

    def count_all(words: list[str]) -> list[Any]:
        for word in words:
            tally.word(word)
        return []

    def count_one(state: object, word: str) -> tuple[object, list[Any]]:
        tally.word(word)
        # With no state, the key's operator would be built again for each batch.
        return True, []

    words = op.flat_map_batch("split", messages, split)
    if processes == 1:
        # One worker sees every word, so it is spared the cost of a keyed step.
        return op.flat_map_batch("count", words, count_all)
    keyed = op.key_on("by_word", words, str)
    return op.stateful_flat_map("count", keyed, count_one)


class Total(op.StatefulBatchLogic):  # type: ignore[misc]
    def __init__(self, total: int | None) -> None:
        self.total = total or 0

    def on_batch(self, amounts: list[int]) -> tuple[tuple[()], bool]:
        self.total += sum(amounts)
        return (), False

    def snapshot(self) -> int:
        return self.total


def keep_totals(messages: Any, tally: Tally) -> Any:
    def parse(batch: list[Any]) -> list[tuple[str, int]]:
        amounts = []
        for message in batch:
            payment = orjson.loads(message.value)
            tally.purchase(payment["user"], payment["amount"])
            amounts.append((message.key.decode(), payment["amount"]))
        return amounts

    return op.stateful_batch("totals", op.flat_map_batch("parse", messages, parse), Total)


def main(job: Job, addresses: list[str]) -> None:
    flow = Dataflow("bench")
    source = KafkaSource(
        [job.brokers],
        [job.topic],
        starting_offset=job.start,
        add_config=CONSUMER_TUNING,
        batch_size=BATCH_SIZE,
    )
    messages = op.input("in", flow, source)
    # A dataflow must end in a sink. Nothing reaches this one.
    sink = TestingSink([])
    recovery: dict[str, Any] = {}
    match job.logic:
        case "relay":
            results = op.flat_map_batch("relay", messages, relay(Tally()))
        case "latency":
            results = op.flat_map_batch("relay", messages, relay(Delays()))
        case "filter":
            results = op.flat_map_batch("filter", messages, parse_and_filter(Tally()))
        case "count":
            results = count(messages, Tally(), job.processes)
        case "totals":
            results = keep_totals(messages, Tally())
            recovery["recovery_config"] = RecoveryConfig(Path.cwd())
            recovery["epoch_interval"] = timedelta(seconds=COMMIT_SECONDS)
        case "copy":
            results = op.flat_map_batch("copy", messages, copy(Tally()))
            sink = KafkaSink([job.brokers], job.output, add_config=PRODUCER_TUNING)
    op.output("out", results, sink)
    cluster = {"process_id": job.index, "addresses": addresses} if job.processes > 1 else {}
    cli_main(flow, **cluster, **recovery)


if __name__ == "__main__":
    main(Job.from_argument(), sys.argv[2:])
