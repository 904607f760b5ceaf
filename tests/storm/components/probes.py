"""pystorm components that record what their host gives them. Argument: the class."""

import json
import sys
from pathlib import Path

import journal
from pystorm import Bolt, Spout


def record_handshake(conf, context):
    names = context["task->component"]
    told = {key: value for key, value in context.items() if "stream" in key}
    told |= {key: conf[key] for key in ("topology.name", "topology.debug", "greeting")}
    told["streams"] = sorted(told["streams"])
    # Storm has tasks of its own, so the ids differ, but not the order.
    told["tasks"] = [names[task] for task in sorted(names, key=int) if names[task] != "__acker"]
    journal.write(context["componentid"], "handshake", told)


class Script(Spout):
    """Emits each [stream, values, id] of script.json."""

    def initialize(self, conf, context):
        self.waiting = json.loads(Path("script.json").read_text(encoding="utf-8"))
        record_handshake(conf, context)

    def next_tuple(self):
        if self.waiting:
            stream, values, tup_id = self.waiting.pop(0)
            self.emit(values, tup_id=tup_id, stream=stream)
        else:
            journal.rest()

    def ack(self, tup_id):
        journal.write(self.component_name, "ack", tup_id)

    def fail(self, tup_id):
        journal.write(self.component_name, "fail", tup_id)


class Recorder(Bolt):
    def initialize(self, conf, context):
        names = context["task->component"]
        tasks = sorted(int(task) for task, name in names.items() if name == self.component_name)
        self.index = tasks.index(self.task_id)
        record_handshake(conf, context)

    def process(self, tup):
        seen = {"from": tup.component, "stream": tup.stream, "values": list(tup.values)}
        journal.write(self.component_name, "tuple", {**seen, "index": self.index})

    def process_tick(self, tup):
        seen = [tup.component, tup.stream, tup.task, list(tup.values)]
        journal.write(self.component_name, "tick", seen)


class Pair(Bolt):
    """Joins its inputs two by two, anchored to both."""

    auto_ack = False
    held = None

    def process(self, tup):
        if self.held is None:
            self.held = tup
            return
        pair, self.held = [self.held, tup], None
        self.emit([[one.values.name for one in pair]], anchors=pair)
        for one in pair:
            self.ack(one)


class Judge(Bolt):
    """Fails the pairs that hold "bad"."""

    auto_ack = False

    def process(self, tup):
        (self.fail if "bad" in tup.values.names else self.ack)(tup)


globals()[sys.argv[1]]().run()
