"""Quix Streams, with its default checkpoints."""

from functools import cache
from typing import Any

from quixstreams import Application

from benches.programs.job import CONSUMER_TUNING, PRODUCER_TUNING, Job
from benches.programs.logic import KEPT_TYPE, Delays, Tally


def parse_and_filter(events: Any, tally: Tally) -> None:
    purchases = events.filter(lambda event: event["type"] == KEPT_TYPE)
    purchases.update(lambda event: tally.purchase(event["user"]["id"], event["amount"]))


def count(sentences: Any, tally: Tally) -> None:
    """Counts in memory as the others do, which spares it a state store and a changelog."""
    begin = cache(tally.begin)

    def split(sentence: str) -> list[str]:
        begin()
        return sentence.split()

    as_text = dict.fromkeys(
        ("key_serializer", "key_deserializer", "value_serializer", "value_deserializer"), "str"
    )
    words = sentences.apply(split, expand=True).group_by(str, name="word", **as_text)
    words.update(tally.word)


def keep_totals(payments: Any, tally: Tally) -> None:
    def add(payment: dict[str, int], state: Any) -> None:
        amount = payment["amount"]
        tally.purchase(payment["user"], amount)
        state.set("total", state.get("total", 0) + amount)

    payments.update(add, stateful=True)


def main(job: Job) -> None:
    tuning = dict(CONSUMER_TUNING)
    if job.logic == "count":
        # Or a fetch from the topic that `group_by` fills waits behind a long poll of the source.
        tuning["fetch.wait.max.ms"] = "10"
    app = Application(
        job.brokers,
        consumer_group=job.group,
        auto_offset_reset="earliest",
        consumer_extra_config=tuning,
        producer_extra_config=dict(PRODUCER_TUNING),
        processing_guarantee="exactly-once" if job.batch_size else "at-least-once",
        loglevel="WARNING",
    )
    decoder = "json" if job.logic in ("filter", "totals") else "str"
    records = app.dataframe(app.topic(job.topic, value_deserializer=decoder))
    match job.logic:
        case "relay":
            records.apply(Tally().relay)
        case "latency":
            records.apply(Delays().relay)
        case "filter":
            parse_and_filter(records, Tally())
        case "count":
            count(records, Tally())
        case "totals":
            keep_totals(records, Tally())
        case "copy":
            records.apply(Tally().relay).to_topic(app.topic(job.output, value_serializer="str"))
    app.run()


if __name__ == "__main__":
    main(Job.from_argument())
