"""Seeded events of an auction site, in Nexmark's proportions and sizes."""

import random
import string
from collections.abc import Iterator
from typing import NamedTuple

EVENTS_A_SECOND = 10_000
START = 1_700_000_000_000
# Of each 50 events the first is a person, the next three are auctions, and the rest are bids.
ROUND, AUCTIONS_A_ROUND = 50, 3
ACTIVE_PEOPLE, ACTIVE_AUCTIONS = 1000, 100
# A new person or auction is hot after this many.
HOT_EVERY = 100
# An event may name a person or an auction that is up to this many from being made.
LEAD = 10
# Twice the time in which the active auctions are opened.
LONGEST_AUCTION_MS = 2 * ACTIVE_AUCTIONS * ROUND * 1000 // AUCTIONS_A_ROUND // EVENTS_A_SECOND
STATES = ("AZ", "CA", "ID", "OR", "WA", "WY")
CITIES = ("Bend", "Boise", "Cheyenne", "Fresno", "Spokane", "Tucson")
CATEGORIES = range(10, 15)


class Person(NamedTuple):
    id: int
    name: str
    city: str
    state: str
    time: int


class Auction(NamedTuple):
    id: int
    seller: int
    category: int
    expires: int
    time: int


class Bid(NamedTuple):
    auction: int
    bidder: int
    price: int
    time: int


Event = Person | Auction | Bid
TABLES: dict[type[Event], str] = {Person: "person", Auction: "auction", Bid: "bid"}
_BYTES = {Person: 200, Auction: 500, Bid: 100}
_PADDING = "".join(random.Random(0).choices(string.ascii_lowercase, k=2000))
_TEMPLATES = {
    kind: ",".join(
        f'"{field}":"%s"' if of is str else f'"{field}":%d'
        for field, of in kind.__annotations__.items()
    )
    for kind in TABLES
}


def encode(event: Event) -> str:
    """As JSON, with a field `extra` that pads it to its kind's size."""
    start = "{" + _TEMPLATES[type(event)] % event + ',"extra":"'
    at = event.time % 1000
    return f'{start}{_PADDING[at : at + _BYTES[type(event)] - len(start) - 2]}"}}'


def time_of(number: int) -> int:
    return START + number * 1000 // EVENTS_A_SECOND


def generate(count: int, *, with_bids: bool) -> Iterator[Event]:
    """Those that are wanted of the first `count` events, in the order of their times."""
    rng = random.Random("nexmark")

    def recent(newest: int, active: int, hot_share: float, hot_place: int = 0) -> int:
        if rng.random() < hot_share:
            return newest - newest % HOT_EVERY + hot_place
        oldest = max(0, newest - active)
        return oldest + int(rng.random() * (newest + LEAD - oldest))

    for person in range(count // ROUND):
        number, first_auction = person * ROUND, person * AUCTIONS_A_ROUND
        name = "".join(rng.choices(string.ascii_lowercase, k=12))
        yield Person(person, name, rng.choice(CITIES), rng.choice(STATES), time_of(number))
        for place in range(AUCTIONS_A_ROUND):
            time = time_of(number + 1 + place)
            seller, expires = (
                recent(person, ACTIVE_PEOPLE, 0.75),
                time + rng.randint(1, LONGEST_AUCTION_MS),
            )
            yield Auction(first_auction + place, seller, rng.choice(CATEGORIES), expires, time)
        for place in range(1 + AUCTIONS_A_ROUND, ROUND) if with_bids else ():
            auction = recent(first_auction + AUCTIONS_A_ROUND - 1, ACTIVE_AUCTIONS, 0.5)
            bidder = recent(person, ACTIVE_PEOPLE, 0.75, hot_place=1)
            yield Bid(
                auction, bidder, round(100 * 10 ** (6 * rng.random())), time_of(number + place)
            )


def closing_events(count: int) -> list[Event]:
    """They close the windows of the first `count` events, and are in no answer."""
    time = time_of(count) + 60_000
    return [Person(-1, "", "", "", time), Auction(-2, -3, 0, time, time), Bid(-4, -5, 0, time)]
