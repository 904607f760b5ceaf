"""What bolts and spouts have in common."""

import logging
import math
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Self, cast

from ._link import Link
from ._tuple import Tuple
from .exceptions import Fatal
from .metrics import Counter, Gauge, Histogram

__all__ = ["Component", "Tuple"]

MAX_EXTENSION_SECONDS = 30 * 24 * 3600

_LEVELS = {name: name for name in ("trace", "debug", "info", "warn", "error")}
_LEVELS |= {"warning": "warn", "critical": "error"}


class _NoLink:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise RuntimeError(
            "the component is not running: do this in initialize() or later, "
            "and in a test use polybolt.testing"
        )


class Component:
    """The base of `Bolt` and `Spout`. The attributes below are set before `initialize` runs."""

    exit_on_exception = False
    """Whether the process exits, to be restarted, after it has reported a handler's exception."""
    retry_on: Sequence[type[BaseException]] | type[BaseException] = ()
    """Errors of a bolt that waiting may cure, besides those of connections and timeouts."""

    storm_conf: dict[str, Any]
    context: dict[str, Any]
    topology_name: str
    component_name: str
    task_id: int
    debug: bool
    pid: int
    logger: logging.Logger

    _link: Link
    _clock: Callable[[], float]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Set here so that a subclass's __init__ need not call ours.
        component = super().__new__(cls)
        component._link = cast(Link, _NoLink())
        component._clock = time.time
        component.pid = os.getpid()
        component.logger = logging.getLogger(cls.__name__)
        return component

    def __init__(self, *, serializer: str | None = None, rdb_signal: object = None) -> None:
        """Takes pystorm's options and needs neither: the handshake shows which codec to use."""

    def initialize(
        self, storm_conf: dict[str, Any], context: dict[str, Any], /
    ) -> Awaitable[None] | None:
        """Runs once, before any input, with the topology's `config` and this task's place in it."""
        return None

    def close(self) -> Awaitable[None] | None:
        """Runs once, after the last input of an orderly end. It may emit."""
        return None

    def run(self) -> None:
        """Talks to the host on standard input and output, until the host ends the input."""
        from ._main import run

        run(self)

    def log(self, message: object, level: str | None = None) -> None:
        """Writes to the host's log, at `trace`, `debug`, `info` (default), `warn` or `error`."""
        self._link.log(_LEVELS.get(level or "info", "info"), str(message))

    def raise_exception(self, exception: BaseException, tup: object = None) -> None:
        """Reports an exception with its trace. Despite pystorm's name for it, nothing is raised."""
        from ._outcomes import describe

        self._link.error(describe(exception))

    def extend_timeout(self, seconds: float) -> None:
        """Keeps the host's timeouts off this task for that long. Call it before the slow work."""
        if not 0 <= seconds <= MAX_EXTENSION_SECONDS:
            raise ValueError(f"extend_timeout takes 0 to {MAX_EXTENSION_SECONDS} s, not {seconds}")
        self._link.extend(math.ceil(round(seconds * 1000, 3)))

    def now(self) -> float:
        """Like `time.time()`, but under `polybolt.testing` it reads the fake clock."""
        return self._clock()

    def counter(self, name: str) -> Counter:
        return Counter(self, name)

    def gauge(self, name: str) -> Gauge:
        return Gauge(self, name)

    def histogram(self, name: str) -> Histogram:
        return Histogram(self, name)

    def report_metric(self, name: str, value: object) -> None:
        """Sets the gauge `name`. What is not a number goes to the debug log instead."""
        if isinstance(value, (int, float)) and math.isfinite(value):
            Gauge(self, name).set(value)
        else:
            self.logger.debug("metric %s: %r", name, value)

    @staticmethod
    def is_heartbeat(tup: Tuple) -> bool:
        return tup.task == -1 and tup.stream == "__heartbeat"

    def _must_define(self, hook: str) -> Fatal:
        return Fatal(f"{type(self).__name__} must define {hook}")

    def _listed_errors(self) -> tuple[type[BaseException], ...]:
        listed: Any = self.retry_on
        kinds = tuple(listed) if isinstance(listed, (tuple, list, set, frozenset)) else (listed,)
        for kind in kinds:
            if not (isinstance(kind, type) and issubclass(kind, BaseException)):
                raise Fatal(f"{type(self).__name__}.retry_on lists exception classes, not {kind!r}")
        return kinds

    def _attach(self, link: Link, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self._listed_errors()  # A mistake shows now, and not at the first outage.
        self._link = link
        self.storm_conf, self.context = conf, context
        self.topology_name = conf.get("topology.name", "")
        self.debug = bool(conf.get("topology.debug"))
        self.task_id = context.get("taskid", 0)
        names = {str(task): name for task, name in context.get("task->component", {}).items()}
        self.component_name = context.get("componentid") or names.get(str(self.task_id), "")
