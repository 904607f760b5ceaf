"""Installs and builds what the chosen contenders need, and describes the machine."""

import os
import platform
import re
import subprocess
import sysconfig
from collections.abc import Collection
from importlib import metadata
from pathlib import Path

import psutil

from benches.contenders.bolts import CSHARP_PROJECT
from benches.contenders.java import JAVA_PEERS
from benches.contenders.libraries import PEERS
from benches.stage import librdkafka_program
from tests.support import ROOT, dotnet_command, polybolt_binary

PACKAGES = {"quix": "quixstreams", "bytewax": "bytewax", "pathway": "pathway"}
JARS = {
    "Kafka": "kafka/lib/kafka_2*",
    "Storm": "storm/lib/storm-server-*",
    "Kafka Streams": "streams/lib/kafka-streams-*",
    "Flink": "flink/lib/flink-runtime-*",
}


def prepare(systems: Collection[str]) -> None:
    """A peer that cannot be installed fails at its turn, and the others still run."""
    for peer in ("storm", *JAVA_PEERS, *PEERS):
        if any(system.startswith(peer) for system in systems):
            subprocess.run([ROOT / "scripts/install.sh", peer], check=False)
    librdkafka_program()
    polybolt_binary()
    if any("csharp" in system or "hybrid" in system for system in systems):
        dotnet_command(CSHARP_PROJECT)


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = model[1] if model else platform.machine()
    memory = psutil.virtual_memory().total / 2**30
    return f"{len(os.sched_getaffinity(0))} cores ({cpu}), {memory:.0f} GiB, Linux"


def versions() -> dict[str, str]:
    setting = {
        "Python": platform.python_version(),
        "Ruby": _output("ruby", "-e", "print RUBY_VERSION"),
        ".NET SDK": _output("dotnet", "--version"),
        "Java": _output("java", "--version").split()[1],
        **{package: metadata.version(package) for package in ("confluent-kafka", "pystorm")},
    }
    for name, jars in JARS.items():
        for jar in (ROOT / ".tools").glob(jars):
            setting[name] = jar.stem.rpartition("-")[2]
    for peer, package in PACKAGES.items():
        site = sysconfig.get_path("purelib", "venv", {"base": str(ROOT / ".tools" / peer)})
        for found in metadata.distributions(name=package, path=[site]):
            setting[package] = found.version
    return setting


def _output(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()
