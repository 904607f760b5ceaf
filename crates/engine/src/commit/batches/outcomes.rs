//! Passing events, and the trees that end in bolts, to the parts that wait for them.

use std::rc::Rc;

use polybolt_core::{
    Action, ComponentId, Event, JournalEvent, Level, LogCategory, SinkEvent, SourceCommand,
    SourceEvent, SpillId, TaskId,
};

use super::Batches;
use super::flight::{Flight, Phase};
use super::share::Circumstances;
use super::staging::StageId;
use crate::context::{Context, Halt};
use crate::dataflow::{Outcome, TreeRoot};
use crate::failure::FailureCause;

impl Batches {
    /// Takes note of an event, and hands it back if its component needs it too.
    pub fn handle(&mut self, cx: &mut Context, event: Event) -> Option<Event> {
        match event {
            Event::Source(id, event) => {
                return Some(Event::Source(id, self.handle_source(cx, id, event)?));
            }
            Event::Child(task, message) => {
                return Some(Event::Child(task, self.kinds.vet(cx, task, message)));
            }
            Event::Journal(ref event) => self.handle_journal(cx, event),
            Event::Spilled(file, read) => {
                self.handle_file(cx, file, read);
                return None;
            }
            Event::Sink(id, SinkEvent::Committed) => self.handle_outcome(cx, Some(id), Ok(())),
            Event::Sink(id, SinkEvent::Aborted(ref why)) => {
                self.handle_outcome(cx, Some(id), Err(why))
            }
            _ => {}
        }
        Some(event)
    }

    /// Notes that a task's process has ended, after its bolt has failed what it had.
    pub fn process_ended(&mut self, cx: &mut Context, task: TaskId) {
        let bolt = cx.owners[task.index()];
        for shares in self.cutter.flights.iter().filter_map(|flight| flight.shares_of(bolt)) {
            shares.process_ended(cx, task);
        }
    }

    pub fn finished(&mut self, cx: &mut Context, outcome: Outcome) {
        let TreeRoot { spout: bolt, kind, index } = outcome.root;
        if kind == TreeRoot::UNANCHORED {
            return cx.tallies.finish_one(outcome.batch);
        }
        if kind == TreeRoot::TURN {
            return self.turn_ended(cx, None, outcome);
        }
        let Some(stateful) = self.stateful.as_mut().and_then(|all| all.get_mut(&bolt)) else {
            return;
        };
        if kind != TreeRoot::SHARE {
            return stateful.results.finished(cx, outcome);
        }
        if let Some(Flight { batch, phase: Phase::Aggregating(all) | Phase::Storing(all), .. }) =
            self.cutter.flight_mut(outcome.batch)
            && let Some(shares) = all.iter_mut().find(|shares| shares.bolt == bolt)
        {
            shares.finished(cx, stateful, batch, index);
        }
    }

    pub fn failed(&mut self, cx: &mut Context, cause: &Rc<FailureCause>, outcomes: &[Outcome]) {
        let mut results = Vec::new();
        for &outcome in outcomes {
            match outcome.root.kind {
                TreeRoot::UNANCHORED => cx.tallies.finish_one(outcome.batch),
                TreeRoot::SHARE => self.share_failed(cx, cause, outcome),
                TreeRoot::TURN => self.turn_ended(cx, Some(cause), outcome),
                _ => results.push(outcome),
            }
        }
        let bolt = results.first().and_then(|it| self.stateful.as_mut()?.get_mut(&it.root.spout));
        if let Some(stateful) = bolt {
            stateful.results.failed(cx, cause, &results);
        }
    }

    fn turn_ended(
        &mut self,
        cx: &Context,
        cause: Option<&Rc<FailureCause>>,
        Outcome { root, batch, .. }: Outcome,
    ) {
        let passages =
            self.cutter.flight_mut(batch).into_iter().flat_map(|flight| &mut flight.passages);
        passages
            .filter(|it| it.bolt == root.spout)
            .for_each(|it| it.turn_ended(cx, root.index, cause));
    }

