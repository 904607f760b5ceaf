import subprocess

import pytest


@pytest.fixture
def given(tmp_path):
    """given(lines) writes the file spout's input, and returns the lines."""

    def write(lines):
        (tmp_path / "in.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return list(lines)

    return write


@pytest.fixture
def start_endless(start_host):
    """Starts a host whose spout has read these lines from a standard input that stays open."""

    def start(topology, lines, arguments=(), **options):
        topology["spouts"]["in"]["file"] = {"path": "-"}
        host = start_host(topology, *arguments, stdin=subprocess.PIPE, **options)
        host.process.stdin.write("".join(f"{line}\n" for line in lines).encode())
        host.process.stdin.flush()
        return host

    return start
