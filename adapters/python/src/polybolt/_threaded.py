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
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._results: SimpleQueue[Job | BaseException] = SimpleQueue()
        self._idle_workers = 0

    def serve(self) -> None:
        feeder = Feeder(self._connection, self._dispatcher)
        while feeder.step():
            self._connection.inbox.wait(
                for_input=feeder.wants_input, seconds=feeder.seconds_to_wait()
            )
            while not self._results.empty():
                result = self._results.get()
                if isinstance(result, BaseException):
                    raise result
                self._idle_workers += 1
                self._dispatcher.finished(result)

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
        while True:
            job = self._jobs.get()
            try:
                self._dispatcher.run(job)
            except BaseException as error:  # Fatal or an exit, which is the main thread's to do.
                self._results.put(error)
            else:
                self._results.put(job)
            del job  # An idle thread should not keep its last batch alive.
            self._connection.inbox.wake()
