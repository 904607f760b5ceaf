use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use polybolt_core::value::check;
use polybolt_core::value::samples::{packed, seeded, shown};
use proptest::prelude::*;

use super::*;
use crate::{Hints, Selection};

const SHOP: &str = r#"syntax = "proto3"; package shop;
    import "google/protobuf/struct.proto"; import "google/protobuf/timestamp.proto";
    import "google/protobuf/wrappers.proto"; import "confluent/type/decimal.proto";
    import "confluent/meta.proto";
    message Node { Node next = 1; }
    message Order {
        message Line { uint64 count = 1 [(confluent.field_meta) = {doc: "how many"}]; }
        enum State { NEW = 0; PAID = 1; }
        int32 id = 1; State state = 2; repeated Line lines = 3; map<int32, string> notes = 4;
        optional string coupon = 5;
        oneof payer { string card = 6; bytes token = 7; }
    }
    message Known {
        google.protobuf.Timestamp at = 1; google.protobuf.Int32Value count = 2;
        google.protobuf.Struct extra = 3; confluent.type.Decimal price = 4;
    }"#;

fn kind(name: &str) -> MessageDescriptor {
    let file = compile("shop.proto", &HashMap::from([("shop.proto".into(), SHOP.into())])).unwrap();
    message_named(&file, name).unwrap()
}

fn encode(kind: &MessageDescriptor, value: &str) -> Result<Vec<u8>, String> {
    let mut out = Vec::new();
    write(kind, &packed(value), Hints::default(), &mut out)
        .map(|()| out)
        .map_err(|why| why.to_string())
}

fn decode(kind: &MessageDescriptor, bytes: &[u8]) -> Result<String, String> {
    let mut out = Vec::new();
    super::decode(kind, bytes)
        .and_then(|it| read(&it, bytes, Selection::whole(), &mut out))
        .map_err(|why| why.to_string())?;
    assert_eq!(check(&out), Ok(&[][..]));
    Ok(shown(&out))
}

#[test]
fn an_absent_field_is_its_default_unless_its_absence_can_be_told() {
    assert_eq!(
        decode(&kind("Order"), b"\x08\x96\x01\x10\x07\x78\x01").unwrap(),
        r#"{"id":150,"state":7,"lines":[],"notes":{},"coupon":null,"card":null,"token":null}"#
    );
}

#[test]
fn values_come_back_as_they_went() {
    for (name, value) in [
        (
            "Order",
            r#"{"id":-1,"state":"PAID","lines":[{"count":18446744073709551615}],"notes":{"-2":"a","10":"b"},"coupon":"","card":null,"token":{"$bytes":"/w=="}}"#,
        ),
        (
            "shop.Known",
            r#"{"at":"1969-12-31T23:59:59.25Z","count":0,"extra":{"a":[1.5,null,"x"],"b":{"c":true}},"price":"-12.340"}"#,
        ),
    ] {
        let kind = kind(name);
        assert_eq!(decode(&kind, &encode(&kind, value).unwrap()).unwrap(), value);
    }
}

