"""What these components share. LIBRARY=pystorm runs the same code on the real pystorm."""

import importlib
import json
import os
import time
from pathlib import Path

library = importlib.import_module(os.environ.get("LIBRARY", "polybolt"))


def note(component, event, *details):
    """Adds a line to the journal, which shows the order of events across processes."""
    with open("journal.jsonl", "a") as journal:
        journal.write(json.dumps([component.component_name, event, *details]) + "\n")


def first_time(name):
    """True once, however often the process is restarted."""
    try:
        Path(f"{name}.done").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def wait_for_go():
    while not Path("go").exists():
        time.sleep(0.01)


def run_named(classes):
    classes[os.environ["CLASS"]]().run()
