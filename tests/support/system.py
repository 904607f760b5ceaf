"""Waiting, ports and processes."""

import atexit
import contextlib
import os
import random
import socket
import time
from collections.abc import Callable
from typing import TypeVar

import psutil

T = TypeVar("T")

# A prefix that makes a command die with the thread that started it, so that a killed test run
# leaves no server behind.
DIE_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL")

# A port's UDP twin stays bound, so that no other test process is given it while its server is down.
_reservations = contextlib.ExitStack()
atexit.register(_reservations.close)


def wait_until(condition: Callable[[], T | None], what: str, timeout: float = 60) -> T:
    """Returns the condition's first true value, or raises TimeoutError naming `what`."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def free_port() -> int:
    """A free loopback port below the ephemeral range, where no client takes it during a restart."""
    for port in random.SystemRandom().sample(range(15000, 32000), 1000):
        twin = _reservations.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        with socket.socket() as probe, contextlib.suppress(OSError):
            twin.bind(("127.0.0.1", port))
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("no free port on loopback")


def is_alive(process: psutil.Process) -> bool:
    """False for a zombie too, and for another process that has taken the same id."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def session_members(session: int) -> set[psutil.Process]:
    """The living processes of a session. Orphans stay in theirs, whoever adopts them."""
    members = set()
    for pid in psutil.pids():
        with contextlib.suppress(ProcessLookupError, psutil.NoSuchProcess):
            if os.getsid(pid) == session:
                members.add(psutil.Process(pid))
    return set(filter(is_alive, members))


def command_line(process: psutil.Process) -> str:
    """A process's command line, or nothing if it has just ended."""
    try:
        return " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return ""
