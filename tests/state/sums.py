"""A running total from Kafka to Kafka, for the tests of how state is stored."""

import json
from collections import Counter

from tests.batches.helpers import stored_journal
from tests.state.wiring import Wiring, by, record
from tests.support import Host


class Sums(Wiring):
    def __init__(self, folder, kafka):
        super().__init__(folder, kafka)
        self.expected, self.output = Counter(), kafka.new_topic()
        self.name, self.state_dir = self.topology["name"], self.topology["state_dir"]
        self.state_topic, self.journal_topic = f"{self.name}-state", f"{self.name}-journal"
        self.spout("orders", ["user", "cents"], partitions=2)
        self.bolt("totals", by("orders", "user"), written=(), aggregate={"cents": {"sum": "cents"}})
        self.topology["sinks"]["out"] = {
            "inputs": ["totals"],
            "kafka": {"topic": self.output, "key": "user", "value": "cents"},
        }

    def order(self, users):
        """Sends an order for each of so many users. The last of them is the smallest."""
        orders = {f"user-{n}": users - n for n in range(users)}
        self.expected.update(orders)
        values = ({"user": user, "cents": cents} for user, cents in orders.items())
        self.send("orders", [record(value, n % 2) for n, value in enumerate(values)])

    def await_orders(self, host):
        group, topic = f"{self.name}-orders", self.topics["orders"]
        host.wait_until(lambda: self.kafka.lag(group, topic) == 0, "the last commit")

    def totals(self):
        """The last total that was committed for each user."""
        return {each.key().decode(): int(each.value()) for each in self.kafka.consume(self.output)}

    def copies(self):
        return sorted((self.state_dir / self.name).iterdir())

    def journal(self):
        return stored_journal(self.kafka, self.journal_topic)

    def put_journal(self, journal):
        self.kafka.produce(self.journal_topic, [record(journal, key="part-0")])

    def state(self, action, *arguments, code=0):
        with Host(self.folder, self.topology, *arguments, command=f"state {action}") as command:
            return command.finish(code)

    def dump(self, bolt):
        return [json.loads(line) for line in self.state("dump", bolt).stdout.splitlines()]