#[test]
fn a_wide_integer_may_be_in_quotes() {
    let line = kind("Order.Line");
    assert_eq!(encode(&line, r#"{"count": "150"}"#).unwrap(), b"\x08\x96\x01");
    assert!(encode(&line, r#"{"count": "-1"}"#).is_err());
}

#[test]
fn times_have_all_of_protobufs_range() {
    for (text, parts) in [
        ("0001-01-01T00:00:00Z", (-62_135_596_800, 0)),
        ("9999-12-31T23:59:59.999999999Z", (253_402_300_799, 999_999_999)),
    ] {
        assert_eq!(times::parse(text), Some(parts));
        assert_eq!(times::text(parts.0, parts.1).unwrap(), text);
    }
    assert_eq!(times::parse("1970-01-01T00:59:59.5+01:00"), Some((-1, 500_000_000)));
    assert_eq!(times::parse("1970-01-01T00:00:00"), None);
    assert_eq!(times::text(i64::MAX, i32::MAX), None);
}

#[test]
fn a_value_that_does_not_fit_is_named() {
    let order = kind("Order");
    for (value, error) in [
        (
            r#"{"lines": [{"count": -1}]}"#,
            "at `lines[0].count`: the integer -1 does not fit `uint64`",
        ),
        (r#"{"token": "AP8="}"#, "at `token`: the text \"AP8=\" does not fit `bytes`"),
        (r#"{"idd": 1}"#, "at `idd`: the schema has no such field"),
        (
            r#"{"card": "a", "token": {"$bytes": ""}}"#,
            "at `token`: only one field of the oneof `payer` may be set",
        ),
        (r#"{"state": "LOST"}"#, "at `state`: the text \"LOST\" does not fit `shop.Order.State`"),
        (r#"{"notes": {"x": "a"}}"#, "at `notes`: the text \"x\" does not fit `int32`"),
    ] {
        assert_eq!(encode(&order, value).unwrap_err(), error);
    }
}

#[test]
fn indexes_lead_to_nested_messages_in_either_form_of_a_file() {
    let line = kind("Order.Line");
    assert_eq!(indexes_of(&line), [1, 0]);
    let files = HashMap::from([("other.proto".into(), serialized(&line.parent_file()))]);
    let file = compile("other.proto", &files).unwrap();
    assert_eq!(message_at(&file, &[1, 0]).unwrap().full_name(), "shop.Order.Line");
    assert!(message_at(&file, &[1, 9]).is_none());
}

fn compiled(text: String) -> Result<FileDescriptor, String> {
    compile("a.proto", &HashMap::from([("a.proto".into(), text)])).map_err(|why| why.to_string())
}

#[test]
fn what_protoc_would_refuse_is_refused() {
    let entry =
        |fields| format!(r#"syntax = "proto3"; message E {{ option map_entry = true; {fields} }}"#);
    for (text, error) in [
        (BASE64_STANDARD.encode(b"\x62\x06proto4"), "its syntax is \"proto4\""),
        ("enum Empty {}".to_owned(), "has no values"),
        (entry("string key = 1;"), "not just a key and a value"),
        (entry("float key = 1; int32 value = 2;"), "not just a key and a value"),
    ] {
        assert!(compiled(text).unwrap_err().contains(error), "{error}");
    }
}

#[test]
fn a_damaged_descriptor_is_refused_or_gives_valid_values() {
    let text = r#"message A { enum E { X = 0; } map<int32, E> m = 1; optional E e = 2 [default = X];
        oneof o { A a = 3; string s = 4 [default = "x"]; } repeated int32 r = 5 [packed = true];
        optional group G = 6 {} extensions 9; } extend A { optional bool x = 9; }"#;
    let good = BASE64_STANDARD.decode(serialized(&compiled(text.into()).unwrap())).unwrap();
    let change = (0..good.len(), prop_oneof![0..20u8, any::<u8>()]);
    proptest!(seeded(2000), |(changes in prop::collection::vec(change, 1..3))| {
        let mut damaged = good.clone();
        for (place, byte) in changes {
            damaged[place] = byte;
        }
        let file = compiled(BASE64_STANDARD.encode(damaged));
        if let Some(kind) = file.ok().and_then(|file| message_at(&file, &[0])) {
            for record in [&b""[..], b"\x0a\x00\x0a\x02\x08\x01\x1a\x00\x28\x01\x48\x01"] {
                let _ = decode(&kind, record).and_then(|value| encode(&kind, &value));
            }
        }
    });
}

#[test]
fn deep_nesting_is_refused() {
    let node = kind("Node");
    let nested = |depth| {
        (0..depth).fold(Vec::new(), |inner, _| {
            let mut outer = Vec::new();
            prost_reflect::prost::encoding::bytes::encode(1, &inner, &mut outer);
            outer
        })
    };
    assert!(decode(&node, &nested(63)).is_ok());
    assert!(decode(&node, &nested(64)).unwrap_err().contains("64 deep"));
    assert!(decode(&node, &nested(5000)).unwrap_err().contains("recursion limit"));
}

#[test]
fn any_bytes_give_a_value_or_an_error() {
    let kinds = [kind("Order"), kind("Known")];
    proptest!(seeded(2000), |(bytes in prop::collection::vec(prop_oneof![0..40u8, any::<u8>()], 0..12))| {
        for kind in &kinds {
            let _ = decode(kind, &bytes);
        }
    });
}
