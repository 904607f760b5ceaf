//! Committing the oldest batch: the journal, the states, each file and SQL sink, and last one Kafka transaction.

use std::sync::Arc;

use polybolt_core::plan::{DeadLetters, Kind, Plan, SinkKind};
use polybolt_core::{
    Action, ComponentId, FinishedBatch, JournalCommand, JournalEntry, Level, LogCategory, SinkStep,
    Txid,
};

use super::Batches;
use super::specs::{settings_of, shards_of};
use super::stage::Arrangement;
use super::step::{Pour, Step, Transaction, TransactionPhase};
use super::troubles::{FIRST_WAIT, LONGEST_WAIT};
use crate::backoff::backoff;
use crate::component::ComponentState;
use crate::context::Context;

/// How a sink's writes become durable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Durability {
    /// As they are written, so a replay repeats them.
    AtOnce,
    OwnTransaction,
    JournalTransaction,
}

impl Batches {
    /// Returns whether the commit has come a step further.
    pub(super) fn commit(&mut self, cx: &mut Context, components: &mut [ComponentState]) -> bool {
        let Some(txid) = self.flights.front().map(|flight| flight.batch.txid) else { return false };
        if !self.is_sound(txid) {
            return false;
        }
        let mut step = std::mem::replace(&mut self.step, Step::Processing);
        let next = match &mut step {
            Step::Processing => self.is_processed(cx, components, txid).then(|| self.encode(cx)),
            Step::Journalling(transaction) => {
                self.transact(cx, components, transaction, None, false).then_some(Step::States)
            }
            Step::States => {
                let passed = |id| {
                    cx.plan.component(id).process().is_none() || cx.router.gate(id).txid > txid
                };
                let done = cx.plan.iter().all(|(id, _)| passed(id));
                (done && self.is_processed(cx, components, txid)).then(|| next_sink(&cx.plan, 0))
            }
            Step::Writing(sink, transaction) => self
                .transact(cx, components, transaction, Some(*sink), true)
                .then(|| next_sink(&cx.plan, sink.0 + 1)),
            Step::Finishing(transaction) => self
                .transact(cx, components, transaction, None, true)
                .then(|| self.land(cx, components)),
            Step::Leaving(_) => None,
        };
        let moved = next.is_some();
        self.step = next.unwrap_or(step);
        moved
    }

    /// Takes the answer to a commit, from a sink or else from the journal.
    pub(super) fn handle_outcome(
        &mut self,
        cx: &mut Context,
        from: Option<ComponentId>,
        outcome: Result<(), &String>,
    ) {
        let speaker = from.unwrap_or(self.speaker());
        let transaction = match &mut self.step {
            Step::Journalling(transaction) | Step::Finishing(transaction) if from.is_none() => {
                transaction
            }
            Step::Writing(sink, transaction) if from == Some(*sink) => transaction,
            Step::Leaving(sink) if from == Some(*sink) => {
                self.step = Step::Processing;
                return;
            }
            _ => return,
        };
        let TransactionPhase::Committing(journalled) = &transaction.phase else { return };
        if let Err(why) = outcome {
            transaction.aborts += 1;
            let wait = backoff(FIRST_WAIT, LONGEST_WAIT, transaction.aborts);
            transaction.phase = TransactionPhase::Due(cx.now + wait);
            let wait = humantime::format_duration(wait);
            let text = format!("a transaction was aborted, and is made again in {wait}: {why}");
            return cx.log(Level::Warn, LogCategory::Outage, speaker, None, text);
        }
        for flight in &mut self.flights {
            if let Some(&(_, attempt)) = journalled.iter().find(|it| it.0 == flight.batch.txid) {
                flight.journalled = attempt;
            }
        }
        transaction.phase = TransactionPhase::Committed;
    }

