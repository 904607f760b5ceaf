"""Runs the tests in on_machines.py, which need a network of their own."""

import subprocess
import sys
from pathlib import Path

from tests.support import ROOT
from tests.support.network import ISOLATED


def test_three_hosts_in_network_namespaces(tmp_path):
    tests = Path(__file__).with_name("on_machines.py")
    command = [*ISOLATED, sys.executable, "-m", "pytest", tests, f"--basetemp={tmp_path}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
