"""What `make dist` builds, installed outside the checkout, runs a topology."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.newcomer.terminal import Terminal
from tests.support import ROOT, polybolt_binary

VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
PIP = f"{sys.executable} -m pip --quiet --disable-pip-version-check --python venv/bin/python"

PROJECT = f"""\
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <OutputType>Exe</OutputType>
    <TargetFramework>net10.0</TargetFramework>
    <ImplicitUsings>enable</ImplicitUsings>
  </PropertyGroup>
  <ItemGroup><PackageReference Include="Polybolt" Version="{VERSION}" /></ItemGroup>
</Project>
"""


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    make = ["make", "dist", f"DIST={folder}", f"POLYBOLT_BIN={polybolt_binary()}"]
    subprocess.run(make, cwd=ROOT, check=True)
    return folder


@pytest.fixture
def bare(tmp_path, environment):
    """A terminal with nothing of polybolt installed."""
    (tmp_path / "work").mkdir()
    with Terminal(tmp_path / "work", environment) as opened:
        yield opened


def assert_splits(terminal, polybolt, command):
    topology = {
        "name": "installed",
        "spouts": {"lines": {"file": {"path": "-"}}},
        "bolts": {"split": {"command": command, "inputs": "lines", "outputs": "word"}},
        "sinks": {"out": {"inputs": "split", "file": {"path": "out.jsonl"}}},
    }
    (terminal.folder / "topology.yaml").write_text(json.dumps(topology))
    terminal.run(f"echo To be | {polybolt} run topology.yaml")
    assert (terminal.folder / "out.jsonl").read_text() == '{"word":"to"}\n{"word":"be"}\n'


def install_in_python(terminal, packages):
    shutil.copy(ROOT / "templates/python/split.py", terminal.folder)
    terminal.run("python3 -m venv --without-pip venv && ! venv/bin/python -c 'import polybolt'")
    terminal.run(f"{PIP} install {packages}")


def test_every_package_has_the_hosts_version(dist):
    platform = f"linux_{os.uname().machine}"
    assert {path.name for path in dist.iterdir()} == {
        "polybolt",
        f"polybolt-{VERSION}-py3-none-any.whl",
        f"polybolt_bin-{VERSION}-py3-none-{platform}.whl",
        f"polybolt-{VERSION}.gem",
        f"Polybolt.{VERSION}.nupkg",
    }


def test_the_two_wheels(bare, dist):
    install_in_python(bare, f"--no-index {dist}/*.whl")
    assert_splits(bare, "venv/bin/polybolt", "venv/bin/python split.py")


def test_the_gem(bare, dist):
    bolt = (ROOT / "templates/ruby/split.rb").read_text()
    (bare.folder / "split.rb").write_text(bolt.replace('_relative "vendor/', ' "'))
    bare.run(f"gem install --local --user-install --no-document {dist}/*.gem")
    assert_splits(bare, dist / "polybolt", "ruby split.rb")


def test_the_nuget_package(bare, dist):
    for source in (ROOT / "templates/csharp/Split").glob("*.cs"):
        shutil.copy(source, bare.folder)
    (bare.folder / "Split.csproj").write_text(PROJECT)
    bare.run(f"dotnet build -c Release -v quiet --source {dist} -o out")
    assert_splits(bare, dist / "polybolt", "dotnet out/Split.dll")


def test_pip_installs_the_adapter_from_git(bare, tmp_path):
    # A repository of what is here now, committed or not.
    repository = tmp_path / "repository"
    bare.run(f"""
        git init --quiet {repository}
        git="git --git-dir {repository}/.git --work-tree {ROOT} -C {ROOT}"
        $git add adapters/python
        $git -c user.name=test -c user.email=test@localhost commit --quiet --message test
    """)
    install_in_python(bare, f"'git+file://{repository}#subdirectory=adapters/python'")
    assert_splits(bare, polybolt_binary(), "venv/bin/python split.py")
