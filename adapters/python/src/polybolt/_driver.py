"""A driver stands between the link and a bolt that has other hooks than a plain one."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any, TypeVar

from ._outcomes import refuse_awaitable
from .bolt import Bolt
from .component import Component
from .exceptions import Fatal, ProtocolError

if TYPE_CHECKING:
    import asyncio

_Part = TypeVar("_Part", bound=Component)


class Driver(Bolt):
    kind: str
    title: str
    """What an error calls that kind."""

    def __init__(self, component: Component) -> None:
        self.name = type(component).__name__
        self.exit_on_exception = component.exit_on_exception
        self._part = component  # Whose hooks ran last.
        self._event_loop: asyncio.Runner | None = None

    def close(self) -> None:
        if self._event_loop:
            self._event_loop.close()

    def _listed_errors(self) -> tuple[type[BaseException], ...]:
        return self._part._listed_errors()

    def _require(self, key: str, place: str) -> Any:
        """Returns that key of the offer."""
        text = f"the {self.title} {self.name} needs `{key}` {place}"
        if "polybolt" not in self.context:
            raise ProtocolError(f"{text}, and runs only under polybolt")
        offered = self.context["polybolt"].get(key)
        if offered is None or offered is False:
            raise Fatal(text)
        return offered

    def _start(self, part: _Part) -> _Part:
        self._part = part
        part._attach(self._link, self.storm_conf, self.context)
        part._clock = self._clock
        self._finish(part.initialize(self.storm_conf, self.context))
        return part

    def _finish(self, result: object) -> None:
        """Sees a hook to its end, given what calling it returned."""
        refuse_awaitable(self._awaited(result))

    def _awaited(self, result: Any) -> Any:
        if not isinstance(result, Awaitable):
            return result
        import asyncio

        async def wait() -> Any:
            return await result

        self._event_loop = self._event_loop or asyncio.Runner()
        return self._event_loop.run(wait())
