//! `format: {debezium: …}`, and what it makes of a SQL sink.

use polybolt_formats::Format;

use super::*;
use crate::SinkConfig;

fn replica(spout: &str, sql: &str) -> String {
    format!(
        "name: t
spouts:
  in: {{kafka: {{topics: [t]}}, {spout}}}
sinks:
  out: {{inputs: [in], sql: {{url: 'sqlite:db', table: t, {sql}}}}}"
    )
}

#[test]
fn a_sink_applies_only_a_field_of_change_events_and_keeps_their_order() {
    let cases = [
        ("format: {debezium: json}", true),
        ("format: {debezium: json}, outputs: [key, value]", false),
        ("format: json, outputs: [key, {change: value}]", false),
    ];
    for (spout, is_replica) in cases {
        let topology = checked(&replica(spout, ""));
        let Connector::Sink(SinkConfig::Sql(sql)) = connector(&topology, "out") else { panic!() };
        assert_eq!(sql.is_replica, is_replica, "{spout}");
        assert_eq!(named(&topology.plan, "out").keeps_order, is_replica, "{spout}");
    }
}

#[test]
fn keys_are_read_through_the_registry_of_the_values() {
    let topology = checked(&replica("format: {debezium: {avro: {registry: 'http://r'}}}", ""));
    let Connector::Source(source) = connector(&topology, "in") else { panic!() };
    let formats = &source.decoding.formats;
    assert!(matches!(formats.key, Format::Schema(_)));
    assert_eq!(formats.key.registry().unwrap().urls, ["http://r"]);
}

#[test]
fn settings_that_do_not_suit_change_events_are_refused() {
    let events = "format: {debezium: json}";
    refused(&replica("format: {debezium: text}", ""), "`debezium` cannot be `text`");
    refused(&replica("format: {debezium: avro}", ""), "`avro` needs a schema");
    refused(&replica("key_format: {debezium: json}", ""), "is for a spout's `format`");
    refused(&replica(&format!("{events}, outputs: [{{change: value}}]"), ""), "`key` and `change`");
    refused(&replica(events, "key: id, delete_when: {op: d}"), "takes no `delete_when`");
    refused(&replica("format: json", "decimals: text"), "`decimals` is for a sink that applies");
}