    /// Gives up the commit under way. The journal drops its own transaction.
    pub(super) fn drop_commit(&mut self, cx: &mut Context) {
        self.step = match self.step {
            Step::Writing(sink, Transaction { phase: TransactionPhase::Committing(_), .. })
            | Step::Leaving(sink) => Step::Leaving(sink),
            Step::Writing(sink, Transaction { phase: TransactionPhase::Pouring(_), .. })
                if durability(&cx.plan, sink) == Some(Durability::OwnTransaction) =>
            {
                cx.actions.push(Action::Transact(sink, SinkStep::Rollback));
                Step::Processing
            }
            _ => Step::Processing,
        };
    }

    /// Whether all is done with the batch that can be before its states commit, or after.
    fn is_processed(
        &self,
        cx: &mut Context,
        components: &mut [ComponentState],
        txid: Txid,
    ) -> bool {
        let plan = Arc::clone(&cx.plan);
        // Whether each component is a state, or waits for one.
        let mut late = Vec::with_capacity(components.len());
        plan.iter().zip(components).all(|((id, spec), component)| {
            let fed_late = spec.inputs.iter().any(|input| late[input.from.0]);
            let is_state = shards_of(&plan, id).is_some();
            late.push(is_state || fed_late);
            let gate = cx.router.gate(id);
            let (passed, waiting) = (gate.txid > txid, gate.has_waiting(txid));
            match component {
                ComponentState::Sink(sink) => {
                    !waiting && self.has_checked(id, sink, |other| other == txid)
                }
                ComponentState::Bolt(_) if is_state => true,
                ComponentState::Bolt(bolt) if fed_late && !passed => !waiting && bolt.settle(cx),
                _ => passed,
            }
        })
    }

    /// Begins the commit. From here on no record is excluded.
    fn encode(&mut self, cx: &mut Context) -> Step {
        self.flights[0].sealed = true;
        for spout in self.supplies.keys().copied().collect::<Vec<_>>() {
            let letters = self.flights[0].letters(cx, spout);
            if let Some(sink) = settings_of(&cx.plan, spout).and_then(|it| it.dead_letters)
                && letters.len() > 0
            {
                self.stage(0, sink, Arrangement::Unsorted).add(cx, &letters);
            }
        }
        let flight = &self.flights[0];
        if flight.journalled != flight.batch.attempt && self.commits_outside_kafka(&cx.plan) {
            Step::Journalling(Transaction::default())
        } else {
            Step::States
        }
    }

    fn commits_outside_kafka(&self, plan: &Plan) -> bool {
        plan.iter().any(|(id, _)| match durability(plan, id) {
            Some(Durability::OwnTransaction) => true,
            Some(Durability::AtOnce) => self.flights[0].stages.contains_key(&id),
            _ => shards_of(plan, id).is_some(),
        })
    }

    /// Drives the transaction of a sink, or else of the journal, and returns whether it has committed.
    fn transact(
        &mut self,
        cx: &mut Context,
        components: &mut [ComponentState],
        transaction: &mut Transaction,
        sink: Option<ComponentId>,
        with_tuples: bool,
    ) -> bool {
        let kind = sink.map_or(Some(Durability::JournalTransaction), |it| durability(&cx.plan, it));
        if let TransactionPhase::Due(at) = transaction.phase
            && cx.due(at)
        {
            let meant = |&id: &ComponentId| {
                with_tuples && durability(&cx.plan, id) == kind && sink.is_none_or(|it| it == id)
            };
            let sinks = self.flights[0].stages.keys().copied().filter(meant);
            transaction.phase = TransactionPhase::Pouring(
                sinks.map(|sink| Pour { sink, bucket: 0, end: None }).collect(),
            );
            cx.actions.extend(match sink {
                None => Some(Action::Journal(JournalCommand::Begin)),
                Some(_) if kind == Some(Durability::AtOnce) => None,
                Some(sink) => {
                    Some(Action::Transact(sink, SinkStep::Begin(self.flights[0].batch.clone())))
                }
            });
        }
        if let TransactionPhase::Pouring(pours) = &mut transaction.phase {
            pours.retain_mut(|pour| !self.pour(cx, components, pour));
            if !pours.is_empty() {
                return false;
            }
            transaction.phase = match sink {
                None => self.commit_journal(cx, components, with_tuples),
                Some(_) if kind == Some(Durability::AtOnce) => TransactionPhase::Committed,
                Some(sink) => {
                    cx.actions.push(Action::Transact(sink, SinkStep::Commit));
                    TransactionPhase::Committing(Vec::new())
                }
            };
        }
        transaction.phase == TransactionPhase::Committed
    }

