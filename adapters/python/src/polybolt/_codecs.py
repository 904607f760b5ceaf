"""JSON and msgpack. A tuple is encoded once, at emit, and its bytes are spliced into a message."""

import json
import math
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Sequence
from decimal import Decimal
from json.encoder import encode_basestring
from typing import Any, Protocol

from . import _decimals
from ._decimals import digits_by_id, text_of
from ._values import BINARY, MAX_DEPTH, MAX_INTEGER, MIN_INTEGER, fault_in
from .exceptions import InvalidState

Message = dict[str, Any]
Packer = Callable[[list[Any]], bytes]


class Codec(Protocol):
    """The quick packer is safe on any thread. The other encoders need the caller's lock."""

    name: str
    null: bytes
    has_decimals: bool
    """Whether the host has agreed to them."""

    def quick_packer(self) -> Callable[[list[Any]], bytes]:
        """Like `pack` until the next `decode`, but it may refuse a value that `pack` takes."""

    def pack(self, values: list[Any]) -> bytes:
        """Encodes a tuple."""

    def pack_around(
        self, pack: Packer, before: list[Any], encoded: Sequence[bytes], after: Sequence[Any]
    ) -> bytes:
        """Encodes a few values, and among them a list whose items are encoded already."""

    def encode(self, message: Message) -> bytes:
        """Encodes a message that holds no user values, or only checked texts."""

    def encode_with(self, message: Message, key: str, encoded: bytes) -> bytes:
        """Encodes a message with one more entry, whose value is encoded already."""

    def encode_listing(self, message: Message, key: str, encoded: Sequence[bytes]) -> bytes:
        """Encodes a message with one more entry, a list whose items are encoded already."""

    def decode(self, data: bytes | bytearray | memoryview, values_key: str) -> Any:
        """Decodes a message that may have a list of user values under `values_key`."""

    def first_item(self, encoded: bytes) -> Any:
        """The number that an encoded list begins with. The rest may be anything."""


_TAGS = frozenset({"$bytes", "$float", "$map"})


def _write_json(value: object, depth: int, has_decimals: bool) -> str:
    """json.dumps would turn the key 1 into "1" in silence, and knows nothing of the tags."""
    if isinstance(value, str):
        return encode_basestring(value)
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int) and MIN_INTEGER <= value <= MAX_INTEGER:
        return int.__repr__(value)
    if isinstance(value, float):
        if digits_by_id and id(value) in digits_by_id:
            return digits_by_id[id(value)].decode()
        if math.isfinite(value):
            return float.__repr__(value)
        return f'{{"$float":"{json.dumps(value)}"}}'
    if isinstance(value, BINARY):
        return f'{{"$bytes":"{b2a_base64(value, newline=False).decode()}"}}'
    if depth < MAX_DEPTH and isinstance(value, (list, tuple)):
        return f"[{','.join([_write_json(item, depth + 1, has_decimals) for item in value])}]"
    if depth < MAX_DEPTH and isinstance(value, dict):
        entries = ",".join(
            [
                f"{encode_basestring(key)}:{_write_json(item, depth + 1, has_decimals)}"
                for key, item in value.items()
            ]
        )
        looks_tagged = len(value) == 1 and not _TAGS.isdisjoint(value)
        return f'{{"$map":{{{entries}}}}}' if looks_tagged else f"{{{entries}}}"
    number = _exact_form(value, has_decimals)
    return number.decode() if isinstance(number, bytes) else _write_json(number, depth, False)


def _exact_form(value: object, has_decimals: bool) -> bytes | float:
    """The text of a Decimal or a large integer, or the float of a Decimal that is not finite."""
    if not (has_decimals and isinstance(value, (int, Decimal))):
        raise ValueError("outside the value model")
    return text_of(value) if isinstance(value, int) or value.is_finite() else float(value)


def _read_json_float(text: str) -> float:
    number = float(text)
    return number if repr(number) == text else _decimals.read(text.encode())


