"""Writes the archive of the classes that a broker loads, with which it starts a third sooner."""

import tempfile
from pathlib import Path

from tests.support.broker import CLASS_ARCHIVE, Broker
from tests.support.kafka import Kafka


def main() -> None:
    # Beside its place, so that it can be moved there whole.
    with tempfile.TemporaryDirectory(dir=CLASS_ARCHIVE.parent) as folder:
        archive = Path(folder, CLASS_ARCHIVE.name)
        with Broker(Path(folder), archive_to=archive) as broker:
            kafka = Kafka(broker.address)
            topic = kafka.new_topic()
            kafka.produce(topic, ["record"])
            kafka.commit("group", topic, {0: len(list(kafka.consume(topic)))})
            broker.stop()
        archive.replace(CLASS_ARCHIVE)


if __name__ == "__main__":
    main()
