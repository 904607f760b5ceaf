"""`ordered: key`, `carry` and `Retry`, from the broker through real bolts."""

from tests.e2e.topologies import BOLTS, pipeline, rows, totals
from tests.support import Record

KEYS = 40


def bolt(name, **settings):
    return {"command": ["python3", BOLTS / "everyday.py", name], **settings}


def test_ordered_keeps_each_keys_changes_in_order_through_failures(kafka, run_host):
    topic = kafka.new_topic(2)
    kafka.produce(topic, [Record(str(n), f"{n % KEYS}".encode(), n % 2) for n in range(4000)])

    def keys_out_of_order(name, **spout):
        spout |= {"outputs": ["key", "value"], "retry": {"backoff": "1ms"}}
        flaky = bolt("Flaky", parallelism=3)
        topology = pipeline(
            kafka, topic, source={"group": topic + name}, bolt=flaky, out=name, **spout
        )
        changes = {}
        for row in rows(run_host(topology, "--until-end"), name):
            changes.setdefault(row["key"], []).append(int(row["value"]))
        assert sum(len(set(written)) for written in changes.values()) == 4000
        return sum(written != sorted(written) for written in changes.values())

    assert keys_out_of_order("plain") > 0
    assert keys_out_of_order("ordered", ordered="key") == 0


def test_an_origin_is_the_same_downstream_in_a_later_try_and_in_a_redrive(kafka, run_host):
    topic = kafka.new_topic(2)
    texts = ["one two", "later", "bad"]
    kafka.produce(
        topic, [Record(text, None, 1, headers=[("trace", text.encode())]) for text in texts]
    )
    topology = pipeline(
        kafka,
        topic,
        bolt=bolt("Trace", inputs=["split"], outputs=["word", "origin", "waited"]),
        carry=["topic", "partition", "offset", "headers"],
        retry={"attempts": 1},
        dead_letters={"file": {"path": "dead.jsonl"}},
    )
    topology["bolts"]["split"] = bolt("Split", inputs=["in"], outputs=["value"])

    host = run_host(topology, "--until-end")
    (host.folder / "mended").touch()
    run_host(topology, command="redrive")

    assert totals(host, "acked", "dead") == (2, 1)
    assert {row["word"]: row["origin"] for row in rows(host)} == {
        word: [topic, 1, offset, {"trace": text}]
        for offset, text in enumerate(texts)
        for word in text.split()
    }
    assert max(row["waited"] or 0 for row in rows(host)) >= 0.7
