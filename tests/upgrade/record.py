"""Records what a release leaves behind. The tests take up each folder in tests/upgrade/releases."""

import argparse
import json
import os
import tempfile
from contextlib import closing
from pathlib import Path

from tests.batches.tap import Tap
from tests.observe.watching import command
from tests.support import Broker, Host, Kafka
from tests.upgrade.remains import RECORDED_NAME, save
from tests.upgrade.shop import ROUNDS, Shop


def run_to_the_end(shop, topology):
    with Host(shop.folder, topology, "--until-end") as host:
        host.finish()


def unfinished_batch(shop):
    """Killed when the state and the SQL sink have the second batch, and Kafka does not."""
    table = "CREATE TABLE sums (customer TEXT PRIMARY KEY, amount INTEGER, headers TEXT)"
    shop.query("sums.db", table)
    topology = shop.exactly_once()
    shop.send(ROUNDS[0])
    run_to_the_end(shop, topology)
    shop.send(ROUNDS[1])
    with closing(Tap(shop.kafka.address, shop.output)) as tap:
        topology["kafka"]["brokers"] = tap.address
        with Host(shop.folder, topology, "--until-end") as host:
            tap.on_step = lambda step: step.startswith("final") and not host.process.kill()
            host.finish(-9)
    return [shop.journal], {}


def letters_in_a_file(shop):
    shop.send(ROUNDS[0] + ROUNDS[1])
    run_to_the_end(shop, shop.at_least_once("file"))
    return [], {}


def letters_in_a_topic(shop):
    shop.send(ROUNDS[0] + ROUNDS[1])
    run_to_the_end(shop, shop.at_least_once("kafka"))
    return [], {}


def unread_hops(shop):
    """Killed when the second round has hopped, and the later stage has read only the first."""
    kafka = shop.kafka
    shop.send(ROUNDS[0])
    with Host(shop.folder, shop.cluster()) as host:
        host.wait_until(lambda: kafka.lag(shop.group, shop.input) == 0, "the first stage")
        host.wait_until(lambda: kafka.lag(shop.hop, shop.hop) == 0, "the later stage")
        command(host, "pause", shop.name, "check.hop")
        shop.send(ROUNDS[1])
        host.wait_until(lambda: kafka.lag(shop.group, shop.input) == 0, "the first stage")
        host.kill()
    return [shop.hop], {shop.hop: shop.hop}


def record(target):
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch)) as broker:
        kafka = Kafka(broker.address)
        scenes = (unfinished_batch, letters_in_a_file, letters_in_a_topic, unread_hops)
        for number, scene in enumerate(scenes):
            shop = Shop(kafka, Path(tempfile.mkdtemp(dir=scratch)), f"shop-{number}")
            usual = [kafka.create_topic(topic) for topic in (shop.input, shop.output, shop.letters)]
            topics, groups = scene(shop)
            remains = save(kafka, shop.folder, usual + topics, {shop.group: shop.input} | groups)
            text = json.dumps(remains).replace(shop.name, RECORDED_NAME)
            # A record a line.
            text = text.replace('{"partition"', '\n{"partition"').replace(']}, "', ']},\n"')
            (target / f"{scene.__name__}.json").write_text(f"{text}\n")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.upgrade.record", description=__doc__)
    parser.add_argument("binary", type=Path, help="the release's polybolt")
    parser.add_argument("folder", type=Path, help="where the files go: a new one for each release")
    args = parser.parse_args()
    if not args.binary.is_file():
        parser.error(f"there is no binary at {args.binary}")
    os.environ["POLYBOLT_BIN"] = str(args.binary)
    record(args.folder)


if __name__ == "__main__":
    main()
