"""Adds to each number who handled it, and when. The file `version` stands for its code."""

import os
import time
from pathlib import Path

from library import library

VERSION = Path("version").read_text()
KEYS = 50

if VERSION == "unloadable":
    raise ImportError("no module named sorcery")


class Stamp(library.Bolt):
    def initialize(self, conf, context):
        if VERSION == "fatal":
            raise library.Fatal("the licence has expired")
        if VERSION == "hanging":
            time.sleep(1000)
        self.peers = list(context["task->component"].values()).count(self.component_name)

    def process(self, tup):
        value = tup.values[0]
        time.sleep(self.storm_conf.get("seconds", 0))
        stamp = {
            "pid": os.getpid(),
            "task": self.task_id,
            "peers": self.peers,
            "version": VERSION,
            "at": time.monotonic(),
        }
        self.emit([value, int(value) % KEYS, stamp])


Stamp().run()
