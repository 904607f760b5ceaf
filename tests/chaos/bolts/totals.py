"""A state that keeps a count and a sum for each key in SQLite, and passes its numbers on.

With `diary` it notes every commit in that file. With `trap` it kills its host at the moment
which that file names, once.
"""

import json
import os
import signal
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from polybolt import Batch, State, Tuple

ADD = """INSERT INTO totals VALUES (?, 1, ?)
    ON CONFLICT DO UPDATE SET count = count + 1, sum = sum + excluded.sum"""


class Totals(State):
    def initialize(self, conf: Mapping[str, Any], context: Mapping[str, Any]) -> None:
        self.conf = conf
        self.db = sqlite3.connect(conf["database"], timeout=60, isolation_level="IMMEDIATE")
        self.db.execute("PRAGMA synchronous = OFF")

    def update(self, tuples: Sequence[Tuple]) -> None:
        self.rows = [(tup["key"], tup["n"]) for tup in tuples]

    def commit(self, batch: Batch) -> None:
        if "diary" in self.conf:
            note = [batch.txid, batch.shard, batch.time, batch.watermark, self.rows]
            with open(self.conf["diary"], "a") as diary:
                diary.write(json.dumps(note) + "\n")
        self.spring("before the state stores")
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            query = "SELECT journal_id, txid FROM shards WHERE shard = ?"
            stored = self.db.execute(query, [batch.shard]).fetchone()
            if batch.is_new(*(stored or (None, None))):
                self.db.executemany(ADD, self.rows)
                row = (batch.shard, batch.journal_id, batch.txid)
                self.db.execute("REPLACE INTO shards VALUES (?, ?, ?)", row)
        self.spring("after the state stores")
        for _, number in self.rows:
            self.emit([number])

    def spring(self, moment: str) -> None:
        if "trap" in self.conf and self.rows:
            with suppress(FileNotFoundError):
                if (trap := Path(self.conf["trap"])).read_text() == moment:
                    trap.unlink()
                    os.kill(os.getppid(), signal.SIGKILL)
                    signal.pause()

    def close(self) -> None:
        self.db.close()


if __name__ == "__main__":
    Totals().run()
