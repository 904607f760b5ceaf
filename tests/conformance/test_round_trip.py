"""Generated values pass Python, Ruby and C# under the real host, and come back exact."""

import itertools
import sys

from tests.conformance.kit import SUBJECTS, subject
from tests.conformance.subjects.values import describe, generate
from tests.support import json_lines

SEED, COUNT = 20, 100
MODES = ["framed_json", "framed_msgpack", "classic_json", "classic_msgpack"]
PYTHON = [sys.executable, SUBJECTS / "values.py"]


def stage(language, command, inputs, outputs):
    """A bolt for each mode. Each reads every bolt of the stage before, which makes every mix."""
    bolts = {}
    for mode in MODES:
        name, (dialect, codec) = f"{language}_{mode}", mode.split("_")
        wrapper = [sys.executable, SUBJECTS / "without_offer.py"] if dialect == "classic" else []
        bolts[name] = {
            "command": [*wrapper, *command(name)],
            "serializer": codec,
            "inputs": list(inputs),
            "outputs": outputs,
        }
    return bolts


def test_values_survive_every_mix_of_languages_dialects_and_codecs(run_host, tmp_path):
    python = stage("python", lambda _: [*PYTHON, "relay"], ["make"], ["parcel"])
    ruby = stage("ruby", lambda name: ["ruby", SUBJECTS / "relay.rb", name], python, ["do", "arg"])
    csharp = stage("csharp", lambda _: subject("csharp"), ruby, ["parcel"])
    last = {
        "command": [*PYTHON, "describe"],
        "inputs": list(csharp),
        "outputs": ["number", "trail", "text"],
    }
    topology = {
        "name": "round-trip",
        "config": {"seed": SEED, "count": COUNT},
        "spouts": {"make": {"command": [*PYTHON, "make"], "outputs": ["parcel"]}},
        "bolts": {**python, **ruby, **csharp, "describe": last},
        "sinks": {"out": {"inputs": ["describe"], "file": {"path": "out.jsonl"}}},
    }
    host = run_host(topology, timeout=300)

    assert host.summary["spouts"]["make"]["acked"] == COUNT, host.log
    rows = json_lines(tmp_path / "out.jsonl")
    journeys = itertools.product(range(COUNT), python, ruby, csharp)
    assert sorted((row["number"], *row["trail"]) for row in rows) == sorted(journeys)
    expected = [describe(item) for item in generate(SEED, COUNT)]
    for row in rows:
        assert row["text"] == expected[row["number"]], row["trail"]
