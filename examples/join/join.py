"""Pairs each payment with its order, whichever comes first."""

import json
from collections.abc import Iterator
from typing import Any

from store import Store

from polybolt import Batch, State, Tuple

PARTNERS = """
    SELECT record FROM waiting
    WHERE order_id = ? AND side != ? AND ts BETWEEN ? AND ? ORDER BY rowid
"""


class Join(State):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.store = Store(conf["database"])
        self.window_ms = conf["window_seconds"] * 1000
        self.grace_ms = conf["grace_seconds"] * 1000

    def update(self, tuples: list[Tuple]) -> None:
        self.tuples = tuples

    def commit(self, batch: Batch) -> None:
        # The txid is read under the write lock, so a replaced host cannot slip an old commit in.
        with self.store.transaction():
            emitted = self.store.emitted_by(batch)
            if emitted is None:
                emitted = json.dumps([pair for tup in self.tuples for pair in self.add(tup)])
                self.expire(batch.watermark)
                self.store.note_commit(batch, emitted)
        # A repeat cannot work the pairs out again, since the first commit has changed the table.
        for pair in json.loads(emitted):
            self.emit(pair)

    def close(self) -> None:
        self.store.database.close()

    def add(self, tup: Tuple) -> Iterator[list[Any]]:
        """Keeps a record, and gives its pairs with those kept before it."""
        order_id, ts, record = tup.values
        execute, window = self.store.database.execute, (ts - self.window_ms, ts + self.window_ms)
        row = [self.shard, tup.stream, order_id, ts, json.dumps(record)]
        execute("INSERT INTO waiting VALUES (?, ?, ?, ?, ?)", row)
        for (text,) in execute(PARTNERS, [order_id, tup.stream, *window]):
            other = json.loads(text)
            yield [order_id, record, other] if tup.stream == "orders" else [order_id, other, record]

    def expire(self, watermark: int) -> None:
        """Drops the records that nothing still to come can be paired with."""
        oldest = watermark - self.grace_ms - self.window_ms
        statement = "DELETE FROM waiting WHERE shard = ? AND ts < ?"
        self.store.database.execute(statement, [self.shard, oldest])


if __name__ == "__main__":
    Join().run()
