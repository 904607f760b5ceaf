"""The subject for `polybolt conformance -- python -m polybolt.conformance`.

POLYBOLT_SUBJECT chooses the component. For `concurrent`, POLYBOLT_SUBJECT_ASYNC=1 tests
`async def` handlers in place of threads.
"""

import importlib.util
import os
import sys
import time
from typing import Any, cast

from . import (
    Aggregator,
    Batch,
    BatchingBolt,
    Bolt,
    Component,
    Fatal,
    InvalidEmit,
    KeyedBolt,
    KeyState,
    Reject,
    Retry,
    Spout,
    State,
    Tuple,
    Window,
    WindowBolt,
    exact,
)

ABILITIES = ["classic", "task_ids", "concurrency", "batching", "spout", "metrics", "decimals"]
ABILITIES += ["aggregator", "state", "retry", "origin", "transient", "exactly_once", "is_new"]
ABILITIES += ["keyed", "window", "final"]
KINDS = {
    type(None): "nil",
    bool: "bool",
    int: "integer",
    float: "float",
    str: "text",
    bytes: "bytes",
    list: "list",
    dict: "map",
}


class ListedError(Exception):
    """What the subjects name in `retry_on`."""


def outage(kind: str) -> Exception:
    """The error of `transient`."""
    plain = {"connection": ConnectionRefusedError, "timeout": TimeoutError, "listed": ListedError}
    if kind in plain:
        return plain[kind](kind)
    error = Reject(kind) if kind == "rejected" else RuntimeError(kind)
    error.__cause__ = ConnectionRefusedError()
    return error


class Scripted(Bolt):
    retry_on = (ListedError,)

    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        if conf.get("conformance.greet"):
            self.emit(["started"])

    def process_tick(self, tup: Tuple) -> None:
        self.emit(["tick"])

    def close(self) -> None:
        if self.storm_conf.get("conformance.farewell"):
            self.emit(["closed"])

    def obey(self, tup: Tuple) -> None:
        arg = tup["arg"]
        match tup["do"]:
            case "abilities":
                self.emit(
                    [ABILITIES + (["msgpack"] if importlib.util.find_spec("msgpack") else [])]
                )
            case "echo":
                self.emit([arg])
            case "kind":
                self.emit([KINDS[type(arg)]])
            case "half":
                self.emit([arg / 2])
            case "negate":
                self.emit([-arg if isinstance(arg, int) else -exact(arg)])
            case "many":
                for number in range(arg):
                    self.emit([number])
            case "other":
                self.emit([arg], stream="other")
            case "direct":
                self.emit(["direct"], stream="direct", direct_task=arg)
            case "loose":
                self.emit([arg], anchors=[])
            case "task_ids":
                self.emit([self.emit([arg], need_task_ids=True)])
            case "whoami":
                place = [self.component_name, self.task_id, tup.component, tup.stream, tup.task]
                self.emit([[*place, self.storm_conf.get("conformance.setting")]])
            case "fail":
                raise RuntimeError(arg)
            case "transient":
                raise outage(arg)
            case "reject":
                raise Reject(arg)
            case "fatal":
                raise Fatal(arg)
            case "retry":
                raise Retry(after=arg / 1000)
            case "origin":
                self.emit([tup.origin])
            case "unencodable":
                self.emit([2**70])
            case "print":
                import subprocess

                print(arg)
                subprocess.run(["echo", arg], check=True)
            case "log":
                self.logger.warning("%s", arg)
            case "metrics":
                self.counter("seen").inc(arg)
                self.gauge("level").set(arg)
                self.histogram("size").observe(arg)
            case "extend":
                self.extend_timeout(arg / 1000)
            case "span":
                self.emit(["enter"])
                time.sleep(arg / 1000)
                self.emit(["leave"])
            case unknown:
                raise ValueError(f"the subject cannot do {unknown!r}")


class Plain(Scripted):
    def process(self, tup: Tuple) -> None:
        self.obey(tup)


