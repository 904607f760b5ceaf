"""Change events in JSON, in the forms that Debezium 3.7 writes. `make debezium` runs it itself."""

import base64
import json

from tests.support import Record

UNAVAILABLE = "__debezium_unavailable_value"
DECIMAL = "org.apache.kafka.connect.data.Decimal"


def typed(type, name=None, **parameters):
    """A column's schema. A name with no package is one of Debezium's times."""
    name = name if not name or "." in name else f"io.debezium.time.{name}"
    schema = {"type": type, "name": name, "parameters": parameters}
    return {key: value for key, value in schema.items() if value}


def struct(fields):
    return {"type": "struct", "fields": [kind | {"field": name} for name, kind in fields.items()]}


def in_base64(content):
    """Bytes, or a decimal's digits."""
    if isinstance(content, int):
        content = content.to_bytes(content.bit_length() // 8 + 1, signed=True)
    return base64.b64encode(content).decode()


class Log:
    """Makes the records of one table, whose key is `id`. With no `columns` they have no schema."""

    def __init__(self, columns=None):
        self.columns = columns
        self.lsn = 0

    def write(self, op, id, **row):
        return self._record(op, id, {"id": id, **row})

    def delete(self, id):
        return self._record("d", id, None)

    def tombstone(self, id):
        return Record(None, self._key(id))

    def truncate(self):
        return self._record("t", None, None)

    def move(self, old, new, **row):
        """A change of key: the old one's delete and the new one's insert."""
        delete = self._record("d", old, None, [("__debezium.newkey", b'{"id":%d}' % new)])
        self.lsn -= 1
        header = ("__debezium.oldkey", b'{"id":%d}' % old)
        return delete, self._record("c", new, {"id": new, **row}, [header])

    def _key(self, id):
        return self._wrapped(struct({"id": typed("int32")}), {"id": id})

    def _record(self, op, id, after, headers=()):
        self.lsn += 1
        source = {"connector": "postgresql", "ts_ms": 1_767_225_600_000, "lsn": self.lsn}
        event = {"before": None, "after": after, "source": source, "op": op}
        value = self._wrapped(struct({"after": struct(self.columns or {})}), event)
        return Record(value, None if id is None else self._key(id), headers=headers)

    def _wrapped(self, schema, payload):
        return json.dumps(
            payload if self.columns is None else {"schema": schema, "payload": payload}
        )
