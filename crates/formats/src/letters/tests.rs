use polybolt_core::value::samples::{any_value, packed, seeded, shown, written};
use polybolt_core::value::{MAX_DEPTH, write};
use proptest::prelude::*;

use super::*;
use crate::record::Headers;

fn as_line(record: &Record<'_>) -> String {
    line_of(&sample_tuple(record))
}

fn line_of(tuple: &[u8]) -> String {
    String::from_utf8(written(|out| line::write(&Letter::from_tuple("in", tuple).unwrap(), out)))
        .unwrap()
}

fn opened<'a>(envelope: &'a topic::LetterRecord<'_>) -> Result<Stored<'a>, LetterError> {
    let (key, value) = (envelope.key, envelope.value.as_deref());
    topic::read(&Record { key, value, headers: Headers(&envelope.headers), ..Record::default() })
}

/// The letter of a tuple from `totals` to `report`.
fn of_tuple(tuple: &[u8], origin: Option<&[u8]>) -> Vec<u8> {
    sample_of_tuple("report", &HopRecord { component: "totals", stream: "default", tuple, origin })
}

/// Checks that both stores give back these values, and what is carried.
fn assert_survives(values: &[u8], carried: Option<&[u8]>) {
    let tuple = of_tuple(values, carried);
    let (line, mut reader) = (line_of(&tuple), line::LetterReader::default());
    let envelope = topic::encode(&Letter::from_tuple("in", &tuple).unwrap());
    assert!(!line.contains('\n'));
    for Stored { spout, content } in
        [reader.read(line.as_bytes()), opened(&envelope)].map(Result::unwrap)
    {
        let Content::Tuple(it) = content else { panic!("{content:?}") };
        assert_eq!(
            [spout, it.sender, it.stream, it.receiver],
            ["in", "totals", "default", "report"]
        );
        assert_eq!(shown(&it.values), shown(values));
        assert_eq!(it.carried.as_deref().map(shown), carried.map(shown));
    }
}

#[test]
fn a_line_shows_text_as_text_and_other_bytes_as_base64() {
    let headers = written(|out| {
        Headers::push(out, "h", Some(b"1"));
        Headers::push(out, "h", None);
    });
    let (value, headers) = (Some(&b"\xff"[..]), Headers(&headers));
    let record =
        Record { topic: "t", partition: 1, offset: 2, timestamp_ms: 3, key: None, value, headers };

    let expected = concat!(
        r#"{"version":1,"spout":"in","topic":"t","partition":1,"offset":2,"timestamp":3,"key":null,"#,
        r#""value":{"$bytes":"/w=="},"headers":[["h","1"],["h",null]],"#,
        r#""component":"step","error":"boom","attempts":3,"failed_at":99}"#
    );
    assert_eq!(as_line(&record), expected);
}