class Awaiting(Scripted):
    async def process(self, tup: Tuple) -> None:
        import asyncio

        if tup["do"] == "span":
            self.emit(["enter"])
            await asyncio.sleep(tup["arg"] / 1000)
            self.emit(["leave"])
        else:
            self.obey(tup)


class Manual(Bolt):
    auto_ack = False
    retry_on = (ListedError,)

    def __init__(self) -> None:
        self.kept: list[Tuple] = []

    def process(self, tup: Tuple) -> None:
        self.kept.append(tup)
        if tup["do"] == "keep":
            return
        held, self.kept = self.kept, []
        if tup["do"] == "release":
            self.emit([len(held) - 1], anchors=held)
        for each in held:
            if tup["do"] == "release":
                self.ack(each)
            elif tup["do"] == "pass":
                self.emit([each["arg"]], anchors=[each])
                self.ack(each)
            elif tup["do"] == "retry":
                self.retry_tuple(each, after=tup["arg"] / 1000)
            elif tup["do"] == "transient":
                self.fail(each, outage(tup["arg"]))
            else:
                self.fail(each)


class Batching(BatchingBolt):
    retry_on = (ListedError,)

    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        if "polybolt" not in context:
            self.batch_size, self.batch_age = 3, 0.05

    def group_key(self, tup: Tuple) -> Any:
        return tup["do"]

    def process_batch(self, key: Any, tups: list[Tuple]) -> None:
        if key == "fail":
            raise RuntimeError("this batch was told to fail")
        if key == "retry":
            raise Retry(after=tups[0]["arg"] / 1000)
        if key == "transient":
            raise outage(tups[0]["arg"])
        self.emit([[tup["arg"] for tup in tups]], anchors=[] if key == "loose" else None)


class Numbers(Spout):
    number = 0

    def next_tuple(self) -> None:
        count = self.storm_conf.get("conformance.count", 0)
        if self.number < count:
            self.emit([self.number], tup_id=f"id-{self.number}")
        elif self.number == count:
            self.emit(["untracked"])
        else:
            self.finish()
        self.number += 1

    def activate(self) -> None:
        self.emit([["activate"]], stream="other")

    def deactivate(self) -> None:
        self.emit([["deactivate"]], stream="other")

    def ack(self, tup_id: Any) -> None:
        self.emit([["ack", tup_id]], stream="other")

    def fail(self, tup_id: Any) -> None:
        self.emit([["fail", tup_id]], stream="other")


class Share:
    """What the tuples of one share have asked for."""

    def __init__(self, batch: Batch) -> None:
        self.batch = [batch.txid, batch.attempt, batch.time, batch.watermark, batch.journal_id]
        self.is_new, self.is_final = batch.is_new, batch.final
        self.values: list[Any] = []
        self.last_error: str | None = None

    def obey(self, tup: Tuple) -> None:
        match tup["do"]:
            case "add":
                self.values.append(tup["arg"])
            case "source":
                self.values.append(tup.component)
            case "fail":
                raise RuntimeError(tup["arg"])
            case "fatal":
                raise Fatal(tup["arg"])
            case "transient":
                raise outage(tup["arg"])
            case "stored":
                self.values.append(self.is_new(*tup["arg"]))
            case "final":
                self.values.append(self.is_final)
            case "fail_last":
                self.last_error = tup["arg"]


def raise_if(text: str | None) -> None:
    if text is not None:
        raise RuntimeError(text)


class Gathering(Aggregator):
    retry_on = (ListedError,)

    def init(self, batch: Batch) -> Share:
        raise_if("init failed" if batch.journal_id == "fail" else None)
        return Share(batch)

    def aggregate(self, share: Share, tup: Tuple) -> None:
        if tup["do"] == "echo":
            self.emit([tup["arg"]])
        share.obey(tup)

    def complete(self, share: Share) -> None:
        raise_if(share.last_error)
        self.emit([[*share.batch, share.values]])


