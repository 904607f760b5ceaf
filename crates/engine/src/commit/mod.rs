//! Making finished work count: by committing offsets, or by committing batches. Only this module
//! knows which guarantee a run gives.

mod batches;
mod offsets;

use std::rc::Rc;

use polybolt_core::state::Restoring;
use polybolt_core::{
    ComponentId, Event, RecordStatus, Recovery, StateSnapshot, TaskId, Time, Txid,
};

use self::batches::Batches;
use self::offsets::Offsets;
use crate::RunMode;
use crate::component::ComponentState;
use crate::context::Context;
use crate::dataflow::Outcome;
use crate::failure::FailureCause;
use crate::input::{Admit, RecordBuffer};

/// What the oldest batch waits for, once its records have finished.
#[derive(Debug)]
pub struct Hindrance {
    pub txid: Txid,
    pub since: Time,
    /// With none, it waits for the journal.
    pub status: Option<RecordStatus>,
}

#[derive(Debug)]
pub enum Committer {
    Offsets(Offsets),
    Batches(Box<Batches>),
}

impl Committer {
    pub fn new(cx: &mut Context, mode: RunMode) -> Self {
        match cx.plan.exactly_once.clone() {
            Some(settings) => Self::Batches(Box::new(Batches::new(cx, settings, mode))),
            None => Self::Offsets(Offsets::new(cx)),
        }
    }

    /// Whether a host must win the journal before it may work.
    pub fn has_journal(&self) -> bool {
        self.batches().is_some()
    }

    /// This host owns the work from now on.
    pub fn acquire(&mut self, cx: &mut Context, recovery: Option<Recovery>) {
        match self {
            Self::Offsets(_) => offsets::lead(cx),
            Self::Batches(batches) => batches.elect(recovery),
        }
    }

    /// Another host owns the work. Returns whether what bolts remember of it is now stale.
    pub fn lose(&mut self, cx: &mut Context, components: &mut [ComponentState]) -> bool {
        match self {
            Self::Offsets(_) => offsets::stand_by(cx),
            Self::Batches(batches) => batches.lose(cx, components),
        }
        !self.has_journal()
    }

    /// Sees an event before its component does, and hands it back if that needs it too.
    pub fn handle(&mut self, cx: &mut Context, event: Event) -> Option<Event> {
        match self {
            Self::Offsets(offsets) => {
                offsets.note(cx, &event);
                Some(event)
            }
            Self::Batches(batches) => batches.handle(cx, event),
        }
    }

    /// Notes that a task's process has ended, after its bolt has failed what it had.
    pub fn process_ended(&mut self, cx: &mut Context, task: TaskId) {
        if let Self::Batches(batches) = self {
            batches.process_ended(cx, task);
        }
    }

    /// Notes that trees have ended, so that offsets may have moved.
    pub fn note_progress(&mut self, cx: &Context) {
        if let Self::Offsets(offsets) = self {
            offsets.note_progress(cx);
        }
    }

    /// Takes a finished tree that has its root in a bolt.
    pub fn finished(&mut self, cx: &mut Context, outcome: Outcome) {
        if let Self::Batches(batches) = self {
            batches.finished(cx, outcome);
        }
    }

    /// Takes failed trees that have their roots in one bolt.
    pub fn failed(&mut self, cx: &mut Context, cause: &Rc<FailureCause>, outcomes: &[Outcome]) {
        if let Self::Batches(batches) = self {
            batches.failed(cx, cause, outcomes);
        }
    }

    /// Notes that a component has acked a tuple.
    pub fn succeeded_at(&mut self, cx: &mut Context, at: ComponentId) {
        if let Self::Batches(batches) = self {
            batches.buffers_mut().for_each(|results| results.succeeded_at(cx, at));
        }
    }

    /// Whether a breaker holds tuples after this spout.
    pub fn is_paused(&self, spout: ComponentId) -> bool {
        self.batches().is_some_and(|batches| batches.is_paused(spout))
    }

    /// Charges the tuples that a breaker holds after this spout.
    pub fn resume(&mut self, cx: &mut Context, spout: ComponentId) {
        if let Self::Batches(batches) = self {
            batches.resume(cx, spout);
        }
    }

    /// Who admits records to batches.
    pub fn gate(&mut self) -> Option<&mut dyn Admit> {
        match self {
            Self::Offsets(_) => None,
            Self::Batches(batches) => Some(batches.gate()),
        }
    }

    /// Whether no more records can be taken up until some are committed.
    pub fn is_full(&self, cx: &Context) -> bool {
        self.batches().is_some_and(|batches| batches.is_full(cx))
    }

    /// Does what it can, and returns whether that may allow more.
    pub fn advance(&mut self, cx: &mut Context, components: &mut [ComponentState]) -> bool {
        match self {
            Self::Offsets(offsets) => offsets.advance(cx, components),
            Self::Batches(batches) => batches.advance(cx, components),
        }
    }

    /// Whether it has nothing left to commit but the last offsets.
    pub fn is_over(&self) -> bool {
        self.batches().is_none_or(Batches::is_over)
    }

    pub fn close(&mut self, cx: &mut Context, components: &mut [ComponentState]) {
        if let Self::Batches(batches) = self {
            batches.close(cx, components);
        }
    }

    pub fn is_closed(&self) -> bool {
        self.batches().is_none_or(Batches::is_closed)
    }

    pub fn committed_txid(&self) -> Option<Txid> {
        self.batches()?.committed()
    }

    pub fn restoring(&self) -> Option<Restoring> {
        self.batches()?.restoring()
    }

    pub fn state(&self, cx: &Context, bolt: ComponentId) -> Option<StateSnapshot> {
        self.batches()?.state(cx, bolt)
    }

    pub fn hindrance(&self, cx: &Context, components: &[ComponentState]) -> Option<Hindrance> {
        self.batches()?.hindrance(cx, components)
    }

    /// The buffers of the stateful bolts' results.
    pub fn buffers(&self) -> impl Iterator<Item = &RecordBuffer> {
        self.batches().into_iter().flat_map(Batches::buffers)
    }

    /// The bytes of the tuples that it holds in memory.
    pub fn footprint(&self) -> usize {
        let results: usize = self.buffers().map(RecordBuffer::footprint).sum();
        results + self.batches().map_or(0, Batches::footprint)
    }

    fn batches(&self) -> Option<&Batches> {
        if let Self::Batches(batches) = self { Some(batches) } else { None }
    }
}
