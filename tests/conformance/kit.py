"""Runs `polybolt conformance` as a user would."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT, dotnet_command, polybolt_binary

SUBJECTS = Path(__file__).parent / "subjects"


def subject(language):
    if language == "csharp":
        return dotnet_command(
            ROOT / "adapters/dotnet/Polybolt.Conformance/Polybolt.Conformance.csproj"
        )
    if language == "ruby":
        return ["ruby", ROOT / "adapters/ruby/lib/polybolt/conformance.rb"]
    return [sys.executable, "-m", "polybolt.conformance"]


def reference(*fault):
    """The command of the reference subject, with a fault if one is named."""
    return [sys.executable, "-S", SUBJECTS / "reference.py", *fault]


def with_grandchild(pids, then):
    """A command that leaves a child holding its pipes, and notes both their ids in `pids`."""
    return ["sh", "-c", f'sleep 600 & echo $$ $! >> "$0"; {then}', pids]


def kit_command(command, *flags):
    return [polybolt_binary(), "conformance", *flags, "--", *command]


def run_kit(command, *flags, env=None):
    return subprocess.run(
        kit_command(command, *flags), capture_output=True, text=True, env=env, timeout=600
    )


def results(command, *flags, timeout="60s", env=None):
    """The kit's JSON, checked against its exit status."""
    done = run_kit(command, "--json", "--timeout", timeout, *flags, env=env)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == (1 if report["failed"] else 0)
    return report


def having(report, status):
    return [result for result in report["results"] if result["status"] == status]


def assert_none_failed(report):
    failed = having(report, "failed")
    assert not failed, json.dumps(failed[:3], indent=1, ensure_ascii=False)
    assert report["not_run"] == 0
