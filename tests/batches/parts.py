"""An aggregator and a state that note what they see. CLASS names the one to run."""

import json
import os
from pathlib import Path

from polybolt import Aggregator, State


def note(part, batch, values):
    place = part.task_id if batch.shard is None else batch.shard
    entry = {"by": part.component_name, "place": place, "values": values, **batch._asdict()}
    with open("diary.jsonl", "a") as diary:
        diary.write(json.dumps(entry) + "\n")


class Gather(Aggregator):
    def init(self, batch):
        return batch, []

    def aggregate(self, share, tup):
        share[1].append(list(tup.values))

    def complete(self, share):
        note(self, *share)
        for values in share[1]:
            self.emit(values)


class Keep(State):
    """With `fails_at`, shard 1 fails its first commit of that batch."""

    def initialize(self, conf, context):
        self.fails_at = conf.get("fails_at")

    def update(self, tuples):
        self.share = [list(tup.values) for tup in tuples]

    def commit(self, batch):
        note(self, batch, self.share)
        if (batch.txid, batch.shard) == (self.fails_at, 1) and not Path("failed").exists():
            Path("failed").touch()
            raise OSError("the store is down")
        for values in self.share:
            self.emit(values)


globals()[os.environ["CLASS"]]().run()