class Numbered(State):
    retry_on = (ListedError,)
    started = closed = 0
    close_error: str | None = None

    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.number = Numbered.started = Numbered.started + 1
        raise_if("start failed" if self.number == conf.get("conformance.fail_start") else None)

    def begin_commit(self, batch: Batch) -> None:
        self.share = Share(batch)
        self.emit([["begin", self.number, Numbered.closed]])

    def update(self, tuples: list[Tuple]) -> None:
        for tup in tuples:
            if tup["do"] == "fail_close":
                self.close_error = tup["arg"]
            self.share.obey(tup)
        self.emit([["update", self.share.values]])

    def commit(self, batch: Batch) -> None:
        raise_if(self.share.last_error)
        self.emit([["commit", batch.shard, *self.share.batch]])

    def close(self) -> None:
        Numbered.closed += 1
        self.logger.warning("closed %d", self.number)
        raise_if(self.close_error)


class Keyed(KeyedBolt):
    retry_on = (ListedError,)

    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        if conf.get("conformance.greet"):
            try:
                self.emit(["started"])
            except InvalidEmit:
                self.logger.warning("refused")

    def process(self, tup: Tuple, state: KeyState) -> None:
        match tup["do"], tup["arg"]:
            case "whoami", _:
                self.emit([[state.key, tup.component, tup.stream, tup.time]])
            case "get", _:
                self.emit([state.value])
            case "set", value:
                state.value = value
            case "push", value:
                state.value.append(value)
            case "spoil", _:
                state.value = 2**70
            case "timer", [name, due, clock]:
                state.set_timer(name, due, clock)
            case "cancel", name:
                state.cancel_timer(name)
            case "clear", _:
                state.clear()
            case "append", [name, value]:
                state.list(name).append(value)
            case "put", [name, key, value]:
                state.map(name)[key] = value
            case "remove", [name, key]:
                del state.map(name)[key]
            case "lookup", [name, key]:
                entries = state.map(name)
                self.emit([[entries[key]] if key in entries else []])
            case "read_list", name:
                self.emit([list(state.list(name))])
            case "read_map", name:
                self.emit([list(state.map(name).items())])
            case "count_list", name:
                self.emit([len(state.list(name))])
            case "count_map", name:
                self.emit([len(state.map(name))])
            case "drop_list", name:
                state.list(name).clear()
            case "drop_map", name:
                state.map(name).clear()
            case "reuse", value:
                self.emit([reused := [value]])
                state.list("log").append(reused)
                state.map("latest")["k"] = reused
                reused.append(value)
            case _:
                Scripted.obey(cast(Scripted, self), tup)

    def on_timer(self, name: str, state: KeyState) -> None:
        self.emit([[name, state.time, state.key, state.value]])
        raise_if("timer failed" if name == "fail" else None)
        if name == "again":
            state.set_timer(name, state.time + 10)


class Windowed(WindowBolt):
    retry_on = (ListedError,)

    def init(self) -> Any:
        return ["init"]

    def add(self, accumulator: Any, tup: Tuple) -> Any:
        match tup["do"]:
            case "add":
                accumulator.append(tup["arg"])
            case "whoami":
                accumulator.append([tup.component, tup.stream, tup.time])
            case "set":
                return tup["arg"]
            case _:
                Scripted.obey(cast(Scripted, self), tup)
        return accumulator

    def merge(self, first: Any, second: Any) -> Any:
        return [first, second]

    def result(self, accumulator: Any, window: Window) -> None:
        self.emit([[*window, accumulator]])
        raise_if("result failed" if accumulator == "fail" else None)


def main() -> None:
    subjects: dict[str, type[Component]] = {
        "bolt": Plain,
        "manual": Manual,
        "concurrent": Awaiting if os.environ.get("POLYBOLT_SUBJECT_ASYNC") == "1" else Plain,
        "batching": Batching,
        "spout": Numbers,
        "aggregator": Gathering,
        "state": Numbered,
        "keyed": Keyed,
        "window": Windowed,
    }
    name = os.environ.get("POLYBOLT_SUBJECT", "bolt")
    if name not in subjects:
        sys.exit(f"POLYBOLT_SUBJECT is {name!r}, which is not one of {', '.join(subjects)}")
    subjects[name]().run()


if __name__ == "__main__":
    main()
