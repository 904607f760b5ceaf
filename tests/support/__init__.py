"""What tests, chaos runs and benchmarks share: a real broker, a client for it, a host runner."""

from tests.support.broker import Broker
from tests.support.host import Host, json_lines
from tests.support.kafka import Kafka, Record
from tests.support.project import ROOT, dotnet_command, polybolt_binary
from tests.support.registry import Registry
from tests.support.system import free_port, wait_until

__all__ = [
    "ROOT",
    "Broker",
    "Host",
    "Kafka",
    "Record",
    "Registry",
    "dotnet_command",
    "free_port",
    "json_lines",
    "polybolt_binary",
    "wait_until",
]
