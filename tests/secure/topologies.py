"""A topology that uses Kafka in every way, and the checks of it that the tests share."""

from tests.e2e.topologies import group_of, numbers, pipeline, relay

RECORDS = numbers(20)
REJECTED = RECORDS[7]


class Copy:
    """Copies a topic through a bolt that rejects one record into a topic of dead letters."""

    def __init__(self, kafka, cluster):
        self.kafka = kafka
        self.source, self.target, self.dead = (kafka.new_topic() for _ in range(3))
        kafka.produce(self.source, RECORDS)
        letters = {"kafka": {"topic": self.dead}}
        self.topology = pipeline(
            kafka, self.source, bolt=relay(reject=[REJECTED]), dead_letters=letters
        )
        self.topology["kafka"] = cluster
        self.topology["sinks"]["out"] = {
            "inputs": ["step"],
            "kafka": {"topic": self.target, "value": "value"},
        }

    def values(self, topic):
        return sorted(record.value().decode() for record in self.kafka.consume(topic))

    @property
    def lag(self):
        return self.kafka.lag(group_of(self.source), self.source)

    def check_every_command(self, run_host, **options):
        """Runs `check --start`, `run` and `seek`, and gives all that they wrote."""

        def polybolt(command, *arguments):
            arguments = (*arguments, "--log-level", "debug")
            return all_written_by(run_host(self.topology, *arguments, command=command, **options))

        written = polybolt("check", "--start") + polybolt("run", "--until-end")
        assert self.values(self.target) == [value for value in RECORDS if value != REJECTED]
        assert self.values(self.dead) == [REJECTED]
        assert self.lag == 0

        written += polybolt("seek", "in", "--to", "earliest")
        assert self.lag == len(RECORDS)
        return written


def start_every_command(start_host, topology, **options):
    """Starts `run`, `check --start` and `seek`. A refusal takes a second, so tests start many."""
    return [
        start_host(topology, **options),
        start_host(topology, "--start", command="check", **options),
        start_host(topology, "in", "--to", "latest", command="seek", **options),
    ]


def all_written_by(host):
    """Its log, its standard output and its summary."""
    return "".join(path.read_text() for path in host.files.iterdir())