def _untag(value: Any) -> Any:
    if isinstance(value, list):
        return [_untag(item) for item in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1:
        # Storm's other components know no tags, so a map that only resembles one stays a map.
        match value:
            case {"$bytes": str(text)}:
                try:
                    return a2b_base64(text, strict_mode=True)
                except ValueError:
                    return value
            case {"$float": "NaN" | "Infinity" | "-Infinity" as text}:
                return float(text)
            case {"$map": dict(wrapped)}:
                value = wrapped
    return {key: _untag(item) for key, item in value.items()}


class JsonCodec:
    name = "json"
    null = b"null"

    def __init__(self) -> None:
        self.has_decimals = False
        self._encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode

    def quick_packer(self) -> Callable[[list[Any]], bytes]:
        return self.pack

    def pack(self, values: list[Any]) -> bytes:
        if len(values) == 1 and type(values[0]) is str:
            return f"[{encode_basestring(values[0])}]".encode()
        return _write_json(values, -1, self.has_decimals).encode()

    def pack_around(
        self, pack: Packer, before: list[Any], encoded: Sequence[bytes], after: Sequence[Any]
    ) -> bytes:
        ending = b"," + pack(list(after))[1:] if after else b"]"
        return b"%b,[%b]%b" % (pack(before)[:-1], b",".join(encoded), ending)

    def encode(self, message: Message) -> bytes:
        return self._encode(message).encode()

    def encode_with(self, message: Message, key: str, encoded: bytes) -> bytes:
        opening = self.encode(message)[:-1] + b"," if message else b"{"
        return b'%b"%b":%b}' % (opening, key.encode(), encoded)

    def encode_listing(self, message: Message, key: str, encoded: Sequence[bytes]) -> bytes:
        return self.encode_with(message, key, b"[%b]" % b",".join(encoded))

    def decode(self, data: bytes | bytearray | memoryview, values_key: str) -> Any:
        text = str(data, "utf-8")
        if digits_by_id:
            _decimals.forget_unused(len(text))
        message = json.loads(text)
        if self.has_decimals and isinstance(message, dict) and message.get("decimals"):
            message = json.loads(text, parse_float=_read_json_float)
        may_have_tags = '"$' in text or '"\\u0024' in text
        if may_have_tags and isinstance(message, dict):
            for key in message.keys() & {values_key, "origins", "turns", "answer"}:
                message[key] = _untag(message[key])
        return message

    def first_item(self, encoded: bytes) -> Any:
        return int(encoded[1 : encoded.index(b",")])


_DECIMAL_EXT = 1
_LEAVES = frozenset({str, int, bool, type(None), bytes})


def _read_ext(code: int, data: bytes) -> float | int:
    if code != _DECIMAL_EXT:
        raise ValueError(f"the ext type {code} is not a value")
    return _decimals.read(data)


class MsgpackCodec:
    name = "msgpack"
    null = b"\xc0"

    def __init__(self) -> None:
        import msgpack

        self.has_decimals = False
        self._packer = msgpack.Packer()
        self._pack_any: Callable[[list[Any]], bytes] = msgpack.Packer(default=self._as_ext).pack
        self._ext_type = msgpack.ExtType
        self._unpack, self._unpacker_type = msgpack.unpackb, msgpack.Unpacker
        self.is_native: bool = msgpack.Packer.__module__ != "msgpack.fallback"
        # With exact types alone the C packer runs no Python code, so threads cannot interleave.
        self._pack_plain: Callable[[list[Any]], bytes] = (
            msgpack.Packer(strict_types=True).pack if self.is_native else msgpack.packb
        )

    def quick_packer(self) -> Callable[[list[Any]], bytes]:
        return self._pack_with_digits if digits_by_id else self._pack_plain

    def pack(self, values: list[Any]) -> bytes:
        return self._pack_any(self._with_digits(values) if digits_by_id else values)

    def pack_around(
        self, pack: Packer, before: list[Any], encoded: Sequence[bytes], after: Sequence[Any]
    ) -> bytes:
        # The items take the place of as many nils, each one byte long, as is a short list's header.
        count = len(encoded)
        whole = pack([*before, [None] * count, *after])
        ending = pack(list(after))[1:] if after else b""
        return whole[: len(whole) - len(ending) - count] + b"".join(encoded) + ending

    def encode(self, message: Message) -> bytes:
        data: bytes = self._packer.pack(message)
        return data

    def encode_with(self, message: Message, key: str, encoded: bytes) -> bytes:
        # The last entry's value is a nil, one byte long, whose place the encoded value takes.
        return self.encode({**message, key: None})[:-1] + encoded

    def encode_listing(self, message: Message, key: str, encoded: Sequence[bytes]) -> bytes:
        head = self.encode_with(message, key, self._packer.pack_array_header(len(encoded)))
        return b"".join([head, *encoded])

    def decode(self, data: bytes | bytearray | memoryview, values_key: str) -> Any:
        if digits_by_id:
            _decimals.forget_unused(len(data))
        return self._unpack(data, ext_hook=_read_ext)

    def first_item(self, encoded: bytes) -> Any:
        unpacker = self._unpacker_type()
        unpacker.feed(encoded[:16])
        unpacker.read_array_header()
        return unpacker.unpack()

    def _pack_with_digits(self, values: list[Any]) -> bytes:
        return self._pack_plain(self._with_digits(values))

    def _with_digits(self, values: Any) -> Any:
        """A copy of a list or a map, with an ext value for each float that stands for a decimal."""
        is_map = isinstance(values, dict)
        copy: Any = dict(values) if is_map else list(values)
        for key, item in values.items() if is_map else enumerate(values):
            kind = type(item)
            if kind in _LEAVES:
                continue
            if kind is float:
                if text := digits_by_id.get(id(item)):
                    # ExtType's own constructor checks its arguments, slowly.
                    copy[key] = tuple.__new__(self._ext_type, (_DECIMAL_EXT, text))
            elif isinstance(item, (dict, list, tuple)) and kind is not self._ext_type:
                copy[key] = self._with_digits(item)
        return copy

    def _as_ext(self, value: object) -> object:
        number = _exact_form(value, self.has_decimals)
        return self._ext_type(_DECIMAL_EXT, number) if isinstance(number, bytes) else number


def decode_list(codec: Codec, data: bytes) -> list[Any]:
    """Reads a result or a fetch back, with the host's checks: msgpack packs any key and depth."""
    try:
        values: list[Any] = codec.decode(codec.encode_with({}, "tuple", data), "tuple")["tuple"]
    except ValueError as error:
        fault: str | None = f"a map whose keys are not text, or another bad value ({error})"
    else:
        fault = fault_in(values, codec.has_decimals, depth=-1)
    if fault:
        raise InvalidState(f"the state or an emit holds {fault}")
    return values


def choose_codec(offered: Sequence[str]) -> Codec | None:
    """Takes msgpack if its C extension is installed; without that, JSON is the faster."""
    try:
        packed = MsgpackCodec() if "msgpack" in offered else None
    except ImportError:
        packed = None
    if packed and packed.is_native:
        return packed
    return JsonCodec() if "json" in offered else packed
