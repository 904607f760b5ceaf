"""TLS, mutual TLS, PLAIN and SCRAM."""

import json
import re
import shutil

import pytest

from tests.secure.broker import CONNECTION_STRING, KEY_PASSWORD
from tests.secure.topologies import RECORDS, Copy, start_every_command
from tests.support.broker import SASL_PASSWORD, SASL_USER

# librdkafka's most talkative settings, which must show no password either.
DEBUG = {"debug": "all"}
ENV = {"HUB": CONNECTION_STRING, "WORD": SASL_PASSWORD}


def certificate(broker, name, password=KEY_PASSWORD):
    return {
        "ssl.certificate.location": broker.folder / f"{name}.crt",
        "ssl.key.location": broker.folder / f"{name}.key",
        "ssl.key.password": password,
    }


def login(mechanism, user=SASL_USER, password="${WORD}"):
    return {"sasl.mechanism": mechanism, "sasl.username": user, "sasl.password": password}


WAYS = {
    "tls": lambda _: ("TLS", {}),
    "mutual tls": lambda broker: ("MTLS", certificate(broker, "client")),
    "plain": lambda _: ("LOGIN", login("PLAIN")),
    "plain with a connection string": lambda _: (
        "LOGIN",
        login("PLAIN", "$ConnectionString", "${HUB}"),
    ),
    "scram-sha-256": lambda _: ("LOGIN", login("SCRAM-SHA-256")),
    "scram-sha-512": lambda _: ("LOGIN", login("SCRAM-SHA-512")),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_client_signs_in_and_shows_no_password(broker, kafka, run_host, way):
    listener, properties = WAYS[way](broker)
    copy = Copy(kafka, broker.cluster(listener, properties | DEBUG))

    written = copy.check_every_command(run_host, env=ENV)

    assert "librdkafka: CONNECT" in written
    for secret in (SASL_PASSWORD, KEY_PASSWORD, CONNECTION_STRING.split("Key=")[1]):
        assert secret not in written


WRONG = "wrong-horse-staple"
MISTAKES = {
    "another authority": (
        lambda broker: ("TLS", {"ssl.ca.location": broker.folder / "other-ca.crt"}),
        ["certificate verify failed", "ssl.ca.location"],
    ),
    "no client certificate": (lambda _: ("MTLS", {}), ["ssl.certificate.location"]),
    "a stranger's certificate": (
        lambda broker: ("MTLS", certificate(broker, "stranger")),
        ["ssl.certificate.location"],
    ),
    "wrong plain password": (
        lambda _: ("LOGIN", login("PLAIN", password=WRONG)),
        ["Invalid username or password"],
    ),
    "wrong scram password": (
        lambda _: ("LOGIN", login("SCRAM-SHA-512", password=WRONG)),
        ["invalid credentials"],
    ),
    "a mechanism that is off": (
        lambda _: ("TOKEN", sasl_ssl(login("PLAIN", password=WRONG))),
        ["OAUTHBEARER"],
    ),
}


def sasl_ssl(properties):
    return properties | {"security.protocol": "SASL_SSL"}


def test_a_refusal_stops_every_command_with_its_address_and_cause(broker, kafka, start_host):
    copy = Copy(kafka, {})
    started = []
    for mistake, (settings, causes) in MISTAKES.items():
        cluster = broker.cluster(*settings(broker))
        hosts = start_every_command(start_host, copy.topology | {"kafka": cluster})
        told = [f"authentication failed with Kafka at {cluster['brokers']}", *causes]
        started += [(mistake, host, told) for host in hosts]

    for mistake, host, told in started:
        log = host.finish(1).log
        assert all(part in log for part in told), f"{mistake}: {log}"
        assert WRONG not in log
    assert copy.lag == len(RECORDS)


def test_certificates_are_found_beside_the_topology_and_in_the_working_folder(
    broker, kafka, run_host, tmp_path
):
    properties = certificate(broker, "client") | {"ssl.key.location": "client.key"}
    copy = Copy(kafka, broker.cluster("MTLS", properties | {"ssl.ca.location": "ca.crt"}))
    (tmp_path / "project").mkdir()
    shutil.copy(broker.folder / "ca.crt", tmp_path / "project")
    shutil.copy(broker.folder / "client.key", tmp_path)
    file = tmp_path / "project/topology.yaml"
    file.write_text(json.dumps(copy.topology, default=str))

    run_host(file, "--until-end")

    assert copy.lag == 0


@pytest.mark.parametrize(
    ("file", "password", "cause"),
    [("client", WRONG, "ssl.key.location"), ("absent", KEY_PASSWORD, "absent.crt: No such file")],
)
def test_a_key_that_cannot_be_read_is_a_bad_topology(
    broker, kafka, run_host, file, password, cause
):
    copy = Copy(kafka, broker.cluster("MTLS", certificate(broker, file, password)))

    host = run_host(copy.topology, command="check", code=2)

    assert cause in host.log
    assert password not in host.log


def test_the_wrong_protocol_is_suggested_as_the_cause(broker, kafka, start_host):
    topology, hosts = Copy(kafka, {}).topology, {}
    for address, protocol in [
        (broker.addresses["TLS"], "PLAINTEXT"),
        (broker.addresses["LOGIN"], "SSL"),
        (broker.address, "SSL"),
    ]:
        cluster = broker.cluster("TLS", {"security.protocol": protocol}) | {"brokers": address}
        hosts[address] = start_host(topology | {"kafka": cluster}, "--start", command="check")

    for address, host in hosts.items():
        assert re.search(f"at {address}: .* check that security.protocol", host.finish(1).log)
