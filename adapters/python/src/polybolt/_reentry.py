"""Keeps a signal handler or a finalizer out of a link that its own thread is in the middle of."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

_Link = TypeVar("_Link")
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def postponed_on_reentry(
    method: Callable[Concatenate[_Link, _Arguments], _Result],
) -> Callable[Concatenate[_Link, _Arguments], _Result | None]:
    """For each method that user code can reach. The link must not call one under its own lock.

    The lock cannot stop the thread that holds it, so such a call waits for the next flush.
    """

    @functools.wraps(method)
    def guarded(link: Any, /, *args: _Arguments.args, **kw: _Arguments.kwargs) -> _Result | None:
        if not link.is_mine():
            return method(link, *args, **kw)
        from copy import deepcopy

        # The caller may change a tuple's values once its emit has returned.
        kept: Any = [deepcopy(each) if type(each) is list else each for each in args]
        link.postpone(functools.partial(method, link, *kept, **kw))
        return None

    return guarded
