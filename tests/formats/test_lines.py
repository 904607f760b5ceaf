"""JSON lines as the input of a spout with a schema: from a feed, or from its own file."""

import json

import pytest

from tests.e2e.topologies import rows
from tests.formats.samples import DEAD, PROTOS, USER, letter_errors, record, saved, user

READER = record("User", id="long", name=("string", "nobody"), raw=(["null", "bytes"], None))
LINES = '\ufeff{"id": 1, "raw": {"$bytes": "AP8="}}\r\n\r\nnull\r\n{"name": "b", "id": 2.0}'
VALUES = [
    {"id": 1, "name": "nobody", "raw": "AP8="},
    None,
    {"id": 2, "name": "b", "raw": None},
]
FEED = ("--local", "--feed", "users=in.jsonl")


def topology(folder, lines, **spout):
    (folder / "in.jsonl").write_text(lines, newline="")
    if "file" not in spout:
        spout["kafka"] = {"topics": ["users"]}
    sink = {"inputs": ["in"], "file": {"path": "out.jsonl"}}
    return {"name": "test", "spouts": {"in": spout}, "sinks": {"out": sink}}


@pytest.mark.parametrize("framing", ["none", "confluent", "linkedin"])
def test_a_feed_encodes_its_lines_and_needs_no_registry(stand_in, run_host, tmp_path, framing):
    settings = {"schema": saved(tmp_path, READER), "framing": framing}
    if framing != "none":
        settings["registry"] = stand_in.url
    plan = topology(tmp_path, LINES, format={"avro": settings})
    copy = {"topic": "copies", "value": "value"}
    plan["sinks"]["copy"] = {"inputs": "in", "kafka": copy, "format": {"avro": settings}}

    host = run_host(plan, *FEED)

    assert [row["value"] for row in rows(host)] == VALUES
    assert host.summary["sinks"]["copy"]["written"] == len(VALUES)
    assert stand_in.requests == []


def test_with_only_a_registry_a_feed_takes_its_latest_schemas(apicurio, run_host, tmp_path):
    apicurio.add("users-value", USER)
    apicurio.add("users-value", READER)
    apicurio.add("users-key", '"long"')
    lines = [{"key": 1, "value": user(1)}, {"key": 2, "value": None}, user(3)]
    formats = {key: {"avro": {"registry": apicurio.url}} for key in ("format", "key_format")}
    spout = {"outputs": ["key", "value.id"], "where": {"key": {"not": 9}}, **formats}

    host = run_host(topology(tmp_path, "\n".join(map(json.dumps, lines)), **spout), *FEED)

    assert rows(host) == [{"key": 1, "id": 1}, {"key": 2, "id": None}, {"key": None, "id": 3}]
    assert apicurio.versions("users-value") == [1, 2]


def test_a_line_that_does_not_fit_stops_a_feed_and_is_named(run_host, tmp_path):
    by_file = {"avro": {"schema": saved(tmp_path, READER)}}

    host = run_host(topology(tmp_path, '{"id": 1}\n\n{"di": 2}', format=by_file), *FEED, code=1)

    assert "in.jsonl line 3: cannot encode the value: at `di`: the schema has no such" in host.log


def test_a_file_spout_holds_its_lines_to_the_schema(run_host, tmp_path):
    spout = {"file": {"path": "in.jsonl"}, "dead_letters": DEAD}
    by_file = {"avro": {"schema": saved(tmp_path, READER)}}

    host = run_host(topology(tmp_path, LINES + "\n{}\nObj\x01", format=by_file, **spout))

    assert [row["value"] for row in rows(host)] == VALUES
    dead = letter_errors(host)
    assert "at `id`: it is missing" in dead[4]
    assert "a file spout reads JSON lines" in dead[5]


def test_protobuf_and_framed_json_are_fed_too(run_host, tmp_path):
    formats = {
        "key_format": {"json": {"framing": "confluent"}},
        "format": {"protobuf": {"file": PROTOS / "shop/money.proto", "framing": "confluent"}},
    }
    line = '{"key": {"id": 1}, "value": {"cents": 5}}'

    host = run_host(topology(tmp_path, line, outputs=["key.id", "value"], **formats), *FEED)

    assert rows(host) == [{"id": 1, "value": {"currency": "", "cents": 5}}]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_feed_an_input_and_a_schema_may_be_in_utf_16(run_host, tmp_path, encoding):
    (tmp_path / "user.avsc").write_text("\ufeff" + json.dumps(READER), encoding)
    avro = {"avro": {"schema": "user.avsc"}}
    fed = topology(tmp_path, "", format=avro)
    read = topology(tmp_path, "", format=avro, file={"path": "in.jsonl"})
    (tmp_path / "in.jsonl").write_text(LINES, encoding)

    run_host(fed, *FEED)

    assert [row["value"] for row in rows(run_host(read))] == VALUES * 2


def test_lines_that_end_in_cr_alone_are_one_record_and_the_log_says_so(run_host, tmp_path):
    host = run_host(topology(tmp_path, "one\rtwo\r", file={"path": "in.jsonl"}))

    assert rows(host) == [{"value": "one\rtwo"}]
    assert "in.jsonl is read as one record: its lines end in CR, not LF" in host.log


@pytest.mark.parametrize(
    "digits", [{}, {"precision": "9"}, {"precision": 9.0}, {"precision": 2, "scale": 3}]
)
def test_a_faulty_decimal_in_a_schemas_file_is_not_taken_for_bytes(run_host, tmp_path, digits):
    schema = record("Sale", price=["null", {"type": "bytes", "logicalType": "decimal", **digits}])
    plan = topology(tmp_path, "", format={"avro": {"schema": saved(tmp_path, schema)}})

    assert "with an integer `precision`" in run_host(plan, command="check", code=2).log
