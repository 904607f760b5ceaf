"""The two descriptors that lead to the host."""

import contextlib
import os
import select
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from ._codecs import Message
from ._readers import Reader
from .exceptions import ProtocolError

READ_BYTES = 256 * 1024


def write_all(descriptor: int, data: bytes) -> None:
    """Writes everything or ends the process: after half a message, nothing more can be said."""
    try:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.write(2, f"polybolt: cannot write to the host: {error!r}\n".encode())
        os._exit(1)


class Inbox:
    """The host's messages. The main loop takes them; any thread may `ask` for an answer."""

    def __init__(self, descriptor: int, reader: Reader) -> None:
        self.descriptor = descriptor
        self.reader = reader
        self.ended = False
        self._scratch = memoryview(bytearray(READ_BYTES))
        self._lock = threading.RLock()
        self._parked: deque[tuple[Message, int]] = deque()
        self.alarm, self._alarm_writer = os.pipe()
        os.set_blocking(self.alarm, False)
        self._woken = False
        self._input, self._alarm, self._either = select.poll(), select.poll(), select.poll()
        for poll in (self._input, self._either):
            poll.register(descriptor, select.POLLIN)
        for poll in (self._alarm, self._either):
            poll.register(self.alarm, select.POLLIN)

    def take(self) -> tuple[Message, int] | None:
        """The next message that has arrived whole, and its size."""
        with self._lock:
            if self._parked:
                return self._parked.popleft()
            while taken := self._parse():
                if isinstance(taken[0], dict):
                    return taken
            if self.ended and (count := self.reader.leftover()):
                raise ProtocolError(f"the input ended {count} bytes into a message")
            return None

    def messages(self, *, shared: bool) -> Iterator[Message]:
        """Every message until the end. `shared` leaves the input free for `ask` while it waits."""
        while True:
            ended = self.ended
            if taken := self.take():
                yield taken[0]
            elif ended:
                return
            elif shared:
                self.wait(for_input=True, seconds=None)
            else:
                self._read()

    def wait(self, *, for_input: bool, seconds: float | None) -> None:
        """Returns when input has been read, `wake` was called, or the time is up."""
        poll = self._either if for_input else self._alarm
        for descriptor, _ in poll.poll(None if seconds is None else min(seconds, 3600) * 1000):
            if descriptor == self.alarm:
                self.clear_alarm()
            else:
                self.read_if_ready()

    def read_if_ready(self) -> None:
        with self._lock:
            if self._input.poll(0):  # Another thread may have read it meanwhile.
                self._read()

    def wake(self) -> None:
        if not self._woken:
            self._woken = True
            os.write(self._alarm_writer, b"!")

    def clear_alarm(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.read(self.alarm, 4096)
        self._woken = False

    def ask(self, send: Callable[[], None], is_answer: Callable[[Any], bool]) -> Any:
        """Sends a question and returns its answer, keeping the messages that arrive ahead."""
        with self._lock:
            send()
            try:
                while (taken := self._parse()) or not self.ended:
                    if taken is None:
                        self._read()
                    elif is_answer(taken[0]):
                        return taken[0]
                    else:
                        self._parked.append(taken)
                return None  # Nobody is left to answer, as in the close hook.
            finally:
                self.wake()

    def _parse(self) -> tuple[Any, int] | None:
        try:
            return self.reader.take()
        except ValueError as error:
            raise ProtocolError(f"cannot parse the host's message: {error!r}") from error

    def _read(self) -> None:
        if count := os.readv(self.descriptor, [self._scratch]):
            self.reader.feed(self._scratch[:count])
        else:
            self.ended = True
