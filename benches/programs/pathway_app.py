"""Pathway, with no persistence, and with the logic in functions that take a batch of rows."""

from typing import Any

import pathway as pw

from benches.programs.job import CONSUMER_TUNING, PRODUCER_TUNING, Job
from benches.programs.logic import KEPT_TYPE, Delays, Tally

BATCH_SIZE = 1000


def read(job: Job, **options: object) -> Any:
    settings = {"bootstrap.servers": job.brokers, "group.id": job.group, **CONSUMER_TUNING}
    # The bound on the backlog also keeps it from reading everything before the logic starts.
    return pw.io.kafka.read(
        settings,
        job.topic,
        autocommit_duration_ms=1 if job.logic == "latency" else 50,
        max_backlog_size=50_000,
        **options,
    )


def relay(job: Job, logic: Tally | Delays) -> Any:
    def step(values: list[str]) -> list[str]:
        return [logic.relay(value) for value in values]

    records = read(job, format="plaintext", autogenerate_key=True)
    return records.select(data=batched(step)(pw.this.data))


def parse_and_filter(job: Job, tally: Tally) -> Any:
    """The engine parses, picks and filters, as polybolt's host does."""

    def step(users: list[int], amounts: list[int]) -> list[int]:
        for user, amount in zip(users, amounts, strict=True):
            tally.purchase(user, amount)
        return amounts

    schema = pw.schema_from_types(type=str, user_id=int, amount=int)
    events = read(job, format="json", schema=schema, json_field_paths={"user_id": "/user/id"})
    purchases = events.filter(pw.this.type == KEPT_TYPE)
    return purchases.select(amount=batched(step)(pw.this.user_id, pw.this.amount))


def count(job: Job, tally: Tally) -> Any:
    """For one worker, which sees every word."""

    def step(sentences: list[str]) -> list[str]:
        for sentence in sentences:
            for word in sentence.split():
                tally.word(word)
        return sentences

    sentences = read(job, format="plaintext", autogenerate_key=True)
    return sentences.select(data=batched(step)(pw.this.data))


def batched(step: object) -> Any:
    # A function that is not declared deterministic has all its results kept in memory.
    return pw.udf(step, deterministic=True, max_batch_size=BATCH_SIZE)


def main(job: Job) -> None:
    match job.logic:
        case "relay":
            pw.io.null.write(relay(job, Tally()))
        case "latency":
            pw.io.null.write(relay(job, Delays()))
        case "filter":
            pw.io.null.write(parse_and_filter(job, Tally()))
        case "count":
            pw.io.null.write(count(job, Tally()))
        case "copy":
            settings = {"bootstrap.servers": job.brokers, **PRODUCER_TUNING}
            pw.io.kafka.write(relay(job, Tally()), settings, job.output, format="plaintext")
    pw.run(monitoring_level=pw.MonitoringLevel.NONE)


if __name__ == "__main__":
    main(Job.from_argument())
