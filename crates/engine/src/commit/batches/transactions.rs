//! Committing the oldest batch: the journal, each file and SQL sink, and last one Kafka transaction.

use std::collections::VecDeque;
use std::sync::Arc;

use polybolt_core::plan::Plan;
use polybolt_core::{
    Action, Batch, ComponentId, FinishedBatch, JournalCommand, LastWritten, Level, LogCategory,
    SinkStep, Time, TupleId,
};

use super::cursor::Cursor;
use super::flight::{Flight, Phase};
use super::layout::{Durability, durability};
use super::sizer::Trial;
use super::staging::{Pieces, StageId};
use crate::backoff::pause_before;
use crate::component::ComponentState;
use crate::context::Context;
use crate::dataflow::{BatchId, Tag};

/// What a transaction is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// No store may commit before the journal holds the batch.
    Journalling,
    /// One sink outside Kafka.
    Writing(ComponentId),
    /// The Kafka sinks and the offsets.
    Finishing,
}

#[derive(Debug)]
enum Progress {
    Due(Time),
    Pouring(Vec<Pour>),
    /// With the batches that it journals.
    Committing(Vec<BatchId>),
    Committed,
}

/// A stage on its way to its sink.
#[derive(Debug)]
struct Pour {
    sink: ComponentId,
    cursor: Cursor,
    /// The end of the ids sent so far.
    end: TupleId,
    tuples: u64,
}

#[derive(Debug)]
struct Transaction {
    purpose: Purpose,
    progress: Progress,
    aborts: u32,
    began_at: Time,
}

/// One transaction is under way at a time.
#[derive(Debug, Default)]
pub struct Transactions {
    current: Option<Transaction>,
    /// A batch is given up, but this sink has yet to answer for it.
    leaving: Option<ComponentId>,
    /// How many tuples each sink was last given of the oldest batch.
    poured: Vec<(ComponentId, u64)>,
}

impl Transactions {
    pub fn purpose(&self) -> Option<Purpose> {
        self.current.as_ref().map(|transaction| transaction.purpose)
    }

    pub fn is_idle(&self) -> bool {
        self.current.is_none() && self.leaving.is_none()
    }

    /// The oldest batch's Kafka transaction, if that has begun.
    pub fn trial(&self, cx: &Context, flight: &Flight) -> Option<Trial> {
        let is_open = |it: &&Transaction| {
            it.purpose == Purpose::Finishing && !matches!(it.progress, Progress::Due(_))
        };
        let took = cx.now - self.current.as_ref().filter(is_open)?.began_at;
        Some(Trial {
            records: flight.cut.load,
            written_bytes: flight.bytes_for_topics(&cx.plan),
            took,
        })
    }

    /// Whether the oldest batch is committed everywhere.
    pub fn has_landed(&self) -> bool {
        matches!(
            self.current,
            Some(Transaction { purpose: Purpose::Finishing, progress: Progress::Committed, .. })
        )
    }

    /// Makes way for the next batch, and returns how many tuples each sink has committed.
    pub fn land(&mut self) -> Vec<(ComponentId, u64)> {
        self.current = None;
        std::mem::take(&mut self.poured)
    }

    /// Returns whether the commit has come a step further.
    pub fn advance(
        &mut self,
        cx: &mut Context,
        components: &mut [ComponentState],
        flights: &mut VecDeque<Flight>,
        last_written: &LastWritten,
    ) -> bool {
        let Some(oldest) = flights.front_mut() else { return false };
        let next = match &mut self.current {
            None if oldest.awaits_journal(&cx.plan) => Some(Purpose::Journalling),
            None if matches!(oldest.phase, Phase::Processed) => Some(next_sink(&cx.plan, 0)),
            None => return false,
            Some(Transaction { purpose, progress: Progress::Committed, .. }) => match *purpose {
                Purpose::Journalling => None,
                Purpose::Writing(sink) => Some(next_sink(&cx.plan, sink.0 + 1)),
                Purpose::Finishing => return false,
            },
            Some(transaction) => {
                if matches!(transaction.progress, Progress::Due(at) if cx.due(at)) {
                    transaction.begin(cx, oldest, last_written);
                }
                let Progress::Pouring(pours) = &mut transaction.progress else { return false };
                let unanswered =
                    pours.iter_mut().map(|it| it.pour(cx, components, oldest)).filter(|done| !done);
                if unanswered.count() > 0 {
                    return false;
                }
                self.poured.retain(|(sink, _)| pours.iter().all(|pour| pour.sink != *sink));
                self.poured.extend(pours.iter().map(|pour| (pour.sink, pour.tuples)));
                transaction.commit(cx, flights, last_written, &self.poured);
                return true;
            }
        };
        let (progress, began_at) = (Progress::Due(cx.now), cx.now);
        self.current = next.map(|purpose| Transaction { purpose, progress, aborts: 0, began_at });
        true
    }

    /// Takes the answer to a commit, from a sink or else from the journal. `speaker` is the name under
    /// which an abort is logged.
    pub fn handle_outcome(
        &mut self,
        cx: &mut Context,
        flights: &mut VecDeque<Flight>,
        from: Option<ComponentId>,
        speaker: ComponentId,
        outcome: Result<(), &str>,
    ) {
        if from.is_some() && self.leaving.take_if(|sink| Some(*sink) == from).is_some() {
            return;
        }
        let Some(transaction) = self.current.as_mut().filter(|it| it.sink() == from) else {
            return;
        };
        let Progress::Committing(journalled) = &transaction.progress else { return };
        if let Err(why) = outcome {
            transaction.aborts += 1;
            let wait = pause_before(transaction.aborts);
            transaction.progress = Progress::Due(cx.now + wait);
            let wait = humantime::format_duration(wait);
            let text = format!("a transaction was aborted, and is made again in {wait}: {why}");
            return cx.log(Level::Warn, LogCategory::Outage, speaker, None, text);
        }
        flights
            .iter_mut()
            .filter(|it| journalled.contains(&it.id))
            .for_each(Flight::note_journalled);
        transaction.progress = Progress::Committed;
    }

