use proptest::prelude::*;

use super::json::{self, Mode};
use super::samples::{any_value, packed, seeded, shown, written};
use super::*;

fn parsed(text: &str, mode: Mode) -> Result<Vec<u8>, ValueError> {
    let mut out = Vec::new();
    json::parse(text.as_bytes(), mode, &mut out).map(|()| out)
}

fn hash(key: &str) -> u64 {
    key_hash(&packed(&format!("[{key}]")), &[0], &mut Vec::new())
}

#[test]
fn msgpack_outside_the_model_is_refused_by_cause() {
    let refused: [(&[u8], ValueError); 10] = [
        (b"\xa1\xbe", ValueError::NotUtf8),
        (b"\x81\xa1\xbe\x00", ValueError::NotUtf8),
        (b"\x81\x01\x02", ValueError::KeyNotText),
        (b"\x82\xa1a\x01\xd9\x01a\x02", ValueError::DuplicateKey("a".into())),
        (b"\x91\xd6\xff\0\0\0\0", ValueError::Ext),
        (b"\xd5\x011.", ValueError::BadDecimal),
        (b"\xd5\x01 1", ValueError::BadDecimal),
        (b"\xc7\x03\x01NaN", ValueError::BadDecimal),
        (b"\xc1", ValueError::Reserved),
        (b"\xdd\xff\xff\xff\xff\x01", ValueError::Truncated),
    ];
    for (bytes, cause) in refused {
        assert_eq!(check(bytes), Err(cause));
    }
}

#[test]
fn skipping_passes_what_checking_refuses() {
    assert_eq!(skip(b"\x93\xa1\xbe\xd4\x01\x02\xc7\x02\x01ab!"), Ok(&b"!"[..]));
}