    fn share_failed(
        &mut self,
        cx: &mut Context,
        cause: &Rc<FailureCause>,
        Outcome { root, batch, .. }: Outcome,
    ) {
        let stateful = self.stateful.as_mut().and_then(|all| all.get_mut(&root.spout));
        let (Some(stateful), Some(flight)) = (stateful, self.cutter.flight_mut(batch)) else {
            return;
        };
        // A tuple that was left out before is not known again if it holds a time, for instance.
        let had_bad =
            flight.cut.tuple_exclusions.iter().any(|it| it.receiver == cx.name(root.spout));
        let may_exclude =
            stateful.shards.is_none() && (had_bad || !flight.is_sealed(stateful.depth + 1));
        let circumstances =
            Circumstances { batch: &flight.batch, supply: self.supply, may_exclude };
        if let Phase::Aggregating(all) | Phase::Storing(all) = &mut flight.phase
            && let Some(shares) = all.iter_mut().find(|shares| shares.bolt == root.spout)
            && let Some(exclusion) = shares.failed(cx, stateful, cause, circumstances, root.index)
        {
            flight.exclude_tuple(exclusion);
        }
    }

    /// Drops what a source says of a lead that is over.
    fn handle_source(
        &mut self,
        cx: &mut Context,
        id: ComponentId,
        event: SourceEvent,
    ) -> Option<SourceEvent> {
        let stale = self.stale.entry(id).or_default();
        if *stale == 0 && self.cutter.is_leading() {
            self.cutter.observe(cx, id, &event);
            return Some(event);
        }
        match event {
            SourceEvent::Records(_) if !self.is_retired => {
                cx.actions.push(Action::Source(id, SourceCommand::Credit(1)))
            }
            SourceEvent::Records(_) | SourceEvent::Assigned(_) | SourceEvent::Ended => {}
            event => {
                *stale -= usize::from(*stale > 0 && matches!(event, SourceEvent::Lost(_)));
                return Some(event);
            }
        }
        None
    }

    fn handle_journal(&mut self, cx: &mut Context, event: &JournalEvent) {
        match event {
            JournalEvent::Committed => self.handle_outcome(cx, None, Ok(())),
            JournalEvent::Aborted(why) => {
                self.note_abort(cx);
                self.handle_outcome(cx, None, Err(why));
            }
            JournalEvent::Outage(why) => {
                cx.log(Level::Warn, LogCategory::Outage, self.speaker(), None, why.clone())
            }
            JournalEvent::Failed(why) => {
                self.is_closed = true;
                cx.fail_run(Halt::Abort, self.speaker(), why);
            }
            JournalEvent::Stored(txid) => self.state.note_stored(*txid),
            JournalEvent::Restoring(progress) => {
                self.state.restoring = Some(*progress).filter(|it| it.left > 0)
            }
            JournalEvent::Closed => self.is_closed = true,
            JournalEvent::Active(_) => self.state.restoring = None,
            JournalEvent::Replaced(_) => {}
        }
    }

    fn handle_outcome(
        &mut self,
        cx: &mut Context,
        from: Option<ComponentId>,
        outcome: Result<(), &str>,
    ) {
        let speaker = from.unwrap_or(self.speaker());
        self.transactions.handle_outcome(cx, &mut self.cutter.flights, from, speaker, outcome);
    }

    /// Takes what was read from a stage's file, or the reason why the file is of no use.
    fn handle_file(&mut self, cx: &mut Context, file: SpillId, read: Result<Vec<u8>, String>) {
        let mut stages =
            self.cutter.flights.iter_mut().flat_map(|flight| flight.staging.iter_mut());
        match (stages.find(|(_, stage)| stage.file() == file), read) {
            (Some((_, stage)), Ok(bytes)) => stage.fetched(bytes),
            (Some((StageId::Input(id) | StageId::Results { from: id, .. }, _)), Err(why)) => {
                cx.fail_run(Halt::Abort, id, &why)
            }
            (None, _) => {}
        }
    }
}
