"""Stands for a slow service that is often too busy. It prints a JSON line for each request."""

import argparse
import contextlib
import json
import random
import re
import sys
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TIERS = ("bronze", "silver", "gold")
RETRY_AFTER_SECONDS = 1


class Service(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, delay: float, busy: float) -> None:
        super().__init__(("127.0.0.1", port), Customers)
        self.delay, self.busy = delay, busy
        self.chance = random.Random(1)


class Customers(BaseHTTPRequestHandler):
    """GET /customers/user-N"""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Service

    def do_GET(self) -> None:
        arrived = time.monotonic()
        time.sleep(self.server.delay)
        status, body = HTTPStatus.NOT_FOUND, b""
        if self.server.chance.random() < self.server.busy:
            status = HTTPStatus.TOO_MANY_REQUESTS
        elif found := re.fullmatch(r"/customers/(user-(\d{1,9}))", self.path):
            customer = {"id": found[1], "tier": TIERS[int(found[2]) % len(TIERS)]}
            status, body = HTTPStatus.OK, json.dumps(customer).encode()

        note = {"request": self.headers["X-Request-Id"], "status": status}
        sys.stdout.write(json.dumps(note | {"arrived": arrived, "left": time.monotonic()}) + "\n")
        sys.stdout.flush()
        self.send_response_only(status)
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            self.send_header("Retry-After", str(RETRY_AFTER_SECONDS))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8321, help="0 takes any that is free")
    parser.add_argument("--delay", type=float, default=0.1, help="the seconds that an answer takes")
    parser.add_argument("--busy", type=float, default=0.5, help="the share of answers that are 429")
    with Service(**vars(parser.parse_args())) as service, contextlib.suppress(KeyboardInterrupt):
        print(f"serving http://127.0.0.1:{service.server_port}", file=sys.stderr, flush=True)
        service.serve_forever()


if __name__ == "__main__":
    main()
