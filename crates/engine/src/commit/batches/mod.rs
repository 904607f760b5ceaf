//! Exactly once: the input is cut into batches, and the effects of each are committed together.
//!
//! Records run and are retried as in any run. What reaches a stateful bolt or a sink is staged with
//! the serial number of its attempt, and is dropped if that attempt fails.

mod arrivals;
mod cursor;
mod cut;
mod cutter;
mod flight;
mod host_state;
mod inlets;
mod layout;
mod lead;
mod levels;
mod outcomes;
mod pacing;
mod passes;
mod share;
mod shares;
mod sizer;
mod stage;
mod staging;
mod stateful;
mod tombstones;
mod transactions;
mod watermarks;

use std::collections::BTreeMap;
use std::sync::Arc;

use polybolt_core::plan::{DeadLetters, ExactlyOnce, Kind, SourceKind};
use polybolt_core::state::Restoring;
use polybolt_core::{
    Action, Batch, ComponentId, JournalCommand, LastWritten, Level, LogCategory, RecordStatus,
    Recovery, SourceCommand, StateSnapshot, Txid, counted,
};

use self::cutter::{Cutter, WORKED_ON};
use self::flight::{Flight, Phase};
use self::host_state::HostState;
use self::layout::{Kinds, durability};
use self::levels::{Levels, reach};
use self::passes::Passage;
use self::shares::Shares;
use self::stateful::Stateful;
use self::transactions::{Purpose, Transactions};
use super::Hindrance;
use crate::RunMode;
use crate::component::ComponentState;
use crate::context::{Context, Halt};
use crate::dataflow::{Intake, Tallies};
use crate::input::{Admit, RecordBuffer, Supply, number_in_batch};
use crate::state::{Hosted, Table};
use crate::task::Goal;

/// What the journal holds as finished.
#[derive(Debug)]
struct Finished {
    batch: Batch,
    last_written: LastWritten,
}

#[derive(Debug)]
pub struct Batches {
    mode: RunMode,
    staging_bytes: usize,
    state: HostState,
    cutter: Cutter,
    transactions: Transactions,
    kinds: Kinds,
    /// It is filled once every process has said what it is.
    stateful: Option<BTreeMap<ComponentId, Stateful>>,
    /// It leads from here once the sinks have answered for its last lead.
    elected: Option<Recovery>,
    finished: Option<Finished>,
    /// By spout: the `StandBy`s that it has not answered. Until then it speaks of an earlier lead.
    stale: BTreeMap<ComponentId, usize>,
    /// What all sources have to give, as of the last round.
    supply: Supply,
    /// The oldest batch is too large for its transaction, and can be cut again.
    must_recut: bool,
    /// It has dropped its batches for that, and waits for the local copy of the state.
    recuts: bool,
    /// Every batch that will be committed is.
    is_retired: bool,
    is_closed: bool,
}

impl Batches {
    pub fn new(cx: &mut Context, settings: ExactlyOnce, mode: RunMode) -> Self {
        let plan = Arc::clone(&cx.plan);
        cx.tallies = Tallies::in_use();
        for (id, _) in
            plan.iter().filter(|&(id, it)| durability(&plan, id).is_some() || it.state.is_some())
        {
            cx.router.inbox_mut(id).set_intake(Intake::Staged);
        }
        let (transactions, kinds, stateful, elected, finished, stale, supply) = Default::default();
        Self {
            mode,
            state: HostState::default(),
            staging_bytes: settings.staging_bytes,
            cutter: Cutter::new(cx, &settings, mode),
            transactions,
            kinds,
            stateful,
            elected,
            finished,
            stale,
            supply,
            must_recut: false,
            recuts: false,
            is_retired: false,
            is_closed: false,
        }
    }

    pub fn elect(&mut self, recovery: Option<Recovery>) {
        (self.elected, self.recuts) = (recovery.filter(|_| !self.is_retired), false);
    }

    /// Drops the work of a lead that is lost.
    pub fn lose(&mut self, cx: &mut Context, components: &mut [ComponentState]) {
        (self.elected, self.recuts) = (None, false);
        if !self.cutter.is_leading() {
            return;
        }
        if let Some(trial) =
            self.cutter.flights.front().and_then(|it| self.transactions.trial(cx, it))
        {
            self.cutter.sizer.failed(trial);
        }
        for (spout, _) in self.cutter.spouts() {
            *self.stale.entry(spout).or_default() += 1;
            cx.actions.push(Action::Source(spout, SourceCommand::StandBy));
        }
        self.drop_flights(cx, components, 0);
        self.cutter.stop_leading();
    }

    pub fn gate(&mut self) -> &mut dyn Admit {
        &mut self.cutter
    }

    pub fn is_full(&self, cx: &Context) -> bool {
        self.cutter.is_full(cx)
    }

