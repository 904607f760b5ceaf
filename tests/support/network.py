"""Machines on one machine: network namespaces, each wired to a hub where the broker listens.

The hub is the caller's own namespace, which must be a private one: start it under `ISOLATED`.
"""

import contextlib
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tests.support.broker import ONE_NODE, Broker
from tests.support.project import ROOT
from tests.support.system import DIE_WITH_PARENT, wait_until

# A prefix that gives a command a network of its own, and the right to wire it. It needs no root.
ISOLATED = (*DIE_WITH_PARENT, "unshare", "--map-root-user", "--net")
HUB = "192.0.2.1"
HUB_BROKERS = f"{HUB}:9092"


def _ip(arguments: str, wrapper: tuple[str, ...] = ()) -> None:
    subprocess.run([*wrapper, "ip", *arguments.split()], check=True)


def open_hub() -> None:
    """Gives this namespace its loopback, and the address HUB."""
    if "UP" in subprocess.check_output(["ip", "-oneline", "link"], text=True):
        raise RuntimeError("this network is in use: start the program under ISOLATED")
    _ip("link set lo up")
    _ip(f"address add {HUB} dev lo")


def run_isolated(tests: Path, folder: Path) -> None:
    """Runs a file of tests in a network of its own."""
    command = [*ISOLATED, sys.executable, "-m", "pytest", str(tests), f"--basetemp={folder}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr


@dataclass(frozen=True)
class Machine:
    link: str
    wrapper: tuple[str, ...]
    """Runs a command on it."""

    def unplug(self) -> None:
        _ip(f"link set {self.link} down")

    def plug_in(self) -> None:
        _ip(f"link set {self.link} up")


class Network:
    """A broker in the hub, and `count` machines that reach it at HUB_BROKERS."""

    def __init__(self, folder: Path, count: int) -> None:
        with contextlib.ExitStack() as self._parts:
            open_hub()
            self.machines = [self._add_machine(number) for number in range(count)]
            protocols = "listener.security.protocol.map"
            settings = {protocols: f"{ONE_NODE[protocols]},HUB:PLAINTEXT"}
            broker = Broker(folder, settings=settings, more_listeners=[f"HUB://{HUB_BROKERS}"])
            self.broker = self._parts.enter_context(broker)
            self._parts = self._parts.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()

    def _add_machine(self, number: int) -> Machine:
        holder = subprocess.Popen([*DIE_WITH_PARENT, "unshare", "--net", "sleep", "infinity"])
        self._parts.enter_context(holder)
        self._parts.callback(holder.kill)
        namespace, own = Path(f"/proc/{holder.pid}/ns/net"), Path("/proc/self/ns/net")
        wait_until(lambda: namespace.readlink() != own.readlink(), "a new namespace")
        machine = Machine(f"machine{number}", ("nsenter", f"--net={namespace}"))
        address = f"192.0.2.{number + 2}"
        _ip(f"link add {machine.link} type veth peer name wire netns {holder.pid}")
        _ip(f"address add {HUB} peer {address} dev {machine.link}")
        _ip(f"address add {address} peer {HUB} dev wire", machine.wrapper)
        _ip("link set wire up", machine.wrapper)
        machine.plug_in()
        return machine
