"""Relays `key:number` lines, with the delay or the fault that `config` plants."""

import os
import time
from pathlib import Path

from polybolt import Bolt


class Planted(Bolt):
    auto_ack = False

    def initialize(self, conf, context):
        self.plant = conf

    def process(self, tup):
        value = tup["value"]
        if value == self.plant.get("forget"):
            return
        if value == self.plant.get("die"):
            os.write(2, f"working on {value}\n".encode())
            os._exit(3)
        if value == self.plant.get("reject"):
            self.reject(tup, self.plant["error"])
            return
        for name in self.plant.get("metrics", ()):
            self.counter(name).inc()
            self.gauge(f"{name} now").set(7)
            self.histogram(f"{name} sizes").observe(len(value))
        if "extend_timeout" in self.plant:
            self.extend_timeout(self.plant["extend_timeout"])
        while not Path(self.plant.get("wait_for", ".")).exists():
            time.sleep(0.02)
        if "sleep" in self.plant:
            time.sleep(self.plant["sleep"])
        until = time.thread_time() + self.plant.get("spin", 0)
        while time.thread_time() < until:
            pass
        self.emit([value, value.partition(":")[0]])
        self.ack(tup)


Planted().run()
