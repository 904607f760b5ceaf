"""The sessions example, as its README runs it."""

import json

from tests.e2e.examples import copy_of


def test_the_sample_has_five_sessions(run_host, tmp_path):
    topology = copy_of("sessions", tmp_path)
    feed = f"clicks={topology.with_name('clicks.jsonl')}"

    lines = run_host(topology, "--local", "--feed", feed).stdout.splitlines()

    sessions = sorted(map(json.loads, lines), key=lambda row: (row["user"], row["start"]))
    assert [(row["user"], row["clicks"], row["exit"], row["ended_by"]) for row in sessions] == [
        ("u1", 5, "/logout", "logout"),
        ("u1", 1, "/orders", "quiet"),
        ("u2", 2, "/item/3", "quiet"),
        ("u2", 3, "/checkout", "quiet"),
        ("u3", 3, "/contact", "quiet"),
    ]
    assert any(line in topology.with_name("README.md").read_text() for line in lines)
