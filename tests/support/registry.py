"""A stand-in for a schema registry, for what Apicurio's cannot be made to show.

That is outages, refusals and TLS; GUIDs, rules and contexts; and LinkedIn's protocol.
"""

import base64
import hashlib
import json
import re
import ssl
import threading
import uuid
from collections.abc import Callable
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qs, unquote, urlsplit

Document = dict[str, Any]
Answer = tuple[int, Any]


def _error(code: int, message: str) -> Answer:
    return int(str(code)[:3]), {"error_code": code, "message": message}


NO_ROUTE = _error(404, "HTTP 404 Not Found")


class Registry:
    """Use it in a `with`. While `trouble` is set, it is the answer to every request.

    `credentials` is `user:password` or `Bearer TOKEN`. `requests` has the method and path of each
    that was admitted, and `headers` those of the last.
    """

    def __init__(self, credentials: str | None = None, tls: ssl.SSLContext | None = None) -> None:
        self.credentials = credentials
        self.trouble: Answer | None = None
        self.requests: list[str] = []
        self.subjects: dict[str, list[Document]] = {}
        self.headers = Message()
        # The start of the paths that an ACL denies.
        self.denied: str | None = None
        # Schemas of other contexts, by the subject that leads to them and their id.
        self.linked: dict[tuple[str, int], Document] = {}
        # Subjects whose schemas only a normalized look-up finds.
        self.normalized: set[str] = set()
        self._schemas: list[Document] = []
        self._linkedin: dict[str, str] = {}
        self._lock = threading.RLock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        if tls:
            self._server.socket = tls.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def add(self, subject: str, schema: object, **rest: object) -> int:
        """Registers a schema, as text or as what its JSON says, and returns its id."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        return int(self._register({"schema": text, **rest}, subject)[1]["id"])

    def versions(self, subject: str) -> list[int]:
        return [version["version"] for version in self.subjects.get(subject, [])]

    def add_linkedin(self, text: str) -> bytes:
        digest = hashlib.md5(text.encode())
        self._linkedin[digest.hexdigest()] = text
        return digest.digest()

    def answer(self, method: str, path: str, body: str) -> Answer:
        query = {name: values[0] for name, values in parse_qs(urlsplit(path).query).items()}

        def find_number(number: str) -> Answer:
            linked = self.linked.get((query.get("subject", ""), int(number)))
            return (200, linked) if linked else self._find_number(int(number))

        def look_up(subject: str) -> Answer:
            if subject in self.normalized and query.get("normalize") != "true":
                return _error(40403, "Schema not found")
            return self._look_up(json.loads(body), subject)

        if self.denied and path.startswith(self.denied):
            return _error(403, "Forbidden (missing required ACLs)")
        routes: dict[str, Callable[..., Answer]] = {
            "GET /schemas/types": lambda: (200, ["AVRO", "JSON", "PROTOBUF"]),
            r"GET /schemas/ids/(\d+)": find_number,
            "GET /schemas/guids/(.+)": lambda guid: self._find("guid", guid),
            "GET /subjects/([^/]+)/versions/(.+)": self._version,
            "POST /subjects/([^/]+)/versions": lambda name: self._register(json.loads(body), name),
            "POST /subjects/([^/]+)": look_up,
            "GET /id=(.+)": self._find_linkedin,
            "POST /": lambda: (201, self.add_linkedin(parse_qs(body)["schema"][0])),
        }
        request = f"{method} {urlsplit(path).path}"
        with self._lock:
            self.requests.append(request)
            for pattern, route in routes.items():
                if match := re.fullmatch(pattern, request):
                    return route(*map(unquote, match.groups()))
        return NO_ROUTE

    def _find_number(self, number: int) -> Answer:
        return self._find("id", number) if number < 2**31 else NO_ROUTE

    def _find(self, key: str, value: object) -> Answer:
        found = [schema for schema in self._schemas if schema[key] == value]
        return (200, found[0]) if found else _error(40403, "Schema not found")

    def _find_linkedin(self, digest: str) -> Answer:
        return (200, self._linkedin[digest]) if digest in self._linkedin else (404, "")

    def _version(self, subject: str, version: str) -> Answer:
        if subject not in self.subjects:
            return _error(40401, "Subject not found")
        versions = self.subjects[subject]
        number = len(versions) if version in ("latest", "-1") else int(version)
        return (200, versions[number - 1]) if number <= len(versions) else _error(40402, "None")

    def _look_up(self, posted: Document, subject: str) -> Answer:
        if subject not in self.subjects:
            return _error(40401, "Subject not found")
        found = [known for known in self.subjects[subject] if _same(known, posted)]
        return (200, found[0]) if found else _error(40403, "Schema not found")

    def _register(self, posted: Document, subject: str) -> Answer:
        with self._lock:
            if (found := self._look_up(posted, subject))[0] == 200:
                return found
            schema = next((known for known in self._schemas if _same(known, posted)), None)
            if schema is None:
                # As the real one does, it leaves out what is empty or the default.
                schema = {key: value for key, value in posted.items() if value and value != "AVRO"}
                schema |= {"id": len(self._schemas) + 1, "guid": str(uuid.uuid4())}
                self._schemas.append(schema)
            versions = self.subjects.setdefault(subject, [])
            versions.append(schema | {"subject": subject, "version": len(versions) + 1})
            return 200, versions[-1]


def _same(known: Document, posted: Document) -> bool:
    def content(document: Document) -> object:
        text = document["schema"]
        is_json = document.get("schemaType") != "PROTOBUF"
        return json.loads(text) if is_json else text, document.get("references") or []

    return content(known) == content(posted)


class _Server(ThreadingHTTPServer):
    registry: Registry

    def handle_error(self, request: object, client_address: object) -> None:
        """A refused handshake or a host that has gone is what some tests are about."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        registry = self.server.registry
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        token = self.headers.get("Authorization", "").removeprefix("Basic ")
        given = token if token.startswith("Bearer ") else base64.b64decode(token).decode()
        registry.headers = self.headers
        if registry.credentials not in (None, given):
            # It quotes the password, as a careless proxy might.
            status, content = _error(401, f"Unauthorized: {given} ({token})")
        else:
            status, content = registry.trouble or registry.answer(self.command, self.path, body)
        self.send_response(status)
        if isinstance(content, bytes):
            self.send_header("Location", f"/id={content.hex()}")
            content = ""
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_: object) -> None:
        pass
