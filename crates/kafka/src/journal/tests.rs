use std::path::Path;

use polybolt_config::testing;
use polybolt_core::plan::Plan;
use polybolt_core::{Batch, ComponentId, Exclusion, JournalEntry, OffsetRange, Partition};

use super::contents::Contents;
use crate::error::JournalError;

fn plan(spouts: &str, shards: u32) -> Plan {
    let text = format!(
        "exactly_once: true\nspouts: {spouts}\nbolts:\n  \
         sums: {{command: x, state: {{shards: {shards}}}, inputs: [{{from: s, grouping: global}}]}}"
    );
    Plan::clone(&testing::topology(&text, Path::new("/")).plan)
}

const ONE: &str = "{s: {kafka: {topics: [in]}}}";

/// As the first release with batches wrote it.
const STORED: &str = r#"{"version":1,"id":"00000000000000aa","shards":{"sums":8},"finished":{"txid":6,"attempt":1,"time":600,"watermark":60},"offsets":{"g":{"in":{"3":10}}},"pending":[{"batch":{"txid":7,"attempt":2,"time":700,"watermark":70},"ranges":[{"spout":"s","topic":"in","partition":3,"from":10,"to":20,"records":9,"excluded":[{"offset":12,"component":"b","error":"no","attempts":5}]}]}]}"#;

fn stored() -> Contents {
    Contents::decode(STORED.as_bytes()).unwrap()
}

fn batch(txid: u64, attempt: u32) -> Batch {
    let (time_ms, watermark_ms) = (txid as i64 * 100, txid as i64 * 10);
    Batch {
        txid,
        attempt,
        time_ms,
        watermark_ms,
        journal_id: "00000000000000aa".into(),
        is_durable: true,
        last_written: 0,
    }
}

fn entry(txid: u64, attempt: u32, spout: usize) -> JournalEntry {
    let (spout, partition) = (ComponentId(spout), Partition::Kafka("in".into(), 3));
    let (component, error) = ("b".into(), "no".into());
    JournalEntry {
        tuple_exclusions: vec![],
        sealed_depth: u32::MAX,
        batch: batch(txid, attempt),
        ranges: vec![OffsetRange { spout, partition, offsets: 10..20, records: 9 }],
        exclusions: vec![Exclusion { range: 0, offset: 12, component, error, attempts: 5 }],
    }
}

#[test]
fn version_one_is_read_and_written_as_it_always_was() {
    let recovery = stored().recovery(&plan(ONE, 8), |_, _| true).unwrap();

    assert_eq!((recovery.finished, recovery.pending), (batch(6, 1), vec![entry(7, 2, 0)]));
    assert_eq!(stored().offset("g", "in", 3), Some(10));
    assert_eq!(stored().encode().unwrap(), STORED.as_bytes());
}

#[test]
fn another_version_or_a_torn_copy_is_refused() {
    assert!(matches!(Contents::decode(br#"{"version":2}"#), Err(JournalError::Version(2))));
    assert!(matches!(Contents::decode(&STORED.as_bytes()[..99]), Err(JournalError::Damaged(_))));
}

#[test]
fn only_the_last_attempt_of_each_unfinished_batch_is_kept() {
    let (plan, mut contents) = (plan(ONE, 8), stored());
    for (txid, attempt) in [(8, 1), (9, 1), (8, 2)] {
        contents.add_entry(&plan, &entry(txid, attempt, 0));
    }
    contents.finish(&batch(7, 2));

    let recovery = contents.recovery(&plan, |_, _| true).unwrap();
    assert_eq!(recovery.finished, batch(7, 2));
    assert_eq!(recovery.pending, [entry(8, 2, 0), entry(9, 1, 0)]);
}

#[test]
fn spouts_are_found_by_name_and_must_still_read_their_topics() {
    let reordered = plan("{first: {kafka: {topics: [other]}}, s: {kafka: {topics: [in]}}}", 8);
    assert_eq!(stored().recovery(&reordered, |_, _| true).unwrap().pending, [entry(7, 2, 1)]);

    let refusal = stored().recovery(&reordered, |_, topic| topic != "in");
    assert!(matches!(refusal, Err(JournalError::UnreadPartition { txid: 7, .. })));
}

#[test]
fn an_abandoned_batch_keeps_its_number_and_time() {
    let mut contents = stored();
    assert_eq!(contents.unfinished("s"), Some(7));
    contents.abandon("s");

    let pending = contents.recovery(&plan(ONE, 8), |_, _| false).unwrap().pending;
    assert_eq!(
        pending,
        [JournalEntry { batch: batch(7, 2), sealed_depth: u32::MAX, ..JournalEntry::default() }]
    );
}

#[test]
fn a_state_keeps_its_number_of_shards() {
    assert!(stored().check_shards(&plan(ONE, 8)).is_ok());
    let refusal = stored().check_shards(&plan(ONE, 9));
    assert!(matches!(refusal, Err(JournalError::Shards { stored: 8, wanted: 9, .. })));
}
