"""How components tell a test what they saw, alike on Storm and on polybolt."""

import json
import os
import time
from pathlib import Path

FLAKY = "fails once"


def sentences():
    return json.loads(Path("sentences.json").read_text(encoding="utf-8"))


def rest():
    """An idle spout is asked again at once, and a dozen of them would fill the machine."""
    time.sleep(0.02)


def write(component, kind, value):
    with open(f"journal/{os.getpid()}.jsonl", "a", encoding="utf-8") as journal:
        journal.write(json.dumps([component, kind, value]) + "\n")