    /// Does what it can, and returns whether that may allow more.
    pub fn advance(&mut self, cx: &mut Context, components: &mut [ComponentState]) -> bool {
        if cx.halt == Some(Halt::Abort) {
            self.retire(cx, components);
        }
        let mut moved = self.take_the_lead(cx, components);
        self.supply = self.total_supply(components);
        arrivals::stage(cx, components, &mut self.cutter);
        if cx.has_outcomes() {
            // Their records must not move or go before their buffers have been told.
            return true;
        }
        self.cutter.flights.iter_mut().for_each(|flight| flight.take_given_up(cx));
        moved |= self.offer_gaps(cx, components);
        let has_unsent = |spout: ComponentId| {
            components[spout.0].as_source().is_some_and(|it| it.records().has_unsent())
        };
        self.note_backlog();
        moved |= self.cutter.supervise(cx, has_unsent);
        if let Some(batch) = self.cutter.seeking()
            && levels::settle(cx, components, batch)
        {
            moved |= self.cutter.seek_further(cx);
        }
        moved |= self.process(cx, components);
        std::mem::take(&mut cx.answers).into_iter().for_each(|answers| answers.dismiss(cx));
        moved |= self.commit(cx, components);
        self.note_backlog();
        arrivals::spill(cx, &mut self.cutter, self.staging_bytes);
        if cx.halt.is_some() && !cx.has_outcomes() {
            moved |= self.leave_what_needs_retries(cx, components);
        }
        if !self.is_retired
            && (self.cutter.flights.is_empty() && cx.halt.is_some()
                || self.cutter.has_run_dry(self.supply))
        {
            if let Some(stateful) = self
                .stateful
                .as_ref()
                .filter(|_| cx.halt.is_none() && self.mode == RunMode::UntilEnd)
            {
                host_state::report_open(cx, stateful);
            }
            self.retire(cx, components);
            moved = true;
        }
        moved
    }

    pub fn is_over(&self) -> bool {
        self.is_retired
    }

