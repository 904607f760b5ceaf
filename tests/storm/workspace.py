"""A folder that holds the components, Storm's clients and a journal, for one run on either host."""

import json
import shutil
import subprocess
from pathlib import Path

import yaml

from tests.support import json_lines, polybolt_binary
from tests.support.storm import extract_multilang

COMPONENTS = Path(__file__).parent / "components"


def polybolt(*arguments, code=0, cwd=None):
    """Runs a command of the binary that ends by itself."""
    done = subprocess.run(
        [polybolt_binary(), *arguments], cwd=cwd, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == code, f"exit {done.returncode}:\n{done.stderr}"
    return done


def moved_to_polybolt(source):
    """A pystorm program with its import changed, and nothing else."""
    assert source.count("from pystorm import ") == 1
    return source.replace("from pystorm import ", "from polybolt import ")


class Workspace:
    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(COMPONENTS, folder, ignore=shutil.ignore_patterns("dotnet"))
        (folder / "journal").mkdir()
        extract_multilang(folder)
        (folder / "moved.py").write_text(moved_to_polybolt((folder / "on_pystorm.py").read_text()))

    def write_flux(self, scenarios):
        """One Flux file that holds all the scenarios side by side."""
        flux = {
            "name": "compare",
            "config": {
                "greeting": "héllo $HOME",
                # A busy machine must not cause a replay.
                "topology.message.timeout.secs": 300,
                "topology.subprocess.timeout.secs": 300,
            },
        }
        for scenario in scenarios:
            for name, content in scenario.files.items():
                (self.folder / name).write_text(json.dumps(content))
            for section, entries in scenario.flux().items():
                flux.setdefault(section, []).extend(entries)
        path = self.folder / "flux.yaml"
        path.write_text(yaml.safe_dump(json.loads(json.dumps(flux)), sort_keys=False))
        return path

    def imported(self, flux, *arguments):
        """The Flux file as a topology, saved away from it."""
        topology = self.folder.with_name(f"{self.folder.name}-imported") / "topology.yaml"
        topology.parent.mkdir()
        topology.write_text(polybolt("import", flux, *arguments).stdout)
        return topology

    def journal(self):
        files = sorted((self.folder / "journal").iterdir())
        return Journal([entry for file in files for entry in json_lines(file)])


class Journal:
    def __init__(self, entries):
        self.entries = entries

    def of(self, component, kind):
        return [value for *about, value in self.entries if about == [component, kind]]
