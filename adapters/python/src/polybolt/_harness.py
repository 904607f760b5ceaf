"""What every harness has: a component on a recording link, a fake clock, and captured logs."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from ._codecs import choose_codec
from ._link import Outputs
from ._logging import LinkHandler, configured_level
from ._outcomes import has_async_hook, refuse_awaitable, resolve
from ._recording import Record, RecordingLink
from ._tuple import Tuple
from ._values import as_list, check_values
from .bolt import Bolt
from .component import Component

Input = Mapping[str, Any] | Sequence[Any]
"""A tuple's values by field name, or as a list."""


class Harness(Record):
    _link_type = RecordingLink

    def __init__(
        self,
        component: Component,
        conf: Mapping[str, Any] | None,
        outputs: Sequence[str] | Outputs | None,
        codec: str | None,
        now: float,
        offer: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        chosen = choose_codec([codec] if codec else ["msgpack", "json"])
        if chosen is None:
            raise ValueError(f"the codec {codec!r} is unknown or not installed")
        chosen.has_decimals = True
        streams = {"default": outputs} if isinstance(outputs, Sequence) else outputs
        self._link = self._link_type(chosen, streams, self)
        self._link.exactly_once = bool(offer and offer.get("exactly_once"))
        self._component = component
        is_async = isinstance(component, Bolt) and has_async_hook(component)
        self._runner = asyncio.Runner() if is_async else None
        self._closed = False
        self._started_at, self._elapsed = now, 0.0

        name = type(component).__name__
        self._conf = {"topology.name": "test", **(conf or {})}
        self._context: dict[str, Any] = {
            "componentid": name,
            "taskid": 1,
            "task->component": {"1": name},
            "streams": list(streams or ()),
            "stream->outputfields": streams or {},
        }
        if offer:
            self._context["polybolt"] = offer
        component._attach(self._link, self._conf, self._context)
        component._clock = lambda: self.now
        with self._capturing_logs():
            self._call(component.initialize, self._conf, self._context)

    @property
    def now(self) -> float:
        """The fake clock, which the component reads with `self.now()`."""
        return self._started_at + self._elapsed

    def close(self) -> Self:
        """Ends the component as the host would, with its `close` hook last."""
        if not self._closed:
            try:
                self._wind_down()
                with self._capturing_logs():
                    self._call(self._component.close)
            finally:
                self._closed = True
                if self._runner:
                    self._runner.close()
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _wind_down(self) -> None:
        """What the host does before the close hook."""

    def _as_tuple(
        self, number: int, fed: Input, source: str, stream: str, origin: Mapping[str, Any] | None
    ) -> tuple[Tuple, int]:
        """An input as the component would receive it, and its size in bytes."""
        fields = list(fed) if isinstance(fed, Mapping) else []
        values = as_list(list(fed.values()) if isinstance(fed, Mapping) else fed)
        check_values([*values, origin], fields, has_decimals=True)
        values, size = self._link.as_input(values)
        named = dict(zip(fields, values, strict=True)) if fields else values
        (origin,), _ = self._link.as_input([origin])
        return Tuple(number, source, stream, 0, named, origin), size

    def _call(self, hook: Callable[..., object], *arguments: Any) -> None:
        """Calls a hook and sees it to its end. One event loop serves all of an async bolt's."""

        async def call() -> None:
            await resolve(hook(*arguments))

        if self._runner:
            self._runner.run(call())
        else:
            refuse_awaitable(hook(*arguments))

    @contextlib.contextmanager
    def _capturing_logs(self) -> Iterator[None]:
        if self._closed:
            raise RuntimeError("the harness is closed")
        root, handler = logging.getLogger(), LinkHandler(self._link)
        level = root.level
        root.addHandler(handler)
        root.setLevel(configured_level(self._conf) or min(level, logging.INFO))
        try:
            yield
        finally:
            root.setLevel(level)
            root.removeHandler(handler)
