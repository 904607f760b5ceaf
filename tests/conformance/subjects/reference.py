"""A subject that uses no adapter, in JSON alone. Its argument, if any, names a fault to have.

It reports each thing at once and by itself, unlike the adapters, so the kit meets both extremes.
Without an offer it is a classic bolt with no optional ability.
"""

import json
import os
import re
import struct
import sys
import threading
import time
from decimal import Decimal

from shares import Aggregator, State, outage

FAULT = sys.argv[1] if sys.argv[1:] else None
SUBJECT = os.environ["POLYBOLT_SUBJECT"]
INPUT, OUTPUT = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
KINDS = {bool: "bool", int: "integer", float: "float", str: "text", list: "list", dict: "map"}
LOCK = threading.RLock()
ABILITIES = ["concurrency", "batching", "spout", "metrics", "decimals"]
ABILITIES += ["aggregator", "state", "retry", "origin", "transient", "exactly_once", "is_new"]


class Digits(float):
    """A number that is written back as it came."""

    def __new__(cls, text):
        number = super().__new__(cls, text)
        number.text = text
        return number


def marked(value):
    """`json` writes no number from its text, so `write` finds these marks and does."""
    if isinstance(value, Digits):
        return {"$digits": value.text}
    if isinstance(value, dict):
        return {key: marked(item) for key, item in value.items()}
    return [marked(item) for item in value] if isinstance(value, list) else value


def parse_decimals(text):
    if FAULT == "digits_by_value":
        first = {}
        return json.loads(text, parse_float=lambda it: first.setdefault(float(it), Digits(it)))
    return json.loads(text, parse_float=float if FAULT == "rounded_decimal" else Digits)


def negated(number):
    if isinstance(number, int) or FAULT == "negates_the_float":
        return -number
    return Digits(str(-Decimal(number.text)))


def parse(text):
    if FAULT == "rounded_integer":
        return json.loads(text, parse_int=lambda digits: int(float(digits)))
    if FAULT == "lost_sign_of_zero":
        return json.loads(text, parse_float=lambda digits: float(digits) + 0.0)
    if FAULT == "whole_float_as_integer":
        return json.loads(text.replace(b",1.0]", b",1]"))
    message = json.loads(text)
    return parse_decimals(text) if message.get("decimals") else message


def cut_short():
    sys.exit(0 if FAULT == "quiet_about_a_cut_frame" else "the input ended inside a message")


def read_message():
    lines = []
    while (line := INPUT.readline()) != b"end\n":
        if not line:
            return cut_short() if lines else None
        lines.append(line)
    return parse(b"".join(lines))


def read_frame():
    prefix = INPUT.read1(4) if FAULT == "assumes_whole_reads" else INPUT.read(4)
    if not prefix:
        return None
    (length,) = struct.unpack(">I", prefix)
    body = INPUT.read(length)
    return parse(body) if len(body) == length else cut_short()


def write(message, framed):
    body = re.sub(r'{"\$digits": "(.*?)"}', r"\1", json.dumps(marked(message))).encode()
    order = "<I" if FAULT == "little_endian_length" else ">I"
    with LOCK:
        OUTPUT.write(struct.pack(order, len(body)) + body if framed else body + b"\nend\n")
        OUTPUT.flush()


class Framed:
    def __init__(self):
        self.read = 0
        self.unhandled = set()

    def report(self, **keys):
        with LOCK:
            early = FAULT == "handled_too_early"
            handled = self.read if early else min(self.unhandled, default=self.read)
            progress = {} if FAULT == "no_read" else {"read": self.read, "handled": handled}
            write(keys | progress, framed=True)

    def emit(self, value, anchors=(), **route):
        is_bare = FAULT == "bare_values_in_json" and anchors
        run = {"values": [value]} if is_bare else {"tuples": [[value]]}
        self.report(emits=[{**run, "anchors": [list(anchors)], **route}])

    def ack(self, id):
        self.report(acks=[[id, id + 1 if FAULT == "range_as_first_and_end" else 1]])

    def fail(self, ids, error, **how):
        self.report(fails=[{"ids": [[id, 1] for id in ids], "error": error, **how}])

    def log(self, text, level="warn"):
        self.report(logs=[{"level": level, "text": text}])


