"""Runs plain handlers through the dispatcher: on the main thread, or on `concurrency` others."""

import threading
from queue import SimpleQueue

from ._dispatch import Dispatcher, Job
from ._feeder import Feeder
from ._handshake import Connection
from .bolt import Bolt


class ThreadedLoop:
    def __init__(self, bolt: Bolt, connection: Connection) -> None:
        self._connection = connection
        self._dispatcher = Dispatcher(
            bolt,
            self._start,
            concurrency=connection.concurrency,
            batch=connection.batch,
            wake=connection.inbox.wake,
        )
        self._dispatching = threading.Lock()
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._idle_workers = 0
        self._stop: BaseException | None = None

    def serve(self) -> None:
        feeder = Feeder(self._connection, self._dispatcher)
        while self._stop is None:
            with self._dispatching:
                more = feeder.step()
                wants_input, seconds = feeder.wants_input, feeder.seconds_to_wait()
            feeder.report()
            if not more:
                return
            self._connection.inbox.wait(for_input=wants_input, seconds=seconds)
        raise self._stop

    def _start(self, job: Job) -> None:
        if job.is_tick or self._connection.concurrency == 1:
            self._dispatcher.run(job)
            self._dispatcher.finished(job)
            return
        if self._idle_workers:
            self._idle_workers -= 1
        else:
            threading.Thread(target=self._work, name="polybolt-handler", daemon=True).start()
        self._jobs.put(job)

    def _work(self) -> None:
        try:
            while True:
                self._handle(self._jobs.get())
        except BaseException as error:  # Fatal or an exit, which is the main thread's to do.
            self._stop = error
            self._connection.inbox.wake()

    def _handle(self, job: Job) -> None:
        """A worker finds its own next job. Going through the main thread costs several switches."""
        dispatcher = self._dispatcher
        dispatcher.run(job)
        with self._dispatching:
            self._idle_workers += 1
            dispatcher.finished(job)
            dispatcher.advance(tuples_only=True)
            has_backlog = dispatcher.inputs and not self._idle_workers
        if not has_backlog:
            self._connection.inbox.wake()
