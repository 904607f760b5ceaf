"""Azurite, Microsoft's emulator of the Table service, on a free loopback port."""

import base64
import contextlib
import hmac
import http.client
import json
import os
import subprocess
from email.utils import formatdate
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

from tests.support.project import ROOT
from tests.support.system import DIE_WITH_PARENT, free_port, wait_until

ACCOUNT = "breaches"
KEY = base64.b64encode(b"right-horse-battery").decode()
PROGRAM = ROOT / ".tools/azurite/node_modules/.bin/azurite-table"


class Azurite:
    """Its tables are in memory. It dies with the thread that started it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._port = free_port()

    def __enter__(self) -> Self:
        if not PROGRAM.exists():
            raise FileNotFoundError(f"no {PROGRAM}: run `scripts/install.sh azurite`")
        address = ["--tableHost", "127.0.0.1", "--tablePort", str(self._port)]
        options = ["--inMemoryPersistence", "--disableTelemetry", "--silent"]
        self._process = subprocess.Popen(
            [*DIE_WITH_PARENT, PROGRAM, *address, *options],
            cwd=self._folder,
            env={**os.environ, "AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"},
            stdin=subprocess.DEVNULL,
        )
        wait_until(self._is_ready, "Azurite")
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def url(self, table: str) -> str:
        return f"http://127.0.0.1:{self._port}/{ACCOUNT}/{table}"

    def rows(self, table: str) -> list[dict[str, Any]]:
        """All of a table's entities; none if it is not there."""
        rows: list[dict[str, Any]] = []
        more: dict[str, str] = {}
        while True:
            headers, body = self._get(f"{table}()", more)
            rows += body.get("value", [])
            keys = ("NextPartitionKey", "NextRowKey")
            more = {key: at for key in keys if (at := headers[f"x-ms-continuation-{key}"])}
            if not more:
                return rows

    def _get(self, resource: str, query: dict[str, str]) -> tuple[http.client.HTTPMessage, Any]:
        date, path = formatdate(usegmt=True), f"/{ACCOUNT}/{resource}"
        digest = hmac.digest(base64.b64decode(KEY), f"{date}\n/{ACCOUNT}{path}".encode(), "sha256")
        headers = {
            "Authorization": f"SharedKeyLite {ACCOUNT}:{base64.b64encode(digest).decode()}",
            "Accept": "application/json;odata=nometadata",
            "x-ms-date": date,
            "x-ms-version": "2019-02-02",
        }
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port)) as connection:
            connection.request("GET", f"{path}?{urlencode(query)}", headers=headers)
            response = connection.getresponse()
            body = response.read()
        assert response.status in (200, 404), body
        return response.headers, json.loads(body) if response.status == 200 else {}

    def _is_ready(self) -> bool:
        assert self._process.poll() is None, "Azurite has exited"
        with contextlib.suppress(ConnectionRefusedError):
            self._get("Tables", {})
            return True
        return False
