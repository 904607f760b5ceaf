"""Calls a spout's hooks as the host commands, in either dialect."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from ._codecs import Message
from ._framed_link import FramedLink
from ._outcomes import refuse_awaitable, settle_error
from ._pipes import Inbox
from ._wire_link import WireLink
from .spout import ReliableSpout, Spout

NEXT_SECONDS = 0.01


def call_hook(spout: Spout, hook: Callable[..., object], *arguments: Any) -> None:
    try:
        refuse_awaitable(hook(*arguments))
    except Exception as error:
        settle_error(spout, (), error)


def ask_for_tuples(spout: Spout, count: int, clock: Callable[[], float] = time.monotonic) -> None:
    target, deadline = spout._emit_count + count, clock() + NEXT_SECONDS
    while not spout._has_finished and (before := spout._emit_count) < target:
        call_hook(spout, spout.next_tuple)
        if spout._emit_count == before or clock() > deadline:
            return


def settle(spout: Spout, message_id: Any, *, failed: bool) -> None:
    if failed and type(spout).fail not in (Spout.fail, ReliableSpout.fail):
        spout._has_finished = False  # Its hook may queue the tuple for next_tuple.
    call_hook(spout, spout.fail if failed else spout.ack, message_id)


def serve(spout: Spout, link: WireLink, inbox: Inbox) -> None:
    for message in inbox.messages(shared=not isinstance(link, FramedLink)):
        link.busy()
        if isinstance(link, FramedLink):
            _obey_frame(spout, link, message)
        else:
            _obey_classic(spout, message)
            link.sync()
        link.idle()


def _obey_frame(spout: Spout, link: FramedLink, frame: Message) -> None:
    match op := frame.get("op"):
        case "next":
            ask_for_tuples(spout, frame["count"])
        case "settle":
            for key in ("acks", "fails"):
                for first, count in frame.get(key, ()):
                    _settle_all(spout, range(first, first + count), failed=key == "fails")
        case "activate":
            call_hook(spout, spout.activate)
        case "deactivate":
            call_hook(spout, spout.deactivate)
        case _:
            return
    if op == "next" and spout._has_finished:
        link.sync_ended()
    else:
        link.sync()


def _obey_classic(spout: Spout, message: Message) -> None:
    match message.get("command"):
        case "next":
            ask_for_tuples(spout, 1)
        case "ack" | "fail" as outcome:
            _settle_all(spout, [message["id"]], failed=outcome == "fail")
        case "activate":
            call_hook(spout, spout.activate)
        case "deactivate":
            call_hook(spout, spout.deactivate)


def _settle_all(spout: Spout, wire_ids: Iterable[Any], *, failed: bool) -> None:
    for wire_id in wire_ids:
        if (message_id := spout._link.message_id(wire_id)) is not None:
            settle(spout, message_id, failed=failed)
