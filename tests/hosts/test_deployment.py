"""Runs a host as the Kubernetes manifest in docs/deployment.md would."""

import json
import re

import yaml

from tests.e2e.topologies import await_values, pipeline
from tests.observe.watching import get
from tests.support import ROOT
from tests.support.broker import SASL_PASSWORD, SASL_USER


def test_the_manifests_arguments_secret_and_probes_work(broker, kafka, start_host, tmp_path):
    page = (ROOT / "docs/deployment.md").read_text()
    pod = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])["spec"]["template"]
    [container] = pod["spec"]["containers"]
    command, file, *flags = (
        word.replace("0.0.0.0:9090", "127.0.0.1:0") for word in container["args"]
    )
    (tmp_path / "password").write_text(SASL_PASSWORD)
    topology = pipeline(kafka, topic := kafka.new_topic())
    topology["kafka"] = {
        "brokers": "${KAFKA_BROKERS}",
        "properties": {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "PLAIN",
            "sasl.username": SASL_USER,
            "sasl.password": "${file:password}",
        },
    }
    (tmp_path / file).write_text(json.dumps(topology))
    given = {"KAFKA_BROKERS": broker.sasl_address, "POLYBOLT_PAGE_TOKEN": "from-the-secret"}
    env = {variable["name"]: given[variable["name"]] for variable in container["env"]}
    host = start_host(tmp_path / file, *flags, command=command, env=env)
    kafka.produce(topic, ["one"])
    await_values(host, ["one"])

    for probe in ("livenessProbe", "readinessProbe"):
        path = container[probe]["httpGet"]["path"].lstrip("/")
        host.wait_until(lambda path=path: get(host, path)[0] == 200, probe)
    assert get(host, "status.json")[0] == 401
    assert get(host, "status.json", Authorization="Bearer from-the-secret")[0] == 200
    host.stop(timeout=pod["spec"]["terminationGracePeriodSeconds"])
    assert all(json.loads(line) for line in host.log.splitlines())
