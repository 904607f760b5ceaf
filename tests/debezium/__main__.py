"""`python -m tests.debezium`: exits 0 if each replica equals its source, column by column."""

import argparse
import contextlib
import logging
import random
import shutil
import sys
import tempfile
from pathlib import Path

from tests.debezium import columns
from tests.debezium.run import Replication, Variant, example_settings
from tests.support import Broker, Kafka
from tests.support.apicurio import API, Apicurio
from tests.support.connect import JSON_WITHOUT_SCHEMA, Connect, apicurio_avro
from tests.support.databases import MySql, Postgres, Server

SOURCES = ("postgres", "mysql")
SETTINGS = {
    "defaults": "Debezium's and Connect's own, which write JSON with its schema",
    "example": "those of examples/cdc",
    "schemaless": "JSON without its schema",
    "avro": "Apicurio's converter and registry",
}
# The types that have values whose unit only a schema or a `cast` can tell.
UNITS = {"timestamp(3)": "epoch_ms"} | dict.fromkeys(
    ("time", "timestamp", "timestamp[]", "datetime(6)"), "epoch_us"
)


def variant(args: argparse.Namespace, source: str, registry: str) -> Variant:
    match args.settings:
        case "example":
            return Variant(example_settings(), "json", {}, args.exactly_once)
        case "avro":
            connector = apicurio_avro(registry.replace(API, "/apis/registry/v2"))
            return Variant(connector, {"avro": {"registry": registry}}, {}, args.exactly_once)
        case "schemaless":
            listed = columns.POSTGRES if source == "postgres" else columns.MYSQL
            casts = {f"c{at}": UNITS[it.type] for at, it in enumerate(listed) if it.type in UNITS}
            sql = {"decimals": "base64", "cast": casts}
            return Variant(JSON_WITHOUT_SCHEMA, "json", sql, args.exactly_once)
    return Variant({}, "json", {}, args.exactly_once)


def server(source: str) -> Server:
    return Postgres(settings={"wal_level": "logical"}) if source == "postgres" else MySql()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.debezium", description=__doc__)
    parser.add_argument("--only", choices=SOURCES, help="default: each in turn")
    parser.add_argument("--changes", type=int, default=100_000, help="default: 100,000")
    meanings = "; ".join(f"{name}: {meaning}" for name, meaning in SETTINGS.items())
    parser.add_argument("--settings", choices=SETTINGS, default="defaults", help=meanings)
    parser.add_argument("--exactly-once", action="store_true")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: random")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%X")
    folder = Path(tempfile.mkdtemp(prefix="debezium-"))
    logging.info("seed %s; logs are in %s until it has passed", args.seed, folder)

    equal = True
    with contextlib.ExitStack() as parts:
        # MySQL's connector needs a topic for changes of schema.
        broker = Broker(folder / "broker", settings={"auto.create.topics.enable": "true"})
        parts.callback(shutil.rmtree, folder / "broker/data", ignore_errors=True)
        kafka = Kafka(parts.enter_context(broker).address)
        connect = parts.enter_context(Connect(folder, kafka.address))
        registry = parts.enter_context(Apicurio(folder)).url if args.settings == "avro" else ""
        for source in [args.only] if args.only else SOURCES:
            with server(source) as running:
                replication = Replication(folder, kafka, connect, running, args.seed)
                equal &= replication.run(args.changes, variant(args, source, registry))
    if equal:
        shutil.rmtree(folder)
    print("Each replica equals its source." if equal else "A replica differs from its source.")
    return 0 if equal else 1


if __name__ == "__main__":
    sys.exit(main())
