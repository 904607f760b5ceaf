"""Makes a row for each hourly partition that an event lists."""

import json
from datetime import datetime

from polybolt import Bolt, Reject, Tuple


class Distcp(Bolt):
    def process(self, tup: Tuple) -> None:
        dataset, listed, *unchanged = tup.values
        try:
            hours = {name: datetime.strptime(name, "%Y-%m-%d-%H") for name in json.loads(listed)}
        except (TypeError, ValueError) as error:
            raise Reject(f"the partition is not a JSON list of hours: {listed!r}") from error
        for name, hour in hours.items():
            self.emit([dataset, name, *unchanged, hour.isoformat()])


if __name__ == "__main__":
    Distcp().run()