#[test]
fn a_line_that_cannot_be_read_says_why() {
    let good = as_line(&Record::default());
    let why =
        |line: &str| line::LetterReader::default().read(line.as_bytes()).unwrap_err().to_string();

    assert!(why(r#"{"version":3}"#).contains("format version 3"));
    assert!(why(&good[..40]).contains("damaged"));
    assert!(why(&good.replace(r#""value":null"#, r#""value":{}"#)).contains("its value is"));
    assert!(why("[]").contains("its version is"));
    assert!(why(&good.replace("topic", "key")).contains("damaged"));
    assert!(why(&format!("{good}{good}")).contains("damaged"));

    let good = line_of(&of_tuple(&packed("[1]"), None));
    assert!(why(&good.replace("[1]", "1")).contains("its values is"));
    assert!(why(&good.replace("null", "[]")).contains("its origin is"));
    assert!(why(&good.replace("receiver", "to")).contains("its receiver is"));
}

#[test]
fn a_tuple_s_letter_shows_its_way_and_its_values() {
    const VALUES: &str = r#"["é",1.0,{"$bytes":"/w=="},{"$float":"NaN"}]"#;
    let tuple = of_tuple(&packed(VALUES), Some(&packed(r#"{"offset":7}"#)));

    let envelope = topic::encode(&Letter::from_tuple("in", &tuple).unwrap());

    let expected = concat!(
        r#"{"version":2,"spout":"in","sender":"totals","stream":"default","receiver":"report","#,
        r#""values":VALUES,"origin":{"offset":7},"#,
        r#""component":"step","error":"boom","attempts":3,"failed_at":99}"#
    );
    assert_eq!(line_of(&tuple), expected.replace("VALUES", VALUES));
    assert_eq!((envelope.key, envelope.value.as_deref()), (None, Some(VALUES.as_bytes())));
    let headers = Headers(&envelope.headers).iter().map(|(name, value)| {
        let name = name.strip_prefix("polybolt.").unwrap();
        format!("{name}={}", str::from_utf8(value.unwrap()).unwrap())
    });
    let expected = concat!(
        "version=2 spout=in sender=totals stream=default receiver=report ",
        r#"component=step error=boom attempts=3 failed_at=99 origin={"offset":7}"#
    );
    assert_eq!(Vec::from_iter(headers).join(" "), expected);
}

#[test]
fn a_tuple_with_the_deepest_value_survives_both_stores() {
    let deepest = packed(&("[".repeat(MAX_DEPTH) + &"]".repeat(MAX_DEPTH)));
    assert_survives(&[written(|out| write::list(out, 1)), deepest].concat(), None);
}

#[test]
fn a_tuple_s_letter_never_goes_without_its_content() {
    let big = format!(r#""{}""#, "é".repeat(50_000));
    let tuple = of_tuple(&packed(&format!("[{big}]")), Some(&packed(&format!("{{{big}:1}}"))));

    let envelope = topic::encode_without_content(&Letter::from_tuple("in", &tuple).unwrap());

    assert!(envelope.unwrap_err().to_string().contains("a tuple of 100004 bytes for `report`"));
}

#[test]
fn a_letter_without_content_is_small_and_keeps_its_origin() {
    let big = "é".repeat(50_000);
    let record = Record { topic: "t", offset: 7, value: Some(big.as_bytes()), ..Record::default() };
    let tuple = sample_tuple(&record);
    let mut letter = Letter::from_tuple("in", &tuple).unwrap();
    letter.failure.error = &big;

    let envelope = topic::encode_without_content(&letter).unwrap();

    assert!(envelope.headers.len() < 1000);
    let content = Content::Omitted("t partition 0 offset 7".into());
    assert_eq!(opened(&envelope).unwrap(), Stored { spout: "in", content });
}

#[test]
fn a_record_with_no_headers_of_ours_is_not_a_letter() {
    let error = topic::read(&Record::default()).unwrap_err();
    assert!(error.to_string().contains("polybolt.version"));
}

fn any_bytes() -> impl Strategy<Value = Option<Vec<u8>>> {
    prop::option::of(prop_oneof![any::<Vec<u8>>(), "(?s).{0,9}".prop_map(String::into_bytes)])
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_tuple_survives_both_stores(
        values in prop::collection::vec(any_value(), 0..4),
        carried in prop::option::of(any_value()),
    ) {
        let tuple = [written(|out| write::list(out, values.len())), values.concat()].concat();
        let carried = carried.map(|value| [&b"\x81\xa7headers"[..], &value].concat());
        assert_survives(&tuple, carried.as_deref());
    }

    #[test]
    fn a_record_survives_both_stores(
        (topic, partition, offset, timestamp_ms) in (".{0,9}", 0..i32::MAX, any::<i64>(), any::<i64>()),
        (key, value) in (any_bytes(), any_bytes()),
        pairs in prop::collection::vec((r"polybolt\.(version|omitted|spout)|.{0,3}", any_bytes()), 0..4),
    ) {
        let headers = written(|out| {
            for (name, value) in &pairs {
                Headers::push(out, name, value.as_deref());
            }
        });
        let (key, value, headers) = (key.as_deref(), value.as_deref(), Headers(&headers));
        let record = Record { topic: &topic, partition, offset, timestamp_ms, key, value, headers };
        let expected = Stored { spout: "in", content: Content::Record(record) };

        let (line, mut reader) = (as_line(&record), line::LetterReader::default());
        prop_assert!(!line.contains('\n'));
        prop_assert_eq!(&reader.read(line.as_bytes()).unwrap(), &expected);

        let tuple = sample_tuple(&record);
        let envelope = topic::encode(&Letter::from_tuple("in", &tuple).unwrap());
        prop_assert_eq!(opened(&envelope).unwrap(), expected);
    }
}
