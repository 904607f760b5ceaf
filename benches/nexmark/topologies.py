"""The queries as polybolt's topologies. A spout is named for the table that it reads."""

from collections.abc import Callable, Mapping
from typing import Any

from benches.contenders.bolts import Step, command

Part = dict[str, Any]
# More auctions than this never tie for the most bids.
MOST_TIES = 100


def _spout(*picks: str | dict[str, str], **more: object) -> Part:
    outputs = [f"value.{pick}" if isinstance(pick, str) else pick for pick in picks]
    clock = {"field": "value.time", "lag": "4s"}
    return {"format": "json", "outputs": outputs, "event_time": clock, **more}


def _by(source: str, *fields: str) -> Part:
    return {"from": source, "grouping": {"fields": fields} if fields else "global"}


def _window(source: Part, window: Part, **aggregates: object) -> Part:
    return {"inputs": [source], "window": window, "aggregate": aggregates, "late": "drop"}


def _keyed(name: str, outputs: list[str], *inputs: Part, keyed: object = True) -> Part:
    program = command(Step(name, outputs, "csharp"))
    return {"command": program, "keyed": keyed, "inputs": inputs, "outputs": outputs}


def _q3() -> tuple[Part, Part, Part]:
    spouts = {
        "person": _spout("id", "name", "city", "state", where={"value.state": ["OR", "ID", "CA"]}),
        "auction": _spout("seller", "id", where={"value.category": [10]}),
    }
    inputs = (_by("person", "id"), _by("auction", "seller"))
    return spouts, {"answers": _keyed("Sellers", ["name", "city", "state", "auction"], *inputs)}, {}


def _q4() -> tuple[Part, Part, Part]:
    spouts = {"auction": _spout("id", "category", "expires"), "bid": _spout("auction", "price")}
    inputs = (_by("auction", "id"), _by("bid", "auction"))
    bolts = {
        # The `ttl` forgets the bids for an auction that has closed, or never opens.
        "won": _keyed("WinningBid", ["category", "price"], *inputs, keyed={"ttl": "1s"}),
        "answers": {"inputs": [_by("won", "category")], "aggregate": {"price": {"mean": "price"}}},
    }
    return spouts, bolts, {"key": "category"}


def _q5() -> tuple[Part, Part, Part]:
    # A result has the last moment of its window, so each step of 2 s holds those of one window.
    step = {"size": "2s"}
    tied = {"collect": "auction", "limit": MOST_TIES}
    bolts = {
        "counts": _window(_by("bid", "auction"), {"size": "10s", "every": "2s"}, bids="count"),
        "ties": _window(_by("counts", "bids"), step, auction=tied),
        "answers": _window(_by("ties"), step, hottest={"top": {"n": 1, "by": "bids"}}),
    }
    return {"bid": _spout("auction")}, bolts, {"value": "hottest"}


def _q7() -> tuple[Part, Part, Part]:
    highest = _window(_by("bid"), {"size": "10s"}, highest={"top": {"n": 1, "by": "price"}})
    spouts = {"bid": _spout("auction", "bidder", "price", "time")}
    return spouts, {"answers": highest}, {"value": "highest"}


def _q8() -> tuple[Part, Part, Part]:
    bounds = ("window_start", "window_end")
    bolts = {
        "joined": _window(_by("person", "id", "name"), {"size": "10s"}, times="count"),
        "sold": _window(_by("auction", "seller"), {"size": "10s"}, auctions="count"),
        "answers": {
            "inputs": [_by("joined", "id", *bounds), _by("sold", "seller", *bounds)],
            "join": {"within": "1s"},
            "late": "drop",
        },
    }
    return {"person": _spout("id", "name"), "auction": _spout("seller")}, bolts, {}


def _q11() -> tuple[Part, Part, Part]:
    sessions = _window(_by("bid", "bidder"), {"gap": "10s"}, bids="count")
    return {"bid": _spout("bidder")}, {"answers": sessions}, {}


# Each gives its spouts, its bolts, and the keys of the sink that follows the bolt `answers`.
_QUERIES: dict[str, Callable[[], tuple[Part, Part, Part]]] = {
    "q3": _q3,
    "q4": _q4,
    "q5": _q5,
    "q7": _q7,
    "q8": _q8,
    "q11": _q11,
}


def parts(query: str, topics: Mapping[str, str], output: str) -> Part:
    spouts, bolts, sink = _QUERIES[query]()
    for table, spout in spouts.items():
        spout["kafka"] = {"topics": [topics[table]]}
    sinks = {"out": {"inputs": ["answers"], "kafka": {"topic": output, **sink}}}
    return {"spouts": spouts, "bolts": bolts, "sinks": sinks}
