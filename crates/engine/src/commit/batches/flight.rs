//! A batch from its first record to its last commit.

use std::sync::Arc;

use polybolt_core::plan::Plan;
use polybolt_core::state::Changes;
use polybolt_core::{
    Batch, ComponentId, DeadLetter, Exclusion, JournalEntry, LastWritten, Time, TupleExclusion,
};

use super::cursor::Cursor;
use super::cut::Cut;
use super::layout::{Durability, durability};
use super::passes::Passage;
use super::shares::Shares;
use super::stage::Row;
use super::staging::{StageId, Staging};
use crate::context::Context;
use crate::dataflow::{BatchId, GivenUp, Tally, Target};
use crate::input::tuple_letter;
use crate::time::Marks;

/// What a batch is doing at its present depth.
#[derive(Debug)]
pub enum Phase {
    /// Plain bolts work on its records, or on the results of the depth before.
    Running(Run),
    Aggregating(Vec<Shares>),
    /// The states commit, once the journal has the batch and all earlier batches are committed.
    Storing(Vec<Shares>),
    /// Only the sinks are left.
    Processed,
}

/// One pass of the plain bolts over one depth.
#[derive(Debug, Default)]
pub struct Run {
    /// Every attempt of this pass has a higher serial number.
    pub first_attempt: u64,
    /// The results that are yet to be sent.
    pub results: Vec<(StageId, Cursor)>,
    /// The exclusions that no tuple has matched yet.
    pub unmatched: Vec<TupleExclusion>,
    /// How often the depth was replayed, and when it may begin.
    pub replays: u32,
    pub starts_at: Time,
}

#[derive(Debug)]
pub struct Flight {
    pub id: BatchId,
    pub batch: Batch,
    pub cut: Cut,
    pub staging: Staging,
    pub is_replay: bool,
    pub opened_at: Time,
    pub depth: u32,
    pub phase: Phase,
    /// Beside the aggregators, it passes the bolts of its depth whose state the host keeps.
    pub passages: Vec<Passage>,
    /// What it has changed of that state, and the watermarks after those bolts.
    pub changes: Vec<Arc<Changes>>,
    pub marks: Marks,
    /// The shards and SQL sinks to which it has given tuples.
    pub written: Vec<(ComponentId, u32)>,
    /// Stores up to this depth may have committed it, here or on another host.
    sealed_depth: Option<u32>,
    /// Whether the journal has it as it is now, and whether it ever had it.
    is_journalled: bool,
    was_journalled: bool,
}

impl Flight {
    pub fn new(cx: &mut Context, batch: Batch, cut: Cut) -> Self {
        let (earlier_attempts, time_ms) = (batch.attempt.saturating_sub(1), batch.time_ms);
        let id = cx.tallies.open(Tally { earlier_attempts, time_ms, ..Tally::default() });
        Self {
            id,
            batch,
            cut,
            staging: Staging::new(id),
            is_replay: false,
            opened_at: cx.now,
            depth: 0,
            phase: Phase::Running(Run {
                first_attempt: cx.ledger.next_attempt(),
                ..Run::default()
            }),
            passages: Vec::new(),
            changes: Vec::new(),
            marks: Marks::default(),
            written: Vec::new(),
            sealed_depth: None,
            is_journalled: false,
            was_journalled: false,
        }
    }

    pub fn replay(cx: &mut Context, entry: JournalEntry) -> Self {
        let batch = Batch { attempt: entry.batch.attempt.saturating_add(1), ..entry.batch.clone() };
        let sealed_depth = Some(entry.sealed_depth);
        let flight = Self::new(cx, batch, Cut::of_entry(entry));
        cx.tallies.get_mut(flight.id).into_iter().for_each(|tally| tally.is_sealed = true);
        Self { is_replay: true, was_journalled: true, sealed_depth, ..flight }
    }

    /// Whether stores of this depth may have it, so that nothing can be left out of their input.
    pub fn is_sealed(&self, depth: u32) -> bool {
        self.sealed_depth >= Some(depth)
    }

    /// Prepares for the commit of stores up to this depth, which the journal must know of first.
    pub fn seal(&mut self, depth: u32) {
        self.is_journalled &= self.is_sealed(depth);
        self.sealed_depth = self.sealed_depth.max(Some(depth));
    }

    /// Whether a store is to commit it next, and the journal does not know all that it must.
    pub fn awaits_journal(&self, plan: &Plan) -> bool {
        !self.is_journalled
            && match self.phase {
                Phase::Storing(_) => true,
                Phase::Processed => self.has_stores_at_end(plan),
                Phase::Running(_) | Phase::Aggregating(_) => false,
            }
    }

    /// Whether a sink outside Kafka commits it.
    pub fn has_stores_at_end(&self, plan: &Plan) -> bool {
        plan.iter().any(|(id, _)| match durability(plan, id) {
            Some(Durability::OwnTransaction) => true,
            Some(Durability::AtOnce) => self.staging.get(StageId::Input(id)).is_some(),
            Some(Durability::JournalTransaction) | None => false,
        })
    }

