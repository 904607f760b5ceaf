"""C# programs that the host has to build, and the examples' topologies in code."""

import re
import shutil

import pytest

from tests.builders.shapes import IN_TURN, PROJECT, plan_of, words
from tests.support import ROOT
from tests.support.project import quick_dotnet


@pytest.fixture
def apart(tmp_path):
    """An environment in which the build of a single file stays in the test's folder."""
    return {"XDG_DATA_HOME": str(tmp_path), **quick_dotnet()}


def without_commands(plan):
    return re.sub(r"command: \[[^\]]*\]", "", ",".join(plan)).split(",")


def test_a_project_is_built_once_for_all_its_tasks(run_host, tmp_path):
    spy = tmp_path / "dotnet"
    spy.write_text(f'#!/bin/sh\necho "$1" >>"$0.calls"\nexec {shutil.which("dotnet")} "$@"\n')
    spy.chmod(0o755)
    wrapper = [*IN_TURN, "sh", "-c", 'PATH=$0:$PATH exec "$@"', str(tmp_path)]

    host = run_host(PROJECT, env=words(tmp_path) | quick_dotnet(), wrapper=wrapper, timeout=600)

    assert len(host.stdout.splitlines()) == 3
    build, *starts = (tmp_path / "dotnet.calls").read_text().splitlines()
    assert build == "build"
    assert starts == [str(PROJECT.parent / "bin/Release/net10.0/Shapes.dll")] * 4


def test_a_file_that_does_not_compile_is_shown_by_line(run_host, tmp_path, apart):
    shutil.copy(ROOT / "nuget.config", tmp_path)
    (tmp_path / "topology.cs").write_text('// A mistake follows.\nint count = "one";\n')

    host = run_host(tmp_path / "topology.cs", command="check", env=apart, code=2, timeout=600)

    assert "topology.cs(2,13): error CS0029" in host.log
    assert "gave no topology: it does not build" in host.log


@pytest.mark.parametrize("name", ["trending/topology.rb", "breaches/topology.cs"])
def test_an_examples_program_gives_the_plan_of_its_yaml(run_host, apart, name):
    built = ROOT / "examples" / name
    env = apart | {"TABLE_ACCOUNT_KEY": "made-up", "LANES": "7", "TASKS": "3"}
    wrapper = IN_TURN if built.suffix == ".cs" else ()

    plan = plan_of(run_host, built, env=env, wrapper=wrapper, timeout=600)

    assert f'Topology {{plan: Plan {{name: "{built.parent.name}"' in plan
    written = plan_of(run_host, built.with_suffix(".yaml"), env=env)
    assert without_commands(plan) == without_commands(written)
