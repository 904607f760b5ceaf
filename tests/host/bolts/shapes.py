"""Well-behaved bolts of several shapes. CLASS names the one to run."""

import asyncio
import os
import threading
import time
from collections import Counter

from library import first_time, library, note, run_named, wait_for_go


class Where(library.Bolt):
    """Says which task got each value."""

    def process(self, tup):
        self.emit([tup.values[0], self.task_id])


class Describe(library.Bolt):
    def process(self, tup):
        setting = self.storm_conf["setting"]
        self.emit([[setting, os.environ["MARK"], os.getcwd(), tup.component, tup.values.value]])


class Parity(library.Bolt):
    def process(self, tup):
        number = int(tup.values[0])
        self.emit([number, "odd"], stream="odd") if number % 2 else self.emit([number])
        self.emit([number], stream="unheard")


class Aim(library.Bolt):
    """Sends number n directly to the n-th task of `where`, going round."""

    def initialize(self, conf, context):
        tasks = context["task->component"].items()
        self.targets = sorted(int(task) for task, name in tasks if name == "where")

    def process(self, tup):
        self.emit(list(tup.values), direct_task=self.targets[int(tup.values[0]) % 3])


class FanOut(library.Bolt):
    def process(self, tup):
        anchors = [] if self.storm_conf.get("loose") else None
        asks = self.storm_conf.get("task_ids", False)
        for _ in range(self.storm_conf["copies"]):
            tasks = self.emit(list(tup.values), anchors=anchors, need_task_ids=asks)
        note(self, "fanned", tasks)


class Join(library.Bolt):
    """Joins its inputs three at a time. It keeps the value `lose` for ever, the first time."""

    auto_ack = False

    def initialize(self, conf, context):
        self.kept = []
        note(self, "start", os.getpid())

    def process(self, tup):
        if tup.values[0] == self.storm_conf.get("lose") and first_time("lose"):
            return
        self.kept.append(tup)
        if len(self.kept) == 3:
            self.emit(["".join(sorted(each.values[0] for each in self.kept))], anchors=self.kept)
            while self.kept:
                self.ack(self.kept.pop())


class Tally(library.Bolt):
    """Emits the count of each value since the last tick."""

    def initialize(self, conf, context):
        self.counts = Counter()

    def process(self, tup):
        self.counts[tup.values[0]] += tup.values[1] if len(tup.values) > 1 else 1

    def process_tick(self, tup):
        note(self, "tick")
        while self.counts:
            self.emit(self.counts.popitem())


class Drip(library.Bolt):
    """Keeps its inputs, and lets one go at each tick."""

    auto_ack = False

    def initialize(self, conf, context):
        self.kept = []

    def process(self, tup):
        self.kept.append(tup)

    def process_tick(self, tup):
        if self.kept:
            oldest = self.kept.pop(0)
            self.emit(list(oldest.values), anchors=[oldest])
            self.ack(oldest)


class Farewell(library.Bolt):
    def process(self, tup):
        self.emit(list(tup.values))

    def close(self):
        while self.storm_conf.get("chatter"):
            self.log("still closing", level="debug")
            time.sleep(0.05)
        if self.storm_conf.get("linger"):
            note(self, "closing")
            wait_for_go()
        note(self, "closed")
        self.emit([f"bye from {self.component_name}"])


class Batches(library.BatchingBolt):
    """Emits each batch, grouped by first letter. The value `poison` spoils its batch."""

    def group_key(self, tup):
        return tup.values[0][0] if self.storm_conf.get("grouped") else None

    def process_batch(self, key, tups):
        values = [tup.values[0] for tup in tups]
        if self.storm_conf.get("poison") in values:
            how = self.storm_conf.get("how", "error")
            if how == "exit":
                os._exit(1)
            if how != "once" or first_time("poison"):
                raise (library.Reject if how == "reject" else ValueError)("a spoiled batch")
        self.emit([values])


class TickBatches(Batches):
    ticks_between_batches = 1


class TimedBatches(library.TicklessBatchingBolt):
    secs_between_batches = 0.05

    def process_batch(self, key, tups):
        self.emit([[tup.values[0] for tup in tups]])


class ThreadSpans(library.Bolt):
    def process(self, tup):
        self.emit([tup["key"], tup["n"], "enter"])
        time.sleep(0.005)
        self.emit([tup["key"], tup["n"], "leave"])


class AsyncSpans(library.Bolt):
    async def process(self, tup):
        self.emit([tup["key"], tup["n"], "enter"])
        await asyncio.sleep(0.005)
        self.emit([tup["key"], tup["n"], "leave"])


class Rendezvous(library.Bolt):
    """No handler returns until 200 are running."""

    barrier = asyncio.Barrier(200)

    async def process(self, tup):
        await self.barrier.wait()
        self.emit(tup.values)


class Crowd(library.Bolt):
    """Eight threads emit at once."""

    def process(self, tup):
        def emit_many(letter):
            for _ in range(100):
                self.emit([letter * 10_000], anchors=[tup])

        threads = [threading.Thread(target=emit_many, args=[letter]) for letter in "abcdefgh"]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


run_named(globals())
