"""Creating the journal's topic, and keeping it for one topology."""

from contextlib import closing

from confluent_kafka.admin import ConfigResource

from tests.batches.helpers import await_no_lag, journal_of, numbers_in, relay, send
from tests.batches.tap import Tap

CREATE_TOPICS = (19).to_bytes(2)


class CreationTap(Tap):
    """Passes each CreateTopics request through `edit`."""

    def __init__(self, kafka, output, edit):
        self._edit = edit
        super().__init__(kafka.address, output)

    def _request(self, frame, asked):
        return super()._request(self._edit(frame) if frame[4:6] == CREATE_TOPICS else frame, asked)


def relay_through(tap, kafka, output):
    source = kafka.new_topic()
    send(kafka, source, range(3))
    topology = relay(kafka, source, output)
    topology["kafka"]["brokers"] = tap.address
    return topology


def test_a_new_journal_that_the_broker_does_not_know_yet_is_waited_for(kafka, start_host):
    def only_validate(frame):
        return frame[:-1] + b"\x01"

    output = kafka.new_topic()
    with closing(CreationTap(kafka, output, only_validate)) as tap:
        host = start_host(relay_through(tap, kafka, output), "--until-end")
        # The log repeats an outage once a second, and any other topic gets 2 s to appear.
        host.wait_until(lambda: host.log.count("cannot find the new topic") >= 2, "the wait")
        kafka.create_topic(journal_of(output), config={"cleanup.policy": "compact"})
        host.finish()

    assert numbers_in(kafka, output) == [0, 1, 2]


def test_a_broker_that_refuses_the_settings_for_segments_still_gets_a_journal(kafka, run_host):
    def misspell(frame):
        return frame.replace(b"segment.ms", b"segment.xx")

    output = kafka.new_topic()
    with closing(CreationTap(kafka, output, misspell)) as tap:
        run_host(relay_through(tap, kafka, output), "--until-end")

    assert numbers_in(kafka, output) == [0, 1, 2]
    (answer,) = kafka.admin.describe_configs([ConfigResource("topic", journal_of(output))]).values()
    assert answer.result()["cleanup.policy"].value == "compact"
    assert answer.result()["segment.ms"].is_default


def test_a_topology_of_the_same_name_that_reads_other_topics_is_refused(
    kafka, start_host, run_host
):
    source, output = kafka.new_topic(), kafka.new_topic()
    send(kafka, source, [1])
    first = start_host(relay(kafka, source, output))
    await_no_lag(first, kafka, source, output)

    second = run_host(relay(kafka, kafka.new_topic(), output), code=1, timeout=30)

    assert "they differ in: the spouts' topics" in second.log
    send(kafka, source, [2])
    await_no_lag(first, kafka, source, output)
    assert numbers_in(kafka, output) == [1, 2]
