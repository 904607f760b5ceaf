"""Runs the same Flux topologies on Apache Storm and, imported, on polybolt, and compares them.

Storm is slow to start, so one Flux file holds every scenario. Storm cannot do direct emits or
msgpack; the tests cover those on polybolt alone.
"""

import argparse
import reprlib
import sys
import tempfile
from pathlib import Path

from tests.storm.resume import Resume
from tests.storm.scenarios import Routing, Words, pystorm_scenarios, storm_client_scenarios
from tests.storm.workspace import COMPONENTS, Workspace
from tests.support import Broker, Host, Kafka, dotnet_command
from tests.support.storm import Storm

PATIENCE = 400
HANDSHAKES = ("script", "fields", "global", "partial", "values")


def scenarios():
    spout = ["python3", "on_storm.py", "Sentences"]
    return [
        *pystorm_scenarios("pystorm", "on_pystorm.py", "json", tick=1),
        *storm_client_scenarios(),
        Routing(),
        *pystorm_scenarios("adapter-python", "moved.py", "json", tick=1),
        Words("adapter-ruby", spout, ["ruby", "on_polybolt.rb"]),
        Words("adapter-dotnet", spout, list(dotnet_command(COMPONENTS / "dotnet/Split.csproj"))),
    ]


class Verdicts:
    def __init__(self):
        self.failures = 0

    def compare(self, name, **outcomes):
        """Prints whether the outcomes, which are mappings, are all equal, and where they differ."""
        keys = {key: None for outcome in outcomes.values() for key in outcome}
        first, *others = outcomes.values()
        unequal = [key for key in keys if any(one.get(key) != first.get(key) for one in others)]
        self.failures += bool(unequal)
        print(
            f"{'DIFFERS' if unequal else 'agrees ':7}  {name} ({', '.join(outcomes)})", flush=True
        )
        brief = reprlib.Repr()
        brief.maxlist = brief.maxdict = brief.maxstring = 100
        for key in unequal:
            for source, outcome in outcomes.items():
                print(f"         {key}, {source}: {brief.repr(outcome.get(key))}")


def outcomes(runner, workspace, everything):
    """Each scenario's outcome, once Storm or the host has finished them all."""
    for one in everything:
        runner.wait_until(lambda one=one: one.finished(workspace.journal()), one.name, PATIENCE)
    journal = workspace.journal()
    return {
        **{one.name: one.outcome(journal) for one in everything},
        **{f"handshake of {name}": journal.of(name, "handshake")[0] for name in HANDSHAKES},
    }


def compare(folder, kafka):
    resume = Resume(kafka)
    everything = [*scenarios(), resume]

    print("running on polybolt", flush=True)
    here = Workspace(folder / "on-polybolt")
    topology = here.imported(here.write_flux(everything), *resume.flags(here, group="polybolt"))
    with Host(folder / "host", topology) as host:
        on_polybolt = outcomes(host, here, everything)
        host.stop()

    print("running on Storm", flush=True)
    there = Workspace(folder / "on-storm")
    flux, flags = there.write_flux(everything), resume.flags(there, group="storm")
    with Storm(folder / "storm", flux, *flags, cwd=there.folder) as storm:
        on_storm = outcomes(storm, there, everything)

    verdicts = Verdicts()
    expected = {one.name: {"expected": one.expected()} for one in everything}
    for name, outcome in on_storm.items():
        verdicts.compare(name, **expected.get(name, {}), storm=outcome, polybolt=on_polybolt[name])

    resume.produce_more()
    later = Workspace(folder / "resumed")
    topology = later.imported(later.write_flux([resume]), *resume.flags(later, group="storm"))
    with Host(folder / "host", topology, "--until-end") as host:
        host.finish(timeout=PATIENCE)
    verdicts.compare(
        "resuming Storm's group",
        expected=resume.expected(),
        polybolt=resume.outcome(later.journal()),
    )
    return verdicts.failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder for the logs")
    keep = parser.parse_args().keep
    with tempfile.TemporaryDirectory() as scratch:
        folder = (keep or Path(scratch)).absolute()
        with Broker(folder / "broker") as broker:
            failures = compare(folder, Kafka(broker.address))
    print(f"{failures} comparisons differ" if failures else "every comparison agrees")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
