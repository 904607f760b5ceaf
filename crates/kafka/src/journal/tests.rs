use std::path::Path;

use polybolt_config::testing;
use polybolt_core::plan::Plan;
use polybolt_core::{
    Batch, ComponentId, Ending, Exclusion, JournalEntry, LastWritten, OffsetRange, Partition,
    Secret, TupleExclusion,
};

use super::contents::Contents;
use super::lineage::{Lineage, SharedLineage};
use crate::bookmarks::{Bookmark, Bookmarks};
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
        ..Batch::default()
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
fn version_one_is_read_as_sealed_with_nothing_last_written() {
    let recovery = stored().recovery(&plan(ONE, 8), true, |_, _| true).unwrap();

    assert_eq!((recovery.finished, recovery.pending), (batch(6, 1), vec![entry(7, 2, 0)]));
    assert_eq!(stored().offset("g", "in", 3), Some(10));
    assert!(recovery.last_written.is_empty());
}

const VERSION_TWO: &str = r#"{"version":2,"id":"00000000000000aa","shards":{"sums":8},"finished":{"txid":7,"attempt":2,"time":700,"watermark":70},"offsets":{"g":{"in":{"3":10}}},"last_written":{"rows":{"newest":0,"behind":[0]},"sums":{"newest":6,"behind":[0,2,6]}},"pending":[{"batch":{"txid":8,"attempt":1,"time":800,"watermark":80},"ranges":[{"spout":"s","topic":"in","partition":3,"from":10,"to":20,"records":9,"excluded":[{"offset":12,"component":"b","error":"no","attempts":5}]}],"excluded_tuples":[{"receiver":"sums","hash":18446744073709551615,"component":"b","error":"no","attempts":3}],"sealed_depth":1}]}"#;

fn last_written() -> LastWritten {
    [("sums".into(), vec![6, 4, 0]), ("rows".into(), vec![0])].into()
}

fn entry_with_a_tuple(error: &str) -> JournalEntry {
    let (receiver, component, error) = ("sums".into(), "b".into(), error.into());
    let tuple = TupleExclusion { receiver, hash: u64::MAX, component, error, attempts: 3 };
    JournalEntry { tuple_exclusions: vec![tuple], sealed_depth: 1, ..entry(8, 1, 0) }
}

#[test]
fn version_one_goes_on_as_version_two() {
    let (plan, mut contents) = (plan(ONE, 8), stored());
    let rewritten = Contents::decode(&contents.encode().unwrap()).unwrap();
    assert_eq!(rewritten.recovery(&plan, true, |_, _| true).unwrap().pending, [entry(7, 2, 0)]);

    contents.add_entry(&plan, &JournalEntry { sealed_depth: 0, ..entry(8, 1, 0) });
    contents.add_entry(&plan, &entry_with_a_tuple("no"));
    contents.finish(&batch(7, 2), last_written());

    assert_eq!(String::from_utf8(contents.encode().unwrap()).unwrap(), VERSION_TWO);
}

#[test]
fn version_two_gives_back_tuples_seals_and_last_writes() {
    let contents = Contents::decode(VERSION_TWO.as_bytes()).unwrap();

    let recovery = contents.recovery(&plan(ONE, 8), true, |_, _| true).unwrap();

    assert_eq!(recovery.pending, [entry_with_a_tuple("no")]);
    assert_eq!(recovery.last_written, last_written());
}

fn in_log(id: &str, epoch: i32) -> Bookmarks {
    let bookmark = Bookmark { topic_id: Some(id.into()), leader_epoch: Some(epoch), ..10.into() };
    [(("in".into(), 3), bookmark)].into()
}

