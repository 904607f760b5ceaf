"""The value model: what a tuple may hold."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from ._decimals import text_of
from .exceptions import InvalidEmit

MAX_DEPTH = 64
MIN_INTEGER = -(2**63)
MAX_INTEGER = 2**64 - 1
BINARY = (bytes, bytearray, memoryview)


def as_list(values: object) -> list[Any]:
    if isinstance(values, (tuple, list)):
        return list(values)
    raise InvalidEmit(f"emit takes a list of values, not {type(values).__name__}: write emit([x])")


def check_values(values: Sequence[Any], fields: Sequence[str], has_decimals: bool) -> None:
    """Raises InvalidEmit, naming the field, if one of the values is outside the model."""
    for position, value in enumerate(values):
        if fault := fault_in(value, has_decimals):
            field = repr(fields[position]) if position < len(fields) else position
            raise InvalidEmit(f"field {field} holds {fault}")


def _decimal_fault(number: Decimal | int, has_decimals: bool) -> str | None:
    if not has_decimals:
        what = "an integer outside -2^63 to 2^64-1" if isinstance(number, int) else "a Decimal"
        return f"{what}, and this host carries no decimals"
    try:
        text_of(number)
    except ValueError as error:
        return str(error)
    return None


def fault_in(value: object, has_decimals: bool, depth: int = 0) -> str | None:
    """What puts a value outside the model, if anything does."""
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError as error:
            return f"text with the lone surrogate {value[error.start]!a}, which is not UTF-8"
        return None
    if isinstance(value, int) and MIN_INTEGER <= value <= MAX_INTEGER:
        return None
    if isinstance(value, (int, Decimal)):
        return _decimal_fault(value, has_decimals)
    if value is None or isinstance(value, (float, *BINARY)):
        return None
    if not isinstance(value, (list, tuple, dict)):
        return (
            f"a value of type {type(value).__name__}; "
            "a tuple carries None, bool, int, float, Decimal, str, bytes, list and dict"
        )
    if depth == MAX_DEPTH:
        return f"lists or maps nested more than {MAX_DEPTH} deep"
    parts: Sequence[object]
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                return f"a map with a key of type {type(key).__name__}; keys must be text"
        parts = [*value, *value.values()]
    else:
        parts = value
    for part in parts:
        if fault := fault_in(part, has_decimals, depth + 1):
            return fault
    return None
