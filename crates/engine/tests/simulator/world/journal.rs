//! The journal's Kafka transactions, which also commit Kafka sinks, dead letters and offsets.

use polybolt_core::plan::SinkKind;
use polybolt_core::{
    ComponentId, Delivery, Event, FinishedBatch, JournalCommand, JournalEntry, JournalEvent,
    SpoutOffset,
};

use super::World;
use super::topic::Topic;
use crate::rules::{Batches, Rule};
use crate::scenario::{Fault, Role, SPOUT};
use crate::tuple::Tuple;

impl World<'_> {
    pub(super) fn tell_journal(&mut self, at: usize, command: JournalCommand) {
        let host = &mut self.hosts[at];
        let answer = match command {
            JournalCommand::Close => {
                (host.has_left_election, host.produced) = (true, None);
                self.depose(at);
                JournalEvent::Closed
            }
            _ if self.leader != Some(at) => return,
            JournalCommand::Write(changes) => return host.changes.push(changes),
            JournalCommand::Begin => {
                host.changes.clear();
                let is_first = host.produced.replace(Vec::new()).is_none();
                let how = || "a transaction began within another".to_owned();
                return self.verdict.require(is_first, Rule::Conversations, how);
            }
            JournalCommand::Commit { entries, finished } => {
                let produced = host.produced.take().expect("an open transaction");
                let size: usize = produced.iter().map(|(_, it)| it.tuples().count()).sum();
                let fault = self.armed.take();
                if fault == Some(Fault::Abort) || size > self.scenario.transaction_limit {
                    JournalEvent::Aborted("it expired".into())
                } else {
                    let txid = finished.as_ref().map(|finished| finished.batch.txid);
                    self.commit_transaction(entries, finished, produced);
                    txid.into_iter().for_each(|txid| self.commit_state(at, txid));
                    if fault == Some(Fault::LostAnswer) {
                        return self.replace_leader();
                    }
                    JournalEvent::Committed
                }
            }
        };
        self.hosts[at].events.push(Event::Journal(answer));
    }

    fn commit_transaction(
        &mut self,
        entries: Vec<JournalEntry>,
        finished: Option<FinishedBatch>,
        produced: Vec<(ComponentId, Delivery)>,
    ) {
        for entry in entries {
            let pending = &self.stores.pending;
            let last = pending.values().last().map(|entry| entry.batch.clone());
            let last = last.unwrap_or_else(|| self.stores.last_finished());
            let earlier = pending.get(&entry.batch.txid);
            Batches::check_entry(self.scenario, &entry, earlier, &last, &mut self.verdict);
            self.stores.pending.insert(entry.batch.txid, entry);
        }
        match finished {
            Some(finished) => self.finish_batch(finished, &produced),
            None => self.verdict.require(produced.is_empty(), Rule::BatchesInTurn, || {
                "tuples were committed with no batch".to_owned()
            }),
        }
    }

    fn finish_batch(&mut self, finished: FinishedBatch, produced: &[(ComponentId, Delivery)]) {
        let (scenario, FinishedBatch { batch, offsets, last_written }) = (self.scenario, finished);
        let txid = batch.txid;
        let entry = self.stores.pending.pop_first().filter(|(first, _)| *first == txid);
        let (_, entry) = entry.expect("a batch is finished in its turn, and has been journalled");
        let records = self.move_offsets(&entry, &offsets);
        let written_to = |sink: usize| {
            let deliveries = produced.iter().filter(move |(to, _)| to.0 == sink);
            deliveries.flat_map(|(_, delivery)| delivery.tuples())
        };
        for (sink, node) in scenario.nodes.iter().enumerate() {
            if node.role == Role::Sink(SinkKind::Kafka) {
                let shares = self.stores.batches.shares.entry((sink, 0)).or_default();
                shares.insert(txid, written_to(sink).map(Tuple::decode).collect());
            }
        }
        let of_letters = ComponentId(scenario.nodes.len());
        let letters: Vec<_> =
            written_to(of_letters.0).map(|bytes| self.open_letter(of_letters, bytes)).collect();
        for &letter in &letters {
            self.letters.write(scenario, letter, &mut self.verdict);
        }
        self.stores.batches.finish(scenario, txid, &records, &letters, &mut self.verdict);
        self.stores.finished.push(batch);
        self.stores.last_written = last_written;
        if !records.is_empty() {
            self.progressed_at = self.now;
        }
    }

    /// Returns the records that the offsets pass. But for skipped ones, they are the entry's.
    fn move_offsets(&mut self, entry: &JournalEntry, offsets: &[SpoutOffset]) -> Vec<u64> {
        let logs = &mut self.topics.get_mut(&ComponentId(SPOUT)).unwrap().logs;
        let (mut passed, mut journalled) = (Vec::new(), Vec::new());
        for range in &entry.ranges {
            let entries = logs[Topic::number_of(&range.partition)].within(range.offsets.clone());
            journalled.extend(entries.iter().map(|entry| entry.tuple.id.record));
        }
        for SpoutOffset { partition, offset, .. } in offsets {
            let log = &mut logs[Topic::number_of(partition)];
            let how = || format!("{partition} went back to {offset}");
            self.verdict.require(*offset >= log.committed, Rule::BatchesInTurn, how);
            passed.extend(log.within(log.committed..*offset).iter().map(|it| it.tuple.id.record));
            log.committed = *offset;
        }
        let kept = |records: &[u64]| {
            let mut kept = records.to_vec();
            kept.retain(|record| !self.scenario.skipped.contains(record));
            kept.sort_unstable();
            kept
        };
        self.verdict.require(kept(&passed) == kept(&journalled), Rule::BatchesInTurn, || {
            format!("the offsets pass {passed:?}, and the batch has {journalled:?}")
        });
        passed
    }
}
