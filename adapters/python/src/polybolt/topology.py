"""Builds a topology in code. The words are the topology file's keys, and the host checks them."""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal, Self, TypeAlias, TypedDict, Unpack

from . import _stdio
from ._pipes import write_all
from .component import Component

__all__ = ["BoltKeys", "InputKeys", "Part", "SinkKeys", "SpoutKeys", "Topology", "TopologyKeys"]

# Text may stand for any of these, since it may be "${NAME}".
Count: TypeAlias = int | str
Duration: TypeAlias = timedelta | str
Path: TypeAlias = os.PathLike[str] | str
Keys: TypeAlias = Mapping[str, object]
Inputs: TypeAlias = "Part | str | Keys | Sequence[Part | str | Keys]"


# Generated from crates/config/src/keys by `make keys`.
class TopologyKeys(TypedDict, total=False):
    kafka: Keys
    config: Keys
    drain_timeout: Duration
    max_frame_bytes: Count
    exactly_once: bool | Keys
    state_dir: Path
    state_memory: Count
    cluster: bool | Keys


class SpoutKeys(TypedDict, total=False):
    kafka: Keys
    file: Keys
    command: str | Sequence[Path]
    outputs: Sequence[str | Mapping[str, str]] | Mapping[str, Sequence[str]]
    max_pending: Count
    max_pending_bytes: Count
    format: str | Keys
    key_format: str | Keys
    where: Keys
    on_decode_error: str
    retry: Keys
    dead_letters: Keys
    event_time: Keys
    ordered: str
    carry: Sequence[str]
    parallelism: Count
    env: Keys
    cwd: Path
    config: Keys
    serializer: str
    concurrency: Count
    batch: Keys
    timeout: Duration
    hold_timeout: Duration
    startup_timeout: Duration
    max_memory: Count


class BoltKeys(TypedDict, total=False):
    command: str | Sequence[Path]
    parallelism: Count
    env: Keys
    cwd: Path
    config: Keys
    serializer: str
    concurrency: Count
    batch: Keys
    timeout: Duration
    hold_timeout: Duration
    startup_timeout: Duration
    max_memory: Count
    inputs: Inputs
    outputs: Sequence[str] | Mapping[str, Sequence[str]]
    tick: Duration
    state: bool | Keys
    rate_limit: str
    max_parallelism: Count
    max_concurrency: Count
    aggregate: Keys
    dedupe: Keys
    join: Keys
    window: Keys
    keyed: bool | Keys
    ttl: Duration
    emit: str
    late: str


class SinkKeys(TypedDict, total=False):
    inputs: Inputs
    file: Keys
    kafka: Keys
    sql: Keys
    format: str | Keys
    key_format: str | Keys


class InputKeys(TypedDict, total=False):
    stream: str
    grouping: Literal["shuffle", "all", "global", "direct"] | Mapping[str, Sequence[str]]
    scope: str


# End of generated keys.


class Part:
    """A spout, bolt or sink of a topology. In `inputs` it stands for its name."""

    def __init__(self, topology: "Topology", section: str, name: str) -> None:
        self.name = name
        self._topology, self._path = topology, [section, name]

    def input(self, **keys: Unpack[InputKeys]) -> Keys:
        """An input from this component: `split.input(stream="rejects", grouping="global")`."""
        return {"from": self.name, **keys}

    def fields(self, *names: str, **keys: Unpack[InputKeys]) -> Keys:
        """An input from this component, grouped by these fields."""
        return {"from": self.name, "grouping": {"fields": names}, **keys}

    def set(self, **keys: object) -> Self:
        """Adds keys of any name."""
        for key, value in keys.items():
            self._topology._step([*self._path, key], value)
        return self


class Topology:
    """Spouts, bolts and sinks, and their wiring, for `polybolt run FILE.py`.

    The host runs the program once for its description, and again for each task of a class.
    """

    def __init__(self, name: str, **keys: Unpack[TopologyKeys]) -> None:
        self._steps: list[str] = []
        self._classes: dict[str, Callable[[], Component]] = {}
        self._step([], {"name": name, **keys})

    def spout(
        self, name: str, cls: Callable[[], Component] | None = None, /, **keys: Unpack[SpoutKeys]
    ) -> Part:
        """Adds a spout: a `Spout` class, or one with `kafka`, `file` or `command`."""
        return self._add("spouts", name, cls, keys)

    def bolt(
        self, name: str, cls: Callable[[], Component] | None = None, /, **keys: Unpack[BoltKeys]
    ) -> Part:
        """Adds a bolt: a class or a function that makes one, or in any language a `command`.

        With `aggregate`, `dedupe` or `join` it needs neither: the host runs it.
        """
        return self._add("bolts", name, cls, keys)

    def sink(self, name: str, /, **keys: Unpack[SinkKeys]) -> Part:
        """Adds a sink."""
        return self._add("sinks", name, None, keys)

    def set(self, **keys: object) -> Self:
        """Adds top-level keys of any name."""
        self._step([], keys)
        return self

    def run(self) -> None:
        """Does what the host started this program for: describes it, or serves as one task."""
        order, _, name = os.environ.get("POLYBOLT_TOPOLOGY", "").partition(":")
        if order == "describe":
            line = f'\npolybolt-topology {{"version": 1, "steps": [{", ".join(self._steps)}]}}\n'
            write_all(_stdio.claim()[1], line.encode())
        elif order != "serve":
            raise SystemExit(f"this is a topology: start it with `polybolt run {sys.argv[0]}`")
        elif name in self._classes:
            self._classes[name]().run()
        else:
            raise SystemExit(
                f"polybolt: this time the program has no class for {name!r}; "
                "it must build the same topology at every start"
            )

    def _add(
        self, section: str, name: str, cls: Callable[[], Component] | None, keys: Keys
    ) -> Part:
        if not isinstance(name, str):
            raise TypeError(f"a component's name comes first, not {name!r}")
        if cls is not None:
            if not callable(cls) or (isinstance(cls, type) and not issubclass(cls, Component)):
                raise TypeError(
                    f"after {name!r} comes a bolt's or spout's class, or a function that makes "
                    "one; for another program, write command=[…]"
                )
            self._classes[name] = cls
        self._step([section, name], keys, is_class=cls is not None)
        return Part(self, section, name)

    def _step(self, path: list[str], value: object, is_class: bool = False) -> None:
        caller = sys._getframe()
        while caller.f_globals is globals() and caller.f_back:
            caller = caller.f_back
        file, line = os.path.abspath(caller.f_code.co_filename), caller.f_lineno
        step = {"path": path, "value": value, "class": is_class, "file": file, "line": line}
        # Encoded now, so that the trace of a bad value shows the call that gave it.
        text = json.dumps(step, default=_plain, allow_nan=False, ensure_ascii=False)
        self._steps.append(text.encode().decode())


def _plain(value: object) -> object:
    if isinstance(value, Part):
        return value.name
    if isinstance(value, timedelta):
        microseconds = value // timedelta(microseconds=1)
        return f"{microseconds}us" if microseconds % 1000 else f"{microseconds // 1000}ms"
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a topology cannot hold a value of type {type(value).__name__}")
