"""A real Kafka Connect worker with Debezium's connectors, on a free loopback port."""

import json
import subprocess
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from tests.support.broker import QUICK_JVM
from tests.support.project import ROOT
from tests.support.system import DIE_WITH_PARENT, free_port, wait_until

JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"


def converters(name: str, settings: Mapping[str, str]) -> dict[str, str]:
    """A connector's settings for the same converter of keys and values."""
    sides = ("key.converter", "value.converter")
    named = {f"{side}.{key}": value for side in sides for key, value in settings.items()}
    return dict.fromkeys(sides, name) | named


JSON_WITHOUT_SCHEMA = converters(JSON_CONVERTER, {"schemas.enable": "false"})


def apicurio_avro(url: str) -> dict[str, str]:
    """Apicurio's converter, in Confluent's framing. `url` is that of Apicurio's own API."""
    settings = {
        "apicurio.registry.url": url,
        "apicurio.registry.auto-register": "true",
        "apicurio.registry.as-confluent": "true",
        "apicurio.registry.use-id": "contentId",
        "apicurio.registry.headers.enabled": "false",
    }
    name = "io.apicurio.registry.utils.converter.AvroConverter"
    return converters(name, settings) | {"schema.name.adjustment.mode": "avro"}


class Connect:
    """A standalone worker with Connect's defaults. It dies with the thread that started it."""

    def __init__(self, folder: Path, brokers: str) -> None:
        jars = ROOT / ".tools/debezium/lib"
        if not jars.is_dir():
            raise FileNotFoundError(f"no jars in {jars}: run `scripts/install.sh debezium`")
        self._url = f"http://127.0.0.1:{free_port()}"
        self.log_file = folder / "connect.log"
        settings = {
            "bootstrap.servers": brokers,
            "listeners": self._url,
            "offset.storage.file.filename": folder / "connect.offsets",
            # Scanning the jars for plugins takes much longer.
            "plugin.discovery": "service_load",
            **converters(JSON_CONVERTER, {}),
        }
        folder.mkdir(parents=True, exist_ok=True)
        properties = folder / "connect.properties"
        properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        self._command = ["java", "-Xmx2g", *QUICK_JVM, "-cp", f"{jars}/*", main, str(properties)]

    def __enter__(self) -> Self:
        with self.log_file.open("ab") as log:
            command = [*DIE_WITH_PARENT, *self._command]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def start(self, name: str, config: Mapping[str, str]) -> None:
        wait_until(self._is_ready, f"Kafka Connect (see {self.log_file})", 180)
        self._call("PUT", f"/connectors/{name}/config", config)

    def check(self, name: str) -> None:
        """Raises if the connector has failed."""
        status = self._call("GET", f"/connectors/{name}/status")
        for part in (status["connector"], *status["tasks"]):
            if part["state"] == "FAILED":
                raise RuntimeError(f"the connector {name} failed: {part['trace']}")

    def remove(self, name: str) -> None:
        self._call("DELETE", f"/connectors/{name}")

    def _is_ready(self) -> bool:
        if self._process.poll() is not None:
            raise RuntimeError(f"Kafka Connect exited:\n{self.log_file.read_text()[-3000:]}")
        try:
            return bool(self._call("GET", "/health")["status"] == "healthy")
        except OSError:
            return False

    def _call(self, method: str, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(self._url + path, data, headers, method=method)
        with urllib.request.urlopen(request, timeout=120) as answer:
            return json.loads(answer.read() or "null")
