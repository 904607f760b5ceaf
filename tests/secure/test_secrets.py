"""However a Kafka password gets into a file, and whatever then goes wrong, nothing shows it."""

import pytest
import yaml

from tests.secure.topologies import all_written_by

SECRET = "Zq7-horse/staple+=9"
ENV = {"PLAIN_NAME": SECRET, "KAFKA_PASSWORD": SECRET, "JAAS": f'M required password="{SECRET}";'}
PROPERTIES = [
    f"sasl.password: {SECRET}",
    "sasl.password: ${PLAIN_NAME}",
    "sasl.password: ${file:secret.txt}",
    f"sasl.password: ${{UNSET:-{SECRET}}}",
    f"sasl.password: [{SECRET}]",
    f'sasl.password: "{SECRET}',
    f"sasl.password: {SECRET}: x",
    f"sasl.password {SECRET}",
    f"sasl.password={SECRET}",
    f"sasl.password={SECRET}:",
    f"sasl.password: {SECRET}\n    sasl.password: {SECRET}",
    f"sasl.password: |\n      {SECRET}\n     bad: indent",
    f"sasl.pasword: {SECRET}",
    f"ssl.key.pem: {SECRET}",
    f"ssl.keystore.password: {SECRET}",
    f"ssl.truststore.password: {SECRET}",
    f"sasl.oauthbearer.client.secret: {SECRET}",
    f"sasl.oauthbearer.config: secret={SECRET}",
    "sasl.jaas.config: ${JAAS}",
    "ssl.ca.location: ${KAFKA_PASSWORD}",
    "session.timeout.ms: ${KAFKA_PASSWORD}",
    "session.timeout.ms: ${PLAIN_NAME}",
    "security.protocol: ${PLAIN_NAME}",
    "group.id: ${PLAIN_NAME}",
]
CLUSTERS = [
    *(f"properties:\n    security.protocol: ssl\n    {line}" for line in PROPERTIES[:-2]),
    *(f"properties:\n    {line}" for line in PROPERTIES[-2:]),
    f"sasl.password: {SECRET}",
    f"properties: [sasl.password={SECRET}]",
    f"properties: sasl.password={SECRET}",
    "properties: ${PLAIN_NAME}",
    f"oauth: {{command: [./absent, --client-secret, {SECRET}]}}",
    "oauth: {command: [sh, -c, 'echo $0 >&2', '${KAFKA_PASSWORD}']}",
]


def shown(host):
    assert host.wait() in (1, 2), host.log
    return all_written_by(host)


def test_no_error_shows_a_password(broker, start_host, tmp_path):
    (tmp_path / "secret.txt").write_text(f"\ufeff{SECRET}\r\n")
    hosts = {}
    for cluster in CLUSTERS:
        # Valid or not, it gets no further than the broker's certificate, which it does not trust.
        text = (
            f"name: t\nkafka:\n  brokers: {broker.addresses['TLS']}\n  {cluster}\n"
            "spouts:\n  in: {kafka: {topics: [a]}}\n"
        )
        hosts[cluster] = start_host(text, "--log-level", "debug", env=ENV)

    assert [cluster for cluster, host in hosts.items() if "horse" in shown(host)] == []


def test_a_password_among_the_brokers_is_not_shown(start_host):
    brokers = "sasl_ssl://user-17:Zq7-horse@127.0.0.1:1"
    topology = {"name": "t", "spouts": {"in": {"kafka": {"topics": ["a"], "brokers": brokers}}}}

    written = shown(start_host(topology, command="check"))

    assert "`brokers` must be" in written
    assert "horse" not in written


FLUX = """
name: t
components:
  - id: builder
    className: org.apache.storm.kafka.spout.KafkaSpoutConfig$Builder
    constructorArgs: ["127.0.0.1:1", [a]]
    configMethods:
      - {name: setProp, args: [%s]}
  - {id: config, className: org.apache.storm.kafka.spout.KafkaSpoutConfig, constructorArgs: [ref: builder]}
spouts:
  - {id: in, className: org.apache.storm.kafka.spout.KafkaSpout, constructorArgs: [ref: config]}
"""  # noqa: E501
IMPORTED = [
    ("sasl.jaas.config", f'a.PlainLoginModule required username="me" password="{SECRET}";'),
    ("sasl.jaas.config", f"a.ScramLoginModule required username='me' password='{SECRET} x';"),
    ("sasl.jaas.config", f'a.OAuthBearerLoginModule required clientSecret="{SECRET}";'),
    ("sasl.jaas.config", 'a.PlainLoginModule required username="me" password="${pw}";'),
    ("sasl.jaas.config", "${ENV-JAAS}"),
    ("ssl.key.password", SECRET),
    ("ssl.key.password", "${pw}"),
    ("ssl.key.password", "${ENV-PLAIN_NAME}"),
    ("ssl.keystore.password", SECRET),
    ("ssl.keystore.key", SECRET),
    ("basic.auth.user.info", f"me:{SECRET}"),
]


@pytest.mark.parametrize(("name", "value"), IMPORTED)
def test_an_import_shows_no_password(run_host, tmp_path, name, value):
    (tmp_path / "dev.properties").write_text(f"pw={SECRET}\n")
    arguments = yaml.safe_dump([name, value], default_flow_style=True, width=999).strip()[1:-1]
    flags = ("--filter", "dev.properties", "--env-filter")

    host = run_host(FLUX % arguments, *flags, command="import", env=ENV)

    assert "topics:" in host.stdout
    assert "horse" not in all_written_by(host)