#[test]
fn values_nest_64_deep_and_no_more() {
    for (open, close) in [("[", "]"), (r#"{"a":"#, "}"), (r#"{"$map":{"$map":"#, "}}")] {
        let nested = |depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        let deepest = packed(&nested(64));
        assert_eq!(check(&deepest), Ok(&[][..]));
        assert_eq!(shown(&deepest), nested(64));
        assert_eq!(check(&[&[0x91], &deepest[..]].concat()), Err(ValueError::TooDeep));
        for depth in [65, 100_000] {
            assert_eq!(parsed(&nested(depth), Mode::Tagged), Err(ValueError::TooDeep));
        }
    }
}

#[test]
fn json_that_cannot_be_kept_exact_is_refused() {
    let refused = [
        (&*"9".repeat(4097), ValueError::LongNumber),
        (&*"9".repeat(5000), ValueError::LongNumber),
        (r#""\ud800""#, ValueError::LoneSurrogate),
        (r#""\udc00 x""#, ValueError::LoneSurrogate),
        (r#"{"a":1,"a":2}"#, ValueError::DuplicateKey("a".into())),
        (r#"{"$bytes":"AP8"}"#, ValueError::BadBytes),
        (r#"{"$float":1}"#, ValueError::BadFloat),
        (r#"{"$map":[]}"#, ValueError::BadMap),
    ];
    for (text, cause) in refused {
        assert_eq!(parsed(text, Mode::Tagged), Err(cause), "{text}");
    }
}

#[test]
fn a_large_map_is_searched_for_a_repeated_key() {
    let entries: String = (0..100).map(|key| format!(r#""{key}":0,"#)).collect();
    assert!(check(&packed(&format!(r#"{{{entries}"x":0}}"#))).is_ok());
    let twice = parsed(&format!(r#"{{{entries}"99":0}}"#), Mode::Tagged);
    assert_eq!(twice, Err(ValueError::DuplicateKey("99".into())));
}

#[test]
fn the_edges_of_each_kind_keep_their_json() {
    let text = r#"[18446744073709551615,-9223372036854775808,1.0,-0.0,1413404322.1652813,5e-324,{"$float":"-Infinity"},{"$bytes":"AP8="},{"$map":{"$bytes":"text"}},{"$bytes":"a","b":1}]"#;
    assert_eq!(shown(&packed(text)), text);
    assert_eq!(shown(&packed("[NaN,Infinity]")), r#"[{"$float":"NaN"},{"$float":"Infinity"}]"#);
    assert_eq!(shown(b"\xca\x3f\xc0\0\0"), "1.5");
}

#[test]
fn plain_json_gives_dollar_keys_no_meaning() {
    let text = r#"{"$bytes":"AP8="}"#;
    let map = parsed(text, Mode::Plain).unwrap();
    assert_eq!(Value::of(&map).kind(), "map");
    assert_eq!(written(|out| json::export(&map, out)), text.as_bytes());
}

#[test]
fn another_system_gets_none_of_the_protocol_s_forms() {
    let value = packed(r#"[NaN, Infinity, {"a": -Infinity}, {"$bytes": "AP8="}]"#);
    let text = r#"[null,"Infinity",{"a":"-Infinity"},"AP8="]"#;
    assert_eq!(written(|out| json::export(&value, out)), text.as_bytes());
}

#[test]
fn the_last_value_of_a_repeated_key_counts_in_plain_json() {
    let map = parsed(r#"[{"id":1,"b":{"x":1,"x":[2]},"id":2},3]"#, Mode::Plain).unwrap();
    assert_eq!(shown(&map), r#"[{"id":2,"b":{"x":[2]}},3]"#);
}

#[test]
fn a_number_is_a_float_only_if_that_keeps_its_digits() {
    let floats = "19.99 20.0 -0.0 1e-07 1.0E7 10e2 0.30000000000000004 9007199254740992.0 5e-324";
    let decimals = "90071992547409.93 1.234567890123456789 9007199254740993.0 19.90 0.00 1.50e3 \
        18446744073709551616 -9223372036854775809 1e400 1e-400 0.10000000000000001 1e99999999999";
    for text in floats.split(' ') {
        assert_eq!(Value::of(&packed(text)), Value::Float(text.parse().unwrap()));
    }
    for text in decimals.split(' ') {
        assert_eq!(Value::of(&packed(text)), Value::Decimal(text));
    }
}

#[test]
fn a_long_list_gets_its_header_after_its_items() {
    for count in [15, 16, 65_535, 65_536] {
        let list = packed(&format!("[{}]", vec!["7"; count].join(",")));
        assert_eq!(list, [written(|out| write::list(out, count)), vec![7; count]].concat());
    }
}

#[test]
fn a_view_opens_one_level() {
    let tuple = packed(r#"[-1, {"a": [true]}, "é"]"#);
    let values: Vec<_> = fields(&tuple).map(Value::of).collect();
    let [Value::Int(-1), Value::Map(entries), Value::Text("é")] = &values[..] else {
        panic!("{values:?}")
    };
    assert_eq!(entries.clone().collect::<Vec<_>>(), [("a", &b"\x91\xc3"[..])]);
}

#[test]
fn keys_are_equal_by_value_and_not_by_form() {
    for (one, other) in [("1", "1.0"), ("0", "-0.0"), (r#"{"a":1,"b":2}"#, r#"{"b":2.0,"a":1}"#)] {
        assert_eq!(hash(one), hash(other));
    }
    for (one, other) in
        [("1.5", "1.50"), ("9007199254740993", "9007199254740993.0"), ("0", "-0.00")]
    {
        assert_eq!(hash(one), hash(other));
    }
    for (one, other) in [("1", "true"), ("1", r#""1""#), (r#""a""#, r#"{"$bytes":"YQ=="}"#)] {
        assert_ne!(hash(one), hash(other));
    }
    assert_eq!(key_hash(b"\x92\xc0\xd9\x01a", &[1], &mut Vec::new()), hash(r#""a""#));
    assert_eq!(key_hash(b"\x91\xcb\xff\xf8\0\0\0\0\0\x01", &[0], &mut Vec::new()), hash("NaN"));
}

#[test]
fn the_published_vectors_hold() {
    let file =
        parsed(include_str!("../../../../protocol/vectors/keys.json"), Mode::Tagged).unwrap();
    assert!(fields(&file).len() > 30);
    for vector in fields(&file) {
        let [_, key, _, form, _, hash, _, shard] = fields(vector).collect::<Vec<_>>()[..] else {
            panic!("{}", shown(vector))
        };
        let joined = written(|out| fields(key).for_each(|field| canonical(field, out)));
        let hex: String = joined.iter().map(|byte| format!("{byte:02x}")).collect();
        let all: Vec<_> = (0..fields(key).len()).collect();
        let actual = key_hash(key, &all, &mut Vec::new());
        assert_eq!(Value::of(form), Value::Text(&hex), "{}", shown(key));
        assert_eq!(Value::of(hash), Value::Text(&format!("{actual:016x}")));
        assert_eq!(Value::of(shard), Value::Int((actual % 4096).into()));
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn every_value_survives_tagged_json(value in any_value()) {
        prop_assert_eq!(packed(&shown(&value)), value);
    }

    #[test]
    fn a_json_number_keeps_its_value(text in r"-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,20})?(e-?[0-9]{1,3})?") {
        let back = shown(&packed(&text));
        prop_assert_eq!(decimal::Digits::parse(&back), decimal::Digits::parse(&text));
    }

    #[test]
    fn checking_and_skipping_agree_with_another_reader(value in any_value(), cut: prop::sample::Index) {
        let followed = [&value[..], b"!"].concat();
        let mut rest = &followed[..];
        prop_assert!(rmp_serde::from_read::<_, serde::de::IgnoredAny>(&mut rest).is_ok());
        prop_assert_eq!(rest, b"!");
        prop_assert_eq!(check(&followed), Ok(&b"!"[..]));
        prop_assert_eq!(skip(&followed), Ok(&b"!"[..]));
        prop_assert_eq!(check(&value[..cut.index(value.len())]), Err(ValueError::Truncated));
    }

    #[test]
    fn integers_are_written_as_another_writer_does(value: i64, by in 0..64) {
        let theirs = written(|out| drop(rmp::encode::write_sint(out, value >> by)));
        prop_assert_eq!(written(|out| write::int(out, value >> by)), theirs);
    }

    #[test]
    fn any_bytes_are_refused_or_usable(bytes: Vec<u8>) {
        let text = written(|out| json::write(&bytes, out));
        let hash = key_hash(&[&[0x91], &bytes[..]].concat(), &[0], &mut Vec::new());
        if check(&bytes).is_ok() {
            prop_assert_eq!(self::hash(str::from_utf8(&text).unwrap()), hash);
        }
    }
}

#[test]
fn one_bad_byte_is_found_anywhere_in_a_text_of_any_length() {
    for length in (1..40).chain(510..515) {
        for at in 0..length {
            let mut text = vec![b'a'; length];
            text[at] = 0x80;
            assert!(!super::is_utf8(&text), "{at} of {length}");
            text.insert(at, 0xc3);
            assert!(super::is_utf8(&text), "{at} of {length}");
        }
    }
}