#[test]
fn offsets_of_version_one_take_the_first_topic_id_and_go_with_it() {
    let (mut contents, tp) = (stored(), ("in".into(), 3));
    contents.set_lineage("g", Lineage::of(&in_log("old", 4)));
    let json = String::from_utf8(contents.encode().unwrap()).unwrap();
    assert!(json.contains(r#""logs":{"g":{"in":{"id":"old","leader_epochs":{"3":4}}}}"#));

    let mut contents = Contents::decode(json.as_bytes()).unwrap();
    let offset = contents.offset("g", "in", 3).unwrap();
    assert_eq!(contents.lineage("g").bookmark(&tp, offset), in_log("old", 4)[&tp]);

    contents.set_lineage("g", Lineage::of(&in_log("new", 0)));
    assert_eq!(contents.offset("g", "in", 3), None);
}

#[test]
fn an_epoch_only_rises_and_only_in_the_topic_of_the_term() {
    let (shared, tp) = (SharedLineage::default(), ("in".into(), 3));
    shared.begin_term(&in_log("new", 1));

    for (id, epoch) in [("new", 2), ("new", 0), ("old", 9)] {
        shared.raise(&tp, &in_log(id, epoch)[&tp]);
    }

    assert_eq!(shared.get(), Lineage::of(&in_log("new", 2)));
}

#[test]
fn busy_shards_take_two_bytes_each_however_high_the_txid() {
    let size = |shards: u64| {
        let (mut contents, txid) = (stored(), 1 << 40);
        let txids = (0..shards).map(|shard| txid - shard % 10).collect();
        contents.finish(&batch(txid, 1), [("sums".into(), txids)].into());
        contents.encode().unwrap().len()
    };
    assert_eq!(size(513) - size(1), 2 * 512);
}

#[test]
fn a_tuple_s_error_is_stored_without_secrets() {
    Secret::new("journal-password").register();
    let mut contents = stored();

    contents.add_entry(&plan(ONE, 8), &entry_with_a_tuple("journal-password is wrong"));

    assert!(String::from_utf8(contents.encode().unwrap()).unwrap().contains("[redacted] is wrong"));
}

#[test]
fn batches_of_a_journal_in_memory_are_not_durable() {
    let recovery = stored().recovery(&plan(ONE, 8), false, |_, _| true).unwrap();
    assert!(!recovery.finished.is_durable && !recovery.pending[0].batch.is_durable);
}

#[test]
fn abandoning_keeps_the_seal_and_expects_nothing_more_of_a_store() {
    let mut contents = Contents::decode(VERSION_TWO.as_bytes()).unwrap();
    contents.abandon("s");

    let recovery = contents.recovery(&plan(ONE, 8), true, |_, _| false).unwrap();

    let emptied = JournalEntry { ranges: vec![], exclusions: vec![], ..entry_with_a_tuple("no") };
    assert_eq!((recovery.pending, recovery.last_written), (vec![emptied], last_written()));
}

#[test]
fn event_time_and_the_end_of_the_input_come_back_for_finished_and_pending_batches() {
    let (plan, mut contents) = (plan(ONE, 8), stored());
    let times = r#"{"s":{"watermark":5,"partitions":{"in/3":{"highest":9,"heard_at":1}}}}"#;
    let times = std::sync::Arc::new(serde_json::from_str(times).unwrap());
    let finished = Batch { times, ..batch(7, 2) };
    let firing = Batch { txid: 8, ending: Ending::Firing, ..finished.clone() };
    contents.add_entry(&plan, &JournalEntry { batch: firing.clone(), ..entry(8, 1, 0) });
    contents.finish(&finished, LastWritten::new());

    let contents = Contents::decode(&contents.encode().unwrap()).unwrap();

    let recovery = contents.recovery(&plan, true, |_, _| true).unwrap();
    assert_eq!((&recovery.finished, &recovery.pending[0].batch), (&finished, &firing));
    assert!(contents.check_runnable(&plan, true).is_ok());
    assert!(contents.check_runnable(&plan, false).is_err());
}

#[test]
fn another_version_or_a_torn_copy_is_refused() {
    assert!(matches!(Contents::decode(br#"{"version":3}"#), Err(JournalError::Version(3))));
    assert!(matches!(Contents::decode(&STORED.as_bytes()[..99]), Err(JournalError::Damaged(_))));
}

#[test]
fn only_the_last_attempt_of_each_unfinished_batch_is_kept() {
    let (plan, mut contents) = (plan(ONE, 8), stored());
    for (txid, attempt) in [(8, 1), (9, 1), (8, 2)] {
        contents.add_entry(&plan, &entry(txid, attempt, 0));
    }
    contents.finish(&batch(7, 2), LastWritten::new());

    let recovery = contents.recovery(&plan, true, |_, _| true).unwrap();
    assert_eq!(recovery.finished, batch(7, 2));
    assert_eq!(recovery.pending, [entry(8, 2, 0), entry(9, 1, 0)]);
}

#[test]
fn spouts_are_found_by_name_and_must_still_read_their_topics() {
    let reordered = plan("{first: {kafka: {topics: [other]}}, s: {kafka: {topics: [in]}}}", 8);
    assert_eq!(stored().recovery(&reordered, true, |_, _| true).unwrap().pending, [entry(7, 2, 1)]);

    let refusal = stored().recovery(&reordered, true, |_, topic| topic != "in");
    assert!(matches!(refusal, Err(JournalError::UnreadPartition { txid: 7, .. })));
}

#[test]
fn an_abandoned_batch_keeps_its_number_and_time() {
    let mut contents = stored();
    assert_eq!(contents.unfinished("s"), Some(7));
    contents.abandon("s");

    let pending = contents.recovery(&plan(ONE, 8), true, |_, _| false).unwrap().pending;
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
