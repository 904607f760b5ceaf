"""Decimals. A bolt gets a real float, and its digits are kept here under that object's identity.

A subclass of float could carry them, but orjson, msgspec and others refuse one.
"""

from decimal import Decimal, InvalidOperation
from sys import getrefcount

MAX_CHARACTERS = 4096
_MAX_INTEGER_BITS = 14_000  # Above MAX_CHARACTERS, and below what Python refuses to write out.
_MAX_PLAIN_SCALE = 100
_BYTES_PER_CHECK = 32

digits_by_id: dict[int, bytes] = {}
"""The text of each float that stands for a decimal. Any thread may look one up."""
_floats: dict[bytes, float] = {}
"""Holds those floats, so that no other object can take the id of one."""
_bytes_until_sweep = 0


def read(text: bytes) -> float | int:
    """A decimal as a bolt gets it."""
    number = _floats.get(text)
    if number is None:
        if text.lstrip(b"-").isdigit():
            return int(text)
        number = _floats[text] = float(text)
        digits_by_id[id(number)] = text
    return number


def forget_unused(bytes_read: int) -> None:
    """Drops the floats that nothing else refers to. The more are kept, the less often it looks."""
    global _bytes_until_sweep
    _bytes_until_sweep -= bytes_read
    if _bytes_until_sweep > 0:
        return
    # The first count is that of a float that only a table holds, however this Python counts.
    table = {b"": float(len(_floats)), **_floats}
    counts = list(map(getrefcount, table.values()))
    unused = counts[0] + 1
    for (text, number), count in zip(table.items(), counts, strict=True):
        if count == unused:
            digits_by_id.pop(id(number), None)
            _floats.pop(text, None)
    _bytes_until_sweep = _BYTES_PER_CHECK * len(_floats)


def text_of(number: Decimal | int) -> bytes:
    """A finite number as JSON. ValueError if that is too long."""
    if isinstance(number, int):
        text = int.__repr__(number) if number.bit_length() < _MAX_INTEGER_BITS else None
    else:
        text = str(number)
        if "E-" in text.upper() and number.adjusted() > -_MAX_PLAIN_SCALE:
            text = f"{number:f}"
    if text is None or len(text) > MAX_CHARACTERS:
        raise ValueError(f"a number of more than {MAX_CHARACTERS} characters")
    return text.encode()


def exact(value: float | int | str | Decimal) -> Decimal:
    """A number from a tuple, with the digits that it was sent with: `exact(tup["price"])`.

    Any other float gives its shortest digits. Avro's and Protobuf's decimals are text, and are
    read too.
    """
    if isinstance(value, float):
        text = digits_by_id.get(id(value))
        value = text.decode() if text else float.__repr__(value)
    elif isinstance(value, bool) or not isinstance(value, (int, str, Decimal)):
        raise TypeError(f"exact takes a number or its text, not {type(value).__name__}")
    try:
        return Decimal(value)
    except InvalidOperation:
        raise ValueError(f"{value!r} cannot be read as a Decimal") from None
