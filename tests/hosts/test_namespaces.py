"""Runs the tests in on_machines.py, which need a network of their own."""

from pathlib import Path

from tests.support.network import run_isolated


def test_three_hosts_in_network_namespaces(tmp_path):
    run_isolated(Path(__file__).with_name("on_machines.py"), tmp_path)
