"""Embeds support tickets a batch at a time, and names the team whose description is nearest."""

from typing import Any

from model import Model

from polybolt import BatchingBolt, Tuple


class Embed(BatchingBolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.model = Model(conf["model"])
        self.teams = list(conf["teams"])
        self.team_vectors = self.model.embed(list(conf["teams"].values()))
        self.batch_sizes = self.histogram("batch_size")

    def process_batch(self, key: object, tups: list[Tuple]) -> None:
        tickets = []
        for tup in tups:
            if tup["text"] and not tup["text"].isspace():
                tickets.append(tup)
            else:
                self.reject(tup, "the ticket has no text")
        if not tickets:
            return
        self.batch_sizes.observe(len(tickets))
        vectors = self.model.embed([ticket["text"] for ticket in tickets])
        for ticket, vector in zip(tickets, vectors, strict=True):
            team = self.teams[(self.team_vectors @ vector).argmax()]
            # Anchored to its own ticket, so that one which the sink refuses fails alone.
            self.emit([ticket["id"], team, vector.tolist()], anchors=[ticket])
            self.emit([ticket["id"], team, ticket["text"]], stream="readable", anchors=[ticket])


if __name__ == "__main__":
    Embed().run()