    pub fn close(&mut self, cx: &mut Context, components: &mut [ComponentState]) {
        self.retire(cx, components);
        cx.actions.push(Action::Journal(JournalCommand::Close));
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub fn committed(&self) -> Option<Txid> {
        self.finished.as_ref().map(|finished| finished.batch.txid)
    }

    /// The bytes of its staged tuples, and of the state at hand.
    pub fn footprint(&self) -> usize {
        arrivals::staged_bytes(&self.cutter) + self.state.table.as_ref().map_or(0, Table::bytes)
    }

    pub fn restoring(&self) -> Option<Restoring> {
        self.state.restoring
    }

    pub fn state(&self, cx: &Context, bolt: ComponentId) -> Option<StateSnapshot> {
        let hosted = self
            .stateful
            .as_ref()?
            .get(&bolt)?
            .hosted
            .as_ref()
            .filter(|_| self.cutter.is_leading())?;
        Some(StateSnapshot { held_by: self.cutter.slowest(cx, bolt), ..hosted.snapshot() })
    }

    pub fn buffers(&self) -> impl Iterator<Item = &RecordBuffer> {
        self.stateful.iter().flat_map(BTreeMap::values).map(|stateful| &stateful.results)
    }

    pub fn buffers_mut(&mut self) -> impl Iterator<Item = &mut RecordBuffer> {
        self.stateful
            .iter_mut()
            .flat_map(BTreeMap::values_mut)
            .map(|stateful| &mut stateful.results)
    }

    /// Whether a breaker holds tuples after this spout.
    pub fn is_paused(&self, spout: ComponentId) -> bool {
        let mut all = self.stateful.iter().flat_map(BTreeMap::values);
        all.any(|it| it.spout == spout && (it.policy.is_paused() || it.results.is_breaker_open()))
    }

    /// Charges the tuples that a breaker holds after this spout.
    pub fn resume(&mut self, cx: &mut Context, spout: ComponentId) {
        let next = self.cutter.flights.back().map_or(0, |flight| flight.batch.txid + 1);
        let all = self.stateful.iter_mut().flat_map(BTreeMap::values_mut);
        for stateful in all.filter(|it| it.spout == spout) {
            stateful.results.resume(cx);
            stateful.policy.resume(cx, number_in_batch(next, 0));
        }
    }

    /// What the oldest batch waits for, unless that is one of its records or results.
    pub fn hindrance(&self, cx: &Context, components: &[ComponentState]) -> Option<Hindrance> {
        let flight = self.cutter.flights.front()?;
        let status = match (self.transactions.purpose(), &flight.phase) {
            (Some(Purpose::Writing(sink)), _) => Some(RecordStatus::Writing(sink)),
            (Some(_), _) | (_, Phase::Processed) => None,
            (None, Phase::Aggregating(all) | Phase::Storing(all)) => all
                .iter()
                .find_map(|shares| {
                    let ComponentState::Bolt(bolt) = &components[shares.bolt.0] else {
                        return None;
                    };
                    shares.status(bolt, cx.router.inbox(shares.bolt).lanes())
                })
                .or_else(|| flight.passages.iter().find_map(Passage::status)),
            (None, Phase::Running(_)) if cx.tallies.get(flight.id)?.open > 0 => return None,
            (None, Phase::Running(_)) => Some(RecordStatus::Unknown),
        };
        Some(Hindrance { txid: flight.batch.txid, since: flight.opened_at, status })
    }

    /// The journal is no component, so its news goes under the name of the first spout.
    fn speaker(&self) -> ComponentId {
        self.cutter.spouts().next().map_or(ComponentId(0), |(id, _)| id)
    }

    fn hosted(&self) -> impl Iterator<Item = &Hosted> {
        self.stateful
            .iter()
            .flat_map(BTreeMap::values)
            .filter_map(|stateful| stateful.hosted.as_ref())
    }

    fn note_backlog(&mut self) {
        let is_behind = self.hosted().any(Hosted::is_behind);
        let has_open = self.hosted().any(|hosted| hosted.snapshot().open > 0);
        (self.cutter.is_behind, self.cutter.has_open) = (is_behind, has_open);
    }

    fn total_supply(&self, components: &[ComponentState]) -> Supply {
        let all = || components.iter().filter_map(ComponentState::as_source).map(|it| it.supply());
        Supply {
            has_ended: self.cutter.has_ended(),
            is_bounded: all().all(|supply| supply.is_bounded),
            has_backlog: all().any(|supply| supply.has_backlog),
            last_taken_at: all().map(|supply| supply.last_taken_at).max().unwrap_or_default(),
        }
    }

    fn take_the_lead(&mut self, cx: &mut Context, components: &mut [ComponentState]) -> bool {
        if self.must_recut {
            self.lose(cx, components);
            self.recuts = true;
        }
        self.must_recut = false;
        if let Some(Finished { batch, last_written }) =
            self.finished.as_ref().filter(|_| self.recuts)
            && let Some(state) = self.state.as_of(batch.txid)
        {
            let (finished, last_written) = (batch.clone(), last_written.clone());
            self.elect(Some(Recovery { finished, pending: Vec::new(), last_written, state }));
        }
        let is_quiet =
            |it: &ComponentState| !matches!(it, ComponentState::Sink(_)) || it.is_over(cx);
        let is_ready = |_: &mut _| self.transactions.is_idle() && components.iter().all(is_quiet);
        let Some(Recovery { finished, pending, last_written, state }) =
            self.elected.take_if(is_ready)
        else {
            return false;
        };
        let stateful = self.stateful.get_or_insert_with(|| Stateful::all(cx));
        self.state.open(cx, stateful, (state, finished.txid), self.mode == RunMode::Redrive);
        for (id, stateful) in stateful {
            if let (ComponentState::Bolt(bolt), Some(_)) = (&components[id.0], stateful.shards) {
                bolt.forget(cx);
            }
        }
        let replays = match pending.len() {
            0 => String::new(),
            count => format!(", and replays {count} from the journal"),
        };
        let text =
            format!("this host is active; it goes on at batch {}{replays}", finished.txid + 1);
        cx.log(Level::Info, LogCategory::Lifecycle, self.speaker(), None, text);
        let has_states =
            self.stateful.iter().flat_map(BTreeMap::values).any(|it| it.hosted.is_none());
        self.cutter.lead(cx, finished.clone(), pending, has_states);
        self.finished = Some(Finished { batch: finished, last_written });
        true
    }

    /// Lets stateful bolts be restarted between shares. An aggregator is scaled only between batches,
    /// since its tuples are staged by task.
    fn offer_gaps(&mut self, cx: &Context, components: &mut [ComponentState]) -> bool {
        let (mut is_held, mut moved) = (false, false);
        for (id, component) in (0..).map(ComponentId).zip(components) {
            let ComponentState::Bolt(bolt) = component else { continue };
            let Some(goal) = bolt.needs_gap() else { continue };
            let needs_no_batch = matches!(goal, Goal::Scale(_))
                && layout::shards_of(&cx.plan, id).is_none()
                && cx.plan.component(id).state.is_none();
            is_held |= needs_no_batch;
            let is_in_the_way = |flight: &Flight| {
                needs_no_batch || flight.shares_of(id).is_some_and(Shares::is_under_way)
            };
            moved |= !self.cutter.flights.iter().any(is_in_the_way) && bolt.use_gap();
        }
        // The oldest batch may need later ones as evidence, so the change waits until it is through.
        let is_troubled = |it: &Flight| it.is_troubled(cx);
        self.cutter.is_held = is_held && !self.cutter.flights.front().is_some_and(is_troubled);
        moved
    }

    /// Takes the oldest batches through their depths.
    fn process(&mut self, cx: &mut Context, components: &mut [ComponentState]) -> bool {
        let (Some(stateful), Some(Finished { last_written, .. })) =
            (&mut self.stateful, &self.finished)
        else {
            return false;
        };
        let mut levels = Levels {
            components,
            stateful,
            last_written,
            table: self.state.table.as_mut(),
            supply: self.supply,
        };
        let (mut ahead, mut moved) = (None, false);
        for flight in self.cutter.flights.iter_mut().take(WORKED_ON) {
            moved |= levels.advance(cx, flight, ahead);
            ahead = Some(reach(flight).min(ahead.unwrap_or(u32::MAX)));
        }
        for Stateful { results, .. } in stateful.values_mut() {
            results.supervise(cx, self.supply, !results.has_unsent());
            let had_unsent = results.has_unsent();
            results.feed(cx, None);
            moved |= had_unsent && !results.has_unsent();
        }
        moved
    }

    fn commit(&mut self, cx: &mut Context, components: &mut [ComponentState]) -> bool {
        let Some(finished) = &mut self.finished else { return false };
        let flights = &mut self.cutter.flights;
        if !self.transactions.has_landed() {
            return self.transactions.advance(cx, components, flights, &finished.last_written);
        }
        let Some(flight) = flights.pop_front() else { return false };
        self.transactions
            .trial(cx, &flight)
            .into_iter()
            .for_each(|trial| self.cutter.sizer.committed(trial));
        for (sink, tuples) in self.transactions.land() {
            cx.totals[sink.0].acked += tuples;
            if let Kind::DeadLetters(DeadLetters { spout, .. }) = cx.plan.component(sink).kind {
                cx.totals[spout.0].dead += tuples;
            }
        }
        for source in components.iter_mut().filter_map(ComponentState::as_source_mut) {
            source.records_mut().commit(cx, flight.id);
        }
        let last_written = flight.last_written(&cx.plan, &finished.last_written);
        *finished = Finished { batch: flight.batch.clone(), last_written };
        flight.end(cx);
        true
    }

    /// Notes that the journal has aborted a transaction.
    fn note_abort(&mut self, cx: &Context) {
        let trial = self.cutter.flights.front().and_then(|it| self.transactions.trial(cx, it));
        self.must_recut = trial.is_some_and(|trial| self.cutter.sizer.failed(trial))
            && cx.halt.is_none()
            && self.finished.as_ref().is_some_and(|finished| finished.batch.is_durable)
            && !self.cutter.flights.iter().any(Flight::was_journalled)
            && self.cutter.spouts().all(|(_, spec)| spec.kind == SourceKind::Kafka);
    }

    /// After a signal no retry starts, and no record is read. Returns whether a batch is left.
    fn leave_what_needs_retries(
        &mut self,
        cx: &mut Context,
        components: &mut [ComponentState],
    ) -> bool {
        let sources =
            components.iter().filter_map(ComponentState::as_source).map(|it| it.records());
        let buffers: Vec<_> = sources.chain(self.buffers()).collect();
        let is_stuck = |flight: &Flight| {
            flight.cut.is_open()
                || flight.needs_retry(cx)
                || buffers.iter().any(|it| it.retries(flight.id))
        };
        let first = self.cutter.flights.iter().position(is_stuck);
        first.inspect(|&first| self.leave(cx, components, first)).is_some()
    }

    /// Leaves the batches from this index on to the next run.
    fn leave(&mut self, cx: &mut Context, components: &mut [ComponentState], first: usize) {
        if let Some(flight) = self.cutter.flights.get(first) {
            let records = self.cutter.flights.range(first..).map(|it| it.cut.load.tuples).sum();
            let text = format!(
                "leaves {} uncommitted, from batch {} on, for the next run to read",
                counted(records, "unfinished record"),
                flight.batch.txid
            );
            cx.log(Level::Warn, LogCategory::Lifecycle, self.speaker(), None, text);
        }
        self.drop_flights(cx, components, first);
    }

    fn drop_flights(&mut self, cx: &mut Context, components: &mut [ComponentState], first: usize) {
        if first == 0 {
            self.transactions.abandon(cx);
        }
        for flight in self.cutter.flights.split_off(first) {
            let sources = components.iter_mut().filter_map(ComponentState::as_source_mut);
            sources.for_each(|source| source.records_mut().drop_batch(cx, flight.id));
            self.buffers_mut().for_each(|results| results.drop_batch(cx, flight.id));
            flight.end(cx);
        }
    }

    fn retire(&mut self, cx: &mut Context, components: &mut [ComponentState]) {
        self.leave(cx, components, 0);
        self.cutter.stop_leading();
        (self.elected, self.state.table, self.is_retired) = (None, None, true);
    }
}
