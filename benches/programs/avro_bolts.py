"""The bolts of the `avro` workload: the same logic, behind two decoders."""

import io
import json
from typing import Any

import fastavro

from benches.programs.bolts import Tallying
from polybolt import Tuple

# A zero and the schema's id.
FRAMING_BYTES = 5


class Picked(Tallying):
    """The host has decoded the record, and picked these fields."""

    def process(self, tup: Tuple) -> None:
        user, amount = tup.values
        self.tally.purchase(user, amount)
        self.emit([user, amount])


class Decoding(Tallying):
    """It is spared the registry: it knows the one schema, and does not look at the id."""

    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        super().initialize(conf, context)
        self.schema = fastavro.parse_schema(json.loads(conf["schema"]))

    def process(self, tup: Tuple) -> None:
        body = io.BytesIO(tup["value"][FRAMING_BYTES:])
        event: Any = fastavro.schemaless_reader(body, self.schema, None)
        user, amount = event["user"]["id"], event["amount"]
        self.tally.purchase(user, amount)
        self.emit([user, amount])
