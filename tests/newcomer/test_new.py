"""`polybolt new`, in an empty folder with only the binary installed."""

import json
import subprocess

import pytest

from tests.support import ROOT, polybolt_binary

WORDS = ["the", "quick", "brown", "fox", "jumps", "over", "the", "lazy", "dog"]


def new(folder, language="python"):
    command = [polybolt_binary(), "new", folder, "--lang", language]
    return subprocess.run(command, capture_output=True, text=True)


def words(screen):
    return [json.loads(line)["word"] for line in screen.splitlines() if line.startswith("{")]


@pytest.mark.parametrize(
    ("language", "passed"),
    [("python", "Ran 1 test"), ("ruby", "1 runs, 3 assertions, 0 failures"), ("csharp", "OK")],
)
def test_a_project_runs_at_once_and_its_printed_steps_succeed(terminal, language, passed):
    printed = terminal.run(f"polybolt new 'my words' --lang {language}")
    assert words(terminal.run("polybolt run 'my words/topology.yaml'")) == WORDS
    enter, test, run = (line for line in printed.splitlines() if line.startswith("  "))
    assert passed in terminal.run(f"{enter}\n{test}")
    assert run.split() == ["polybolt", "run", "topology.yaml"]
    assert "warning" not in terminal.screen.lower()


@pytest.mark.parametrize(
    ("language", "origin", "copy"),
    [
        ("python", "adapters/python/src/polybolt", "polybolt"),
        ("ruby", "adapters/ruby/lib", "vendor"),
        ("csharp", "adapters/dotnet/Polybolt", "vendor/Polybolt"),
    ],
)
def test_the_adapter_is_copied_whole_with_no_leftovers(tmp_path, language, origin, copy):
    def files(folder):
        return {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}

    assert new(tmp_path, language).returncode == 0
    leftovers = {"__pycache__", "bin", "obj"}
    source = {name for name in files(ROOT / origin) if not leftovers & set(name.parts)}
    assert set(files(tmp_path / copy)) == source


def test_a_file_is_never_replaced(tmp_path):
    (tmp_path / "topology.yaml").write_text("mine")
    result = new(tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert "topology.yaml is there already" in result.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("topology.yaml", "mine")
    ]


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    result = new(tmp_path / "file" / "words")
    assert result.returncode == 1
    assert "file/words: Not a directory" in result.stderr
