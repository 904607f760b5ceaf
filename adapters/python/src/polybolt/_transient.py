"""Tells the errors that waiting may cure. Libraries are known by their names, never imported."""

import errno
import re
from collections.abc import Iterator

_NETWORK_ERRNOS = {
    errno.EADDRNOTAVAIL,
    errno.EHOSTDOWN,
    errno.EHOSTUNREACH,
    errno.ENETDOWN,
    errno.ENETRESET,
    errno.ENETUNREACH,
    errno.ENOTCONN,
}
# The standard library, requests, httpx, aiohttp, botocore, redis, pymongo and most others.
_USUAL_NAME = (
    r"(Timeout|TimedOut|Network|Disconnected|Connect|Connection(Closed|Lost|Failed|Failure)?)"
    r"(Error|Exception)?$"
)
_OTHER_NAMES = {
    "gaierror",
    "herror",
    "IncompleteRead",
    "IncompleteReadError",
    "RemoteProtocolError",
    "SSLEOFError",
    "SSLZeroReturnError",
    "TimeoutExpired",
}
# A connection's class, but for a protocol violation; a server that is full, stopping or starting.
_SQLSTATE = r"08(?!P01)\w{3}|53300|57P0[123]|HYT0[01]"
_MYSQL_CODES = {1040, 1053, 1927, 2002, 2003, 2005, 2006, 2013, 2055, 4031}
_DRIVER_WORDS = (
    r"(?i)connection (is |was |already |has been )?(bad|closed|failed|lost|refused|reset|timed out)"
    r"|connection to server|closed the connection|could not connect|EOF detected"
    r"|(translate|resolve) host"
)


def is_transient(error: BaseException, listed: tuple[type[BaseException], ...]) -> bool:
    return any(isinstance(each, listed) or _is_outage(each) for each in _with_causes(error))


def _with_causes(error: BaseException) -> Iterator[BaseException]:
    waiting: list[object] = [error]
    seen: set[int] = set()
    while waiting:
        each = waiting.pop()
        if isinstance(each, BaseException) and id(each) not in seen:
            seen.add(id(each))
            yield each
            # urllib and requests keep the cause among the arguments.
            waiting += [each.__cause__, *each.args]
            if not each.__suppress_context__:
                waiting.append(each.__context__)
            if isinstance(each, BaseExceptionGroup):
                waiting += each.exceptions


def _is_outage(error: BaseException) -> bool:
    names = {kind.__name__ for kind in type(error).__mro__}
    if names & _OTHER_NAMES or any(re.search(_USUAL_NAME, name) for name in names):
        return True
    try:
        if "RpcError" in names:
            status = error.code().name  # type: ignore[attr-defined]
            return status in ("UNAVAILABLE", "DEADLINE_EXCEEDED")
        if isinstance(error, OSError):
            return error.errno in _NETWORK_ERRNOS
        return _is_database_outage(error, names)
    except Exception:  # An odd attribute must not hide the error that is being reported.
        return False


def _is_database_outage(error: BaseException, names: set[str]) -> bool:
    """An OperationalError is also a missing table or a full disk, so its class is not enough."""
    state = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)
    if isinstance(state, str) and re.fullmatch(_SQLSTATE, state):
        return True
    if not names & {"OperationalError", "InterfaceError"} or not error.args:
        return False
    first = error.args[0]
    if isinstance(first, int):
        return first in _MYSQL_CODES or error.args == (0, "")  # PyMySQL's closed connection.
    if state or not isinstance(first, str):
        return False
    return bool(re.fullmatch(_SQLSTATE, first) or re.search(_DRIVER_WORDS, first))
