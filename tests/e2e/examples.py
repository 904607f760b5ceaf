"""An example's own topology, moved to a test's broker and topics."""

import shutil
import uuid

import yaml

from tests.support import ROOT
from tests.support.broker import QUICK_SESSION


def copy_of(example, folder):
    """The example's topology file, in a copy without what an earlier run has left."""
    leftovers = shutil.ignore_patterns("*.db", "*.db-journal", "dead*.jsonl", "__pycache__")
    copy = shutil.copytree(ROOT / "examples" / example, folder / example, ignore=leftovers)
    return copy / "topology.yaml"


def on_broker(example, kafka, **topics):
    """`topics` has one for each spout. The files that a run writes go to the host's folder."""
    folder = ROOT / "examples" / example
    topology = yaml.safe_load((folder / "topology.yaml").read_text())
    topology["name"] = f"{example}-{uuid.uuid4().hex[:12]}"
    topology["kafka"] = {"brokers": kafka.address, "properties": dict(QUICK_SESSION)}
    for name, spout in topology["spouts"].items():
        spout["kafka"]["topics"] = [topics[name]]
    for bolt in topology["bolts"].values():
        if "command" in bolt:
            bolt["cwd"] = folder
    return topology


def await_read(host, kafka, topology):
    """Waits until every spout has committed all that its topic holds."""
    for name, spout in topology["spouts"].items():
        group, (topic,) = f"{topology['name']}-{name}", spout["kafka"]["topics"]
        host.wait_until(lambda g=group, t=topic: kafka.lag(g, t) == 0, f"the end of {name}")
