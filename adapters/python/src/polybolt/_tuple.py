"""Input tuples. Whatever a stream's tuples share lives on a class made for that stream."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import itemgetter, length_hint
from sys import intern
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ._origin import Origin

TupleId = int | str


class Values(tuple[Any, ...]):
    """A tuple's values, by position or as attributes, like a named tuple."""

    __slots__ = ()
    _fields: ClassVar[tuple[str, ...]] = ()

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def _replace(self, **changes: Any) -> Self:
        if unknown := changes.keys() - self._fields:
            raise ValueError(f"no such fields: {sorted(unknown)}")
        return type(self)((self._asdict() | changes).values())

    def __reduce__(self) -> tuple[Any, ...]:
        return named_values, (self._fields, tuple(self))

    if TYPE_CHECKING:

        def __getattr__(self, field: str) -> Any: ...


_values_types: dict[tuple[str, ...], type[Values]] = {}


def _values_type(fields: tuple[str, ...]) -> type[Values]:
    if fields not in _values_types:
        members: dict[str, Any] = {"__slots__": (), "_fields": fields}
        for position, field in enumerate(fields):
            if not field.startswith("__") and field not in vars(Values):
                members[field] = property(itemgetter(position))
        _values_types[fields] = type("Values", (Values,), members)
    return _values_types[fields]


def named_values(fields: Iterable[str], values: Iterable[Any]) -> Values:
    return _values_type(tuple(fields))(values)


class Tuple:
    """One input: `tup["word"]`, `tup.values[0]` and `tup.values.word` are the same value."""

    __slots__ = ("_row", "component", "id", "origin", "stream", "task", "time", "values")

    id: TupleId
    component: str
    stream: str
    task: int
    values: Values
    origin: Origin | None
    """The record that it came from, if a spout upstream has `carry`."""
    time: int
    """Its event time, in epoch milliseconds. Only keyed bolts and window bolts get one."""
    _row: Sequence[Any]

    def __init__(
        self,
        id: TupleId,
        component: str,
        stream: str,
        task: int,
        values: Sequence[Any] | Mapping[str, Any],
        origin: Mapping[str, Any] | None = None,
    ) -> None:
        """`values` has field names if it is a mapping or a named tuple."""
        self.id, self.component, self.stream, self.task = id, component, stream, task
        self.origin = None if origin is None else Origin(origin)
        if isinstance(values, Mapping):
            self.values = named_values(values, values.values())
        else:
            self.values = named_values(getattr(values, "_fields", ()), values)

    @property
    def fields(self) -> tuple[str, ...]:
        return self.values._fields

    def __getitem__(self, field: str) -> Any:
        if field not in self.fields:
            raise self._no_such_field(field)
        return self.values[self.fields.index(field)]

    def get(self, field: str, default: Any = None) -> Any:
        return self[field] if field in self.fields else default

    def __contains__(self, field: object) -> bool:
        return field in self.fields

    def __iter__(self) -> Iterator[Any]:
        """Unpacks as pystorm's tuple does."""
        return iter((self.id, self.component, self.stream, self.task, self.values))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tuple) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(self.id)

    def __reduce__(self) -> tuple[Any, ...]:
        time = (None, {"time": self.time}) if hasattr(self, "time") else None
        return Tuple, (*self, self.origin), time

    def __repr__(self) -> str:
        return "Tuple(id={!r}, component={!r}, stream={!r}, task={!r}, values={!r})".format(*self)

    def _no_such_field(self, field: object) -> KeyError:
        hint = f"; by position, write tup.values[{field}]" if isinstance(field, int) else ""
        return KeyError(
            f"no field {field!r}: tuples from {self.component!r} have {list(self.fields)}{hint}"
        )


class _Counted(Tuple):
    """Works out its id when asked, from the frame's last id and the items that come after it."""

    __slots__ = ("_place",)
    _place: tuple[int, Iterable[Any]]

    @property
    def id(self) -> TupleId:
        last, rest = place = self._place
        found = last - length_hint(rest)
        # On another thread, the loop may have fixed the id and moved on meanwhile.
        return found if place is self._place else self._place[0]

    @id.setter
    def id(self, value: Any) -> None:
        self._place = (value, ())


class Layout:
    """The classes for one sender's tuples on one stream. None runs any Python when made.

    Naming the values costs as much as the rest of a tuple, so `lazy` tuples leave it until they
    are asked. Once a bolt has asked, `wants_values` tells the loop that `eager` ones are cheaper.
    A `bare` tuple is a lazy one whose `_row` is its only value.
    """

    __slots__ = ("_carrying", "bare", "eager", "lazy", "values_type", "wants_values")

    def __init__(self, component: str, stream: str, task: int, fields: Sequence[str]) -> None:
        positions = {field: position for position, field in enumerate(fields)}
        values_type = self.values_type = _values_type(tuple(fields))
        self.wants_values = False
        only_field = intern(fields[0]) if fields else None

        def value_of(tup: Tuple, field: str) -> Any:
            try:
                return tup._row[positions[field]]
            except KeyError:
                raise tup._no_such_field(field) from None

        def values_of(tup: Tuple) -> Values:
            self.wants_values = True
            return values_type(tup._row)

        def bare_value_of(tup: Tuple, field: str) -> Any:
            if field == only_field:
                return tup._row
            raise tup._no_such_field(field)

        def bare_values_of(tup: Tuple) -> Values:
            self.wants_values = True
            return values_type((tup._row,))

        members = {
            "__slots__": (),
            "__init__": object.__init__,
            "__getitem__": value_of,
            "component": component,
            "stream": stream,
            "task": task,
            "fields": tuple(fields),
        }
        self._carrying: Any = type("Tuple", (Tuple,), members)
        members["origin"] = None
        self.eager: Any = type("Tuple", (Tuple,), members)
        self.lazy: Any = type("Tuple", (_Counted,), members | {"values": property(values_of)})
        members |= {"values": property(bare_values_of), "__getitem__": bare_value_of}
        self.bare: Any = type("Tuple", (_Counted,), members)

    def make(
        self, tuple_id: TupleId, row: Sequence[Any], origin: Mapping[str, Any] | None = None
    ) -> Tuple:
        tup: Tuple = self.eager() if origin is None else self._carrying()
        if origin is not None:
            tup.origin = Origin(origin)
        tup.id = tuple_id
        tup._row = tup.values = self.values_type(row)
        return tup


class Layouts(dict[tuple[str, str, int], Layout]):
    """Layouts by source, stream and task, made as they are needed."""

    def __init__(self, inputs: Mapping[str, Mapping[str, Sequence[str]]]) -> None:
        self._inputs = inputs

    def __missing__(self, sender: tuple[str, str, int]) -> Layout:
        source, stream, _ = sender
        layout = self[sender] = Layout(*sender, self._inputs.get(source, {}).get(stream, ()))
        return layout


def rows_of(frame: Mapping[str, Any]) -> Iterable[Sequence[Any]]:
    rows: Iterable[Sequence[Any]] = zip(frame["values"]) if "values" in frame else frame["tuples"]
    return rows


def tick_tuple(tuple_id: TupleId, period: float | None) -> Tuple:
    return Tuple(tuple_id, "__system", "__tick", -1, [period])
