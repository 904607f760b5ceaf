//! Avro and Protobuf. An input is a record of a fixed schema; or `#`, a schema, a zero byte and a record.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use polybolt_core::value;
use polybolt_formats::avro::{DatumReader, Schema, whole_text};
use polybolt_formats::protobuf::{self, MessageDescriptor};
use polybolt_formats::{Hints, SchemaMismatch, Selection};

const AVRO: &str = r#"{"type": "record", "name": "Node", "fields": [{"name": "it", "type": [
    "null", "boolean", "int", "long", "float", "double", "string", "Node",
    {"type": "bytes", "logicalType": "decimal", "precision": 40, "scale": 2},
    {"type": "enum", "name": "Suit", "symbols": ["A", "B"]},
    {"type": "fixed", "name": "Span", "size": 12, "logicalType": "duration"},
    {"type": "record", "name": "Twin", "fields": [{"name": "it", "type": "Node"}]},
    {"type": "array", "items": ["int", "long", "Node", "Twin"]},
    {"type": "map", "values": ["string", "Suit", "Node"]}]}]}"#;

const PROTOBUF: &str = r#"syntax = "proto2";
    import "google/protobuf/struct.proto"; import "google/protobuf/timestamp.proto";
    import "confluent/type/decimal.proto";
    message Node {
        enum Suit { A = 0; B = 1; }
        optional int32 count = 1 [default = 3]; repeated Node more = 2; map<int32, Suit> suits = 3;
        oneof choice { string text = 4 [default = "x"]; float ratio = 5 [default = nan]; Node next = 6; }
        optional google.protobuf.Value json = 7; optional google.protobuf.Timestamp at = 8;
        optional confluent.type.Decimal price = 9; optional group Old = 10 { optional bytes raw = 1; }
        extensions 12;
    }
    extend Node { optional bool extra = 12; }"#;

/// Any schema is refused or reads any record, and a relay keeps the value and its branches.
pub fn avro(data: &[u8]) {
    static FIXED: LazyLock<Arc<Schema>> =
        LazyLock::new(|| Arc::new(Schema::parse(AVRO, &[]).unwrap()));
    let parse = |text: &str| Schema::parse(&whole_text(text, &[]).ok()?, &[]).ok().map(Arc::new);
    let Some((schema, record)) = split(data, &*FIXED, parse) else { return };
    let _ = schema.check_defaults();
    let _ = DatumReader::new(FIXED.clone(), Some(&schema), Selection::whole())
        .read(record, &mut Vec::new());
    let reader = DatumReader::new(schema.clone(), None, Selection::whole());
    let read = |record: &[u8], value: &mut Vec<u8>, notes: &mut Vec<u8>| {
        reader.read(record, value)?;
        reader.note(record, value, notes)
    };
    if let Some([before, after]) =
        relay(record, read, |value, hints, out| schema.write(value, hints, out))
    {
        assert_eq!(before, after);
    }
}

/// Any schema is refused or reads any record, and a relay keeps the value.
pub fn protobuf(data: &[u8]) {
    fn first_message(text: &str) -> Option<MessageDescriptor> {
        let file = protobuf::compile("a.proto", &HashMap::from([("a.proto".into(), text.into())]));
        protobuf::message_at(&file.ok()?, &[0])
    }
    static FIXED: LazyLock<MessageDescriptor> = LazyLock::new(|| first_message(PROTOBUF).unwrap());
    let Some((kind, record)) = split(data, &*FIXED, first_message) else { return };
    let read = |record: &[u8], value: &mut Vec<u8>, notes: &mut Vec<u8>| {
        let message = protobuf::decode(&kind, record)?;
        protobuf::read(&message, record, Selection::whole(), value)?;
        protobuf::note(&message, record, Selection::whole(), value, notes);
        Ok(())
    };
    relay(record, read, |value, hints, out| protobuf::write(&kind, value, hints, out));
}

fn split<'a, S: Clone>(
    data: &'a [u8],
    fixed: &S,
    parse: impl Fn(&str) -> Option<S>,
) -> Option<(S, &'a [u8])> {
    let Some(rest) = data.strip_prefix(b"#") else { return Some((fixed.clone(), data)) };
    let mut parts = rest.splitn(2, |byte| *byte == 0);
    Some((parse(str::from_utf8(parts.next()?).ok()?)?, parts.next().unwrap_or_default()))
}

type Outcome = Result<(), SchemaMismatch>;

/// Reads a record, writes its value and reads that. Returns the notes of both readings.
fn relay(
    record: &[u8],
    read: impl Fn(&[u8], &mut Vec<u8>, &mut Vec<u8>) -> Outcome,
    write: impl Fn(&[u8], Hints<'_>, &mut Vec<u8>) -> Outcome,
) -> Option<[Vec<u8>; 2]> {
    // The same bytes as what a bolt emits, and as the notes in a hop's record.
    if let Ok(notes) = value::check(record) {
        let notes = if value::check(notes).is_ok() { notes } else { &[] };
        let _ = write(record, Hints { notes, ..Hints::default() }, &mut Vec::new());
    }
    let [mut value, mut notes, mut written, mut again, mut later_notes] = Default::default();
    read(record, &mut value, &mut notes).ok()?;
    assert_eq!(value::check(&value), Ok(&[][..]));
    // A record may break its own schema, as a decimal with too many digits does.
    if let Err(why) = write(&value, Hints { notes: &notes, ..Hints::default() }, &mut written) {
        assert!(!why.to_string().contains("it fits both"), "{why}");
        return None;
    }
    read(&written, &mut again, &mut later_notes).ok()?;
    let [value, again] = [value, again].map(|value| {
        let mut form = Vec::new();
        value::canonical(&value, &mut form);
        form
    });
    assert_eq!(value, again);
    Some([notes, later_notes])
}
