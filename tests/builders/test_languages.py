"""The same topologies, built in Python, Ruby and C#."""

import json
import os
import re
import subprocess

import pytest

from tests.builders.shapes import PROGRAMS, SOURCES, plan_of, program, words

pytestmark = pytest.mark.parametrize("language", SOURCES)


@pytest.mark.parametrize("shape", ["batches", "hosts", "state"])
def test_a_program_gives_the_graph_and_the_plan_of_its_yaml(run_host, language, shape):
    written, built, env = PROGRAMS / f"{shape}.yaml", program(language), {"SHAPE": shape}

    graph = run_host(built, "--graph", command="check", env=env).stdout
    plan = plan_of(run_host, built, env=env)

    assert "split" in graph
    assert graph == run_host(written, "--graph", command="check").stdout
    assert f'Topology {{plan: Plan {{name: "{shape}"' in plan
    assert plan == plan_of(run_host, written)


def test_classes_run_beside_a_bolt_in_another_language(run_host, tmp_path, language):
    host = run_host(program(language), env=words(tmp_path) | {"LC_ALL": "C"})

    tags = [json.loads(line)["tag"] for line in host.stdout.splitlines()]
    assert sorted(tags) == ["#A", "#B", "#C"]
    assert f"{program(language).name}: building" in host.log


def test_each_error_points_to_its_own_line_and_column(run_host, language):
    host = run_host(program(language), command="check", env={"SHAPE": "mistakes"}, code=2)

    source = SOURCES[language].read_text().splitlines()
    errors = re.findall(rf"^{SOURCES[language]}:(\d+):(\d+): error: (.*)", host.log, re.MULTILINE)
    found = {source[int(line) - 1][int(column) - 1 :][:4]: why for line, column, why in errors}
    assert list(found) == ["lnes", "para", "soon", "line", "spli", "${NO"]
    assert "already a spout named `lines`" in found["line"]
    assert "did you mean `parallelism`?" in host.log
    assert all(f"{line} | {source[int(line) - 1]}" in host.log for line, _, _ in errors)


def test_a_value_that_a_topology_cannot_hold_raises_at_its_line(run_host, language):
    host = run_host(program(language), command="check", env={"SHAPE": "unfit"}, code=2)

    source = SOURCES[language].read_text().splitlines()
    (line,) = (n for n, text in enumerate(source, 1) if '"unfit", ' in text)
    assert "topology cannot hold" in host.log
    assert re.search(rf"{SOURCES[language]}\D+{line}\b", host.log)


def test_started_by_hand_it_says_how_to_run_it(language):
    command = [{"python": "python3", "csharp": "dotnet"}.get(language, language), program(language)]

    ran = subprocess.run(command, env=os.environ | {"SHAPE": "hosts"}, capture_output=True)

    assert ran.returncode == 1
    assert b"start it with `polybolt run" in ran.stderr
