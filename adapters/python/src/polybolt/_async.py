"""Runs a bolt that has `async def` hooks. All of its hooks run on one event loop."""

import asyncio
from collections.abc import Callable

from ._dispatch import Dispatcher, Job
from ._feeder import Feeder
from ._handshake import Connection
from ._outcomes import resolve
from .bolt import Bolt


class AsyncLoop:
    def __init__(self, bolt: Bolt, connection: Connection) -> None:
        self._bolt, self._connection, self._inbox = bolt, connection, connection.inbox
        self._tasks: set[asyncio.Task[None]] = set()  # The event loop holds them only weakly.
        self._changed = asyncio.Event()
        self._stop: BaseException | None = None
        self._serving = self._reading = False

    def serve(self, on_ready: Callable[[], None]) -> None:
        asyncio.run(self._serve(on_ready))

    async def _serve(self, on_ready: Callable[[], None]) -> None:
        bolt, connection = self._bolt, self._connection
        await resolve(bolt.initialize(connection.conf, connection.context))
        on_ready()
        self._loop = asyncio.get_running_loop()
        self._dispatcher = Dispatcher(
            bolt,
            self._start,
            concurrency=connection.concurrency,
            batch=connection.batch,
            wake=self._inbox.wake,
        )
        feeder = Feeder(connection, self._dispatcher)
        self._loop.add_reader(self._inbox.alarm, self._on_alarm)
        self._serving = True
        try:
            while feeder.step():
                feeder.report()
                self._set_reading(feeder.wants_input)
                await self._wait(feeder.seconds_to_wait())
        finally:
            self._serving = False
            self._set_reading(False)
        connection.link.busy()
        await resolve(bolt.close())

    async def _wait(self, seconds: float | None) -> None:
        timer = None if seconds is None else self._loop.call_later(seconds, self._changed.set)
        await self._changed.wait()
        self._changed.clear()
        if timer:
            timer.cancel()
        if self._stop:
            raise self._stop

    def _set_reading(self, wanted: bool) -> None:
        if wanted and not self._reading:
            self._loop.add_reader(self._inbox.descriptor, self._on_input)
        elif self._reading and not wanted:
            self._loop.remove_reader(self._inbox.descriptor)
        self._reading = wanted

    def _on_input(self) -> None:
        self._inbox.read_if_ready()
        self._changed.set()

    def _on_alarm(self) -> None:
        self._inbox.clear_alarm()
        self._changed.set()

    def _start(self, job: Job) -> None:
        task = self._loop.create_task(self._run(job))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _run(self, job: Job) -> None:
        try:
            try:
                await self._dispatcher.run_async(job)
            except asyncio.CancelledError as error:
                if not self._serving:
                    return  # Cut short by the process's end, which is not the record's fault.
                self._dispatcher.leave(job, error)
            self._dispatcher.finished(job)
        except BaseException as error:  # Fatal or an exit, which is the main task's to do.
            self._stop = error
        self._changed.set()
