"""Bolts that exhaust memory."""

import re

import psutil
import pytest

from tests.host.topologies import (
    attempts,
    await_event,
    chain,
    dead,
    go,
    letters,
    numbers,
    restarts,
    step,
    values,
)

LIMIT_FILES = {"cgroup2": "memory.max", "cgroup": "memory.limit_in_bytes"}


def limited_to(mebibytes):
    """A wrapper that shows the host a cgroup's limit, in private mounts. Nothing enforces it."""
    mount = next(
        mount
        for mount in psutil.disk_partitions(all=True)
        if mount.fstype == "cgroup2" or (mount.fstype == "cgroup" and "memory" in mount.opts)
    )
    folder, file = mount.mountpoint, LIMIT_FILES[mount.fstype]
    script = f'mount -t tmpfs none {folder} && echo {mebibytes << 20} >{folder}/{file} && exec "$@"'
    return ("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh")


@pytest.mark.parametrize(
    ("library", "fault"), [("pystorm", "balloon"), ("polybolt", "balloon_in_a_threads_child")]
)
def test_a_bolt_over_max_memory_dies_alone_and_its_record_is_charged(
    run_host, given, library, fault
):
    lines = given(numbers(50))
    bolt = step(library, {"7": fault}, config={"mebibytes": 300}, max_memory="80MiB")
    host = run_host(chain(attempts(1), step=bolt, calm=step()))

    assert (dead(host), set(values(host))) == (["7"], set(lines) - {"7"})
    assert "of memory, over its `max_memory` of 80 MiB" in letters(host)[0]["error"]
    assert restarts(host, "calm") == 0


def test_by_default_a_bolt_is_killed_before_its_cgroup_is_full(run_host, given):
    lines = given(numbers(5))
    bolt = step(on={"3": "balloon"}, config={"mebibytes": 700})
    host = run_host(chain(attempts(1), step=bolt, calm=step()), wrapper=limited_to(500))

    assert (dead(host), set(values(host))) == (["3"], set(lines) - {"3"})
    why = r"held (\d+) MiB of memory, over its share of the cgroup's limit of 500 MiB"
    # An equal share is 141 MiB. It may have what the others leave.
    assert 200 < int(re.search(why, letters(host)[0]["error"])[1]) < 500
    assert restarts(host, "calm") == 0


def test_memory_that_forks_share_counts_once_and_a_mapped_file_not_at_all(start_host, given):
    given("a")
    sharer = step(on={"a": "share_memory"}, config={"mebibytes": 60}, max_memory="110MiB")
    # Its death shows that memory was read while the other bolt waited.
    witness = step(on={"a": "balloon_after_gate"}, config={"mebibytes": 300}, max_memory="60MiB")
    host = start_host(chain(witness=witness, step=sharer | {"inputs": ["in"]}))
    await_event(host, "shared")
    go(host)
    host.wait_for_log("witness.* over its `max_memory`")

    assert "110 MiB" not in host.log


def test_a_max_memory_that_the_cgroup_cannot_give_is_warned_of(run_host, given):
    given("a")
    host = run_host(chain(step=step(max_memory="1GiB")), wrapper=limited_to(500))
    assert "step: `max_memory` is not below the cgroup's limit of 500 MiB" in host.log
