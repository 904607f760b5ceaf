"""The Kafka sink's topic, headers, timestamp and formats, in and out of transactions."""

import time

import pytest

from tests.formats.samples import USER, avro, framed, letter_errors, record, saved, user, writing

both_ways = pytest.mark.parametrize("exactly_once", [False, True])


def journalled(topology, exactly_once):
    [source] = topology["spouts"]["in"]["kafka"]["topics"]
    settings = {"topic": f"{source}-journal", "interval": "50ms"}
    return topology | {"exactly_once": exactly_once and settings}


@both_ways
def test_fields_choose_the_topic_headers_and_timestamp(kafka, run_host, exactly_once):
    left, right = kafka.new_topic(), kafka.new_topic(config={"max.message.bytes": "5000"})
    began_ms, headers = int(time.time() * 1000), {"a": "é", "none": None, "n": 1}
    good = [
        {"to": left, "v": "one", "h": headers, "at": 1234},
        {"to": right, "v": None, "h": None, "at": "2026-01-31T12:00:00+01:00"},
        {"to": left, "v": "three", "h": {}, "at": None},
    ]
    bad = {
        "does not exist": {"to": f"{left}-absent"},
        "is not the name of a topic": {"to": "a b\n"},
        "topic must hold text, not this nil": {"to": None},
        "headers must hold a map": {"to": left, "h": "a"},
        "timestamp must hold epoch milliseconds": {"to": left, "at": -5},
        "imestamp": {"to": right, "at": began_ms + 10**10},
        "too large": {"to": right, "v": "x" * 6000},
    }
    sink = {"topic": {"field": "to"}, "value": "v", "headers": "h", "timestamp": "at"}
    topology = journalled(writing(kafka, [*bad.values(), *good], sink), exactly_once)

    run_host(topology, "--start", command="check")
    host = run_host(topology, "--until-end")

    (one, three), [two] = kafka.consume(left), kafka.consume(right)
    assert [each.value() for each in (one, two, three)] == [b"one", None, b"three"]
    assert one.headers() == [("a", "é".encode()), ("none", None), ("n", b"1")]
    assert (one.timestamp()[1], two.timestamp()[1]) == (1234, 1769857200000)
    assert three.timestamp()[1] >= began_ms
    dead = letter_errors(host)
    assert sorted(dead) == list(range(len(bad)))
    for offset, error in enumerate(bad):
        assert error in dead[offset]


@both_ways
def test_each_topic_has_its_subject_and_a_misfit_is_rejected_alone(
    kafka, apicurio, run_host, exactly_once
):
    known, unknown = kafka.new_topic(), kafka.new_topic()
    number = apicurio.add(f"{known}-value", USER)
    stale = {"__value_schema_id": "old", "trace": "t"}
    tuples = [
        {"to": known, "h": stale, **user(1)},
        {"to": known, "id": "two", "name": ""},
        {"to": unknown, **user(3)},
        {"to": known, **user(4)},
    ]
    sink = {"topic": {"field": "to"}, "headers": "h"}
    topology = writing(kafka, tuples, sink, format={"avro": {"registry": apicurio.url}})

    host = run_host(journalled(topology, exactly_once), "--until-end")

    assert [(each.value(), each.headers()) for each in kafka.consume(known)] == [
        (framed(number, avro(USER, user(1))), [("trace", b"t")]),
        (framed(number, avro(USER, user(4))), None),
    ]
    dead = letter_errors(host)
    assert 'cannot encode the value: at `id`: the text "two" does not fit `long`' in dead[1]
    assert f'does not have the subject "{unknown}-value"' in dead[2]


def test_a_schemas_id_is_kept_only_beside_the_bytes_that_it_came_with(kafka, run_host):
    topic, ids = kafka.new_topic(), {"__key_schema_id": "k", "__value_schema_id": "v"}
    tuples = [{"v": "as it is", "h": ids}, {"v": {"encoded": "anew"}, "h": ids}]

    run_host(writing(kafka, tuples, {"topic": topic, "value": "v", "headers": "h"}), "--until-end")

    assert [each.headers() for each in kafka.consume(topic)] == [
        [("__value_schema_id", b"v")],
        None,
    ]


@both_ways
def test_many_missing_topics_are_waited_for_together(kafka, run_host, exactly_once):
    topic = kafka.new_topic()
    # At two seconds each, they would outlast the test's patience.
    tuples = [{"to": f"{topic}-missing-{number}"} for number in range(90)] + [{"to": topic}]
    topology = writing(kafka, tuples, {"topic": {"field": "to"}})

    host = run_host(journalled(topology, exactly_once), "--until-end")

    assert (len(letter_errors(host)), len(list(kafka.consume(topic)))) == (90, 1)


def test_json_quotes_text_and_the_default_does_not(kafka, run_host):
    topic = kafka.new_topic()
    sink = {"topic": topic, "key": "v", "value": "v"}

    run_host(writing(kafka, [{"v": "a"}], sink, format="json"), "--until-end")

    assert [(each.key(), each.value()) for each in kafka.consume(topic)] == [(b"a", b'"a"')]


def test_a_schema_that_cannot_be_had_stops_the_run(kafka, apicurio, run_host, tmp_path):
    topic = kafka.new_topic()
    own = {"registry": apicurio.url, "schema": saved(tmp_path, USER), "subject": topic}

    def run(*arguments, command="run", code=1, **more):
        topology = writing(kafka, [user(1)], {"topic": topic}, format={"avro": own | more})
        return run_host(topology, *arguments, command=command, code=code).log

    run("--start", command="check", code=0)
    assert "does not have this schema" in run("--start", command="check", register=False)
    assert "does not have this schema" in run(register=False)
    assert apicurio.versions(topic) == []
    apicurio.add(topic, record("User", id="string"))
    apicurio.ask("PUT", f"/config/{topic}", {"compatibility": "BACKWARD"})
    assert "does not take this schema" in run()

    apicurio.ask("PUT", f"/config/{topic}", {"compatibility": "NONE"})
    number = apicurio.add(topic, USER)
    run("--until-end", code=0, register=False)
    assert [each.value() for each in kafka.consume(topic)] == [framed(number, avro(USER, user(1)))]