class Classic:
    def report(self, **keys):
        """The dialect has no place for these."""

    def send(self, command, **keys):
        write({"command": command, **keys}, framed=False)

    def emit(self, value, anchors=(), **route):
        self.send("emit", tuple=[value], anchors=list(anchors), need_task_ids=False, **route)

    def ack(self, id):
        self.send("ack", id=int(id) if FAULT == "id_as_a_number" else id)

    def fail(self, ids, error, **how):
        self.send("error", msg=error)
        for id in ids:
            self.send("fail", id=id)

    def log(self, text):
        self.send("log", msg=text, level=3)


def kind_of(value):
    if isinstance(value, dict) and list(value) in (["$bytes"], ["$float"]):
        return "map" if FAULT == "bytes_as_a_map" else next(iter(value))[1:]
    return "float" if isinstance(value, Digits) else KINDS.get(type(value), "nil")


class Bolt:
    def __init__(self, wire, handshake):
        self.wire, self.conf, self.context = wire, handshake["conf"], handshake["context"]
        self.offer = self.context.get("polybolt", {})
        self.kept, self.args, self.seen, self.origins = [], {}, 0, {}
        self.anchors_all = self.offer.get("exactly_once") and FAULT != "leaves_emits_loose"

    def take(self, id, values, origin, key=None):
        started = time.monotonic()
        if FAULT == "ack_before_emit":
            self.wire.ack(id)
        if SUBJECT == "manual":
            self.by_hand(id, *values)
        elif self.obey(id, *values, origin):
            times = {"second_ack": 2, "lost_ack": int(values != ["many", 0])}.get(FAULT, 1)
            for _ in range(times):
                self.wire.ack(id)
        self.handled([id], busy_us=int((time.monotonic() - started) * 1e6))

    def handled(self, ids, **keys):
        if self.offer:
            with LOCK:
                self.wire.unhandled.difference_update(ids)
                self.wire.report(**keys)

    def obey(self, id, do, arg, origin):
        """Returns whether to ack."""
        wire, anchors = self.wire, [0 if FAULT == "wrong_anchor" and id == 2 else id]
        match do:
            case "abilities":
                wire.emit(ABILITIES if self.offer else [])
            case "echo" | "kind":
                wire.emit(arg if do == "echo" else kind_of(arg), anchors)
            case "half" | "negate":
                wire.emit(arg / 2 if do == "half" else negated(arg), anchors)
            case "many":
                for number in range(arg)[:: -1 if FAULT == "emits_out_of_order" else 1]:
                    wire.emit(number, anchors)
            case "other":
                wire.emit(arg, anchors, stream="default" if FAULT == "wrong_stream" else "other")
            case "direct":
                wire.emit("direct", anchors, stream="direct", task=arg)
            case "loose":
                wire.emit(arg, anchors if self.anchors_all else ())
            case "whoami":
                place = [self.context["componentid"], self.context["taskid"], *origin]
                wire.emit([*place, self.conf["conformance.setting"]], anchors)
            case "fail" | "reject" | "unencodable" if FAULT != "acks_after_an_error":
                error = "it failed" if FAULT == "lost_error_text" else str(arg)
                wire.fail([id], error, reject=do == "reject" and FAULT != "reject_as_a_fail")
                return False
            case "transient":
                wire.fail([id], arg, **outage(arg, FAULT))
                return False
            case "retry":
                self.retry([id], arg)
                return False
            case "origin":
                wire.emit(self.origins.get(0 if FAULT == "first_origin" else id), anchors)
            case "fatal":
                wire.report(fatal=arg)
                return FAULT == "acks_after_fatal"
            case "print":
                print(arg, flush=True)
            case "log":
                wire.log(arg)
            case "metrics":
                self.seen = arg + (self.seen if FAULT == "counter_as_a_total" else 0)
                counter = {"name": "seen", "kind": "counter", "value": self.seen}
                gauge = {"name": "level", "kind": "gauge", "value": arg}
                histogram = {"name": "size", "kind": "histogram", "values": [arg]}
                wire.report(metrics=[counter, gauge, histogram])
            case "extend":
                wire.report(extend_ms=arg)
            case "span":
                wire.emit("enter", anchors)
                time.sleep(arg / 1000)
                wire.emit("leave", anchors)
        return True

    def retry(self, ids, milliseconds):
        delay = milliseconds // 1000 if FAULT == "retry_in_seconds" else milliseconds
        is_known = self.offer.get("retry") or FAULT == "retry_unasked"
        self.wire.fail(ids, "later", retry_after_ms=delay if is_known else None)

    def by_hand(self, id, do, arg):
        self.kept.append(id)
        self.args[id] = arg
        if do == "release":
            self.wire.emit(len(self.kept) - 1, [id] if FAULT == "one_anchor_only" else self.kept)
        while do != "keep" and self.kept:
            if do == "release":
                self.wire.ack(self.kept.pop())
            elif do == "pass":
                self.wire.emit(self.args[self.kept[0]], self.kept[:1])
                self.wire.ack(self.kept.pop(0))
            elif do == "retry":
                self.retry([self.kept.pop()], arg)
            elif do == "transient":
                self.wire.fail([self.kept.pop()], arg, **outage(arg, FAULT))
            else:
                self.wire.fail([self.kept.pop()], "dropped")

    def tick(self):
        self.wire.emit("tick")

    def flush(self):
        """Only batches wait for one."""

    def finish(self):
        if self.conf.get("conformance.farewell") and FAULT != "no_close_hook":
            self.wire.emit("closed")


