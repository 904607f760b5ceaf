"""What the measurements need of a contender that has been started."""

import os
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from benches.records import Totals
from benches.stage import environment
from benches.usage import Usage
from tests.support import Host
from tests.support.host import Topology
from tests.support.system import DIE_WITH_PARENT


class Running(ABC):
    started_at: float
    pids: list[int]
    """Every other process of the contender descends from these."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    @abstractmethod
    def alive(self) -> bool: ...

    @property
    @abstractmethod
    def log(self) -> str: ...

    @abstractmethod
    def close(self) -> None:
        """Kills whatever is left."""

    def finish(self, records: int, totals: Totals) -> None:  # noqa: B027
        """Checks the contender's own books, if it keeps any, once the logic has seen everything."""

    def own_figures(self, usage: Usage) -> dict[str, float]:
        return {}


class Hosted(Running):
    """polybolt, with a feature's own topology."""

    def __init__(
        self, folder: Path, plan: Topology, *flags: str, env: Mapping[str, str] | None = None
    ) -> None:
        self.host = Host(folder, plan, *flags, env={**environment(folder), **(env or {})})
        self.pids = [self.host.pid]

    @property
    def alive(self) -> bool:
        return self.host.running

    @property
    def log(self) -> str:
        return self.host.log

    def close(self) -> None:
        self.host.close()


class Processes(Running):
    """Programs that run until they are killed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._processes: list[subprocess.Popen[bytes]] = []
        self.pids = []
        self.started_at = time.monotonic()

    def start(
        self,
        command: Sequence[object],
        env: Mapping[str, str] | None = None,
        *,
        piped: bool = False,
    ) -> subprocess.Popen[bytes]:
        with (self._folder / "log").open("ab") as log:
            process = subprocess.Popen(
                [*DIE_WITH_PARENT, *map(str, command)],
                cwd=self._folder,
                env={**os.environ, **environment(self._folder), **(env or {})},
                stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
                stdout=subprocess.PIPE if piped else log,
                stderr=log,
            )
        self._processes.append(process)
        self.pids.append(process.pid)
        return process

    @property
    def alive(self) -> bool:
        return all(process.poll() is None for process in self._processes)

    @property
    def log(self) -> str:
        return (self._folder / "log").read_text(errors="replace")

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()
