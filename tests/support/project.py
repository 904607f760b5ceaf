"""Where the project's built and installed parts are. A missing one is an error, never a skip."""

import os
import subprocess
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def polybolt_binary() -> Path:
    """The host under test: POLYBOLT_BIN, else the release build."""
    binary = Path(os.environ.get("POLYBOLT_BIN") or ROOT / "target/release/polybolt").absolute()
    if not binary.is_file():
        raise FileNotFoundError(f"no host at {binary}: run `make build`, or set POLYBOLT_BIN")
    return binary


def kafka_classpath() -> str:
    jars = ROOT / ".tools/kafka/lib"
    if not jars.is_dir():
        raise FileNotFoundError(f"no Kafka jars in {jars}: run `scripts/install.sh kafka`")
    return f"{jars}/*"


def quick_dotnet() -> dict[str, str]:
    """The variables that make the .NET SDK's own programs quicker."""
    lines = (ROOT / "scripts/quick-dotnet.env").read_text().splitlines()
    return dict(line.split("=") for line in lines if not line.startswith("#"))


@cache
def dotnet_command(project: Path) -> tuple[str, str]:
    """Builds a C# project file, once a process, and returns the command that runs it.

    `make test-host` names in BUILT_PROJECTS those that it has just built.
    """
    if project not in (ROOT / name for name in os.environ.get("BUILT_PROJECTS", "").split()):
        _build(project)
    return "dotnet", str(project.parent / "bin/Release/net10.0" / f"{project.stem}.dll")


def _build(project: Path) -> None:
    # Every project builds the adapter too, so builds take turns.
    lock = ["flock", str(ROOT / "adapters/dotnet")]
    build = subprocess.run(
        [*lock, "dotnet", "build", "-c", "Release", "-v", "quiet", str(project)],
        env=os.environ | quick_dotnet(),
        capture_output=True,
        text=True,
    )
    if build.returncode != 0:
        raise RuntimeError(f"{project} does not build:\n{build.stdout}{build.stderr}")
