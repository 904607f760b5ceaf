"""What ordinary bolts, aggregators and states see of a batch. A file spout needs no broker."""

from collections import defaultdict
from pathlib import Path

import pytest

from tests.host.topologies import attempts, both_dialects, chain, dead, numbers, rows, step, values

FIELDS = ["value", "received_at"]
RECORDS = numbers(1000)


def part(name, **settings):
    command = ["python3", Path(__file__).with_name("parts.py")]
    return {"command": command, "env": {"CLASS": name}, "outputs": FIELDS, **settings}


def state(source, **settings):
    inputs = [{"from": source, "grouping": {"fields": ["value"]}}]
    return part("Keep", state={"shards": 3}, parallelism=2, inputs=inputs, **settings)


def batched(spout=None, staging_bytes="1MiB", **bolts):
    topology = chain({"outputs": FIELDS, **(spout or {})}, **bolts)
    settings = {"batch_size": 250, "interval": "1h", "staging_bytes": staging_bytes}
    return topology | {"exactly_once": settings}


@pytest.fixture(autouse=True)
def records(tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(RECORDS))


@pytest.mark.parametrize("staging_bytes", ["1MiB", "1KiB"], ids=["in memory", "on disk"])
def test_states_commit_in_turn_and_a_failed_shard_alone_gets_the_same_share_again(
    run_host, staging_bytes
):
    topology = batched(
        {"retry": {"attempts": 1}},
        staging_bytes,
        gather=part("Gather", parallelism=3),
        first=state("gather"),
        second=state("first", config={"fails_at": 2}),
    )

    host = run_host(topology)

    assert sorted(values(host), key=int) == RECORDS
    diary = rows(host, "diary.jsonl")
    commits = [(it["txid"], it["attempt"], it["by"]) for it in diary if it["by"] != "gather"]
    assert commits == sorted(commits)
    assert {commit[:2] for commit in commits} >= {(1, 1), (2, 1), (2, 2)}
    shares = defaultdict(list)
    for entry in diary:
        assert all(received_at == entry["time"] for _, received_at in entry["values"])
        shares[entry["txid"], entry["by"], entry["place"]].append(entry["values"])
    # The end of the input may come in a batch of its own.
    assert len([key for key in shares if key[0] <= 4]) == 4 * 3 * 3
    assert all(share == seen[0] for seen in shares.values() for share in seen)
    assert [key for key, seen in shares.items() if len(seen) > 1] == [(2, "second", 1)]


@both_dialects
def test_a_bolt_that_fails_and_crashes_leaves_out_only_its_bad_records(run_host, library):
    faulty = step(library, {"300": "error", "900": "exit"}, parallelism=2, outputs=FIELDS)

    host = run_host(batched(attempts(2), step=faulty, keep=state("step")))

    assert dead(host) == ["300", "900"]
    kept = [(it["txid"], int(n)) for it in rows(host, "diary.jsonl") for n, _ in it["values"]]
    assert sorted(kept) == [(n // 250 + 1, n) for n in range(1000) if n not in (300, 900)]


def test_a_stage_that_cannot_go_to_disk_stops_the_run_before_its_commit(run_host, tmp_path):
    topology = batched(staging_bytes="1KiB", keep=state("in"))

    host = run_host(topology, code=1, env={"TMPDIR": str(tmp_path / "absent")})

    assert "pass `staging_bytes` and cannot be kept in" in host.log
    assert rows(host, "diary.jsonl") == []
