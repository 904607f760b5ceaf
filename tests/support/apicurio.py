"""Apicurio's schema registry on a free loopback port."""

import contextlib
import http.client
import json
import subprocess
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from tests.support.project import ROOT
from tests.support.system import DIE_WITH_PARENT, free_port, wait_until

HOME = ROOT / ".tools/apicurio"
# Where it speaks Confluent's API.
API = "/apis/ccompat/v6"
QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:MetaspaceSize=256m")


class Apicurio:
    """Its schemas are in memory, and its log in `folder`. It dies with the thread that started it.

    `url` is what a topology or a Confluent client is given.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}{API}"

    def __enter__(self) -> Self:
        program = next(HOME.glob("*-runner.jar"), None)
        if program is None:
            raise FileNotFoundError(f"nothing in {HOME}: run `scripts/install.sh apicurio`")
        settings = {
            "quarkus.http.host": "127.0.0.1",
            "quarkus.http.port": self._port,
            "registry.enable.sentry": "false",
        }
        options = [f"-D{name}={value}" for name, value in settings.items()]
        with (self._folder / "apicurio.log").open("w") as log:
            self._process = subprocess.Popen(
                [*DIE_WITH_PARENT, "java", *QUICK_JVM, *options, "-jar", program],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        wait_until(self._is_ready, "Apicurio", timeout=180)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def add(self, subject: str, schema: object, **rest: object) -> int:
        """Registers a schema, as text or as what its JSON says, and returns its id."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        path = f"/subjects/{quote(subject, safe='')}/versions"
        status, answer = self.ask("POST", path, {"schema": text, **rest})
        assert status == 200, answer
        return int(answer["id"])

    def versions(self, subject: str) -> list[int]:
        """A subject's versions; none if it is not there."""
        status, answer = self.ask("GET", f"/subjects/{quote(subject, safe='')}/versions")
        assert status in (200, 404), answer
        return list(answer) if status == 200 else []

    def ask(self, method: str, path: str, body: object = None) -> tuple[int, Any]:
        """One request of Confluent's API. Returns the status and the answer."""
        headers = {"Content-Type": "application/vnd.schemaregistry.v1+json"}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port)) as connection:
            sent = None if body is None else json.dumps(body)
            connection.request(method, API + path, sent, headers)
            response = connection.getresponse()
            return response.status, json.loads(response.read() or "null")

    def _is_ready(self) -> bool:
        assert self._process.poll() is None, f"Apicurio has exited; see {self._folder}/apicurio.log"
        with contextlib.suppress(ConnectionRefusedError):
            return self.ask("GET", "/subjects")[0] == 200
        return False
