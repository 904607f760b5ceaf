"""What becomes of a handler's result or exception."""

import traceback
from collections.abc import AsyncGenerator, Awaitable, Generator, Sequence

from ._link import Fault
from ._transient import is_transient
from ._tuple import TupleId
from .component import Component
from .exceptions import Fatal, Reject, Retry

_IS_COROUTINE = 0x80  # inspect.CO_COROUTINE, without the cost of importing inspect.
_HOOKS = ("initialize", "process", "process_batch", "process_tick", "close")


def describe(error: BaseException) -> str:
    """The class and message on the first line, then the trace from the user's frame on."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_globals.get("__name__", "").startswith("polybolt._"):
        trace = trace.tb_next
    summary = traceback.TracebackException(type(error), error, trace)
    headline = "".join(summary.format_exception_only()).strip()
    return f"{headline}\n{''.join(summary.format())}".rstrip() if trace else headline


def settle_error(
    component: Component, ids: Sequence[TupleId], error: BaseException, call: int | None = None
) -> None:
    """Fails the tuples that were being handled, or logs the error if there are none to fail."""
    error = _verdict_within(error)
    if isinstance(error, Fatal):
        raise error
    if type(error).__name__ == "BdbQuit":  # A retry would only stop at the breakpoint again.
        raise Fatal("the debugger has quit; it has a prompt only under `--debug BOLT`") from error
    link = component._link
    is_verdict = isinstance(error, (Reject, Retry))
    may_fail = is_verdict or getattr(component, "auto_fail", False)
    if not (may_fail and link.fail(ids, fault_of(component, error)._replace(call=call))):
        link.error(describe(error))
    elif is_verdict:
        return
    if component.exit_on_exception:
        raise SystemExit(1) from error


def fault_of(component: Component, error: BaseException) -> Fault:
    error = _verdict_within(error)
    if isinstance(error, Reject):
        return Fault(str(error) or describe(error), reject=True)
    if isinstance(error, Retry):
        return Fault(str(error), retry_ms=error._milliseconds)
    return Fault(describe(error), transient=is_transient(error, component._listed_errors()))


def _verdict_within(error: BaseException) -> BaseException:
    """A Fatal, Reject or Retry counts even when a task group has wrapped it."""
    if not isinstance(error, BaseExceptionGroup):
        return error
    found: BaseException | None
    found = error.subgroup(Fatal) or error.subgroup(Reject) or error.subgroup(Retry)
    while isinstance(found, BaseExceptionGroup):
        found = found.exceptions[0]
    return error if found is None else found


def refuse_awaitable(result: object) -> None:
    """Acking here would lose the record, since the handler's body has not run."""
    if result is not None and isinstance(result, Awaitable):
        getattr(result, "close", lambda: None)()
        raise Fatal(
            f"a hook returned {result!r}, which nothing awaits: "
            "a bolt's hook must be declared with `async def`, and a spout's cannot be async"
        )
    if result is not None and isinstance(result, (Generator, AsyncGenerator)):
        raise Fatal("a hook that uses `yield` never runs: call self.emit instead")


async def resolve(result: object) -> None:
    if result is not None and isinstance(result, Awaitable):
        await result
    else:
        refuse_awaitable(result)


def has_async_hook(component: Component) -> bool:
    return any(is_async(getattr(component, name, None)) for name in _HOOKS)


def is_async(hook: object) -> bool:
    while hook is not None:
        if hasattr(hook, "__code__") and hook.__code__.co_flags & _IS_COROUTINE:
            return True
        hook = getattr(hook, "__wrapped__", None)
    return False
