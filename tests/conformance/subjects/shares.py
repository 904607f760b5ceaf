"""The reference subject's aggregator and state, with their faults."""

BATCH_KEYS = ("txid", "attempt", "time", "watermark", "journal_id")


def outage(kind, fault):
    """The keys that the error of `transient` adds to a failure."""
    if kind == "rejected":
        return {"reject": True, "transient": fault == "transient_rejection"}
    return {"transient": not (kind == "cause" and fault == "ignores_causes")}


class HookError(Exception):
    def __init__(self, text, **how):
        super().__init__(text)
        self.how = how


class Shares:
    def __init__(self, wire, handshake, fault):
        self.wire, self.conf, self.fault = wire, handshake["conf"], fault
        self.offer = handshake["context"]["polybolt"]
        self.values, self.tuples, self.batch, self.is_open = [], [], {}, False
        self.error = self.last_error = None

    def run(self, read_frame):
        if self.needs not in self.offer and self.fault != "starts_unoffered":
            self.wire.report(fatal=f"`{self.needs}` is missing")
            return
        kind = None if self.fault == "no_kind" else type(self).__name__.lower()
        self.wire.report(ready=True, kind=kind)
        while frame := read_frame():
            self.handle(frame)
            self.wire.report()
        self.finish()

    def handle(self, frame):
        match frame["op"]:
            case "begin":
                if not (self.is_open and self.fault == "keeps_an_abandoned_share"):
                    self.values, self.tuples = [], []
                self.batch, self.is_open, self.last_error = frame["batch"], True, None
                self.error = "init failed" if self.batch["journal_id"] == "fail" else None
            case "tuples":
                for do, arg in frame["tuples"]:
                    self.tuples.append((do, arg, frame["source"]))
                    self.answer(self.gather)
            case "complete":
                self.is_open = False
                skips = self.fault == "skips_empty_shares" and not self.tuples
                self.answer((lambda id: None) if skips else self.complete)
            case "tick":
                self.wire.read += 1
            case "forget" if self.fault != "ignores_forget":
                self.forget()

    def answer(self, hook):
        id = self.wire.read
        self.wire.read += 1
        self.wire.unhandled.add(id)
        try:
            hook(id)
        except HookError as error:
            self.wire.fail([id], str(error), **error.how)
        else:
            self.wire.ack(id)
        self.wire.unhandled.remove(id)

    def obey(self, do, arg, source):
        match do:
            case "add" | "source":
                self.values.append(arg if do == "add" else source)
            case "fail":
                raise HookError(arg)
            case "transient":
                raise HookError(arg, **outage(arg, self.fault))
            case "stored":
                self.values.append(self.is_new(*arg))
            case "fail_last":
                self.last_error = arg
            case "fatal":
                self.stop(arg)

    def stop(self, why):
        self.wire.report(fatal=why)
        raise SystemExit(1)

    def described(self):
        return [self.batch[key] for key in BATCH_KEYS]

    def gather(self, id):
        """A state does nothing with a tuple before the `complete`."""

    def forget(self):
        """An aggregator has nothing to forget."""


class Aggregator(Shares):
    needs = "exactly_once"

    def gather(self, id):
        if self.error and self.fault != "goes_on_after_an_error":
            return
        do, arg, source = self.tuples[-1]
        if do == "echo":
            self.wire.emit(arg, [id])
        try:
            self.obey(do, arg, source)
        except HookError as error:
            self.error = error

    def complete(self, *anchors):
        if self.error and self.fault == "swallows_an_error":
            return
        if error := self.error or self.last_error:
            raise error if isinstance(error, HookError) else HookError(error)
        self.wire.emit([*self.described(), self.values], anchors)

    def finish(self):
        if self.is_open and self.fault == "completes_at_the_end":
            self.complete()


class State(Shares):
    needs = "state"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.instances, self.started, self.closed = {}, 0, 0
        self.has_warned = False

    def is_new(self, journal_id, txid):
        is_foreign = journal_id not in (None, self.batch["journal_id"])
        if self.batch["durable"] or self.fault == "takes_all_as_durable":
            if is_foreign:
                self.stop("the store belongs to another journal")
            if (txid or 0) < self.batch["last_written"] and self.fault != "ignores_last_written":
                self.stop("the store has lost data")
        return is_foreign or (txid or 0) < self.batch["txid"]

    def complete(self, id):
        shard, txid = 0 if self.fault == "one_instance" else self.batch["shard"], self.batch["txid"]
        steps = {"survives_a_repeat": (0, 1), "survives_a_gap": (1, 2)}.get(self.fault, (1,))
        if shard in self.instances and txid - self.instances[shard]["txid"] not in steps:
            self.close(shard)
        if shard not in self.instances:
            self.started += 1
            if self.started == self.conf.get("conformance.fail_start"):
                raise HookError("start failed")
            self.instances[shard] = {"number": self.started}
        try:
            self.commit(self.instances[shard], id)
        except HookError:
            if self.fault != "survives_an_error":
                self.close(shard)
            raise

    def commit(self, instance, id):
        self.wire.emit(["begin", instance["number"], self.closed], [id])
        for do, arg, source in self.tuples:
            if do == "fail_close":
                instance["close_error"] = arg
            self.obey(do, arg, source)
        self.wire.emit(["update", self.values], [id])
        if self.last_error:
            raise HookError(self.last_error)
        self.wire.emit(["commit", self.batch["shard"], *self.described()], [id])
        instance["txid"] = self.batch["txid"]
        if self.tuples and not (self.has_warned or any(do == "stored" for do, *_ in self.tuples)):
            self.has_warned = True
            self.wire.log("committed without checking its stored txid")

    def close(self, shard):
        instance = self.instances.pop(shard)
        self.closed += 1
        self.wire.log(f"closed {instance['number']}")
        if "close_error" in instance:
            self.wire.log(instance["close_error"], level="error")

    def forget(self):
        for shard in list(self.instances):
            self.close(shard)

    def finish(self):
        if self.fault != "no_close_hook":
            self.forget()
