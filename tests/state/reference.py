"""What windows and joins must give, in plain SQL."""

import json
import sqlite3

CLICK = ["id", "user", "page", "cents", "score", "ts", "part"]
PAYMENT = ["payment", "user", "paid"]
USER = ["user", "country", "since"]

AGGREGATES = {
    "clicks": "count",
    "priced": {"count": "cents"},
    "sum": {"sum": "cents"},
    "mean": {"mean": "cents"},
    "least": {"min": "cents"},
    "most": {"max": "page"},
    "pages": {"distinct": "page"},
    "first": {"first": "page"},
    "last": {"last": "cents"},
    "path": {"collect": {"field": "page", "limit": 3}},
    "best": {"top": {"n": 2, "by": "score"}},
}

_OWN = "FROM members WHERE user IS m.user AND start = m.start"
_AS_MAP = ", ".join(f"'{field}', {field}" for field in CLICK)
_COLUMNS = f"""
    count(*), count(cents), sum(cents), avg(cents), min(cents), max(page), count(DISTINCT page),
    (SELECT page {_OWN} AND page NOT NULL ORDER BY ts, part, place),
    (SELECT cents {_OWN} AND cents NOT NULL ORDER BY ts DESC, part DESC, place DESC),
    (SELECT json_group_array(page)
     FROM (SELECT page {_OWN} AND page NOT NULL ORDER BY ts, part, place LIMIT 3)) AS "a [list]",
    (SELECT json_group_array(json_object({_AS_MAP}))
     FROM (SELECT * {_OWN} ORDER BY score DESC LIMIT 2)) AS "b [list]"
"""

sqlite3.register_converter("list", json.loads)


class Reference:
    """Each row has its partition, `part`, and its `place` among all the rows of its table."""

    def __init__(self, clicks, payments, users, lag):
        self.db = sqlite3.connect(":memory:", detect_types=sqlite3.PARSE_COLNAMES)
        for table, rows in {"clicks": clicks, "payments": payments, "users": users}.items():
            columns = ", ".join(f"value ->> '{name}' AS {name}" for name in rows[0])
            # `mark` is the watermark that a row carries: its partition's, from just before it.
            self.db.execute(
                f"""CREATE TABLE {table} AS
                    SELECT *, coalesce(max(ts) OVER earlier - {lag}, 0) AS mark
                    FROM (SELECT key AS place, {columns} FROM json_each(?))
                    WINDOW earlier AS (PARTITION BY part ORDER BY place
                                       ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)""",
                [json.dumps(rows)],
            )

    def rows(self, query, *parameters):
        return [list(row) for row in self.db.execute(query, parameters)]

    def group_by_windows(self, bounds):
        """A click counts in those of its windows that its watermark has not closed."""
        self._set_members(
            """SELECT clicks.*, start, stop
               FROM (SELECT value ->> 0 AS start, value ->> 1 AS stop FROM json_each(?))
               JOIN clicks ON ts >= start AND ts < stop AND mark < stop""",
            json.dumps(bounds),
        )

    def group_by_sessions(self, gap):
        self._set_members(
            f"""WITH steps AS (
                    SELECT *, coalesce(ts >= lag(ts) OVER in_time + {gap}, 1) AS begins
                    FROM clicks WHERE ts >= mark
                    WINDOW in_time AS (PARTITION BY user ORDER BY ts, place)),
                numbered AS (
                    SELECT *, sum(begins) OVER (PARTITION BY user ORDER BY ts) AS number FROM steps)
                SELECT *, min(ts) OVER whole AS start, max(ts) OVER whole + {gap} AS stop
                FROM numbered WINDOW whole AS (PARTITION BY user, number)"""
        )

    def windows(self):
        return self.rows(f"SELECT user, start, stop, {_COLUMNS} FROM members m GROUP BY 1, 2")

    def window_ids(self):
        return self.rows(
            """SELECT user, start, stop, json_group_array(id) AS "ids [list]"
               FROM (SELECT * FROM members ORDER BY id) GROUP BY 1, 2"""
        )

    def clicks_in_no_window(self):
        fields = ", ".join(CLICK)
        return self.rows(f"SELECT {fields} FROM clicks WHERE id NOT IN (SELECT id FROM members)")

    def totals(self):
        self._set_members("SELECT *, 0 AS start FROM clicks")
        return self.rows(f"SELECT user, {_COLUMNS} FROM members m GROUP BY 1")

    def table_join(self, kind, as_of):
        """A user's row is its last record, unless that is a tombstone, which has no `since`."""
        return self.rows(
            f"""SELECT {", ".join(f"c.{field}" for field in CLICK)}, country, since
                FROM clicks c {kind} JOIN users u ON since NOT NULL AND u.place = (
                    SELECT max(place) FROM users WHERE user = c.user AND (NOT ? OR ts <= c.ts))""",
            as_of,
        )

    def stream_join(self, kind, within):
        return self.rows(
            f"""SELECT {", ".join(f"c.{field}" for field in CLICK)}, payment, paid
                FROM clicks c {kind} JOIN payments p
                ON c.user = p.user AND abs(c.ts - p.ts) <= ? AND p.ts >= p.mark
                WHERE c.ts >= c.mark""",
            within,
        )

    def _set_members(self, query, *parameters):
        self.db.execute("DROP TABLE IF EXISTS members")
        self.db.execute(f"CREATE TABLE members AS {query}", parameters)
        self.db.execute("CREATE INDEX by_window ON members(user, start)")
