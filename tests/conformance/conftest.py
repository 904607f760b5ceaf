"""Fixtures for the tests of the conformance kit."""

import subprocess

import pytest

from tests.conformance.kit import kit_command, with_grandchild


@pytest.fixture(scope="package", autouse=True)
def mute_run(tmp_path_factory):
    """The kit on a mute program. It starts first, so that its long wait overlaps other tests."""
    pids = tmp_path_factory.mktemp("mute") / "pids"
    command = kit_command(with_grandchild(pids, "exec sleep 600"))
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as kit:
        yield kit, pids
        kit.terminate()
