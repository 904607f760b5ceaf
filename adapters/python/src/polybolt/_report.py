"""One report of the framed dialect, and its bytes."""

from collections.abc import Iterator, Sequence
from typing import Any

from ._codecs import Codec, Message

SPLIT_ITEMS = 16


class Run:
    """Consecutive emits with one destination. A spout's tracked run has `first_id`.

    A run with `first_anchor` has no `anchors`: each null among its tuples moves on to the next.
    If it `is_bare` too, it holds the values of one-field tuples, and None for a null.
    """

    __slots__ = ("anchors", "first_anchor", "first_id", "is_bare", "stream", "task", "tuples")

    def __init__(self, stream: str, task: int | None = None, first_id: int | None = None) -> None:
        self.stream, self.task, self.first_id = stream, task, first_id
        self.first_anchor: int | None = None
        self.is_bare = False
        self.tuples: list[Any] = []
        self.anchors: list[Any] = []

    def encode(self, codec: Codec) -> bytes:
        head: Message = {"stream": self.stream}
        if self.task is not None:
            head["task"] = self.task
        if self.first_id is not None:
            head["id"] = self.first_id
        if self.first_anchor is not None:
            head["from"] = self.first_anchor
        elif self.anchors != [None] * len(self.anchors):
            head["anchors"] = self.anchors
        if self.is_bare:
            return codec.encode(head | {"values": self.tuples})
        return codec.encode_listing(head, "tuples", self.tuples)

    def spell_anchors(self, codec: Codec, unsent: int | None = None) -> None:
        """Gives each tuple its entry. A pair has its own, and the id `unsent` stands for none."""
        if (anchor := self.first_anchor) is None:
            return
        items, self.tuples, self.first_anchor = self.tuples, [], None
        null = codec.null
        if self.is_bare:
            items = [null if item is None else codec.pack([item]) for item in items]
            self.is_bare = False
        for item in items:
            if item is null:
                anchor += 1
            elif type(item) is tuple:
                self.tuples.append(item[0])
                self.anchors.append(item[1][0] if item[1] else None)
            else:
                self.tuples.append(item)
                self.anchors.append(None if anchor == unsent else anchor)

    def singles(self, codec: Codec) -> Iterator["Run"]:
        self.spell_anchors(codec)
        for index, data in enumerate(self.tuples):
            first_id = None if self.first_id is None else self.first_id + index
            single = Run(self.stream, self.task, first_id)
            single.tuples, single.anchors = [data], self.anchors[index : index + 1]
            yield single


def ranges(ids: Sequence[int]) -> list[list[int]]:
    """Takes at least one id, and none twice."""
    ids = sorted(ids)
    if ids[-1] - ids[0] == len(ids) - 1:
        return [[ids[0], len(ids)]]
    found: list[list[int]] = []
    following = -1
    for each in ids:
        if each == following:
            found[-1][1] += 1
        else:
            found.append([each, 1])
        following = each + 1
    return found


def frame(codec: Codec, runs: Sequence[Run], report: Message) -> bytes:
    if runs:
        body = codec.encode_listing(report, "emits", [run.encode(codec) for run in runs])
    else:
        body = codec.encode(report)
    return with_length(body)


def with_length(body: bytes) -> bytes:
    return len(body).to_bytes(4) + body


def small_frames(codec: Codec, runs: Sequence[Run], report: Message, handled: int) -> bytes:
    """Says the same in many frames, for a report over the limit. `handled` is the last one sent."""
    progress = {"read": report["read"], "handled": handled} if "read" in report else {}
    rest = dict(report)
    parts: list[Message] = [
        {key: [item]} for key in ("logs", "fails") for item in rest.pop(key, ())
    ]
    for metric in rest.pop("metrics", ()):
        if "values" in metric:
            parts += [{"metrics": [metric | {"values": few}]} for few in _chunks(metric["values"])]
        else:
            parts.append({"metrics": [metric]})
    parts += [{"acks": few} for few in _chunks(rest.pop("acks", []))]
    singles = (single for run in runs for single in run.singles(codec))
    frames = [frame(codec, [single], progress) for single in singles]
    frames += [frame(codec, (), part | progress) for part in parts]
    return b"".join([*frames, frame(codec, (), rest)])


def _chunks(items: list[Any]) -> list[list[Any]]:
    return [items[start : start + SPLIT_ITEMS] for start in range(0, len(items), SPLIT_ITEMS)]
