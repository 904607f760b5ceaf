"""A component's life, from the handshake to the exit."""

import contextlib
import gc
import os
import sys
import threading

from . import _serial, _spout_loop, _stdio
from ._driver import Driver
from ._handshake import Connection
from ._logging import carry_logs
from ._outcomes import describe, has_async_hook, refuse_awaitable
from ._serial_link import SerialLink
from ._shares import ShareDriver, driver_for
from ._turn_link import TurnLink
from ._turns import KeyedDriver, TurnDriver, WindowDriver
from .bolt import BatchingBolt, Bolt
from .component import Component
from .exactly_once import Aggregator, State
from .exceptions import Fatal, ProtocolError
from .keyed import KeyedBolt, WindowBolt
from .spout import Spout

EXIT_GRACE_SECONDS = 1
YOUNG_OBJECTS = 20_000


def run(component: Component) -> None:
    descriptors = _stdio.claim()
    if isinstance(component, (Aggregator, State)):
        component = driver_for(component)
    elif isinstance(component, KeyedBolt):
        component = KeyedDriver(component)
    elif isinstance(component, WindowBolt):
        component = WindowDriver(component)
    if not isinstance(component, (Bolt, Spout)):
        raise TypeError(
            f"{type(component).__name__} must extend Bolt, Spout, Aggregator, State, KeyedBolt "
            "or WindowBolt"
        )
    status = 1
    try:
        role = "bolt" if isinstance(component, Bolt) else "spout"
        connection = Connection(*descriptors, role, takes_turns=isinstance(component, TurnDriver))
        try:
            _serve(component, connection)
        except Fatal as error:
            connection.link.fatal(str(error) or describe(error))
            raise SystemExit(1) from error
        finally:
            # Even at a crash: the host then has fewer tuples to suspect.
            if os.getpid() == component.pid:
                connection.link.idle()
        status = 0
    except ProtocolError as error:
        raise SystemExit(f"polybolt: {error}") from error
    finally:
        _outlive_no_thread(status)


def _serve(component: Bolt | Spout, connection: Connection) -> None:
    link = connection.link
    component.pid = os.getpid()
    component._attach(link, connection.conf, connection.context)
    carry_logs(link, connection.conf)

    def on_ready() -> None:
        _tune_collector()
        _tune_allocator()
        link.ready(component.kind if isinstance(component, Driver) else None)
        link.idle()

    link.busy()
    if isinstance(component, Bolt) and has_async_hook(component):
        from ._async import AsyncLoop

        AsyncLoop(component, connection).serve(on_ready)
        return

    refuse_awaitable(component.initialize(connection.conf, connection.context))
    on_ready()
    if isinstance(component, Spout):
        _spout_loop.serve(component, link, connection.inbox)
    elif isinstance(component, TurnDriver) and isinstance(link, TurnLink):
        component.serve(link, connection.inbox.messages(shared=False))
    elif isinstance(link, SerialLink) and _is_simple(component, connection):
        frames = connection.inbox.messages(shared=False)
        if isinstance(component, ShareDriver):
            frames = component.as_tuples(frames)
        _serial.serve(component, link, frames, connection.layouts, connection.tick_period)
    else:
        from ._threaded import ThreadedLoop

        ThreadedLoop(component, connection).serve()
    link.busy()
    refuse_awaitable(component.close())


def _is_simple(bolt: Bolt, connection: Connection) -> bool:
    """Whether the fast path can serve it. That path acks every tuple that it does not fail."""
    if isinstance(bolt, ShareDriver):
        return True
    keeps_only_failures = bolt.auto_ack and not bolt.auto_fail
    return not (connection.concurrency > 1 or isinstance(bolt, BatchingBolt) or keeps_only_failures)


def _tune_collector() -> None:
    """A frame makes thousands of short-lived lists at once, each 700 of which start a search."""
    young, *older = gc.get_threshold()
    if young in (700, 2000):  # Python's own settings; any other is the user's choice.
        gc.set_threshold(YOUNG_OBJECTS, *older)
        gc.freeze()


def _tune_allocator() -> None:
    """glibc gives each frame's buffers back to the kernel, until it has freed a larger block."""
    bytes(4 * 1024 * 1024)


def _outlive_no_thread(status: int) -> None:
    """Python would wait for ever for a thread that the user never stops."""
    others = set(threading.enumerate()) - {threading.main_thread(), threading.current_thread()}
    if all(thread.daemon for thread in others):
        return

    def exit_now() -> None:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(status)

    timer = threading.Timer(EXIT_GRACE_SECONDS, exit_now)
    timer.daemon = True
    timer.start()
