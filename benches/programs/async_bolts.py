"""Kept apart from bolts.py, whose start-up should not pay for asyncio."""

import asyncio

from benches.programs.bolts import Tallying
from polybolt import Tuple


class Wait(Tallying):
    async def process(self, tup: Tuple) -> None:
        await asyncio.sleep(self.storm_conf["wait_ms"] / 1000)
        self.emit([self.tally.relay(tup["value"])])
