"""`--help`, completions and `check --graph`."""

import re
import subprocess

from tests.support import ROOT, polybolt_binary


def polybolt(*arguments):
    return subprocess.check_output([polybolt_binary(), *arguments], text=True)


def commands():
    listed = polybolt("--help").split("Commands:\n")[1].split("\n\n")[0]
    return [name for name in re.findall(r"^  (\w+)", listed, re.M) if name != "help"]


def test_each_command_shows_an_example_and_the_reference_has_all_its_flags():
    reference = (ROOT / "docs/command-line.md").read_text()
    assert {"new", "run", "status"} <= set(commands())
    for command in commands():
        text = polybolt(command, "--help")
        assert f"Examples:\n  polybolt {command} " in text
        assert f"`polybolt {command}" in reference
        flags = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.M))
        assert flags - set(re.findall(r"--[\w-]+", reference)) == set(), command


def test_bash_completes_commands_and_flags(terminal):
    def offered(line):
        words = f"COMP_WORDS=({line}) COMP_CWORD={line.count(' ')}"
        call = f"_polybolt polybolt {line.split()[-1]} {line.split()[-2]} || true"
        script = f'source <(polybolt completions bash); {words}; {call}; echo "${{COMPREPLY[@]}}"'
        return terminal.run(script).split()

    assert offered("polybolt red") == ["redrive"]
    assert offered("polybolt run --unt") == ["--until-end"]
    assert offered("polybolt new --lang r") == ["ruby"]
    assert offered("polybolt gu") == []


def test_the_graph_is_all_that_check_prints():
    lines = polybolt("check", ROOT / "examples/wordcount/topology.yaml", "--graph").splitlines()
    assert lines[0] == "flowchart LR"
    assert '  n3 -->|"word<br>by word"| n0' in lines
    assert len(lines) == 1 + 5 + 4
