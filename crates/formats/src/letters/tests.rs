use polybolt_core::value::samples::{seeded, written};
use proptest::prelude::*;

use super::*;
use crate::record::Headers;

fn as_line(record: &Record<'_>) -> String {
    let tuple = sample_tuple(record);
    String::from_utf8(written(|out| line::write(&Letter::from_tuple("in", &tuple).unwrap(), out)))
        .unwrap()
}

fn opened<'a>(envelope: &'a topic::LetterRecord<'_>) -> Result<Stored<'a>, LetterError> {
    let topic::LetterRecord { key, value, ref headers } = *envelope;
    topic::read(&Record { key, value, headers: Headers(headers), ..Record::default() })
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

    assert!(why(r#"{"version":2}"#).contains("format version 2"));
    assert!(why(&good[..40]).contains("damaged"));
    assert!(why(&good.replace(r#""value":null"#, r#""value":{}"#)).contains("its value is"));
    assert!(why("[]").contains("its version is"));
}

#[test]
fn a_letter_without_content_is_small_and_keeps_its_origin() {
    let big = "é".repeat(50_000);
    let record = Record { topic: "t", offset: 7, value: Some(big.as_bytes()), ..Record::default() };
    let tuple = sample_tuple(&record);
    let mut letter = Letter::from_tuple("in", &tuple).unwrap();
    letter.failure.error = &big;

    let envelope = topic::encode_without_content(&letter);

    assert!(envelope.headers.len() < 1000);
    let record = Record { value: None, ..record };
    assert_eq!(opened(&envelope).unwrap(), Stored { spout: "in", record, has_content: false });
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
        let expected = Stored { spout: "in", record, has_content: true };

        let (line, mut reader) = (as_line(&record), line::LetterReader::default());
        prop_assert!(!line.contains('\n'));
        prop_assert_eq!(reader.read(line.as_bytes()).unwrap(), expected);

        let tuple = sample_tuple(&record);
        let envelope = topic::encode(&Letter::from_tuple("in", &tuple).unwrap());
        prop_assert_eq!(opened(&envelope).unwrap(), expected);
    }
}
