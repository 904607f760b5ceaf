"""The harnesses of aggregators and states."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from ._harness import Harness, Input
from ._link import Outputs
from ._outcomes import fault_of
from ._recording import Emit
from ._shares import driver_for
from .exactly_once import Aggregator, Batch, State
from .exceptions import Fatal

Share = list[tuple[Input, str, str, Mapping[str, Any] | None]]
"""Each input with its source, stream and origin."""


class _ShareHarness(Harness):
    def __init__(
        self,
        component: Aggregator | State,
        shard: int | None,
        *,
        conf: Mapping[str, Any] | None = None,
        outputs: Sequence[str] | Outputs | None = None,
        codec: str | None = None,
        now: float = 0.0,
        journal_id: str = "test",
        durable: bool = True,
    ) -> None:
        self._driver = driver_for(component)
        offer: dict[str, Any] = {"exactly_once": True}
        if shard is not None:
            offer["state"] = {"shards": shard + 1}
        super().__init__(self._driver, conf, outputs, codec, now, offer)
        self._share: Share = []
        self._next = Batch(1, 1, 0, 0, journal_id, shard, durable=durable)

    def feed(
        self,
        *inputs: Input,
        source: str = "source",
        stream: str = "default",
        origin: Mapping[str, Any] | None = None,
    ) -> Self:
        """Adds the inputs to the next batch. No hook runs yet."""
        self._share += [copy.deepcopy((fed, source, stream, origin)) for fed in inputs]
        return self

    def advance(self, seconds: float) -> Self:
        """Moves the fake clock on, and so the `time` of the next batch."""
        self._elapsed += seconds
        return self

    def _run_next(self, watermark: int | None, final: bool) -> tuple[Batch, Share, list[Emit]]:
        """After an error the batch stays, and the next call replays it, as the host would."""
        batch = self._next
        if batch.attempt == 1:
            if watermark is not None and watermark < batch.watermark:
                raise ValueError(f"the watermark cannot fall from {batch.watermark} to {watermark}")
            watermark = batch.watermark if watermark is None else watermark
            batch = batch._replace(time=round(self.now * 1000), watermark=watermark, final=final)
        self._next = batch._replace(attempt=batch.attempt + 1)
        emits = self._run(batch, self._share)
        self.emits += emits
        written = batch.txid if self._share and batch.shard is not None else batch.last_written
        self._next = batch._replace(txid=batch.txid + 1, attempt=1, last_written=written)
        share, self._share = self._share, []
        return batch, share, emits

    def _run(self, batch: Batch, share: Share) -> list[Emit]:
        """Returns the share's emits, and leaves them out of `emits`."""
        before = len(self.emits)
        try:
            with self._capturing_logs():
                self._driver.begin(batch)
                for number, sent in enumerate(share):
                    self._driver.process(self._as_tuple(number, *sent)[0])
                self._driver.complete()
            return self.emits[before:]
        except Fatal:
            raise
        except Exception as error:
            self._note_failure(batch, error)
            raise
        finally:
            del self.emits[before:]

    def _note_failure(self, batch: Batch, error: Exception) -> None:
        """Puts the batch in `failed`, `transient` or `rejected`, where a bolt has its inputs."""
        number = len(self._link.inputs)
        self._link.inputs[number] = batch
        self._link.take(number)
        self._link.fail((number,), fault_of(self._driver, error))


class AggregatorHarness(_ShareHarness):
    """Starts an aggregator. The options are `conf`, `outputs`, `codec`, `now` and `journal_id`.

    A hook's exception comes out of `complete`.
    """

    def __init__(self, aggregator: Aggregator, **options: Any) -> None:
        super().__init__(aggregator, None, **options)

    def complete(self, *, watermark: int | None = None, final: bool = False) -> Self:
        """Runs what has been fed as one batch. The watermark stays where it was, unless given."""
        self._run_next(watermark, final)
        return self


class StateHarness(_ShareHarness):
    """Runs one shard of a state. The other options are those of `AggregatorHarness`.

    `stored` returns all that the state has stored, in a form that `==` can compare.
    `durable=False` stands for a run with `--local` or file spouts.
    A hook's exception comes out of `commit`.
    """

    def __init__(
        self,
        state: State,
        *,
        stored: Callable[[], object] | None = None,
        shard: int = 0,
        **options: Any,
    ) -> None:
        super().__init__(state, shard, **options)
        self._stored = stored
        self._commits: dict[int, tuple[Batch, Share, list[Emit]]] = {}

    def commit(self, *, watermark: int | None = None, final: bool = False) -> Self:
        """Commits what has been fed as one batch. The watermark stays unless it is given."""
        batch, _, _ = made = self._run_next(watermark, final)
        self._commits[batch.txid] = made
        return self

    def commit_twice(self, *, watermark: int | None = None, final: bool = False) -> Self:
        """`commit`, then `replay` of it, as after a crash just before the host noted the commit."""
        return self.commit(watermark=watermark, final=final).replay(len(self._commits))

    def replay(self, txid: int) -> Self:
        """Runs a commit again in a new instance, and raises AssertionError if the store changes.

        The latest commit must also emit what it did the first time. An earlier one stands for
        a replaced host's, whose emits go nowhere.
        """
        if self._stored is None:
            raise ValueError("to repeat a commit, give the harness `stored`, which reads the store")
        if txid not in self._commits:
            raise ValueError(f"there is no commit {txid}: the latest is {len(self._commits)}")
        first, share, emits = self._commits[txid]
        batch = first._replace(attempt=first.attempt + 1)
        self._commits[txid] = batch, share, emits

        before = copy.deepcopy(self._stored())
        again = self.restart()._run(batch, share)
        if (after := self._stored()) != before:
            raise AssertionError(
                f"repeating commit {txid} changed the store; write only if batch.is_new"
                f"\nbefore: {before!r}\nafter:  {after!r}"
            )
        # Unlike ==, the text tells 1 from 1.0, and takes NaN for itself.
        if txid == len(self._commits) and repr(again) != repr(emits):
            raise AssertionError(
                f"repeating commit {txid} emitted something else; store what a commit emits "
                f"with its txid\nfirst: {emits}\nagain: {again}"
            )
        return self

    def restart(self) -> Self:
        """Closes the instance, so that the next commit has only the store to go by."""
        with self._capturing_logs():
            self._driver.forget()
        return self
