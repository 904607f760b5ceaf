"""The fast path: a framed bolt that handles one tuple at a time.

The loops refill one Tuple for as long as nothing else refers to it, as `zip` does with its own.
They share no code, since a call for each tuple would cost a tenth of the rate.
"""

from collections.abc import Iterable
from operator import length_hint
from sys import getrefcount
from typing import Any

from ._codecs import Message
from ._outcomes import refuse_awaitable, settle_error
from ._serial_link import SerialLink
from ._tuple import Layout, Layouts, Tuple, rows_of, tick_tuple
from .bolt import Bolt


def serve(
    bolt: Bolt,
    link: SerialLink,
    frames: Iterable[Message],
    layouts: Layouts,
    tick_period: float | None,
) -> None:
    link.go_fast(auto_ack=bolt.auto_ack, auto_anchor=bolt.auto_anchor)
    for message in frames:
        op = message.get("op")
        if op == "tuples":
            is_bare = "values" in message
            first, items = message["id"], message["values" if is_bare else "tuples"]
            following = first + len(items)
            layout = layouts[message["source"], message["stream"], message["task"]]
            link.begin(first, len(items))
            if origins := message.get("origins"):
                ids = range(first, following)
                _handle_each(bolt, link, map(layout.make, ids, rows_of(message), origins))
            elif layout.wants_values:
                _handle_eager(bolt, link, layout, first, rows_of(message))
            else:
                _handle_lazy(bolt, link, layout.bare if is_bare else layout.lazy, first, items)
            link.end(following)
        elif op == "tick":
            link.begin(message["id"], 1, is_tick=True)
            try:
                refuse_awaitable(bolt.process_tick(tick_tuple(message["id"], tick_period)))
            except Exception as error:
                settle_error(bolt, (), error)
            link.end(message["id"] + 1)


def _handle_lazy(bolt: Bolt, link: SerialLink, kind: Any, first: int, items: list[Any]) -> None:
    process, emits, step = bolt.process, link.emits, link.step
    rest = iter(items)
    place = (first + len(items) - 1, rest)
    tup = kind()
    unshared = getrefcount(tup) + 1  # The link holds it too.
    tup._place, link.current = place, tup
    for tup._row in rest:
        try:
            if (result := process(tup)) is not None:
                refuse_awaitable(result)
        except Exception as error:
            settle_error(bolt, (tup.id,), error)
        emits.append(step)
        if getrefcount(tup) != unshared:
            tup._place = (place[0] - length_hint(rest), ())
            tup = kind()
            tup._place, link.current = place, tup


def _handle_eager(
    bolt: Bolt, link: SerialLink, layout: Layout, first: int, rows: Iterable[Any]
) -> None:
    """The same loop, for a bolt that reads `tup.values`."""
    process, emits, step = bolt.process, link.emits, link.step
    tup = layout.eager()
    unshared = getrefcount(tup) + 1  # The link holds it too.
    link.refill(tup, first)
    for tup.id, tup.values in enumerate(map(layout.values_type, rows), first):
        tup._row = tup.values
        try:
            if (result := process(tup)) is not None:
                refuse_awaitable(result)
        except Exception as error:
            settle_error(bolt, (tup.id,), error)
        emits.append(step)
        if getrefcount(tup) != unshared:
            tup = link.refill(layout.eager(), tup.id)


def _handle_each(bolt: Bolt, link: SerialLink, tuples: Iterable[Tuple]) -> None:
    """The same loop, for tuples with origins, which are made one by one."""
    for tup in tuples:
        link.current = tup
        try:
            refuse_awaitable(bolt.process(tup))
        except Exception as error:
            settle_error(bolt, (tup.id,), error)
        link.emits.append(link.step)
