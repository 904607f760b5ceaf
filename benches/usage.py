"""The CPU time and memory of a contender's processes."""

import bisect
import contextlib
import ctypes
import re
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

_LIBC = ctypes.CDLL(None)
_HIGH_WATER = re.compile(rb"VmHWM:\s+(\d+) kB")


def cpu_seconds(pid: int) -> float:
    """From the process's own clock, since /proc counts in steps of 10 ms."""
    clock = ctypes.c_int()
    if _LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise ProcessLookupError(pid)
    return time.clock_gettime(clock.value)


class Usage:
    """Samples some processes and their descendants. One that has ended keeps its last figures."""

    def __init__(self, roots: Sequence[int]) -> None:
        self._roots = roots
        self._cpu = dict.fromkeys(roots, 0.0)
        self._peak_mb = dict.fromkeys(roots, 0.0)
        self._samples: list[tuple[float, float]] = []

    def discover(self) -> None:
        for root in self._roots:
            with contextlib.suppress(psutil.NoSuchProcess):
                for child in psutil.Process(root).children(recursive=True):
                    self._cpu.setdefault(child.pid, 0.0)

    def sample(self) -> float:
        """Returns the time of the sample."""
        for pid in self._cpu:
            with contextlib.suppress(OSError):
                self._cpu[pid] = max(self._cpu[pid], cpu_seconds(pid))
                if peak := _HIGH_WATER.search(Path(f"/proc/{pid}/status").read_bytes()):
                    self._peak_mb[pid] = int(peak[1]) * 1024 / 1e6
        now = time.monotonic()
        self._samples.append((now, sum(self._cpu.values())))
        return now

    def cores_between(self, start: float, end: float) -> float:
        """The mean number of busy cores, between the nearest samples inside those times."""
        times = [moment for moment, _ in self._samples]
        first = min(bisect.bisect_left(times, start), len(times) - 2)
        last = max(bisect.bisect_right(times, end) - 1, first + 1)
        return (self._samples[last][1] - self._samples[first][1]) / (times[last] - times[first])

    @property
    def peak_mb(self) -> float:
        """The sum of each process's peak of resident memory."""
        return sum(self._peak_mb.values())

    @property
    def first_root_peak_mb(self) -> float:
        return self._peak_mb[self._roots[0]]