class Concurrent(Bolt):
    def __init__(self, wire, handshake):
        super().__init__(wire, handshake)
        limit = {"one_at_a_time": 1, "no_limit": 100}.get(FAULT, self.offer["concurrency"])
        self.slots, self.threads, self.last_by_key = threading.Semaphore(limit), [], {}

    def take(self, id, values, origin, key=None):
        before = None if key is None or FAULT == "ignores_keys" else self.last_by_key.get(key)

        def handle():
            if before:
                before.join()
            Bolt.take(self, id, values, origin)
            self.slots.release()

        self.slots.acquire()
        self.last_by_key[key] = thread = threading.Thread(target=handle)
        self.threads.append(thread)
        thread.start()

    def tick(self):
        if FAULT != "tick_beside_handlers":
            self.finish()
        super().tick()

    def finish(self):
        for thread in self.threads:
            thread.join()


class Batching(Bolt):
    def __init__(self, wire, handshake):
        super().__init__(wire, handshake)
        self.groups = {}

    def take(self, id, values, origin, key=None):
        name, batch = "a" if FAULT == "mixed_groups" else values[0], self.offer["batch"]
        with LOCK:
            group = self.groups.setdefault(name, {})
            group[id] = values[1]
            if len(group) == batch["size"]:
                self.handle(name)
            elif len(group) == 1:
                timer = threading.Timer(batch["age_ms"] / 1000, self.handle, [name])
                timer.daemon = True
                timer.start()

    def handle(self, name):
        with LOCK:
            group = self.groups.pop(name, {})
            if name == "fail":
                for ids in [[id] for id in group] if FAULT == "batch_fails_singly" else [group]:
                    self.wire.fail(ids, "told to fail")
            elif name == "retry" and group:
                self.retry(group, next(iter(group.values())))
            elif name == "transient" and group:
                self.wire.fail(group, "away", **outage(next(iter(group.values())), FAULT))
            elif group:
                is_loose = name == "loose" and not self.anchors_all
                self.wire.emit(list(group.values()), () if is_loose else group)
                for id in group:
                    self.wire.ack(id)
            self.handled(group)

    def tick(self):
        """Partial batches stay as they are."""

    def flush(self):
        for name in list(self.groups):
            self.handle(name)

    def finish(self):
        if FAULT != "drops_the_last_batch":
            self.flush()


