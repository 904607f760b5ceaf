"""Spouts of the numbers below `config.count`. CLASS names the one to run."""

import os
import time

from library import first_time, library, note, run_named


class Numbers(library.Spout):
    """Retries what fails, and notes its hooks. `fault` strikes once, before the first emit."""

    def initialize(self, conf, context):
        self.left = list(range(conf["count"]))
        if conf.get("hang_at_restart") and not first_time("start"):
            note(self, "hanging")
            time.sleep(1000)

    def next_tuple(self):
        if (fault := self.storm_conf.get("fault")) and first_time("fault"):
            time.sleep(1000) if fault == "hang" else os._exit(1)
        if self.left:
            number = self.left.pop(0)
            note(self, "emit", number)
            self.emit([str(number)], tup_id=self.id_of(number))
        elif hasattr(self, "finish"):
            self.finish()

    def id_of(self, number):
        return None if self.storm_conf.get("untracked") else [number, {"of": "any type"}]

    def ack(self, tup_id):
        note(self, "ack", tup_id)

    def fail(self, tup_id):
        note(self, "fail", tup_id)
        self.left.append(tup_id[0])

    def activate(self):
        note(self, "activate")

    def deactivate(self):
        note(self, "deactivate")


class Reliable(library.ReliableSpout):
    def initialize(self, conf, context):
        self.left = list(range(conf["count"]))

    def next_tuple(self):
        if self.left:
            number = self.left.pop(0)
            self.emit([str(number)], tup_id=number)


run_named(globals())
