"""Values and headers on their way from a spout to a sink, and `where` on a schema's numbers."""

import json
from decimal import Decimal

import pytest

from tests.e2e.topologies import pipeline, relay, rows
from tests.formats.samples import avro, messages, record, saved
from tests.support import Record

HEADERS = [("tag", b"red"), ("other", None), ("tag", b"blue")]
PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 3}
STATE = {"type": "enum", "name": "State", "symbols": ["OPEN", "PAID"]}
ORDER = record("Order", id="long", price=PRICE, rough="float", fine="double", state=STATE)


def relayed(kafka, run_host, sent, sink, **settings):
    source, target = kafka.new_topic(), kafka.new_topic()
    kafka.produce(source, [sent])
    topology = pipeline(kafka, source, **settings)
    out = topology["sinks"]["out"]
    del out["file"]
    out["kafka"] = {"topic": target, "value": "value", **sink}
    run_host(topology, "--until-end")
    [message] = kafka.consume(target)
    return message


@pytest.mark.parametrize(
    ("pick", "bolt"), [("headers", None), ("header_list", None), ("header_list", relay())]
)
def test_repeated_headers_are_relayed(kafka, run_host, pick, bolt):
    sent, sink = Record("v", headers=HEADERS), {"headers": pick}
    message = relayed(kafka, run_host, sent, sink, outputs=["value", pick], bolt=bolt)
    assert message.headers() == HEADERS


def test_json_for_others_has_none_of_the_wires_forms(kafka, run_host):
    sent = Record('{"missing": NaN, "far": [Infinity]}')
    message = relayed(kafka, run_host, sent, {}, format="json", bolt=relay())
    assert json.loads(message.value()) == {"missing": None, "far": ["Infinity"]}


def test_nor_has_a_file(kafka, run_host):
    topic = kafka.new_topic()
    kafka.produce(topic, ['{"missing": NaN, "far": [Infinity]}'])
    host = run_host(pipeline(kafka, topic, format="json", bolt=relay()), "--until-end")
    assert rows(host) == [{"value": {"missing": None, "far": ["Infinity"]}}]


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ({"value.price": 19.99}, [0]),
        ({"value.price": "19.99"}, [0]),
        ({"value.price": {"not": 20}}, [0]),
        ({"value.rough": 19.99}, [0]),
        ({"value.fine": 19.99}, [0]),
    ],
    ids=str,
)
def test_where_finds_a_price_of_any_avro_type(run_host, kafka, tmp_path, where, kept):
    topic, nearest_single = kafka.new_topic(), 19.989999771118164
    orders = [
        {"id": 0, "price": Decimal("19.99"), "rough": 19.99, "fine": 19.99, "state": "PAID"},
        {"id": 1, "price": Decimal(20), "rough": 20.0, "fine": nearest_single, "state": "PAID"},
    ]
    kafka.produce(topic, [avro(ORDER, order) for order in orders])
    form = {"avro": {"schema": saved(tmp_path, ORDER)}}
    topology = pipeline(kafka, topic, format=form, where=where, outputs=["value.id"])
    assert [row["id"] for row in rows(run_host(topology, "--until-end"))] == kept


def test_where_finds_a_protobuf_float(run_host, kafka, tmp_path):
    (tmp_path / "o.proto").write_text('syntax = "proto3"; message O { float price = 1; }')
    order, topic = messages(tmp_path, tmp_path, "o.proto")["O"], kafka.new_topic()
    kafka.produce(topic, [order(price=price).SerializeToString() for price in (20, 19.99)])
    form, where = {"protobuf": {"file": "o.proto"}}, {"value.price": 19.99}
    topology = pipeline(kafka, topic, format=form, where=where, outputs=["offset"])
    assert rows(run_host(topology, "--until-end")) == [{"offset": 1}]


@pytest.mark.parametrize(
    ("where", "error"),
    [
        ({"value.id": "7"}, "`value.id` is never the text `7`"),
        ({"value.id": {"not": 1.5}}, "`value.id` is never the number 1.5"),
        ({"value.id": {"matches": "7"}}, "`value.id` is never text"),
        ({"value.state": ["OPEN", "paid"]}, "it is always one of OPEN, PAID"),
        ({"value.prise": 1}, "it is always nil"),
    ],
    ids=str,
)
def test_a_test_that_the_schema_rules_out_is_an_error(run_host, tmp_path, where, error):
    form = {"avro": {"schema": saved(tmp_path, ORDER)}}
    spout = {"kafka": {"topics": ["t"]}, "format": form, "where": where}
    sinks = {"out": {"inputs": "in", "file": {"path": "-"}}}
    host = run_host({"name": "t", "spouts": {"in": spout}, "sinks": sinks}, command="check", code=2)
    assert error in host.log
