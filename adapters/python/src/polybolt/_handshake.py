"""The handshake, which settles the dialect and the codec."""

import os
from typing import Any

from ._classic_link import ClassicLink
from ._codecs import Codec, JsonCodec, Message, MsgpackCodec, choose_codec
from ._framed_link import FramedLink
from ._pipes import Inbox, write_all
from ._readers import JSON_END, FrameReader, JsonLinesReader, MsgpackStreamReader, Reader
from ._serial_link import SerialLink
from ._tuple import Layouts
from ._turn_link import TurnLink
from ._wire_link import WireLink
from .exceptions import ProtocolError

VERSION = 1
DEFAULT_MAX_FRAME_BYTES = 64 * 1024 * 1024
NOT_A_HOST = "a component talks to its host on stdin and stdout: start it with `polybolt run`"


class Connection:
    """All that the handshake settled."""

    def __init__(
        self, input_descriptor: int, output_descriptor: int, role: str, *, takes_turns: bool
    ) -> None:
        self.inbox, greeting_codec, greeting = _read_greeting(input_descriptor)
        self.conf: dict[str, Any] = greeting["conf"]
        self.context: dict[str, Any] = greeting["context"]
        offer = self.context.get("polybolt") or {}
        if offer.get("role", role) != role:
            raise ProtocolError(f"this is a {role}, but the topology has it as a {offer['role']}")
        codec = None
        if VERSION in offer.get("versions", ()):
            codec = choose_codec(offer.get("codecs", ()))

        self.is_framed = codec is not None
        self.concurrency: int = offer.get("concurrency", 1) if self.is_framed else 1
        self.batch: dict[str, float] = offer.get("batch") or {}
        self.tick_period: float | None = self.conf.get("topology.tick.tuple.freq.secs")
        self.layouts = Layouts(
            offer.get("inputs") or self.context.get("source->stream->fields", {})
        )

        answer: Message = {"pid": os.getpid()}
        outputs = self.context.get("stream->outputfields")
        max_bytes = offer.get("max_frame_bytes", DEFAULT_MAX_FRAME_BYTES)
        self.link: WireLink
        if codec:
            answer["polybolt"] = {"version": VERSION, "codec": codec.name}
            self.inbox.reader = FrameReader(codec)
            link: FramedLink
            if takes_turns:
                link = TurnLink(codec, outputs, output_descriptor, max_bytes, self.inbox)
            else:
                link = SerialLink(codec, outputs, output_descriptor, max_bytes)
                if offer.get("values") and codec.name == "msgpack":
                    answer["polybolt"]["values"] = link.host_takes_values = True
            if offer.get("decimals"):
                answer["polybolt"]["decimals"] = codec.has_decimals = True
            link.host_can_retry = bool(offer.get("retry"))
            link.exactly_once = bool(offer.get("exactly_once"))
            self.link = link
        else:
            self.link = ClassicLink(
                greeting_codec, outputs, output_descriptor, max_bytes, self.inbox
            )

        _create_pid_file(greeting["pidDir"])
        ending = JSON_END if greeting_codec.name == "json" else b""
        write_all(output_descriptor, greeting_codec.encode(answer) + ending)


def _read_greeting(descriptor: int) -> tuple[Inbox, Codec, Message]:
    first = b"" if os.isatty(descriptor) else os.read(descriptor, 1)
    codec: Codec
    reader: Reader
    if first == b"{":
        codec, reader = JsonCodec(), JsonLinesReader()
    elif b"\x80" <= first <= b"\x8f" or first in (b"\xde", b"\xdf"):
        try:
            codec, reader = MsgpackCodec(), MsgpackStreamReader()
        except ImportError as error:
            raise ProtocolError(
                "the host speaks msgpack, which this Python lacks: "
                "run `pip install msgpack`, or set `serializer: json`"
            ) from error
    else:
        raise ProtocolError(f"no handshake came; {NOT_A_HOST}")
    reader.feed(first)
    inbox = Inbox(descriptor, reader)
    greeting = next(inbox.messages(shared=False), {})
    if missing := {"pidDir", "conf", "context"} - greeting.keys():
        raise ProtocolError(f"the handshake lacks {', '.join(sorted(missing))}; {NOT_A_HOST}")
    return inbox, codec, greeting


def _create_pid_file(folder: str) -> None:
    try:
        open(os.path.join(folder, str(os.getpid())), "w").close()
    except OSError as error:
        raise ProtocolError(f"cannot create the pid file: {error}") from error
