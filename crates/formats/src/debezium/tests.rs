use polybolt_core::value::samples::{packed, seeded, shown};
use polybolt_core::value::{Value, check};
use proptest::prelude::*;
use serde_json::json;

use super::TimeUnit::{Micros, Millis, Nanos};
use super::*;
use crate::record::Headers;
use crate::{Format, Side};

fn read(side: Side, text: &str) -> Result<Vec<u8>, String> {
    let (mut reader, mut out) = (ChangeReader::new(side, &Format::Json, false, false), Vec::new());
    reader
        .read(text.as_bytes(), Headers::default(), &mut out)
        .map_err(|error| error.to_string())?;
    Ok(out)
}

#[test]
fn each_type_becomes_the_value_that_it_stands_for() {
    use ConnectType::*;
    let cases = [
        (Date, "19753", r#""2024-01-31""#),
        (Date, "-735160", r#""-000043-03-15""#),
        (Date, "2146033979", r#""infinity""#),
        (Date, "-2147472692", r#""infinity""#),
        (Date, "-2147472691", r#""-infinity""#),
        (Timestamp(Millis), "-1", r#""1969-12-31T23:59:59.999""#),
        (Timestamp(Micros), "327403382400000000", r#""+012345-01-01T00:00:00.000000""#),
        (Timestamp(Nanos), "1", r#""1970-01-01T00:00:00.000000001""#),
        (Timestamp(Millis), "-9223372036832400000", r#""-infinity""#),
        (Time(Millis), "86400000", r#""24:00:00.000""#),
        (Time(Micros), "-3020398500000", r#""-838:59:58.500000""#),
        (Duration(Micros), "-259199999999", r#""-P2DT23H59M59.999999S""#),
        (Decimal(2), r#""1234""#, "-26588.24"),
        (Decimal(2), r#""AJY=""#, "1.50"),
        (Decimal(2), "1.50", "1.50"),
        (VariableDecimal, r#"{"scale": -2, "value": "Dw=="}"#, "1500"),
        (Bits, r#""AAI=""#, "512"),
        (Bits, r#""AQAAAAAAAAAB""#, &format!("\"1{}1\"", "0".repeat(63))),
        (DateParts, r#"{"year": 2024, "month": 1, "day": 31}"#, r#""2024-01-31""#),
    ];
    for (kind, given, meant) in cases {
        let mut out = Vec::new();
        kind.convert(&packed(given), &mut out).unwrap();
        assert_eq!(shown(&out), meant, "{kind:?} {given}");
    }
}

#[test]
fn a_byte_order_mark_is_passed_over() {
    for text in [r#"{"id":1}"#, r#"{"schema":{},"payload":{"id":1}}"#] {
        assert_eq!(shown(&read(Side::Key, &format!("\u{feff}{text}")).unwrap()), r#"{"id":1}"#);
    }
}

#[test]
fn every_form_of_the_placeholder_becomes_one() {
    let forms = [
        json!(UNAVAILABLE),
        json!("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="),
        json!([UNAVAILABLE]),
        json!(UNAVAILABLE.as_bytes()),
        json!({UNAVAILABLE: UNAVAILABLE}),
        json!(json!({UNAVAILABLE: UNAVAILABLE}).to_string()),
    ];
    for form in forms {
        let event = json!({"op": "u", "source": {}, "after": {"big": form}});
        let event = read(Side::Value, &event.to_string()).unwrap();
        let big = part(&event, "after").and_then(|after| part(after, "big"));
        assert_eq!(big.map(Value::of), Some(Value::Text(UNAVAILABLE)), "{form}");
    }
}

#[test]
fn only_an_object_beside_a_payload_is_a_schema() {
    let key = |text: &str| shown(&read(Side::Key, text).unwrap());
    let day = r#"{"type": "int32", "name": "io.debezium.time.Date"}"#;
    assert_eq!(key(&format!(r#"{{"payload": 1, "schema": {day}}}"#)), r#""1970-01-02""#);
    assert_eq!(key(r#"{"schema": "a", "payload": 1}"#), r#"{"schema":"a","payload":1}"#);
}

#[test]
fn what_is_no_event_or_breaks_its_schema_is_refused() {
    for flat in [r#"{"id": 1}"#, "null", r#"{"schema": null, "payload": null}"#, "[]"] {
        assert!(read(Side::Value, flat).unwrap_err().contains("not one of Debezium's"), "{flat}");
    }
    let raw = json!({"field": "raw", "type": "bytes"});
    let after = json!({"field": "after", "type": "struct", "fields": [raw]});
    let event = json!({
        "schema": {"type": "struct", "fields": [after]},
        "payload": {"op": "c", "source": {}, "after": {"raw": "?"}},
    });
    let error = read(Side::Value, &event.to_string()).unwrap_err();
    assert!(error.starts_with("at `after.raw`: the text \"?\" does not fit bytes"), "{error}");
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_count_gives_a_value(count in prop_oneof![any::<i64>(), Just(i64::MIN), -9_i64..9]) {
        use ConnectType::*;
        for kind in [Date, Time(Millis), Timestamp(Millis), Timestamp(Nanos), Duration(Micros)] {
            let mut out = Vec::new();
            kind.convert(&packed(&count.to_string()), &mut out).unwrap();
            prop_assert_eq!(check(&out), Ok(&[][..]));
        }
    }
}
