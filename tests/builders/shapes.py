"""The programs that build the same topologies in each language, and how plans are compared."""

import re
from pathlib import Path

from tests.support import ROOT, dotnet_command

PROGRAMS = Path(__file__).parent / "programs"
PROJECT = PROGRAMS / "Shapes/Shapes.csproj"
SOURCES = {
    "python": PROGRAMS / "shapes.py",
    "ruby": PROGRAMS / "shapes.rb",
    "csharp": PROGRAMS / "Shapes/Shapes.cs",
}
# For a host that builds C#, which builds the adapter too: such builds take turns.
IN_TURN = ("flock", "--no-fork", str(ROOT / "adapters/dotnet"))


def program(language):
    return Path(dotnet_command(PROJECT)[1]) if language == "csharp" else SOURCES[language]


def words(folder):
    """Writes the input of the shape `words`, and returns its environment."""
    (folder / "in.txt").write_text("a b\nc\n")
    return {"SHAPE": "words", "WORK": str(folder), "PROGRAMS": str(PROGRAMS)}


def plan_of(run_host, file, **options):
    """What `check --plan` prints, with FOLDER for its folder and CLASS for a class's command."""
    printed = run_host(file, "--plan", command="check", **options).stdout
    plan = re.sub(r"\n *", "", printed).replace(str(file.parent), "FOLDER")
    served = r'command: \[[^\]]*\],env: \{"POLYBOLT_TOPOLOGY": "serve:[^"]*",\}'
    return re.sub(served, 'command: ["CLASS",],env: {}', plan).split(",")
