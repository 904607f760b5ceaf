//! All that outlives a host: the journal, the topics written, the states' and the sink's tables. It checks what it is told.

use std::collections::{BTreeMap, BTreeSet};

use polybolt_core::{Batch, FinishedBatch, JournalEntry, Partition, Recovery, Txid};

use super::scenario::{KEYS, Row, Scenario};

#[derive(Debug, Default)]
pub struct Shard {
    txid: Txid,
    totals: BTreeMap<u64, u64>,
}

#[derive(Debug, Default)]
pub struct Stores {
    pub finished: Vec<Batch>,
    pending: BTreeMap<Txid, JournalEntry>,
    pub offsets: BTreeMap<i32, i64>,
    /// By sink.
    pub topics: BTreeMap<String, Vec<Row>>,
    pub letters: Vec<u64>,
    shards: BTreeMap<u32, Shard>,
    table: (Txid, Vec<Row>),
    /// What each shard, or else the table, has been given for each batch.
    shares: BTreeMap<(Txid, Option<u32>), Vec<Row>>,
    /// Each batch and attempt that a state has seen.
    pub attempts: BTreeSet<(Txid, u32)>,
}

impl Stores {
    pub fn recovery(&self) -> Recovery {
        let none = Batch {
            txid: 0,
            attempt: 0,
            time_ms: 0,
            watermark_ms: 0,
            journal_id: "j".into(),
            is_durable: true,
            last_written: 0,
        };
        let finished = self.finished.last().cloned().unwrap_or(none);
        Recovery {
            finished,
            pending: self.pending.values().cloned().collect(),
            last_written: Default::default(),
        }
    }

    pub fn journal(
        &mut self,
        scenario: &Scenario,
        entries: Vec<JournalEntry>,
        finished: Option<FinishedBatch>,
    ) {
        for entry in entries {
            let (batch, last) = (&entry.batch, self.recovery());
            match self.pending.get(&batch.txid) {
                Some(earlier) => {
                    assert!(earlier.batch.attempt < batch.attempt, "the attempt did not rise");
                    let same = Batch { attempt: earlier.batch.attempt, ..batch.clone() };
                    assert_eq!(
                        *earlier,
                        JournalEntry { batch: same, ..entry.clone() },
                        "a replay differs"
                    );
                }
                None => {
                    let last = last.pending.last().map_or(&last.finished, |entry| &entry.batch);
                    assert_eq!(batch.txid, last.txid + 1);
                    assert!(
                        batch.time_ms >= last.time_ms && batch.watermark_ms >= last.watermark_ms
                    );
                }
            }
            let records: u64 = entry.ranges.iter().map(|extent| extent.records).sum();
            assert!(records <= scenario.batch_size as u64);
            self.pending.insert(batch.txid, entry);
        }
        let Some(FinishedBatch { batch, offsets: bookmarks, .. }) = finished else { return };
        self.check_turn(&batch);
        let mut shards = 0..scenario.shards.unwrap_or(0);
        assert!(
            shards.all(|shard| self.shards.get(&shard).is_some_and(|it| it.txid == batch.txid))
        );
        assert!(!scenario.table || self.table.0 == batch.txid, "Kafka committed before the table");
        for bookmark in bookmarks {
            let Partition::Kafka(_, partition) = bookmark.partition else { unreachable!() };
            assert!(self.offsets.insert(partition, bookmark.offset) <= Some(bookmark.offset));
        }
        self.pending.remove(&batch.txid);
        self.finished.push(batch);
    }

    /// Commits a shard's share, and returns the new totals of the keys in it.
    pub fn commit_shard(
        &mut self,
        scenario: &Scenario,
        batch: &Batch,
        shard: u32,
        share: &[Row],
    ) -> Vec<Row> {
        self.check_share(scenario, batch, Some(shard), share);
        self.attempts.insert((batch.txid, batch.attempt));
        let stored = self.shards.entry(shard).or_default();
        assert!(stored.txid + 1 >= batch.txid, "shard {shard} has missed a batch");
        if stored.txid < batch.txid {
            stored.txid = batch.txid;
            share
                .iter()
                .for_each(|&[_, key, amount]| *stored.totals.entry(key).or_default() += amount);
        }
        let keys: BTreeSet<_> = share.iter().map(|row| row[1]).collect();
        keys.into_iter().map(|key| [batch.txid, key, stored.totals[&key]]).collect()
    }

    pub fn commit_table(&mut self, scenario: &Scenario, batch: &Batch, rows: Vec<Row>) {
        self.check_share(scenario, batch, None, &rows);
        if self.table.0 < batch.txid {
            self.table.0 = batch.txid;
            self.table.1.extend(rows);
        }
    }

    pub fn check_end(&self, scenario: &Scenario) {
        let dead: BTreeSet<_> = self.letters.iter().copied().collect();
        assert_eq!(dead.len(), self.letters.len(), "a dead letter came twice");
        let bad: BTreeSet<_> = (0..scenario.records).filter(|&it| scenario.is_bad(it)).collect();
        // A lone suspect that is killed by chance is charged like one that kills.
        assert!(
            dead == bad || dead.is_superset(&bad) && scenario.faults.len() >= 3,
            "{dead:?} {bad:?}"
        );
        let kept =
            (0..scenario.records).filter(|it| !dead.contains(it) && !scenario.skipped.contains(it));
        let rows =
            |record| (1..=scenario.fan_out).map(move |amount| [record, record % KEYS, amount]);
        let expected: Vec<Row> = kept.flat_map(rows).collect();
        let sorted = |rows: &[Row]| {
            let mut rows = rows.to_vec();
            rows.sort_unstable();
            rows
        };
        let topic = |name: &str| self.topics.get(name).cloned().unwrap_or_default();
        assert_eq!(sorted(&topic("copies")), expected);
        if scenario.table {
            assert_eq!(sorted(&self.table.1), expected);
            for partition in 0..scenario.partitions {
                let own =
                    self.table.1.iter().filter(|row| row[0] % scenario.partitions == partition);
                assert!(own.is_sorted(), "the table's rows are not in the order of their records");
            }
        }
        if scenario.shards.is_some() {
            let mut totals = BTreeMap::new();
            expected.iter().for_each(|&[_, key, amount]| *totals.entry(key).or_default() += amount);
            let stored = self.shards.values().flat_map(|shard| shard.totals.clone());
            assert_eq!(stored.collect::<BTreeMap<_, _>>(), totals);
            let news = sorted(&topic("news"));
            assert!(news.windows(2).all(|pair| pair[0][..2] != pair[1][..2]), "news came twice");
            assert_eq!(news.iter().map(|row| (row[1], row[2])).collect::<BTreeMap<_, _>>(), totals);
        }
    }

    fn check_share(
        &mut self,
        scenario: &Scenario,
        batch: &Batch,
        shard: Option<u32>,
        share: &[Row],
    ) {
        self.check_turn(batch);
        let first = self.shares.entry((batch.txid, shard)).or_insert_with(|| share.to_vec());
        assert_eq!(
            first, share,
            "batch {} was replayed otherwise, in seed {}",
            batch.txid, scenario.seed
        );
    }

    fn check_turn(&self, batch: &Batch) {
        assert_eq!(batch.txid, self.finished.len() as u64 + 1, "a batch commits out of turn");
        let journalled =
            self.pending.get(&batch.txid).expect("a batch commits before it is journalled");
        assert_eq!(journalled.batch, *batch);
    }
}
