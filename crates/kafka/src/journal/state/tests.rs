use std::path::Path;
use std::time::Duration;

use polybolt_config::testing;
use polybolt_core::plan::Plan;

use super::Catalogue;
use super::progress::{Checkpoint, Progress};
use super::records::{MARKER_KEY, Marker, ORIGIN_KEY, Origin, encode};
use crate::error::{StateError, TopicFault};

const RETENTION: Duration = Duration::from_secs(100);

/// Transaction `serial` has two rows and its marker at offsets `10 * serial` to `10 * serial + 2`.
fn marker(serial: u64) -> Marker {
    let offset = serial as i64 * 10 + 2;
    Marker { journal: "j".into(), serial, txid: serial * 2, rows: 2, offset, time: 0 }
}

/// Reads the records at these offsets, at a time in seconds.
fn read(from: Option<u64>, offsets: &[i64], now: i64) -> Result<Progress, TopicFault> {
    let mut progress = Progress::new(from.map(|serial| Checkpoint::at(&marker(serial))), RETENTION);
    for &offset in offsets {
        let (key, value) = match offset % 10 {
            _ if offset == 0 => (ORIGIN_KEY, encode(&Origin {}).unwrap()),
            2 => (MARKER_KEY, encode(&marker(offset as u64 / 10)).unwrap()),
            _ => (&b"\0\x01key"[..], vec![1]),
        };
        progress.note(offset, (key, Some(&value)), || now * 1000)?;
    }
    Ok(progress)
}

fn prove(from: Option<u64>, offsets: &[i64], now: i64, serial: u64) -> Result<(), TopicFault> {
    read(from, offsets, now)?.prove("j", Some(&marker(serial)))
}

#[test]
fn an_old_copy_is_kept_only_if_every_row_since_was_counted() {
    assert_eq!(prove(Some(1), &[12], 9999, 1), Ok(()));
    assert_eq!(prove(Some(1), &[11, 12, 20, 21, 22, 30, 31, 32], 9999, 3), Ok(()));
    for compacted in [&[12, 21, 22, 30, 31, 32][..], &[20, 21, 22, 30, 31, 32], &[12, 30, 31, 32]] {
        assert_eq!(prove(Some(1), compacted, 50, 3), Ok(()));
        assert_eq!(prove(Some(1), compacted, 51, 3), Err(TopicFault::Expired(RETENTION)));
    }
}

#[test]
fn an_empty_copy_needs_the_origin_and_then_takes_a_topic_of_any_age() {
    assert_eq!(prove(None, &[0, 21, 32], 9999, 3), Ok(()));
    assert_eq!(prove(None, &[21, 32], 0, 3), Err(TopicFault::Headless));
}

#[test]
fn only_the_topic_s_own_last_marker_is_proof() {
    assert_eq!(prove(Some(3), &[], 0, 3), Err(TopicFault::Behind(6)));
    assert_eq!(prove(None, &[0, 22], 0, 3), Err(TopicFault::Behind(6)));
    assert_eq!(prove(None, &[0, 42], 0, 3), Err(TopicFault::Ahead(8)));
    assert_eq!(prove(None, &[0, 32, 40], 0, 3), Err(TopicFault::Foreign(40)));
    assert_eq!(prove(None, &[0, 22, 25, 30, 31, 32], 0, 3), Err(TopicFault::Foreign(32)));
    let other = read(None, &[0, 32], 0).unwrap().prove("k", None);
    assert_eq!(other, Err(TopicFault::OtherJournal("j".into())));
}

#[test]
fn a_marker_before_its_offset_and_a_later_version_are_refused() {
    let note = |offset, json: &[u8]| {
        read(None, &[0], 0).unwrap().note(offset, (MARKER_KEY, Some(json)), || 0)
    };
    assert_eq!(note(31, &encode(&marker(3)).unwrap()), Err(TopicFault::Truncated(31)));
    assert_eq!(note(5, br#"{"version":2}"#), Err(TopicFault::Version(2)));
}

#[test]
fn the_marker_is_stored_as_documented() {
    let json = r#"{"version":1,"journal":"j","serial":3,"txid":6,"rows":2,"offset":32,"time":0}"#;
    assert_eq!(encode(&marker(3)).unwrap(), json.as_bytes());
}

const A: &str = "{from: a, grouping: {fields: [id]}}";
const B: &str = "{from: b, grouping: {fields: [id]}}";

fn plan(bolt: &str) -> Plan {
    let spout = |fields| format!("{{kafka: {{topics: [t]}}, format: json, outputs: [{fields}]}}");
    let (a, b) = (spout("value.id, value.x, value.y"), spout("value.id, value.x, value.y"));
    let text = format!("spouts: {{a: {a}, b: {b}}}\nbolts: {{{bolt}}}");
    Plan::clone(&testing::topology(&text, Path::new("/")).plan)
}

/// What is refused when one bolt takes the place of another.
fn refusal(before: &str, after: &str) -> Option<String> {
    let mut catalogue = Catalogue::default();
    catalogue.admit(&plan(before)).unwrap();
    match catalogue.check(&plan(after)).err()? {
        StateError::Reshaped { aspect, .. } => Some(aspect),
        other => Some(other.to_string()),
    }
}

#[test]
fn only_changes_that_would_misread_or_orphan_state_are_refused() {
    let window = format!(
        "w: {{inputs: [{A}], late: drop, window: {{size: 1day}}, aggregate: {{n: count, s: {{sum: x}}}}}}"
    );
    let changed = |from: &str, to: &str| refusal(&window, &window.replace(from, to));
    assert_eq!(changed("n: count", "total: count"), None);
    assert_eq!(changed(A, &format!("{B}, {A}")), None);
    assert_eq!(changed("1day", "2days").unwrap(), "window");
    assert_eq!(changed("1day", "1day, time_zone: Asia/Tokyo").unwrap(), "window");
    assert_eq!(changed("sum: x", "sum: y").unwrap(), "aggregates");
    assert_eq!(changed("[id]", "[y]").unwrap(), "key");
    assert_eq!(changed("late: drop, window: {size: 1day}, ", "").unwrap(), "kind");
    assert!(changed("w: {inputs", "v: {inputs").unwrap().contains("state rename FILE w NEW"));
}

#[test]
fn a_bolt_that_holds_tuples_may_have_a_new_sender_but_not_a_new_order() {
    let keyed =
        |inputs: &str| format!("k: {{command: x, keyed: {{order: time}}, inputs: [{inputs}]}}");
    assert_eq!(refusal(&keyed(A), &keyed(B)), None);
    assert_eq!(
        refusal(&keyed(&format!("{A}, {B}")), &keyed(&format!("{B}, {A}"))).unwrap(),
        "senders"
    );
    assert_eq!(refusal(&keyed(A), &keyed(&format!("{A}, {B}"))).unwrap(), "inputs");
}

/// Later releases must describe the same bolt in the same words.
#[test]
fn a_shape_is_stored_as_documented_and_a_dropped_id_is_not_given_out() {
    let mut catalogue = Catalogue { dropped: [1].into(), ..Catalogue::default() };
    let bolt = format!(
        "w: {{inputs: [{A}], late: drop, window: {{size: 1m}}, aggregate: {{s: {{sum: x}}}}}}"
    );

    catalogue.admit(&plan(&bolt)).unwrap();

    assert_eq!(
        serde_json::to_string(&catalogue.bolts).unwrap(),
        r#"{"w":{"id":2,"shape":{"aggregates":"[sum(x)]","key":"[id]","kind":"window","window":"size 60000ms every 60000ms"}}}"#
    );
}
