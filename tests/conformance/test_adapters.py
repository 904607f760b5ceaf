"""The project's adapters conform."""

import os

import pytest

from tests.conformance.kit import assert_none_failed, having, results, subject
from tests.support import ROOT


@pytest.mark.parametrize("language", ["python", "ruby", "csharp"])
def test_an_adapter_passes_every_case_in_every_dialect_and_codec(language):
    report = results(subject(language))
    assert_none_failed(report)
    assert report["passed"] == len(report["results"])
    assert len({(run["dialect"], run["codec"]) for run in report["results"]}) == 4


@pytest.mark.parametrize("language", ["python", "ruby", "csharp"])
def test_an_adapter_passes_as_a_storm_component(language):
    # The flag changes only how abilities are asked for; the test above plays every classic case.
    report = results(subject(language), "--classic", "--only", "handshake/")
    assert_none_failed(report)
    assert report["passed"] == len(report["results"])
    assert {run["dialect"] for run in report["results"]} == {"classic"}


def test_pythons_async_handlers_pass():
    env = {**os.environ, "POLYBOLT_SUBJECT_ASYNC": "1"}
    report = results(subject("python"), "--only", "concurrency/", env=env)
    assert_none_failed(report)
    assert report["unsupported"] == 0


@pytest.mark.parametrize(
    ("language", "no_packages"), [("python", "-S"), ("ruby", "--disable-gems")]
)
def test_an_adapter_lacks_only_msgpack_without_its_library(language, no_packages, tmp_path):
    # A system's Ruby may have the gem's files on its load path too.
    (tmp_path / "msgpack.rb").write_text("raise LoadError")
    env = {**os.environ, "RUBYLIB": os.pathsep.join([str(tmp_path), os.environ["RUBYLIB"]])}
    program, *arguments = subject(language)
    report = results([program, no_packages, *arguments], env=env)
    assert_none_failed(report)
    assert {run["codec"] for run in having(report, "passed")} == {"json"}
    assert {run["message"] for run in having(report, "unsupported")} == {"needs msgpack"}


def test_the_bash_example_passes_the_classic_bolt_cases():
    report = results([ROOT / "examples/bash/subject.sh"], "--classic")
    assert_none_failed(report)
    assert report["passed"] >= 17
