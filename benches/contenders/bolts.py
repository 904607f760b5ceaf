"""The bolts of each logic, as both polybolt and Storm wire them."""

import sys
from typing import NamedTuple

from benches.programs.job import Logic
from tests.support import ROOT, dotnet_command

PROGRAMS = ROOT / "benches/programs"
CSHARP_PROJECT = PROGRAMS / "Bolts/Bolts.csproj"
# As the Ruby adapter's README advises.
RUBY = ("ruby", "--yjit", "--yjit-exec-mem-size=8")


class Step(NamedTuple):
    name: str
    outputs: list[str]
    language: str
    by_word: bool = False


def steps(logic: Logic, language: str) -> list[Step]:
    """The chain of bolts after the spout."""
    match logic:
        case "count" if language == "hybrid":
            return [
                Step("Split", ["word"], "ruby"),
                Step("RunningCount", ["word", "count"], "python", by_word=True),
                Step("Top", [], "csharp"),
            ]
        case "count" | "fan-out":
            first = "Split" if logic == "count" else "FanOut"
            return [Step(first, ["word"], language), Step("Count", [], language, by_word=True)]
        case "filter":
            return [Step("Filter", ["user", "amount"], language)]
        case "totals":
            return [Step("Total", [], language)]
        case "slow":
            return [Step("Slow", [], language)]
        case "relay" | "copy":
            return [Step("Relay", ["value"], language)]
        case "latency" | "wait":
            return [Step(logic.title(), ["value"], language)]


def command(step: Step) -> list[str]:
    match step.language:
        case "python":
            module = {"Wait": "async_bolts", "Total": "keyed_bolts"}.get(step.name, "bolts")
            return [sys.executable, "-m", "polybolt", f"benches.programs.{module}.{step.name}"]
        case "pystorm":
            return [sys.executable, "-m", "benches.programs.pystorm_bolts", step.name]
        case "ruby":
            return [*RUBY, str(PROGRAMS / "bolts.rb"), step.name]
        case _:
            return [*dotnet_command(CSHARP_PROJECT), step.name]
