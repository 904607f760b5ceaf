//! From records to tuples, by a spout's settings as a topology file gives them.
#![cfg(test)]

use std::path::Path;

use polybolt_config::testing::{id_of, topology};
use polybolt_core::value::samples::{seeded, shown};
use polybolt_core::{AssignmentId, Origin, Records, Time};
use polybolt_formats::decode::*;
use polybolt_formats::record::{Headers, Record};
use proptest::prelude::*;
use serde_json::{Value as Json, json};

fn batcher(settings: &str) -> Batcher {
    let text = format!(
        "spouts:
  in: {{kafka: {{topics: [t]}}, {settings}}}"
    );
    let topology = topology(&text, Path::new("/"));
    topology.batcher(id_of(&topology, "in")).unwrap()
}

fn decode_with(batcher: &mut Batcher, records: &[Record<'_>]) -> Records {
    batcher.begin(Time(7000));
    for (offset, record) in (0..).zip(records) {
        batcher.add(Origin { assignment: AssignmentId(0), offset, timestamp_ms: 0 }, record);
    }
    batcher.finish(Vec::new())
}

fn valued(value: &[u8]) -> Record<'_> {
    Record { value: Some(value), ..Record::default() }
}

fn tuples_of(settings: &str, records: &[Record<'_>]) -> Vec<String> {
    let decoded = decode_with(&mut batcher(settings), records);
    assert!(decoded.undecodable.is_empty(), "{:?}", decoded.undecodable);
    decoded.tuples.iter().map(shown).collect()
}

fn error_of(settings: &str, record: Record<'_>) -> String {
    let mut decoded = decode_with(&mut batcher(settings), &[record]);
    assert!(decoded.tuples.is_empty());
    decoded.undecodable.remove(0).error
}

/// The indexes of the values that `where` keeps.
fn kept(format: &str, conditions: &str, values: &[&str]) -> Vec<i64> {
    let records: Vec<_> = values.iter().map(|value| valued(value.as_bytes())).collect();
    let settings = format!("format: {format}, where: {conditions}");
    let decoded = decode_with(&mut batcher(&settings), &records);
    assert_eq!(decoded.skipped as usize + decoded.origins.len(), values.len());
    decoded.origins.iter().map(|origin| origin.offset).collect()
}

#[test]
fn every_part_of_a_record_can_be_picked() {
    let mut headers = Vec::new();
    for (name, value) in
        [("z", Some(&b"old"[..])), ("a", None), ("z", Some(b"\xff")), ("m", Some(b""))]
    {
        Headers::push(&mut headers, name, value);
    }
    let (key, headers) = (Some(&b"k"[..]), Headers(&headers));
    let record = Record {
        topic: "t",
        partition: 2,
        offset: 3,
        timestamp_ms: 4,
        key,
        headers,
        ..valued(b"v")
    };
    let outputs =
        "outputs: [value, key, topic, partition, offset, timestamp, attempt, received_at, headers]";

    let expected = r#"["v","k","t",2,3,4,1,7,{"a":null,"z":{"$bytes":"/w=="},"m":{"$bytes":""}}]"#;
    assert_eq!(tuples_of(outputs, &[record]), [expected]);
    let all =
        r#"[[["z",{"$bytes":"b2xk"}],["a",null],["z",{"$bytes":"/w=="}],["m",{"$bytes":""}]]]"#;
    assert_eq!(tuples_of("outputs: [header_list]", &[record]), [all]);
}

#[test]
fn a_tombstone_is_nil_and_an_empty_value_is_not() {
    let records = [Record::default(), valued(b"")];
    assert_eq!(tuples_of("format: text", &records), ["[null]", r#"[""]"#]);
    assert_eq!(tuples_of("format: bytes", &records), ["[null]", r#"[{"$bytes":""}]"#]);
    let parts = "format: json, outputs: [value, value.a]";
    let records = [valued(br#"{"a":1}"#), Record::default()];
    assert_eq!(tuples_of(parts, &records), [r#"[{"a":1},1]"#, "[null,null]"]);
    assert!(error_of("format: json", valued(b"")).contains("invalid JSON"));
}

#[test]
fn bad_utf8_is_an_error_only_where_it_is_picked() {
    let record = Record { key: Some(b"\xbe"), ..valued(b"\xbe") };
    assert_eq!(error_of("outputs: [key]", record), "the key is not valid UTF-8");
    assert_eq!(error_of("outputs: [value]", record), "the value is not valid UTF-8");
    assert_eq!(tuples_of("outputs: [offset], where: {key: {exists: true}}", &[record]), ["[0]"]);
}

#[test]
fn invalid_json_is_refused_even_where_nothing_is_picked() {
    let deep = format!(r#"{{"a":1,"b":{}{}}}"#, "[".repeat(9999), "]".repeat(9999));
    let texts: [&[u8]; 5] = [
        br#"{"a":1,"b":[1,]}"#,
        br#"{"a":1} x"#,
        br#"{"a":1"#,
        b"{\"a\":1,\"b\":\"\xbe\"}",
        deep.as_bytes(),
    ];
    for text in texts {
        for outputs in ["[value.a]", "[offset]", "[value]"] {
            let error = error_of(&format!("format: json, outputs: {outputs}"), valued(text));
            assert!(error.starts_with("cannot decode the value: "), "{error}");
        }
    }
}

#[test]
fn a_number_keeps_its_digits() {
    let text = r#"{"a":90071992547409.93,"b":18446744073709551616,"c":19.90}"#;
    let settings = "format: json, outputs: [value, value.a, value.b, value.c]";
    let expected = format!("[{text},90071992547409.93,18446744073709551616,19.90]");
    assert_eq!(tuples_of(settings, &[valued(text.as_bytes())]), [expected]);
}

#[test]
fn the_last_of_two_equal_keys_wins_whole() {
    let record = valued(br#"{"a":{"b":1},"\u0061":{"c":2}}"#);
    assert_eq!(tuples_of("format: json, outputs: [value.a.b, value.a.c]", &[record]), ["[null,2]"]);
    assert_eq!(tuples_of("format: json", &[record]), [r#"[{"a":{"c":2}}]"#]);
}

#[test]
fn a_byte_order_mark_before_json_is_passed_over() {
    let json = Some("\u{feff}{\"id\":1}".as_bytes());
    let record = Record { key: json, value: json, ..Record::default() };
    assert_eq!(tuples_of("format: json", &[record]), [r#"[{"id":1}]"#]);
    let picks = "format: json, key_format: json, where: {value.id: 1}, outputs: [key, value.id]";
    assert_eq!(tuples_of(picks, &[record]), [r#"[{"id":1},1]"#]);
}

#[test]
fn a_record_that_no_pick_can_reach_into_cannot_be_decoded() {
    let refused = [
        ("outputs: [value.id]", r#" [{"id":1}]"#, "a list, and the spout picks from a map"),
        ("outputs: [value.id]", r#""{\"id\":1}""#, "a string that holds JSON"),
        ("where: {value.id: 1}", "7", "a number"),
        ("outputs: ['value[0]']", "{}", "a map, and the spout picks from a list"),
    ];
    for (picks, text, what) in refused {
        let error = error_of(&format!("format: json, {picks}"), valued(text.as_bytes()));
        assert!(error.starts_with(&format!("cannot decode the value: it is {what}")), "{error}");
    }
    let either = "format: json, outputs: [value.id, 'value[0]']";
    assert_eq!(tuples_of(either, &[valued(b"[1]"), valued(b"null")]), ["[null,1]", "[null,null]"]);
}

#[test]
fn where_compares_every_digit_of_a_number() {
    let values =
        ["90071992547409.93", "90071992547409.94", "19.990", "1.999e1", "NaN", r#""19.99""#];
    let values = values.map(|number| format!(r#"{{"n":{number}}}"#));
    let values = values.each_ref().map(String::as_str);
    assert_eq!(kept("json", "{value.n: 90071992547409.93}", &values), [0]);
    assert_eq!(kept("json", "{value.n: 19.99}", &values), [2, 3]);
}

#[test]
fn where_compares_as_keys_are_equal() {
    let values =
        [r#"{"n":1}"#, r#"{"n":1.0}"#, r#"{"n":"1"}"#, r#"{"n":true}"#, r#"{"n":1.5}"#, "{}"];
    assert_eq!(kept("json", "{value.n: [1]}", &values), [0, 1]);
    assert_eq!(kept("json", "{value.n: ['1', 1.5]}", &values), [2, 4]);
    assert_eq!(kept("json", "{value.n: [true, null]}", &values), [3, 5]);
    assert_eq!(kept("json", "{value.n: {not: [1]}}", &values), [2, 3, 4, 5]);
    assert_eq!(kept("json", "{value.n: {exists: false}}", &values), [5]);
    assert_eq!(kept("json", "{value.n: {matches: '1'}}", &values), [2]);
    assert_eq!(kept("json", "{value.s: [é]}", &[r#"{"s":"\u00e9"}"#, r#"{"s":"e"}"#]), [0]);
}

#[test]
fn a_test_of_the_whole_value_runs_before_decoding() {
    assert_eq!(kept("json", "{value: {matches: '^\\{'}}", &["not json", "{}"]), [1]);
    assert_eq!(kept("text", "{value: [b, a]}", &["a", "ab", "b"]), [0, 2]);
}

#[test]
fn raw_records_are_kept_only_for_dead_letters() {
    let records = [valued(b"good"), valued(b"\xbe")];
    assert!(decode_with(&mut batcher("format: text"), &records).raws.is_empty());

    let decoded = decode_with(&mut batcher("dead_letters: {file: {path: dead}}"), &records);
    assert_eq!(Vec::from_iter(decoded.raws.iter().map(Record::unpack)), [Some(records[0])]);
    assert_eq!(Record::unpack(&decoded.undecodable[0].raw), Some(records[1]));

    let decoded = decode_with(&mut batcher("on_decode_error: skip"), &records);
    assert_eq!((decoded.tuples.len(), decoded.skipped, decoded.undecodable.len()), (1, 1, 0));
}

fn any_json() -> impl Strategy<Value = Json> {
    let scalar = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        any::<i64>().prop_map(Json::from),
        "(?s).{0,6}".prop_map(Json::from),
    ];
    scalar.prop_recursive(4, 30, 3, |inner| {
        let entries = prop::collection::btree_map("[abc]", inner.clone(), 0..4);
        prop_oneof![
            1 => prop::collection::vec(inner, 0..4).prop_map(Json::from),
            3 => entries.prop_map(|entries| Json::Object(entries.into_iter().collect())),
        ]
    })
}

fn any_object() -> impl Strategy<Value = Json> {
    any_json().prop_map(|value| if value.is_object() { value } else { json!({"a": value}) })
}

const PATHS: &str =
    "format: json, outputs: [{p: value.a}, {q: value.a.b}, {r: 'value.b[1]'}, {s: value.a.b.c}]";

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn picks_agree_with_a_whole_parse(values in prop::collection::vec(any_object(), 1..8)) {
        let texts: Vec<_> = values.iter().map(|value| format!("{value:#}")).collect();
        let records: Vec<_> = texts.iter().map(|text| valued(text.as_bytes())).collect();

        let found = tuples_of(PATHS, &records);

        let pick = |v: &Json| json!([v["a"], v["a"]["b"], v["b"][1], v["a"]["b"]["c"]]).to_string();
        prop_assert_eq!(found, Vec::from_iter(values.iter().map(pick)));
    }

    #[test]
    fn damaged_json_is_decoded_only_if_it_is_still_json(
        value in any_object(),
        place in any::<prop::sample::Index>(),
        byte in prop::sample::select(&b"{}[],:\" x\xff"[..]),
    ) {
        let mut text = value.to_string().into_bytes();
        *place.get_mut(&mut text) = byte;

        let decoded = decode_with(&mut batcher(PATHS), &[valued(&text)]);

        prop_assert_eq!(decoded.tuples.len() == 1, serde_json::from_slice::<Json>(&text).is_ok());
    }
}

#[test]
fn a_record_that_lacks_what_a_sink_deletes_by_is_not_taken_for_a_tombstone() {
    let text = "spouts:
  in: {kafka: {topics: [t]}, format: json, outputs: [key, value.n, value.after.id]}
sinks:
  out: {inputs: [in], sql: {url: 'sqlite:db', table: t, key: key, delete_when: {id: [null]}}}";
    let topology = topology(text, Path::new("/"));
    let mut batcher = topology.batcher(id_of(&topology, "in")).unwrap();
    let values = [
        r#"{"after": {"id": 1}}"#,
        r#"{"after": {"id": null}}"#,
        r#"{"after": null}"#,
        r#"{"after": {"ID": 1}}"#,
        r#"{"n": 1, "payload": {"after": {"id": 1}}}"#,
    ];
    let records = values.map(|value| valued(value.as_bytes()));
    let decoded = decode_with(&mut batcher, &[&records[..], &[Record::default()]].concat());
    assert_eq!(Vec::from_iter(decoded.undecodable.iter().map(|it| it.origin.offset)), [3, 4]);
    assert_eq!(decoded.tuples.len(), 4);
}

#[test]
fn a_tables_record_whose_value_misses_where_is_a_tombstone() {
    let text = "spouts:
  in: {kafka: {topics: [t]}, format: json, outputs: [key], where: {value.on: true, key: [a, b, c]}}
  other: {kafka: {topics: [o]}}
bolts:
  joined:
    inputs: [{from: other, grouping: {fields: [value]}}, {from: in, grouping: {fields: [key]}}]
    join: {table: in}";
    let topology = topology(text, Path::new("/"));
    let mut batcher = topology.batcher(id_of(&topology, "in")).unwrap();
    let (on, off) = (Some(&br#"{"on": true}"#[..]), Some(&br#"{"on": false}"#[..]));
    let records = [("a", on), ("b", off), ("c", None), ("d", off), ("d", None)]
        .map(|(key, value)| Record { key: Some(key.as_bytes()), value, ..Record::default() });

    let decoded = decode_with(&mut batcher, &records);

    let tuples = Vec::from_iter(decoded.tuples.iter().map(shown));
    assert_eq!(tuples, [r#"["a"]"#, r#"["b"]"#, r#"["c"]"#]);
    assert_eq!((decoded.tombstones, decoded.skipped), (vec![1, 2], 2));
}
