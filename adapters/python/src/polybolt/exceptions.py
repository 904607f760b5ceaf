"""The errors that components raise and catch."""

import math

_MAX_DELAY_MS = 2**40


class PolyboltError(Exception):
    """The base of this package's errors."""


class Reject(PolyboltError):
    """Raise it for a bad record that no retry can cure. The record becomes a dead letter."""


class Retry(PolyboltError):
    """Raise it to have the record replayed `after` that many seconds, with no attempt charged."""

    def __init__(self, after: float, why: str | None = None) -> None:
        if not isinstance(after, (int, float)) or not math.isfinite(after):
            raise TypeError(f"`after` is a finite number of seconds, not {after!r}")
        super().__init__(after, why)
        self.after = max(after, 0)  # A moment that has passed means now.
        self.why = why

    def __str__(self) -> str:
        return str(self.why or f"the bolt asked to try again in {self.after} s")

    @property
    def _milliseconds(self) -> int:
        return math.ceil(round(min(self.after * 1000, _MAX_DELAY_MS), 3))


class Fatal(PolyboltError):
    """Raise it to stop the whole run, with exit status 1."""


class InvalidEmit(PolyboltError, TypeError, ValueError):
    """`emit` was given something that cannot be delivered, and sent nothing."""


class InvalidState(PolyboltError, TypeError, ValueError):
    """A key's value, an entry or an accumulator is something that the host cannot keep."""


class ProtocolError(PolyboltError):
    """The host's bytes make no sense, or its offer cannot be met."""


class StormWentAwayError(PolyboltError):
    """Never raised, since the end of input is an orderly end. Code from pystorm may import it."""
