"""The file spout and the file sink."""

import json
import os

import pytest

from tests.host.topologies import (
    DEAD,
    await_rows,
    chain,
    letters,
    numbers,
    rows,
    sink,
    spout_totals,
    step,
    values,
)

# A private mount namespace with a small disk, most of it taken by a file that a test can delete.
SMALL_DISK = (
    *("unshare", "--map-root-user", "--mount", "sh", "-c"),
    'mount -t tmpfs -o size=1m tmpfs disk && head -c 1000k /dev/zero >disk/ballast && exec "$@"',
    "sh",
)


@pytest.mark.parametrize(
    "saved",
    [b"1\n2\n", b"1\n2", b"\xef\xbb\xbf1\r\n2\r\n", b"\n1\n\n\r\n2\n\n"],
    ids=["clean", "no last newline", "BOM and CRLF", "blank lines"],
)
@pytest.mark.parametrize(("form", "expected"), [("text", ["1", "2"]), ("json", [1, 2])])
def test_a_file_as_editors_save_it_reads_like_a_clean_one(
    run_host, tmp_path, saved, form, expected
):
    (tmp_path / "in.txt").write_bytes(saved)
    assert values(run_host(chain({"format": form}))) == expected


def test_an_empty_file_is_an_orderly_run(run_host, given):
    given([])
    assert spout_totals(run_host(chain(step=step())), "read") == (0,)


def test_standard_input_is_read_as_it_comes_and_its_end_ends_the_run(start_endless):
    host = start_endless(chain(), ["a"])
    await_rows(host, 1)
    host.process.stdin.write(b"b\n")
    host.process.stdin.close()
    assert values(host.finish()) == ["a", "b"]


def test_paths_are_relative_to_the_topology_file(run_host, tmp_path):
    folder = tmp_path / "elsewhere"
    folder.mkdir()
    (folder / "in.txt").write_text("a\n")
    (folder / "topology.yaml").write_text(json.dumps(chain()))
    assert values(run_host(folder / "topology.yaml"), "elsewhere/out.jsonl") == ["a"]


def test_outputs_pick_parts_and_where_skips_records(run_host, given):
    given(['{"kind": "a", "user": {"id": 7}}', '{"kind": "b"}', '{"kind": "a"}'])
    outputs = ["value.user.id", {"sort": "value.kind"}, "attempt"]
    host = run_host(chain({"format": "json", "outputs": outputs, "where": {"value.kind": ["a"]}}))
    assert rows(host) == [{"id": n, "sort": "a", "attempt": 1} for n in (7, None)]
    assert spout_totals(host, "read", "skipped") == (3, 1)


@pytest.mark.parametrize(("form", "bad"), [("text", b"\xbe"), ("json", b"{oops")])
def test_an_undecodable_record_is_a_dead_letter_or_skipped_or_exit_1(run_host, tmp_path, form, bad):
    (tmp_path / "in.txt").write_bytes(b"1\n" + bad + b"\n2\n")
    host = run_host(chain({"format": form, "dead_letters": DEAD}))
    assert (len(letters(host)), spout_totals(host, "acked", "dead")) == (1, (2, 1))
    host = run_host(chain({"format": form, "on_decode_error": "skip"}))
    assert spout_totals(host, "skipped", "dead") == (1, 0)
    assert "dead_letters" in run_host(chain({"format": form}), code=1).log


def test_each_run_reads_the_whole_file_and_appends_after_the_last_whole_line(
    run_host, given, tmp_path
):
    given(["a"])
    run_host(chain())
    with (tmp_path / "out.jsonl").open("a") as out:
        out.write('{"value": "cut sho')
    assert values(run_host(chain())) == ["a", "a"]
    assert (tmp_path / "out.jsonl.unfinished").read_text() == '{"value": "cut sho\n'


def test_a_whole_last_line_with_no_line_end_is_kept(run_host, given, tmp_path):
    given(["a"])
    (tmp_path / "out.jsonl").write_text('{"value": "mine"}')
    assert sorted(values(run_host(chain()))) == ["a", "mine"]


def test_a_summary_replaces_an_earlier_one_and_nothing_else(run_host, given, tmp_path):
    def redrive(summary, code=0):
        topology = chain({"dead_letters": DEAD})
        return run_host(topology, "--summary", summary, command="redrive", code=code)

    given(["a"])
    before = (tmp_path / "in.txt").read_text()
    assert "something other than a summary" in redrive("in.txt", code=2).log
    assert (tmp_path / "in.txt").read_text() == before

    for _ in range(2):
        redrive("summary.json")
        assert json.loads((tmp_path / "summary.json").read_text())["spouts"]["in"]["read"] == 0

    log = redrive("/dev/stderr").log
    assert "INFO" in log
    assert '"spouts"' in log


def test_only_what_a_dead_host_left_is_cleared_from_the_runtime_folder(run_host, given, tmp_path):
    given(["a"])
    folder = tmp_path / "shop"
    own = [folder / "host-names/1", folder / "host-1-backup/notes", folder / "host-1-backup/2"]
    left = folder / "host-7-AbCdEf/8"
    for path in [*own, left]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("" if path == left else "mine")

    run_host(chain() | {"name": "shop"}, env={"POLYBOLT_RUNTIME_DIR": "."})

    assert [path.read_text() for path in own] == ["mine"] * 3
    assert not left.parent.exists()


def test_a_sink_that_cannot_be_opened_is_named(start_host, given):
    given(["a"])
    host = start_host(chain() | {"sinks": {"out": sink("in", "in.txt/out.jsonl")}})
    assert host.wait() in (1, 2)
    assert "in.txt/out.jsonl" in host.log


def test_a_full_disk_is_an_outage_that_loses_and_charges_nothing(start_host, given, tmp_path):
    lines = given(numbers(10_000))
    (tmp_path / "disk").mkdir()
    topology = chain({"retry": {"attempts": 1}, "dead_letters": DEAD})
    host = start_host(
        topology | {"sinks": {"out": sink("in", "disk/out.jsonl")}}, wrapper=SMALL_DISK
    )
    host.wait_for_log("No space left")
    disk = f"/proc/{host.pid}/root{tmp_path}/disk"
    with open(f"{disk}/out.jsonl") as written:  # Kept open, since the disk goes with the host.
        os.unlink(f"{disk}/ballast")
        host.finish()
        assert [json.loads(line)["value"] for line in written] == lines
    assert spout_totals(host, "acked", "failed", "dead") == (10_000, 0, 0)
