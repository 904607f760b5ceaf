"""A table that changes at random, and its comparison with a replica."""

import contextlib
import itertools
from collections import Counter
from random import Random
from typing import Any

from tests.debezium import columns
from tests.support.databases import Database

TABLE = "things"
# How many different values a column has. Drawing each anew would take most of the run.
VALUES = 300
TRANSACTION = 100


class Source:
    """`records` counts those that Debezium must write for the changes so far."""

    def __init__(self, database: Database, seed: int) -> None:
        self.database = database
        self.records = 0
        self.done = Counter[str]()
        self._is_postgres = database.product == "postgres"
        listed = columns.POSTGRES if self._is_postgres else columns.MYSQL
        self._columns = {f"c{number}": column for number, column in enumerate(listed)}
        self._chance = chance = Random(seed)
        self._values = {
            name: [column.value(chance) for _ in range(VALUES)]
            for name, column in self._columns.items()
        }
        self._ids: list[int] = []
        self._free: list[int] = []
        self._new_ids = itertools.count()

    def create_table(self, database: Database) -> None:
        listed = ", ".join(f"{name} {column.type}" for name, column in self._columns.items())
        create = f"CREATE TABLE {TABLE} (id integer PRIMARY KEY, edits integer, {listed})"
        database.run(*(columns.POSTGRES_SETUP if self._is_postgres else ()), create)

    def change(self, count: int) -> None:
        with contextlib.closing(self.database.connect()) as connection:
            cursor = connection.cursor()
            for setting in self._session():
                cursor.execute(setting)
            for start in range(0, count, TRANSACTION):
                cursor.execute("BEGIN")
                for _ in range(min(TRANSACTION, count - start)):
                    cursor.execute(self._statement())
                cursor.execute("COMMIT")

    def fill(self, count: int) -> None:
        self.database.run(
            *self._session(), *(self._insert("rows in the snapshot") for _ in range(count))
        )

    def truncate(self) -> None:
        self.database.run(f"TRUNCATE TABLE {TABLE}")
        self._free += self._ids
        self._ids.clear()
        self._count("truncates", 1)

    def differences(self, replica: Database) -> tuple[int, list[str]]:
        """How many rows the source has, and each row or cell that the replica has otherwise."""
        ours, theirs = self._rows(self.database), self._rows(replica)
        found = [f"row {id} is missing" for id in ours.keys() - theirs.keys()]
        found += [f"row {id} is left over" for id in theirs.keys() - ours.keys()]
        types = ["edits", *(column.type for column in self._columns.values())]
        for id in ours.keys() & theirs.keys():
            cells = zip(types, ours[id], theirs[id], strict=True)
            found += [
                f"row {id}, {type}: {b!r:.80} for {a!r:.80}" for type, a, b in cells if a != b
            ]
        return len(ours), found

    def _rows(self, database: Database) -> dict[int, tuple[Any, ...]]:
        form = "({})::text" if self._is_postgres else "CAST({} AS BINARY)"
        shown = (form.format(it.shown.format(name)) for name, it in self._columns.items())
        rows = database.run(f"SELECT id, edits, {', '.join(shown)} FROM {TABLE}")
        return {row[0]: row[1:] for row in rows}

    def _session(self) -> list[str]:
        return [] if self._is_postgres else ["SET sql_mode = 'TRADITIONAL,NO_BACKSLASH_ESCAPES'"]

    def _insert(self, kind: str) -> str:
        values = ", ".join(self._chance.choice(values) for values in self._values.values())
        self._count(kind, 1)
        return f"INSERT INTO {TABLE} VALUES ({self._take_id()}, 0, {values})"

    def _statement(self) -> str:
        chance, roll = self._chance, self._chance.random()
        if roll < 0.3 or not self._ids:
            return self._insert("inserts")
        # The newest rows change most, so that one row's changes meet in one write.
        place = max(-len(self._ids), -1 - int(chance.expovariate(chance.choice([0.1, 0.001]))))
        id = self._ids[place]
        names = chance.sample(list(self._values), chance.randint(0, 4))
        edits = ["edits = edits + 1", *(f"{n} = {chance.choice(self._values[n])}" for n in names)]
        if roll < 0.75:
            self._count("updates", 1)
            return f"UPDATE {TABLE} SET {', '.join(edits)} WHERE id = {id}"
        del self._ids[place]
        if roll < 0.8:
            self._count("changes of key", 3)
            statement = f"UPDATE {TABLE} SET id = {self._take_id()}, {', '.join(edits)}"
        else:
            self._count("deletes", 2)
            statement = f"DELETE FROM {TABLE}"
        self._free.append(id)
        return f"{statement} WHERE id = {id}"

    def _take_id(self) -> int:
        """Often one that has just been given up."""
        reuses = self._free and self._chance.random() < 0.5
        self._ids.append(self._free.pop() if reuses else next(self._new_ids))
        return self._ids[-1]

    def _count(self, kind: str, records: int) -> None:
        self.done[kind] += 1
        self.records += records
