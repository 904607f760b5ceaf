"""What newer registries have and Apicurio's lacks: ACLs, rules, contexts and bearer tokens."""

import json
import sys

import pytest

from tests.e2e.topologies import pipeline, rows
from tests.formats.samples import (
    DEAD,
    USER,
    avro,
    framed,
    letter_errors,
    record,
    saved,
    user,
    writing,
)
from tests.secure.topologies import all_written_by

TOKEN = "horse.battery.staple"
ENCRYPT = {"name": "hide-pii", "type": "ENCRYPT", "mode": "WRITEREAD", "tags": ["PII"]}


def reading(kafka, records, registry, topic=None, **spout):
    topic = topic or kafka.new_topic()
    kafka.produce(topic, records)
    return pipeline(
        kafka, topic, format={"avro": {"registry": registry}}, dead_letters=DEAD, **spout
    )


def sink_of(kafka, topic, registry, **settings):
    format = {"avro": {"registry": registry.url, "subject": "users", **settings}}
    return writing(kafka, [user(1)], {"topic": topic}, format=format)


def test_a_record_whose_id_is_denied_cannot_be_decoded(kafka, stand_in, run_host):
    good = framed(stand_in.add("users", USER), avro(USER, user(1)))
    stand_in.denied = "/schemas/ids/999"

    host = run_host(reading(kafka, [framed(999, b""), good], stand_in.url), "--until-end")

    assert rows(host) == [{"value": user(1)}]
    assert "denies access to schema 999: it answered 403" in letter_errors(host)[0]


@pytest.mark.parametrize("has_file", [False, True])
def test_a_sink_that_is_denied_its_subject_exits(kafka, stand_in, run_host, tmp_path, has_file):
    stand_in.add("users", USER)
    stand_in.denied = "/subjects/users"
    own = {"schema": saved(tmp_path, USER)} if has_file else {}

    host = run_host(sink_of(kafka, kafka.new_topic(), stand_in, **own), code=1)

    assert 'denies access to the subject "users"' in host.log


@pytest.mark.parametrize("rules", ["domainRules", "encodingRules"])
def test_a_subject_with_rules_is_refused(kafka, stand_in, run_host, tmp_path, rules):
    topic, said = kafka.new_topic(), "has the ENCRYPT rule `hide-pii`"
    stand_in.add("users", USER)
    newer = USER | {"doc": "Names are encrypted."}
    sent = framed(stand_in.add("users", newer, ruleSet={rules: [ENCRYPT]}), avro(USER, user(1)))

    for own in [{}, {"schema": saved(tmp_path, USER)}]:
        assert said in run_host(sink_of(kafka, topic, stand_in, **own), code=1).log
    host = run_host(reading(kafka, [sent], stand_in.url), "--until-end")

    assert list(kafka.consume(topic)) == []
    assert said in letter_errors(host)[0]


def test_rules_that_a_writer_need_not_run_are_no_bar(kafka, stand_in, run_host):
    topic, idle = kafka.new_topic(), [ENCRYPT | {"disabled": True}, ENCRYPT | {"mode": "READ"}]
    migration = {"name": "up", "type": "JSONATA", "mode": "UPGRADE"}
    stand_in.add("users", USER, ruleSet={"domainRules": idle, "migrationRules": [migration]})

    run_host(sink_of(kafka, topic, stand_in), "--until-end")

    assert [each.value() for each in kafka.consume(topic)] == [framed(1, avro(USER, user(1)))]


def test_a_linked_schema_is_found_by_its_topics_subject(kafka, stand_in, run_host):
    linked, own = kafka.new_topic(), kafka.new_topic()
    stand_in.add(":.far:user", USER)
    references = [{"name": "User", "subject": "user", "version": 1}]
    number = stand_in.add(f"{own}-value", '"long"')
    stand_in.linked[f"{linked}-value", number] = {
        "schema": json.dumps(record("Visit", by="User")),
        "references": references,
        "subject": f":.far:{linked}-value",
    }
    kafka.produce(own, [framed(number, avro("long", 7))])
    sent = [framed(number, avro(USER, user(1)))]
    topology = reading(kafka, sent, stand_in.url, linked, source={"topics": [linked, own]})

    host = run_host(topology, "--until-end")

    assert sorted(rows(host), key=str) == [{"value": 7}, {"value": {"by": user(1)}}]


def test_a_schema_that_was_registered_normalized_is_found(kafka, stand_in, run_host, tmp_path):
    topic = kafka.new_topic()
    number = stand_in.add("users", USER)
    stand_in.normalized.add("users")
    topology = sink_of(kafka, topic, stand_in, schema=saved(tmp_path, USER), register=False)

    run_host(topology, "--until-end")

    assert [each.value() for each in kafka.consume(topic)] == [framed(number, avro(USER, user(1)))]


@pytest.mark.parametrize("form", ["token", "oauth"])
def test_a_bearer_token_is_sent_and_never_shown(kafka, stand_in, run_host, tmp_path, form):
    extensions = {"logicalCluster": "lsrc-1", "identityPoolId": "pool-2"}
    printed = json.dumps({"access_token": TOKEN, "expires_in": 600, "extensions": extensions})
    (tmp_path / "token.json").write_text(printed)
    given = TOKEN if form == "token" else {"command": ["cat", "token.json"]}
    sent = [framed(stand_in.add("users", USER), avro(USER, user(1)))]
    topology = reading(kafka, sent, {"url": stand_in.url, form: given})

    stand_in.credentials = "Bearer another"
    refused = run_host(topology, "--log-level", "debug", code=1)
    stand_in.credentials = f"Bearer {TOKEN}"
    host = run_host(topology, "--until-end", "--log-level", "debug")

    assert "authentication failed with the schema registry" in refused.log
    assert rows(host) == [{"value": user(1)}]
    assert "horse" not in all_written_by(refused) + all_written_by(host)
    headers = [stand_in.headers[it] for it in ("target-sr-cluster", "Confluent-Identity-Pool-Id")]
    assert headers == (["lsrc-1", "pool-2"] if form == "oauth" else [None, None])


def test_a_token_command_that_fails_stops_the_run(kafka, stand_in, run_host):
    oauth = {"command": [sys.executable, "-c", "raise SystemExit('no profile')"]}
    topology = reading(kafka, [], {"url": stand_in.url, "oauth": oauth})

    log = run_host(topology, code=1).log

    assert "there is no token for the schema registry" in log
    assert "no profile" in log
