use std::sync::Arc;

use polybolt_core::value::check;
use polybolt_core::value::samples::{any_value, packed, seeded, shown, written};
use proptest::prelude::*;

use super::*;
use crate::{Hints, Selection};

const NODE: &str = r#"{"type": "record", "name": "Node", "fields": [
    {"name": "next", "type": ["null", "Node"]}]}"#;
const EVERYTHING: &str = r#"{"type": "record", "name": "All", "namespace": "db-1.shop", "fields": [
    {"name": "flag", "type": "boolean"},
    {"name": "count", "type": ["null", "int", "double", "string"]},
    {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 60, "scale": 2}},
    {"name": "kind", "type": {"type": "enum", "name": "Kind", "symbols": ["A", "B"]}},
    {"name": "tags", "type": {"type": "map", "values": {"type": "array", "items": "Kind"}}},
    {"name": "more", "type": ["null", "All"]}]}"#;

fn schema(text: &str) -> Arc<Schema> {
    Arc::new(Schema::parse(text, &[]).unwrap())
}

fn record(fields: &str) -> String {
    format!(r#"{{"type": "record", "name": "R", "fields": [{fields}]}}"#)
}

fn encode(text: &str, value: &str) -> Result<Vec<u8>, String> {
    let mut out = Vec::new();
    schema(text)
        .write(&packed(value), Hints::default(), &mut out)
        .map(|()| out)
        .map_err(|why| why.to_string())
}

fn decode_with(reader: &DatumReader, datum: &[u8]) -> Result<String, String> {
    let mut out = Vec::new();
    reader.read(datum, &mut out).map_err(|why| why.to_string())?;
    assert_eq!(check(&out), Ok(&[][..]));
    Ok(shown(&out))
}

fn decode(text: &str, datum: &[u8]) -> Result<String, String> {
    decode_with(&DatumReader::new(schema(text), None, Selection::whole()), datum)
}

fn skip(text: &str, datum: &[u8]) -> Result<String, String> {
    let wrapped = schema(&record(&format!(r#"{{"name": "x", "type": {text}}}"#)));
    decode_with(&DatumReader::new(wrapped, None, &Selection::default()), datum)
}

fn evolve(writer: &str, reader: &str, value: &str) -> Result<String, String> {
    let reader = DatumReader::new(schema(writer), Some(&schema(reader)), Selection::whole());
    decode_with(&reader, &encode(writer, value).unwrap())
}

#[test]
fn the_specifications_own_examples_are_read_and_written() {
    let pair = record(r#"{"name": "a", "type": "long"}, {"name": "b", "type": "string"}"#);
    for (schema, value, datum) in [
        (r#""long""#, "-64", &b"\x7f"[..]),
        (r#""long""#, "64", b"\x80\x01"),
        (&pair, r#"{"a":27,"b":"foo"}"#, b"\x36\x06foo"),
        (r#"{"type": "array", "items": "long"}"#, "[3,27]", b"\x04\x06\x36\x00"),
        (r#"["null", "string"]"#, r#""a""#, b"\x02\x02a"),
    ] {
        assert_eq!(decode(schema, datum).unwrap(), value);
        assert_eq!(encode(schema, value).unwrap(), datum);
    }
}

#[test]
fn blocks_may_be_many_and_may_give_their_size() {
    let (list, datum) = (r#"{"type": "array", "items": "long"}"#, b"\x03\x04\x02\x04\x02\x06\x00");
    assert_eq!(decode(list, datum).unwrap(), "[1,2,3]");
    assert_eq!(skip(list, datum).unwrap(), "{}");
}

#[test]
fn decimals_are_exact_text_both_ways() {
    let bytes = r#"{"type": "bytes", "logicalType": "decimal", "precision": 50, "scale": 2}"#;
    let fixed = r#"{"type": "fixed", "name": "F", "size": 4, "logicalType": "decimal", "precision": 9, "scale": 2}"#;
    let long = "\"-123456789012345678901234567890123456789012345678.90\"";
    for value in ["\"0.00\"", "\"-0.05\"", "\"1.28\"", "\"-1.29\"", long] {
        assert_eq!(evolve(bytes, bytes, value).unwrap(), value);
    }
    assert_eq!(encode(fixed, "-0.01").unwrap(), b"\xff\xff\xff\xff");
    assert_eq!(evolve(fixed, fixed, "12").unwrap(), "\"12.00\"");
    for lossy in ["\"0.001\"", "\"12345678.00\"", "\"1e999999999\"", "\"x\""] {
        assert!(encode(fixed, lossy).unwrap_err().contains("a decimal of 9 digits"), "{lossy}");
    }
    assert_eq!(evolve(bytes, bytes, "12345678901234567.25").unwrap(), "\"12345678901234567.25\"");
    assert!(encode(bytes, "0.30000000000000004").is_err());
}

#[test]
fn a_reader_gets_its_own_shape() {
    let writer = record(
        r#"{"name": "gone", "type": {"type": "map", "values": "string"}}, {"name": "old", "type": "int"},
        {"name": "n", "type": ["null", "int"]},
        {"name": "e", "type": {"type": "enum", "name": "E", "symbols": ["X", "Y"]}}"#,
    );
    let reader = record(
        r#"{"name": "new", "aliases": ["old"], "type": ["null", "long"]}, {"name": "n", "type": "double"},
        {"name": "e", "type": {"type": "enum", "name": "E", "symbols": ["Z", "X"], "default": "Z"}},
        {"name": "raw", "type": "bytes", "default": "\u00ff"},
        {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 1}, "default": "\u0005"}"#,
    );
    assert_eq!(
        evolve(&writer, &reader, r#"{"gone": {"a": "b"}, "old": 1, "n": 2, "e": "Y"}"#).unwrap(),
        r#"{"new":1,"n":2.0,"e":"Z","raw":{"$bytes":"/w=="},"price":"0.5"}"#
    );
    assert_eq!(
        evolve(&writer, &reader, r#"{"gone": {}, "old": 1, "n": null, "e": "X"}"#).unwrap_err(),
        "at `n`: it is written as `null`, which cannot be read as `double`"
    );
}

#[test]
fn what_cannot_be_resolved_is_named() {
    let needy = record(r#"{"name": "x", "type": "int"}"#);
    assert_eq!(
        evolve(&record(""), &needy, "{}").unwrap_err(),
        "at `x`: it is missing, and has no default"
    );
    let [millis, micros] = ["millis", "micros"]
        .map(|unit| format!(r#"{{"type": "long", "logicalType": "timestamp-{unit}"}}"#));
    assert!(evolve(&millis, &micros, "1").unwrap_err().contains("(in microseconds)"));
    assert!(evolve(NODE, &record(""), "{}").unwrap_err().contains("`Node`"));
}

#[test]
fn only_the_selected_parts_are_decoded() {
    let value = r#"{"flag": true, "price": 1, "kind": "B", "tags": {"a": ["A"], "b": ["B"]},
        "more": {"flag": false, "count": 7, "price": 2, "kind": "A", "tags": {}}}"#;
    let mut wanted = Selection::default();
    wanted.add(["tags", "b"]);
    wanted.add(["more", "count"]);
    let reader = DatumReader::new(schema(EVERYTHING), None, &wanted);
    let decoded = decode_with(&reader, &encode(EVERYTHING, value).unwrap());
    assert_eq!(decoded.unwrap(), r#"{"tags":{"b":["B"]},"more":{"count":7}}"#);
}

#[test]
fn a_union_takes_the_branch_that_keeps_the_value() {
    let union = r#"["float", "int", "long", "double", "bytes", "string"]"#;
    for (value, branch) in
        [("1", 1), ("4294967296", 2), ("0.1", 3), ("\"a\"", 5), (r#"{"float": 1}"#, 0)]
    {
        assert_eq!(encode(union, value).unwrap()[0], 2 * branch, "{value}");
    }
    assert_eq!(
        encode(NODE, r#"{"next": {"nxt": null}}"#).unwrap_err(),
        "at `next.nxt`: the schema has no such field"
    );
    assert_eq!(
        encode(NODE, r#"{"next": 5}"#).unwrap_err(),
        "at `next`: the integer 5 does not fit `null` or `Node`"
    );
}

#[test]
fn a_value_that_fits_two_branches_of_different_meaning_is_refused() {
    let suit = r#"{"type": "enum", "name": "Suit", "symbols": ["A"]}"#;
    let decimal = r#"{"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}"#;
    let (pair, map) =
        (record(r#"{"name": "a", "type": "int"}"#), r#"{"type": "map", "values": "int"}"#);
    let time = r#"{"type": "long", "logicalType": "timestamp-millis"}"#;
    for (union, either, first, second) in [
        (format!(r#"["string", {suit}]"#), r#""A""#, r#""B""#, r#"{"Suit": "A"}"#),
        (format!(r#"["string", {decimal}]"#), r#""1.50""#, r#""x""#, "1.50"),
        (format!("[{map}, {pair}]"), r#"{"a": 1}"#, r#"{"b": 1}"#, r#"{"R": {"a": 1}}"#),
        (format!(r#"["int", {time}]"#), "1", r#"{"int": 1}"#, "4294967296"),
    ] {
        assert!(encode(&union, either).unwrap_err().contains("it fits both"), "{union}");
        assert_eq!([first, second].map(|it| encode(&union, it).unwrap()[0]), [0, 2], "{union}");
    }
}

#[test]
fn notes_are_stored_as_they_always_were_and_hold_for_another_order_of_branches() {
    let reader = DatumReader::new(schema(r#"["int", "long"]"#), None, Selection::whole());
    let notes = written(|out| reader.note(b"\x02\x0a", &packed("5"), out).unwrap());
    assert_eq!(shown(&notes), r#"[[10564940656230153954,0,"long"]]"#);
    let (hints, other) =
        (Hints { notes: &notes, ..Hints::default() }, schema(r#"["int", "null", "long"]"#));
    assert_eq!(written(|out| other.write(&packed("5"), hints, out).unwrap()), b"\x04\x0a");
}

#[test]
fn a_long_chain_of_imports_is_refused() {
    let link = |n: usize| {
        record(&format!(r#"{{"name": "a", "type": "R{}"}}"#, n + 1)).replacen(
            "\"R\"",
            &format!("\"R{n}\""),
            1,
        )
    };
    let imports: Vec<_> = (1..250).map(link).collect();
    assert!(whole_text(&link(0), &imports).unwrap_err().to_string().contains("nest more than 128"));
}

#[test]
fn references_may_use_each_others_inner_types() {
    let outer = record(r#"{"name": "e", "type": {"type": "enum", "name": "E", "symbols": ["X"]}}"#);
    let user = r#"{"type": "record", "name": "U", "fields": [{"name": "e", "type": "E"}]}"#;
    let root = Arc::new(Schema::parse(r#"["R", "U"]"#, &[&outer, user]).unwrap());
    assert_eq!(
        decode_with(&DatumReader::new(root, None, Selection::whole()), b"\x02\x00").unwrap(),
        r#"{"e":"X"}"#
    );
}

#[test]
fn text_is_taken_for_bytes_only_if_it_can_mean_one_thing() {
    assert_eq!(encode(r#""bytes""#, r#""ab""#).unwrap(), b"\x04ab");
    assert!(encode(r#""bytes""#, r#""ÿ""#).unwrap_err().contains("does not fit `bytes`"));
}

#[test]
fn a_wrong_default_matters_only_to_those_who_ask() {
    let text = record(r#"{"name": "x", "type": "int", "default": "none"}"#);
    assert_eq!(decode(&text, b"\x02").unwrap(), r#"{"x":1}"#);
    assert!(schema(&text).check_defaults().unwrap_err().to_string().contains("`R.x`"));
}

#[test]
fn hostile_data_is_refused_whether_read_or_skipped() {
    let huge = written(|out| write_long(out, i64::MAX));
    let least = written(|out| write_long(out, i64::MIN));
    let endless =
        r#"{"type": "record", "name": "Loop", "fields": [{"name": "again", "type": "Loop"}]}"#;
    let bomb = (0..60).fold(record("").replace("\"R\"", "\"B0\""), |inner, level| {
        format!(
            r#"{inner}, {{"type": "record", "name": "B{}", "fields": [
            {{"name": "a", "type": "B{level}"}}, {{"name": "b", "type": "B{level}"}}]}}"#,
            level + 1
        )
    });
    for (schema, datum, error) in [
        (r#""string""#, &huge[..], "ends too soon"),
        (r#""bytes""#, b"\x01", "a length that is out of range"),
        (r#""long""#, &[0xff; 11], "a number that is out of range"),
        (r#""long""#, b"\x02\x02", "1 bytes are left over"),
        (r#"["null", "int"]"#, b"\x04", "an index that is out of range"),
        (r#"{"type": "array", "items": "null"}"#, &huge, "expands past the limit"),
        (r#"{"type": "array", "items": "null"}"#, &[&least[..], b"\x00"].concat(), "expands past"),
        (r#"{"type": "map", "values": "null"}"#, &huge, "ends too soon"),
        (r#"{"type": "fixed", "name": "F", "size": 9000000000000000000}"#, b"", "ends too soon"),
        (NODE, &[2; 100_000], "nest more than 64 deep"),
        (endless, b"", "nest more than 64 deep"),
        (&format!("[{bomb}]"), b"\x78", "expands past the limit"),
    ] {
        for outcome in [decode(schema, datum), skip(schema, datum)] {
            assert!(outcome.as_ref().is_err_and(|why| why.contains(error)), "{error}: {outcome:?}");
        }
    }
    let twice = decode(r#"{"type": "map", "values": "null"}"#, b"\x04\x02a\x02a\x00");
    assert!(twice.unwrap_err().contains("twice"));
    assert!(decode(r#""string""#, b"\x02\xff").unwrap_err().contains("UTF-8"));
}

#[test]
fn any_bytes_give_a_value_that_survives_a_round_trip_or_an_error() {
    let all = schema(EVERYTHING);
    let reader = DatumReader::new(all.clone(), None, Selection::whole());
    let good =
        r#"{"flag": true, "count": "x", "price": "-1.5", "kind": "B", "tags": {"a": ["A", "B"]}}"#;
    let good = encode(EVERYTHING, good).unwrap();
    proptest!(seeded(2000), |(changes in prop::collection::vec((0..good.len(), 0..9u8), 0..3))| {
        let mut datum = good.clone();
        for (place, byte) in changes {
            datum[place] = byte;
        }
        if let Ok(value) = decode_with(&reader, &datum) {
            let again = written(|out| all.write(&packed(&value), Hints::default(), out).unwrap());
            prop_assert_eq!(decode_with(&reader, &again), Ok(value));
        }
    });
}

#[test]
fn any_value_is_written_exactly_or_refused() {
    let any = schema(
        r#"{"type": "record", "name": "Any", "fields": [{"name": "v", "type":
        ["null", "boolean", "long", "double", "string", "bytes", {"type": "array", "items": ["long", "string"]}]}]}"#,
    );
    let reader = DatumReader::new(any.clone(), None, Selection::whole());
    proptest!(seeded(300), |(value in any_value())| {
        let (value, mut datum) = ([b"\x81\xa1v", &value[..]].concat(), Vec::new());
        if any.write(&value, Hints::default(), &mut datum).is_ok() {
            let read = packed(&decode_with(&reader, &datum).unwrap());
            let same = |value: &[u8]| written(|out| polybolt_core::value::canonical(value, out));
            prop_assert_eq!(same(&read), same(&value));
        }
    });
}
