"""A Kafka-to-Kafka topology behind the proxy, and what it must get through."""

import contextlib
import time
from collections import deque

import psutil
from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from tests.batches.tap import Tap
from tests.support import Host
from tests.support.broker import SASL_PASSWORD, SASL_USER

MODES = {
    "at-least-once": {},
    "exactly-once": {"exactly_once": True},
    "cluster": {"cluster": {"partitions": 2}},
}
SIGN_IN = {
    "security.protocol": "SASL_PLAINTEXT",
    "sasl.mechanism": "PLAIN",
    "sasl.username": SASL_USER,
    "sasl.password": SASL_PASSWORD,
}
# One proxy's process serves many idle hosts.
FEW_REQUESTS = {"fetch.wait.max.ms": 1000, "heartbeat.interval.ms": 2000}
# librdkafka's default.
LONG_SESSION = {"session.timeout.ms": 45_000}
PATIENCE = 600
POLL_SECONDS = 0.3
FAULT_SECONDS = 35
# A host that spins gets more of a core than this, even on a busy machine.
MOST_OF_A_CORE = 0.1
CPU_WINDOW = 4


class Trial(contextlib.ExitStack):
    """`fault(tap)` is called before each stage. Every wait checks that the hosts are idle."""

    def __init__(self, broker, kafka, folder, mode, fault=None, properties=None):
        super().__init__()
        self.kafka, self.folder, self.mode = kafka, folder, mode
        self.source, self.output = kafka.new_topic(2), kafka.new_topic()
        self.tap = self.enter_context(contextlib.closing(Tap(broker.sasl_address, self.output)))
        self.busiest = 0.0
        self._fault = fault or (lambda _tap: None)
        self._properties = SIGN_IN | FEW_REQUESTS | (properties or {})
        self._sent, self._written, self._samples = 0, [], {}
        self._producer = kafka.producer()
        reader = kafka.consumer("reader", {"fetch.wait.max.ms": 2000})
        self._reader = self.enter_context(contextlib.closing(reader))
        reader.assign([TopicPartition(self.output, 0, OFFSET_BEGINNING)])

    def take_over(self):
        """Two hosts' start-up and steady work, a takeover, and the end at a signal."""
        hosts = [self._start(), self.work()]
        if self.mode == "cluster":
            for host in hosts:
                self._await(host, lambda host=host: "is assigned" in host.log, "its partitions")
        else:
            self._await(hosts[0], lambda: any(map(stands_by, hosts)), "the election")
        first, second = sorted(hosts, key=stands_by)
        self._stop(first)
        self._send(100)
        self._await_output(second)
        self._stop(second)
        self._check_output()

    def work(self):
        """Start-up, and then a second of steady work. Returns the host."""
        self._send(100)
        host = self._start()
        self._await_output(host)
        self._fault(self.tap)
        for _ in range(20):
            self._send(10)
            time.sleep(0.05)
        self._await_output(host)
        return host

    def outlast(self):
        """A fault that lets no work through comes at start-up and again later, and passes."""
        host = self._start()
        for _ in range(2):
            self._fault(self.tap)
            self._send(100)
            over_at = time.monotonic() + FAULT_SECONDS
            self._await(host, lambda over_at=over_at: time.monotonic() > over_at, "the fault's end")
            self.tap.delays.clear()
            self._await_output(host)
        self._fault = lambda _tap: None
        self._await(host, lambda: self._lag() == 0, "the commit")
        if self.mode == "cluster":
            hop = f"to-{self.output}-hop-out"
            self._await(host, lambda: self.kafka.lag(hop, hop) == 0, "the hop's commit")
        self._stop(host)
        self._check_output()

    def run_to_the_end(self):
        self._send(100)
        host = self._start("--until-end")
        self._await(host, lambda: not host.running, "the end")
        host.finish()
        self._await_output(host)
        self._check_output()

    def _start(self, *arguments):
        self._fault(self.tap)
        # The grouping calls for an election, or for a hop.
        keyed = {"from": "numbers", "grouping": {"fields": ["value"]}}
        sink = {"topic": self.output, "key": "value", "value": "value"}
        topology = {
            "name": f"to-{self.output}",
            "kafka": {"brokers": self.tap.address, "properties": self._properties},
            "spouts": {"numbers": {"kafka": {"topics": [self.source]}}},
            "sinks": {"out": {"inputs": [keyed], "kafka": sink}},
        }
        host = self.enter_context(Host(self.folder, topology | MODES[self.mode], *arguments))
        self._samples[host] = deque()
        return host

    def _stop(self, host):
        self._fault(self.tap)
        assert host.running, f"the host exited with {host.process.returncode}\n{host.log}"
        host.process.terminate()
        self._await(host, lambda: not host.running, "the end")
        host.finish()

    def _send(self, count):
        for number in range(self._sent, self._sent + count):
            self._producer.produce(self.source, str(number), partition=number % 2)
        self._sent += count
        assert self._producer.flush(60) == 0

    def _await_output(self, host):
        def has_all():
            messages = self._reader.consume(1000, 0 if host.running else 10)
            self._written += [int(it.value()) for it in messages if not it.error()]
            return len(set(self._written)) == self._sent

        if len(set(self._written)) < self._sent:
            self._await(host, has_all, f"{self._sent} records")

    def _await(self, host, condition, what):
        def is_met():
            self._check_idle()
            return condition() or time.sleep(POLL_SECONDS)

        host.wait_until(is_met, what, PATIENCE)

    def _check_idle(self):
        for host, samples in self._samples.items():
            with contextlib.suppress(psutil.NoSuchProcess):
                if host.running:
                    samples.append(
                        (time.monotonic(), sum(psutil.Process(host.pid).cpu_times()[:2]))
                    )
            while samples and (seconds := samples[-1][0] - samples[0][0]) >= CPU_WINDOW:
                share = (samples[-1][1] - samples.popleft()[1]) / seconds
                self.busiest = max(self.busiest, share)
                assert share < MOST_OF_A_CORE, f"the host used {share:.0%} of a core\n{host.log}"

    def _check_output(self):
        written = [int(message.value()) for message in self.kafka.consume(self.output)]
        counted = written if self.mode == "exactly-once" else set(written)
        assert sorted(counted) == list(range(self._sent))
        assert self._lag() == 0

    def _lag(self):
        return self.kafka.lag(f"to-{self.output}-numbers", self.source)


def stands_by(host):
    return "standing by" in host.log.rpartition("this host is active")[2]


def delaying(kind, seconds):
    return lambda tap: tap.delays.update({kind: seconds})


def throttling(kind, seconds):
    return lambda tap: tap.throttles.update({kind: seconds})


def dropping(kind):
    """Each stage loses one answer and one request."""

    def drop(tap):
        tap.drops[kind] = 2

    return drop
