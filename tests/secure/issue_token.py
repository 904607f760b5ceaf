"""A token command: prints an unsigned JWT, which is what the test broker takes, and keeps a copy.

usage: issue_token.py LIFE [CLAIMED_LIFE], in seconds. It fails while a file `broken` exists.
"""

import base64
import json
import sys
import time
from pathlib import Path


def part(fields):
    return base64.urlsafe_b64encode(json.dumps(fields).encode()).decode().rstrip("=")


now = time.time()
claims = {"sub": "user-17", "exp": round(now + float(sys.argv[1]), 3)}
token = f"{part({'alg': 'none'})}.{part(claims)}."
if Path("broken").exists():
    last = Path("tokens").read_text().split()[-1]
    sys.exit(f"the identity service is away, and would not renew {last}")
with Path("tokens").open("a") as issued:
    print(token, file=issued)
expires_at = int(1000 * (now + float(sys.argv[-1])))
print(json.dumps({"token": token, "expires_at": expires_at, "extensions": {"pool": "p-1"}}))