    /// Gives up the transaction under way. The journal drops its own.
    pub fn abandon(&mut self, cx: &mut Context) {
        self.poured.clear();
        let Some(Transaction { purpose: Purpose::Writing(sink), progress, .. }) =
            self.current.take()
        else {
            return;
        };
        match progress {
            Progress::Committing(_) => self.leaving = Some(sink),
            Progress::Pouring(_)
                if durability(&cx.plan, sink) == Some(Durability::OwnTransaction) =>
            {
                cx.actions.push(Action::Transact(sink, SinkStep::Rollback));
            }
            _ => {}
        }
    }
}

impl Transaction {
    fn sink(&self) -> Option<ComponentId> {
        if let Purpose::Writing(sink) = self.purpose { Some(sink) } else { None }
    }

    fn begin(&mut self, cx: &mut Context, flight: &Flight, last_written: &LastWritten) {
        let is_meant = |sink| match self.purpose {
            Purpose::Journalling => false,
            Purpose::Writing(own) => sink == own,
            Purpose::Finishing => {
                durability(&cx.plan, sink) == Some(Durability::JournalTransaction)
            }
        };
        let pours = flight.staging.iter().filter_map(|(id, stage)| match id {
            StageId::Input(sink) if is_meant(sink) => {
                Some(Pour { sink, cursor: Cursor::open(Some(stage), 0), end: 0, tuples: 0 })
            }
            _ => None,
        });
        (self.progress, self.began_at) = (Progress::Pouring(pours.collect()), cx.now);
        match self.sink() {
            None => {
                let changes =
                    flight.changes.iter().filter(|_| self.purpose == Purpose::Finishing).cloned();
                let commands =
                    [JournalCommand::Begin].into_iter().chain(changes.map(JournalCommand::Write));
                cx.actions.extend(commands.map(Action::Journal));
            }
            Some(sink) if durability(&cx.plan, sink) == Some(Durability::OwnTransaction) => {
                let stored = last_written.get(cx.name(sink)).and_then(|txids| txids.first());
                let batch =
                    Batch { last_written: stored.copied().unwrap_or(0), ..flight.batch.clone() };
                cx.actions.push(Action::Transact(sink, SinkStep::Begin(batch)));
            }
            Some(_) => {}
        }
    }

    fn commit(
        &mut self,
        cx: &mut Context,
        flights: &mut VecDeque<Flight>,
        last_written: &LastWritten,
        poured: &[(ComponentId, u64)],
    ) {
        if let Some(sink) = self.sink() {
            self.progress = Progress::Committed;
            if durability(&cx.plan, sink) == Some(Durability::OwnTransaction) {
                flights[0]
                    .written
                    .extend(poured.iter().filter(|it| it.0 == sink && it.1 > 0).map(|_| (sink, 0)));
                cx.actions.push(Action::Transact(sink, SinkStep::Commit));
                self.progress = Progress::Committing(Vec::new());
            }
            return;
        }
        let oldest = &flights[0];
        // Journalling the next batch now spares it a transaction of its own.
        let next = flights.get(1).filter(|next| next.awaits_journal(&cx.plan));
        let journalled = || Some(oldest).filter(|it| !it.is_journalled()).into_iter().chain(next);
        let finished = (self.purpose == Purpose::Finishing).then(|| FinishedBatch {
            batch: oldest.batch.clone(),
            offsets: oldest.cut.bookmarks.clone().unwrap_or_default(),
            last_written: oldest.last_written(&cx.plan, last_written),
        });
        let entries = journalled().map(Flight::entry).collect();
        cx.actions.push(Action::Journal(JournalCommand::Commit { entries, finished }));
        self.progress = Progress::Committing(journalled().map(|flight| flight.id).collect());
    }
}

impl Pour {
    /// Returns whether the sink has answered for all of its stage.
    fn pour(
        &mut self,
        cx: &mut Context,
        components: &mut [ComponentState],
        flight: &mut Flight,
    ) -> bool {
        let ComponentState::Sink(sink) = &mut components[self.sink.0] else { return true };
        let (plan, stage) = (Arc::clone(&cx.plan), flight.staging.stage(StageId::Input(self.sink)));
        loop {
            let mut pieces = Pieces::default();
            if !self
                .cursor
                .read(cx, stage, flight.id, sink.room(), |row| pieces.push(row, Tag::UNTRACKED))
            {
                return self.cursor.is_at_end() && sink.has_answered(self.end);
            }
            for span in pieces.into_spans(&plan, self.sink, flight.id) {
                let Some(delivery) = sink.hand_over(vec![span]) else { continue };
                self.tuples += delivery.ids.end - delivery.ids.start;
                self.end = delivery.ids.end;
                cx.actions.push(Action::Write(self.sink, delivery));
            }
        }
    }
}

/// The transaction of the first sink outside Kafka from this component on; or, after those, Kafka's.
fn next_sink(plan: &Plan, from: usize) -> Purpose {
    let is_outside = |&id: &ComponentId| {
        durability(plan, id).is_some_and(|it| it != Durability::JournalTransaction)
    };
    plan.iter()
        .skip(from)
        .map(|(id, _)| id)
        .find(is_outside)
        .map_or(Purpose::Finishing, Purpose::Writing)
}
