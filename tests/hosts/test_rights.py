"""Hosts on a broker that allows them only what they were granted."""

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from tests.formats.samples import letter_errors, writing
from tests.hosts.words import PARTITIONS, WordCount, await_ids, rows
from tests.support import Broker
from tests.support.broker import SASL_PASSWORD, SASL_USER

GUARDED = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS",
}
SIGN_IN = {
    "security.protocol": "SASL_PLAINTEXT",
    "sasl.mechanism": "PLAIN",
    "sasl.username": SASL_USER,
    "sasl.password": SASL_PASSWORD,
}


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("guarded"), settings=GUARDED) as running:
        yield running


@pytest.fixture
def job(broker, kafka, start_host):
    job = WordCount(kafka, start_host, broker.sasl_address)
    grant(kafka, ResourceType.TOPIC, job.topic, AclOperation.READ)
    grant(kafka, ResourceType.GROUP, job.group, AclOperation.READ)
    return job


def grant(kafka, kind, name, operation):
    user, allow = f"User:{SASL_USER}", AclPermissionType.ALLOW
    right = AclBinding(kind, name, ResourcePatternType.LITERAL, user, "*", operation, allow)
    kafka.admin.create_acls([right])[right].result(60)


def sign_in(topology):
    topology["kafka"]["properties"] = topology["kafka"]["properties"] | SIGN_IN


def test_a_host_that_may_not_join_its_election_does_not_lead(job, kafka):
    sentences = job.write(10)
    refused = job.start(change=sign_in).finish(1)
    assert f"may not join the group {job.group}-standby" in refused.log
    assert rows(refused) == []

    grant(kafka, ResourceType.GROUP, f"{job.group}-standby", AclOperation.READ)
    await_ids(sentences, job.start(change=sign_in))


def test_a_host_that_may_not_create_its_topic_says_what_to_create(job, kafka):
    grant(kafka, ResourceType.TOPIC, job.hop, AclOperation.READ)
    grant(kafka, ResourceType.TOPIC, job.hop, AclOperation.WRITE)
    grant(kafka, ResourceType.GROUP, job.hop, AclOperation.READ)
    refused = job.start(cluster={}, change=sign_in).finish(1)
    assert f"the internal topic {job.hop} does not exist, and this host may not" in refused.log
    assert f"create it with {PARTITIONS} partitions" in refused.log

    kafka.create_topic(job.hop, PARTITIONS)
    await_ids(job.write(10), job.start(cluster={}, change=sign_in))


def test_a_tuple_that_names_a_topic_which_may_only_be_seen_is_rejected_alone(
    broker, kafka, run_host
):
    seen, written = kafka.new_topic(), kafka.new_topic()
    grant(kafka, ResourceType.TOPIC, seen, AclOperation.DESCRIBE)
    grant(kafka, ResourceType.TOPIC, written, AclOperation.WRITE)
    topology = writing(kafka, [{"to": seen}, {"to": written}], {"topic": {"field": "to"}})
    topology["sinks"]["out"]["kafka"] |= {"brokers": broker.sasl_address, "properties": SIGN_IN}

    host = run_host(topology, "--until-end")

    assert list(letter_errors(host)) == [0]
    assert len(list(kafka.consume(written))) == 1
