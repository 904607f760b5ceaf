"""The record that a tuple came from."""

from typing import Any


class Origin(dict[str, Any]):
    """What the spout's `carry` lists: `origin.offset` and `origin["offset"]` are the same."""

    __slots__ = ()

    topic: str
    partition: int
    offset: int
    headers: dict[str, bytes | None]

    def __missing__(self, key: str) -> Any:
        raise KeyError(self._not_carried(key))

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(self._not_carried(key))
        return self[key]

    def _not_carried(self, key: str) -> str:
        return f"the origin has no {key!r}: its spout's `carry` has {list(self)}"