    /// Returns whether the sink has answered for all of its stage.
    fn pour(
        &mut self,
        cx: &mut Context,
        components: &mut [ComponentState],
        pour: &mut Pour,
    ) -> bool {
        let (ComponentState::Sink(sink), Some(stage)) =
            (&mut components[pour.sink.0], self.flights[0].stages.get_mut(&pour.sink))
        else {
            return true;
        };
        while pour.end.is_none() && cx.router.inbox(pour.sink).is_empty() {
            let Some(bucket) = stage.next_bucket(pour.bucket) else {
                pour.end = Some(sink.sent());
                break;
            };
            let Some(spans) = stage.load(cx, bucket) else { break };
            let queue = &mut cx.router.inbox_mut(pour.sink).lanes[0].queue;
            spans.into_iter().for_each(|span| queue.push(span));
            pour.bucket = bucket + 1;
            sink.feed(cx);
        }
        pour.end.is_some_and(|end| sink.has_answered(end))
    }

    fn commit_journal(
        &mut self,
        cx: &mut Context,
        components: &mut [ComponentState],
        finishing: bool,
    ) -> TransactionPhase {
        // Journalling the next batch now spares it a transaction of its own.
        let next = self.flights.get(1).map(|flight| flight.batch.txid);
        let with_next = self.commits_outside_kafka(&cx.plan)
            && next
                .is_some_and(|txid| self.is_sound(txid) && self.is_processed(cx, components, txid));
        let flights = self.flights.iter_mut().take(1 + usize::from(with_next));
        let entries: Vec<JournalEntry> = flights
            .filter(|flight| flight.journalled != flight.batch.attempt)
            .map(|flight| {
                flight.sealed = true;
                flight.entry()
            })
            .collect();
        let journalled = entries.iter().map(|it| (it.batch.txid, it.batch.attempt)).collect();
        let oldest = &self.flights[0];
        let finished = finishing.then(|| FinishedBatch {
            batch: oldest.batch.clone(),
            last_written: Default::default(),
            offsets: oldest.cut.bookmarks.iter().map(|(_, bookmark)| bookmark.clone()).collect(),
        });
        cx.actions.push(Action::Journal(JournalCommand::Commit { entries, finished }));
        TransactionPhase::Committing(journalled)
    }
}

/// The step of the first sink outside Kafka from this component on; or, after those, Kafka's.
fn next_sink(plan: &Plan, from: usize) -> Step {
    let is_outside = |&id: &ComponentId| {
        durability(plan, id).is_some_and(|kind| kind != Durability::JournalTransaction)
    };
    match plan.iter().skip(from).map(|(id, _)| id).find(is_outside) {
        Some(sink) => Step::Writing(sink, Transaction::default()),
        None => Step::Finishing(Transaction::default()),
    }
}

fn durability(plan: &Plan, id: ComponentId) -> Option<Durability> {
    match &plan.component(id).kind {
        Kind::Sink(SinkKind::Kafka)
        | Kind::DeadLetters(DeadLetters { store: SinkKind::Kafka, .. }) => {
            Some(Durability::JournalTransaction)
        }
        Kind::Sink(SinkKind::Sql) => Some(Durability::OwnTransaction),
        Kind::Sink(SinkKind::File) | Kind::DeadLetters(_) => Some(Durability::AtOnce),
        Kind::Source(_) | Kind::Spout(_) | Kind::Bolt(_) | Kind::Hop(_) => None,
    }
}
