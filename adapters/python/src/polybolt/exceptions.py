"""The errors that components raise and catch."""


class PolyboltError(Exception):
    """The base of this package's errors."""


class Reject(PolyboltError):
    """Raise it for a bad record that no retry can cure. The record becomes a dead letter."""


class Fatal(PolyboltError):
    """Raise it to stop the whole run, with exit status 1."""


class InvalidEmit(PolyboltError, TypeError, ValueError):
    """`emit` was given something that cannot be delivered, and sent nothing."""


class ProtocolError(PolyboltError):
    """The host's bytes make no sense, or its offer cannot be met."""


class StormWentAwayError(PolyboltError):
    """Never raised, since the end of input is an orderly end. Code from pystorm may import it."""
