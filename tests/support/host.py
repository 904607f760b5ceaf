"""Runs the polybolt binary as a user would, and cleans up after it."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Self, TypeVar

import psutil
import yaml

from tests.support.project import polybolt_binary
from tests.support.system import (
    DIE_WITH_PARENT,
    command_line,
    is_alive,
    session_members,
    wait_until,
)

T = TypeVar("T")
Topology = Mapping[str, Any] | str | Path


def json_lines(path: Path) -> list[Any]:
    """The whole lines of a JSON-lines file that may be absent, or still being written."""
    data = path.read_bytes() if path.exists() else b""
    return [json.loads(line) for line in data.split(b"\n")[:-1]]


class Host:
    """`polybolt COMMAND TOPOLOGY ARGUMENTS…`, started at once in `folder`.

    `topology` is a mapping or YAML text, which is written into `folder`, or an existing file.
    `run` gets `--summary`. `wrapper` is a command that the binary runs under. Each host has a
    runtime folder of its own, unless `env` names POLYBOLT_RUNTIME_DIR. Its cache folder, which
    holds its state unless there is a `state_dir`, is `.cache` in `folder`.
    Use it in a `with`, or call `close`. It dies with the thread that started it.
    """

    def __init__(
        self,
        folder: Path,
        topology: Topology,
        *arguments: str | Path,
        command: str = "run",
        env: Mapping[str, str] | None = None,
        stdin: int | IO[bytes] = subprocess.DEVNULL,
        wrapper: Sequence[str] = (),
    ) -> None:
        binary = polybolt_binary()
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.files = Path(tempfile.mkdtemp(prefix="host-", dir=folder))
        self.topology = self._write(topology)
        # Not under `folder`, whose path may be too long for a socket.
        self.runtime_dir = Path(tempfile.mkdtemp(prefix="polybolt-"))
        folders = {
            "POLYBOLT_RUNTIME_DIR": str(self.runtime_dir),
            "XDG_CACHE_HOME": str(folder.absolute() / ".cache"),
        }
        if command == "run":
            arguments = (*arguments, "--summary", self.files / "summary.json")
        with (self.files / "stdout").open("wb") as out, (self.files / "stderr").open("wb") as err:
            self.process = subprocess.Popen(
                [*DIE_WITH_PARENT, *wrapper, binary, *command.split(), self.topology, *arguments],
                cwd=folder,
                env={**os.environ, **folders, **(env or {})},
                stdin=stdin,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        self.pid = self.process.pid
        self._itself = psutil.Process(self.pid)
        self._seen: set[psutil.Process] = set()
        self._session_is_ours = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def log(self) -> str:
        return (self.files / "stderr").read_text(errors="replace")

    @property
    def stdout(self) -> str:
        return (self.files / "stdout").read_text()

    @property
    def summary(self) -> Any:
        return json.loads((self.files / "summary.json").read_text())

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def children(self, containing: str = "") -> list[psutil.Process]:
        """Living processes that came from the host, orphans too, by part of their command line."""
        running = self.running
        if running:
            with contextlib.suppress(psutil.NoSuchProcess):
                self._seen.update(self._itself.children(recursive=True))
        if self._session_is_ours:
            members = session_members(self.pid)
            self._seen |= members - {self._itself}
            # The id of an empty session may pass to a stranger.
            self._session_is_ours = running or bool(members)
        self._seen = set(filter(is_alive, self._seen))
        found = (child for child in self._seen if containing in command_line(child))
        return sorted(found, key=lambda child: child.pid)

    def wait_until(self, condition: Callable[[], T | None], what: str, timeout: float = 60) -> T:
        """Returns the condition's first true value. Fails at once if the host exits before it."""

        def check() -> T | None:
            was_running = self.running
            value = condition()
            if not value and not was_running:
                raise self._failure(f"the host exited with {self.process.returncode} before {what}")
            return value

        try:
            return wait_until(check, what, timeout)
        except TimeoutError as error:
            raise self._failure(str(error)) from None

    def wait_for_log(self, pattern: str, timeout: float = 60) -> re.Match[str]:
        return self.wait_until(
            lambda: re.search(pattern, self.log), f"/{pattern}/ in the log", timeout
        )

    def wait(self, timeout: float = 60) -> int:
        """Waits for the host to exit, and returns its exit code."""
        try:
            return self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise self._failure(f"the host is still running after {timeout:g} s") from None
        finally:
            self.children()

    def finish(self, code: int = 0, timeout: float = 60) -> Self:
        """Waits for the host to exit with `code` and to leave no process behind."""
        if (actual := self.wait(timeout)) != code:
            raise self._failure(f"the host exited with {actual}, not {code}")
        self.assert_no_process_left()
        return self

    def signal(self, number: int) -> None:
        # A child that has left the session can be traced only while its parent lives.
        self.children()
        self.process.send_signal(number)

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Holds the host, but not its children, under SIGSTOP."""
        self.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal(signal.SIGCONT)

    def stop(self, timeout: float = 60) -> Self:
        """Sends SIGTERM, and expects an orderly end."""
        self.signal(signal.SIGTERM)
        return self.finish(0, timeout)

    def kill(self) -> None:
        """Sends SIGKILL to the host alone, and waits for it to die."""
        self.signal(signal.SIGKILL)
        self.wait()

    def survivors(self, timeout: float = 5) -> list[psutil.Process]:
        """The processes that an ended host has left, once they have had time to die."""
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: not self.children(), "the host's children to end", timeout)
        return self.children()

    def assert_no_process_left(self, timeout: float = 10) -> None:
        if left := [f"{child.pid} {command_line(child)}" for child in self.survivors(timeout)]:
            raise self._failure(f"processes were left behind: {left}")

    def close(self) -> None:
        """Kills whatever is left of this host, by process id."""
        self.kill()
        for child in self.children():
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
        if self.process.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.process.stdin.close()
        shutil.rmtree(self.runtime_dir, ignore_errors=True)

    def _write(self, topology: Topology) -> Path:
        if isinstance(topology, Path):
            return topology
        if not isinstance(topology, str):
            # Through JSON, so that paths and tuples are plain and nothing becomes a YAML alias.
            plain = json.loads(json.dumps(topology, default=os.fspath))
            topology = yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)
        path = self.folder / f"{self.files.name}.yaml"
        path.write_text(topology, encoding="utf-8")
        return path

    def _failure(self, what: str) -> AssertionError:
        return AssertionError(f"{what}\n--- the end of the host's log ---\n{self.log[-6000:]}")
