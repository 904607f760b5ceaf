"""Cuts the input into messages: one reader for each way of delimiting them."""

from typing import Any, Protocol

from ._codecs import Codec, JsonCodec

JSON_END = b"\nend\n"


class Reader(Protocol):
    def feed(self, data: bytes | memoryview) -> None: ...

    def take(self) -> tuple[Any, int] | None:
        """The next whole message and its size in bytes, if there is one."""

    def leftover(self) -> int:
        """How many bytes belong to an unfinished message."""


class FrameReader:
    def __init__(self, codec: Codec) -> None:
        self._decode = codec.decode
        self._buffer = bytearray()

    def feed(self, data: bytes | memoryview) -> None:
        self._buffer += data

    def take(self) -> tuple[Any, int] | None:
        buffer = self._buffer
        end = 4 + int.from_bytes(buffer[:4])
        if len(buffer) < end:
            return None
        with memoryview(buffer)[4:end] as body:
            message = self._decode(body, "tuples")
        del buffer[:end]
        return message, end

    def leftover(self) -> int:
        return len(self._buffer)


class JsonLinesReader:
    def __init__(self) -> None:
        self._decode = JsonCodec().decode
        self._buffer = bytearray()
        self._searched = 0

    def feed(self, data: bytes | memoryview) -> None:
        self._buffer += data

    def take(self) -> tuple[Any, int] | None:
        buffer = self._buffer
        end = buffer.find(JSON_END, self._searched)
        if end < 0:
            self._searched = max(0, len(buffer) - len(JSON_END))
            return None
        body = buffer[:end]
        del buffer[: end + len(JSON_END)]
        self._searched = 0
        return self._decode(body, "tuple"), end

    def leftover(self) -> int:
        return len(self._buffer.strip())


class MsgpackStreamReader:
    def __init__(self) -> None:
        import msgpack

        # A buffer size of 0 is the largest; some serializers for Storm use integer keys.
        self._unpacker = msgpack.Unpacker(max_buffer_size=0, strict_map_key=False)
        self._fed = self._taken = 0

    def feed(self, data: bytes | memoryview) -> None:
        self._unpacker.feed(data)
        self._fed += len(data)

    def take(self) -> tuple[Any, int] | None:
        for message in self._unpacker:
            start, self._taken = self._taken, self._unpacker.tell()
            return message, self._taken - start
        return None

    def leftover(self) -> int:
        return self._fed - self._taken