def run_spout(wire, conf):
    count, number = conf["conformance.count"], 0
    while frame := read_frame():
        if frame["op"] == "next":
            for _ in range(min(frame["count"] + (FAULT == "emits_too_many"), count + 1 - number)):
                first = 0 if FAULT == "numbers_restart" else number
                tracked = {"tuples": [[number]], "id": first}
                wire.report(emits=[tracked if number < count else {"tuples": [["untracked"]]}])
                number += 1
        elif frame["op"] == "settle":
            for outcome in ("ack", "fail"):
                for first, length in frame[f"{outcome}s"]:
                    for id in range(first, first + length):
                        wire.emit([outcome, f"id-{id}"], stream="other")
        else:
            wire.emit([frame["op"]], stream="other")
        ended = frame["op"] == "next" and number > count and FAULT != "never_ends"
        wire.report(synced=True, ended=ended)


def run_framed(wire, bolt):
    while frame := read_frame():
        if frame["op"] == "tuples":
            origin = [frame["source"], frame["stream"], frame["task"]]
            keys = frame.get("keys") or [None] * len(frame["tuples"])
            bolt.origins.update(enumerate(frame.get("origins", ()), frame["id"]))
            for values, key in zip(frame["tuples"], keys, strict=True):
                with LOCK:
                    id, wire.read = wire.read, wire.read + 1
                    wire.unhandled.add(id)
                bolt.take(id, values, origin, key)
        elif frame["op"] == "tick":
            bolt.tick()
            wire.read += FAULT != "tick_takes_no_id"
        elif frame["op"] == "flush":
            bolt.flush()
        elif FAULT == "dies_of_an_unknown_op":
            sys.exit(f"unknown op {frame['op']}")
        wire.report()


def run_classic(wire, bolt):
    while message := read_message():
        if message["stream"] == "__heartbeat":
            wire.send("sync")
        elif message["stream"] == "__tick":
            bolt.tick()
        else:
            origin = [message["comp"], message["stream"], message["task"]]
            bolt.take(message["id"], message["tuple"], origin)
            if FAULT == "sync_after_each_tuple" and message["tuple"][0] == "span":
                wire.send("sync")


def main():
    if FAULT != "print_on_the_wire":
        os.dup2(2, 1)
    handshake = read_message()
    if FAULT != "no_pid_file":
        os.close(os.open(f"{handshake['pidDir']}/{os.getpid()}", os.O_CREAT))
    framed = "polybolt" in handshake["context"]
    choice = {"polybolt": {"version": 1, "codec": "json"}} if framed else {}
    offered = framed and "decimals" in handshake["context"]["polybolt"]
    if (offered and FAULT != "declines_decimals") or FAULT == "decimals_unasked":
        choice["polybolt"]["decimals"] = True
    write({"pid": os.getpid(), **choice}, framed=False)

    wire = Framed() if framed else Classic()
    if handshake["conf"].get("conformance.greet"):
        wire.emit("started")
    if SUBJECT in ("aggregator", "state"):
        kind = State if SUBJECT == "state" else Aggregator
        return kind(wire, handshake, FAULT).run(read_frame)
    wire.report(ready=True)
    if SUBJECT == "spout":
        run_spout(wire, handshake["conf"])
    else:
        bolt = {"concurrent": Concurrent, "batching": Batching}.get(SUBJECT, Bolt)(wire, handshake)
        (run_framed if framed else run_classic)(wire, bolt)
        bolt.finish()
    if FAULT == "no_exit":
        time.sleep(600)
    sys.exit(3 if FAULT == "wrong_exit_status" else 0)


main()