    /// The shares that a stateful bolt is to have of it now.
    pub fn shares_of(&self, bolt: ComponentId) -> Option<&Shares> {
        let (Phase::Aggregating(all) | Phase::Storing(all)) = &self.phase else { return None };
        all.iter().find(|shares| shares.bolt == bolt)
    }

    /// Whether anything of it has failed at its present depth.
    pub fn is_troubled(&self, cx: &Context) -> bool {
        cx.tallies.get(self.id).is_some_and(|tally| tally.trouble.is_some())
    }

    /// Whether a share or a whole depth must be tried again.
    pub fn needs_retry(&self, cx: &Context) -> bool {
        match &self.phase {
            Phase::Running(_) => cx.tallies.get(self.id).is_some_and(Tally::needs_replay),
            Phase::Aggregating(all) | Phase::Storing(all) => {
                all.iter().any(Shares::is_retrying)
                    || self.passages.iter().any(Passage::is_retrying)
            }
            Phase::Processed => false,
        }
    }

    pub fn is_journalled(&self) -> bool {
        self.is_journalled
    }

    pub fn was_journalled(&self) -> bool {
        self.was_journalled
    }

    pub fn note_journalled(&mut self) {
        (self.is_journalled, self.was_journalled) = (true, true);
    }

    pub fn entry(&self) -> JournalEntry {
        self.cut.entry(self.batch.clone(), self.sealed_depth.unwrap_or(0))
    }

    /// What it has staged for its Kafka transaction.
    pub fn bytes_for_topics(&self, plan: &Plan) -> usize {
        let is_topic = |id| matches!(id, StageId::Input(to) if durability(plan, to) == Some(Durability::JournalTransaction));
        let records =
            self.staging.iter().filter(|&(id, _)| is_topic(id)).map(|(_, stage)| stage.size());
        records.chain(self.changes.iter().map(|changes| changes.size())).sum()
    }

    /// `before`, with the stores to which this batch has given tuples.
    pub fn last_written(&self, plan: &Plan, before: &LastWritten) -> LastWritten {
        let mut after = before.clone();
        for &(store, shard) in &self.written {
            let txids = after.entry(plan.component(store).name.clone()).or_default();
            txids.resize(txids.len().max(shard as usize + 1), 0);
            txids[shard as usize] = self.batch.txid;
        }
        after
    }

    /// Goes without the records and tuples that the failure policy has given up.
    pub fn take_given_up(&mut self, cx: &mut Context) {
        let Some(tally) = cx.tallies.get_mut(self.id) else { return };
        for given_up in std::mem::take(&mut tally.given_up) {
            let GivenUp {
                origin,
                order,
                tuple,
                component,
                error,
                attempts,
                letter: (sink, letter),
            } = given_up;
            // A replay of a later depth meets its tuples again, and makes their letters again.
            let attempt = if tuple.is_some() { cx.ledger.next_attempt() } else { 0 };
            self.staging.add_letter(sink, order, attempt, &letter);
            if let Some((to, hash)) = tuple {
                let receiver = cx.name(to).to_owned();
                self.exclude_tuple(TupleExclusion { receiver, hash, component, error, attempts });
            } else {
                let exclusion =
                    Exclusion { range: 0, offset: origin.offset, component, error, attempts };
                self.is_journalled &= !self.cut.exclude(order.place(), exclusion);
            }
        }
    }

    pub fn exclude_tuple(&mut self, exclusion: TupleExclusion) {
        self.cut.tuple_exclusions.push(exclusion);
        self.is_journalled = false;
    }

    /// Ends it, whether it is committed or abandoned. What still runs of it is dropped.
    pub fn end(self, cx: &mut Context) {
        if let Phase::Aggregating(all) | Phase::Storing(all) = self.phase {
            all.into_iter().for_each(|shares| shares.abandon(cx));
        }
        self.staging.discard(cx);
        cx.ledger.unpin(self.id);
        cx.tallies.close(self.id);
        for id in (0..cx.plan.components.len()).map(ComponentId) {
            let queued = cx.router.inbox_mut(id).take_batch(self.id);
            cx.discard(id, queued);
        }
    }
}

/// The letter of a staged tuple that its batch goes without.
pub fn letter_of(
    plan: &Plan,
    now: Time,
    target: Target,
    row: Row<'_>,
    why: &TupleExclusion,
) -> Vec<u8> {
    let (component, error, attempts) = (&*why.component, &*why.error, why.attempts);
    let why = DeadLetter {
        component,
        error,
        attempts,
        failed_at_ms: now.epoch_ms(),
        raw: &[],
        receiver: None,
    };
    tuple_letter(
        plan,
        target,
        (row.tuple, Some(row.origin).filter(|it| !it.is_empty()), row.stamp),
        why,
    )
}
