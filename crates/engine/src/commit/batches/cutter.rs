//! Making batches of the sources' records: first the journal's, and then new ones.
//!
//! A record joins the open batch as it is sent. So a slow bolt gets small batches, with no need to
//! measure it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::time::Duration;

use polybolt_core::plan::{Component, ExactlyOnce, Kind, Pick, SourceSpec};
use polybolt_core::{
    Action, AssignmentId, Batch, ComponentId, Ending, JournalEntry, Origin, Partition, Position,
    SourceCommand, SourceEvent,
};

use super::cut::Cut;
use super::flight::Flight;
use super::layout::{Durability, durability};
use super::lead::{Lead, Spouts};
use super::sizer::Sizer;
use super::tombstones::Tombstones;
use crate::RunMode;
use crate::context::{Context, Halt};
use crate::dataflow::{BatchId, Load, Place, Stamp};
use crate::input::{Admission, Admit, Supply};

/// One batch can be committed while two more are worked on. One more may be open.
pub const WORKED_ON: usize = 3;
/// While the oldest waits for retries, later ones are worked on within `max_pending`, up to this.
const MAX_FLIGHTS: usize = 1024;
/// A batch is closed after this long even if more records wait for it.
const MAX_FILLING_TIME: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Cutter {
    /// The batches that are not yet committed, oldest first.
    pub flights: VecDeque<Flight>,
    pub sizer: Sizer,
    /// A bolt waits for a moment with no batch under way.
    pub is_held: bool,
    /// Set while a batch that is due to close waits for a bolt that joins by hand.
    seeking: Option<Seeking>,
    /// Whether a batch with records has been closed.
    has_cut: bool,
    lead: Option<Lead>,
    spouts: Spouts,
    tombstones: Tombstones,
    /// The spouts that have records which no batch holds, as of the last round.
    unsent: BTreeSet<ComponentId>,
    interval: Duration,
    mode: RunMode,
    /// A bolt's state has more that is due than its last batch took.
    pub is_behind: bool,
    /// It has a window, a timer or a tuple that waits for the watermark.
    pub has_open: bool,
    /// Whether something is to be told that the input has ended, and whether a batch has been closed since it did.
    tells_end: bool,
    has_closed_end: bool,
    has_hosted: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Seeking {
    Waits,
    TakesOne,
    IsOver,
}

impl Cutter {
    pub fn new(cx: &Context, settings: &ExactlyOnce, mode: RunMode) -> Self {
        let spouts = cx.plan.iter().filter_map(|(id, component)| match &component.kind {
            Kind::Source(spec) => Some((id, spec.clone())),
            _ => None,
        });
        let writes_topics = cx.plan.has_state()
            || (cx.plan.iter())
                .any(|(id, _)| durability(&cx.plan, id) == Some(Durability::JournalTransaction));
        Self {
            flights: VecDeque::new(),
            sizer: Sizer::new(settings, writes_topics),
            is_held: false,
            seeking: None,
            has_cut: false,
            lead: None,
            spouts: spouts.collect(),
            tombstones: Tombstones::new(&cx.plan),
            interval: settings.interval,
            mode,
            unsent: BTreeSet::new(),
            is_behind: false,
            has_open: false,
            tells_end: false,
            has_closed_end: false,
            has_hosted: cx.plan.has_state(),
        }
    }

    pub fn spouts(&self) -> impl Iterator<Item = (ComponentId, &SourceSpec)> {
        self.spouts.iter().map(|(&id, spec)| (id, spec))
    }

    pub fn is_leading(&self) -> bool {
        self.lead.is_some()
    }

    pub fn flight_mut(&mut self, id: BatchId) -> Option<&mut Flight> {
        let at = self.flights.binary_search_by_key(&id, |flight| flight.id).ok()?;
        self.flights.get_mut(at)
    }

    /// Has the sources read the journalled batches again, and then go on. `has_states` says whether a process sees batches.
    pub fn lead(
        &mut self,
        cx: &mut Context,
        finished: Batch,
        pending: Vec<JournalEntry>,
        has_states: bool,
    ) {
        for &spout in self.spouts.keys() {
            let mut ranges: BTreeMap<Partition, Range<i64>> = BTreeMap::new();
            for range in pending.iter().flat_map(|it| &it.ranges).filter(|it| it.spout == spout) {
                ranges.entry(range.partition.clone()).or_insert(range.offsets.clone()).end =
                    range.offsets.end;
            }
            cx.actions
                .push(Action::Source(spout, SourceCommand::Lead(ranges.into_iter().collect())));
        }
        let last = pending.last().map_or(&finished, |entry| &entry.batch);
        let last = Batch { is_durable: finished.is_durable, ..last.clone() };
        for mut entry in pending {
            entry.batch.is_durable = finished.is_durable;
            self.flights.push_back(Flight::replay(cx, entry));
        }
        self.lead = Some(Lead::new(cx, self.mode, &finished, last));
        (self.tells_end, self.has_closed_end) = (has_states || self.has_hosted, false);
    }

    pub fn stop_leading(&mut self) {
        (self.lead, self.seeking) = (None, None);
    }

    /// Notes what a source says in this lead.
    pub fn observe(&mut self, cx: &mut Context, spout: ComponentId, event: &SourceEvent) {
        // The ordinals of partitions change.
        if matches!(event, SourceEvent::Assigned(_)) && self.open_flight().is_some() {
            self.close(cx);
        }
        if let Some(lead) = self.lead.as_mut().filter(|_| self.spouts.contains_key(&spout)) {
            lead.observe(cx, spout, event);
        }
        if let SourceEvent::Records(_) = event {
            self.unsent.insert(spout);
        }
    }

    /// The partition that holds a bolt's watermark back.
    pub fn slowest(&self, cx: &Context, bolt: ComponentId) -> Option<(ComponentId, Partition)> {
        self.lead.as_ref()?.slowest(cx, &self.spouts, bolt)
    }

    /// Whether every source has ended in this lead.
    pub fn has_ended(&self) -> bool {
        self.lead.as_ref().is_some_and(|lead| lead.ended.len() == self.spouts.len())
    }

    /// Whether the input has ended, and all of it is committed.
    pub fn has_run_dry(&self, supply: Supply) -> bool {
        self.flights.is_empty()
            && self.has_ended()
            && !supply.has_backlog
            && !self.needs_last_batch()
    }

    /// Whether another batch is needed once the input has ended, though it has no record.
    fn needs_last_batch(&self) -> bool {
        let Some(lead) = &self.lead else { return false };
        let is_untold = match self.ends_for_good() {
            true => lead.last.ending != Ending::Final,
            false => {
                self.is_behind
                    || !self.has_closed_end && self.mode == RunMode::UntilEnd && self.has_hosted
            }
        };
        lead.inlets.has_moved() || self.tells_end && is_untold
    }

    fn ends_for_good(&self) -> bool {
        self.lead
            .as_ref()
            .is_some_and(|lead| self.spouts.values().all(|spec| lead.ends_for_good(spec)))
    }

    /// Whether no batch can take another record until one is committed.
    pub fn is_full(&self, cx: &Context) -> bool {
        !self.flights.iter().any(|flight| flight.cut.is_open()) && !self.may_open(cx)
    }

    /// Closes the batches that are complete or due. `has_unsent` says whether a spout has records that
    /// no batch holds. Returns whether it closed any.
    pub fn supervise(
        &mut self,
        cx: &mut Context,
        has_unsent: impl Fn(ComponentId) -> bool,
    ) -> bool {
        if self.is_replaying() {
            return self.close_replay(cx, has_unsent);
        }
        self.unsent = self.spouts.keys().copied().filter(|&spout| has_unsent(spout)).collect();
        if self
            .lead
            .as_mut()
            .is_some_and(|lead| lead.pace(cx, &self.spouts, &has_unsent, self.has_open))
        {
            return true;
        }
        let Some(lead) = &self.lead else { return false };
        let has_backlog = self.unsent.iter().any(|&spout| !lead.waits_for_table(spout));
        let (is_over, due_at) =
            (self.has_ended() && self.unsent.is_empty(), lead.closed_at + self.interval);
        let closes = match self.open_flight() {
            Some(open) => {
                is_over
                    || cx.halt.is_some()
                    || self.is_held
                    || self.room_in(cx, open).tuples == 0
                    || self.flights.len() <= WORKED_ON
                        && cx.due(due_at)
                        && (!has_backlog || cx.due(open.opened_at + MAX_FILLING_TIME))
            }
            // Empty batches tell the time, and are not worth a queue.
            None if self.flights.is_empty() && cx.halt.is_none() && !self.is_held => {
                let is_paused = self.spouts.keys().all(|&spout| cx.permits.is_paused(spout));
                let opens = if is_over {
                    self.needs_last_batch()
                } else {
                    !is_paused && !has_backlog && (self.is_behind || cx.due(due_at))
                };
                opens && self.open(cx)
            }
            None => false,
        };
        let is_final = is_over || cx.halt.is_some();
        self.seeking =
            (closes && !is_final && self.would_part_a_join(cx)).then_some(Seeking::Waits);
        let closes = closes && self.seeking.is_none();
        if closes {
            self.close(cx);
        }
        closes
    }

    /// The open batch, if it is due to close and waits for a bolt that joins by hand.
    pub fn seeking(&self) -> Option<BatchId> {
        self.seeking.and(self.open_flight()).map(|open| open.id)
    }

    /// Call when the bolts have handled all of that batch. If one keeps a tuple, the next record may be its partner.
    /// Returns whether the batch can close.
    pub fn seek_further(&mut self, cx: &Context) -> bool {
        let keeps = self.joiners(cx).any(|bolt| {
            // One that has acked tuples and paired none is merely slow to ack this one.
            (cx.router.inbox(bolt).joins_by_hand || cx.totals[bolt.0].acked == 0)
                && cx.router.inbox(bolt).kept_batch == self.seeking()
        });
        self.seeking = Some(if keeps { Seeking::TakesOne } else { Seeking::IsOver });
        !keeps
    }

    /// Whether the open batch has unfinished records that may need a later one, and room for that
    /// within `max_pending`.
    fn would_part_a_join(&self, cx: &Context) -> bool {
        self.seeking != Some(Seeking::IsOver)
            && self.joiners(cx).next().is_some()
            && self.open_flight().is_some_and(|open| {
                cx.tallies.get(open.id).is_some_and(|tally| tally.open > 0)
                    && self.pending_limit().minus(open.cut.load).tuples > 0
            })
    }

    /// The plain bolts that join by hand. Until a batch has shown otherwise, any with several inputs and no ticks may.
    fn joiners(&self, cx: &Context) -> impl Iterator<Item = ComponentId> {
        let may_join = |id, component: &Component| {
            component.inputs.len() > 1
                && matches!(&component.kind, Kind::Bolt(bolt) if bolt.tick.is_none())
                && !cx.router.is_stateful(id)
        };
        cx.plan.iter().filter_map(move |(id, component)| {
            let joins =
                cx.router.inbox(id).joins_by_hand || !self.has_cut && may_join(id, component);
            joins.then_some(id)
        })
    }

    fn pending_limit(&self) -> Load {
        let limits = self
            .spouts
            .values()
            .map(|it| Load { tuples: it.pending.count, bytes: it.pending.bytes });
        limits.fold(Load::UNBOUNDED, Load::min)
    }

    fn is_replaying(&self) -> bool {
        self.flights.iter().any(|flight| flight.is_replay && flight.cut.is_open())
    }

    /// The new batch that takes records.
    fn open_flight(&self) -> Option<&Flight> {
        self.flights.back().filter(|flight| flight.cut.is_open() && !flight.is_replay)
    }

    fn room_in(&self, cx: &Context, flight: &Flight) -> Load {
        self.sizer.room(flight.cut.load, flight.bytes_for_topics(&cx.plan))
    }

    fn may_open(&self, cx: &Context) -> bool {
        let room =
            || self.flights.iter().fold(self.pending_limit(), |left, it| left.minus(it.cut.load));
        // A spout's assignment closes the open batch, which could part a pair.
        let awaits_spout =
            self.lead.as_ref().is_some_and(|it| it.assigned.len() < self.spouts.len())
                && self.joiners(cx).next().is_some();
        !self.is_held
            && !awaits_spout
            && (self.flights.len() <= WORKED_ON
                || self.flights.len() < MAX_FLIGHTS
                    && self.flights[0].is_troubled(cx)
                    && room().tuples > 0)
    }

    fn open(&mut self, cx: &mut Context) -> bool {
        let Some(Lead { last, .. }) = &mut self.lead else { return false };
        (last.txid, last.attempt) = (last.txid + 1, 1);
        last.time_ms = last.time_ms.max(cx.now.epoch_ms());
        self.flights.push_back(Flight::new(cx, last.clone(), Cut::default()));
        true
    }

    fn close(&mut self, cx: &Context) {
        let is_over = self.has_ended() && self.unsent.is_empty();
        let (ends, is_alone) = (is_over && self.ends_for_good(), self.flights.len() == 1);
        let (Some(lead), Some(flight)) = (&mut self.lead, self.flights.back_mut()) else { return };
        // Records that show the batch's time, or whose watermarks it bounds, have been sent with that of its opening.
        if !self.has_hosted
            && !self.spouts.values().any(|spec| spec.picks.contains(&Pick::ReceivedAt))
        {
            lead.last.time_ms = lead.last.time_ms.max(cx.now.epoch_ms());
        }
        lead.mark_time(cx, &self.spouts, |spout| self.unsent.contains(&spout));
        let has_fired =
            lead.last.ending != Ending::Open && self.has_closed_end && is_alone && !self.is_behind;
        if ends {
            lead.last.ending =
                if has_fired || !self.has_hosted { Ending::Final } else { Ending::Firing };
        }
        self.has_closed_end |= is_over;
        flight.batch = Batch { attempt: flight.batch.attempt, ..lead.last.clone() };
        flight.cut.bookmarks = Some(lead.inlets.bookmarks());
        self.has_cut |= flight.cut.load.tuples > 0;
        (lead.closed_at, self.seeking) = (cx.now, None);
    }

    /// Closes the oldest open replay, if its sources have been read past its ranges.
    fn close_replay(&mut self, cx: &mut Context, has_unsent: impl Fn(ComponentId) -> bool) -> bool {
        let open = self.flights.iter_mut().find(|flight| flight.cut.is_open());
        let (Some(lead), Some(flight)) = (&self.lead, open) else { return false };
        let is_read = flight.cut.journalled().iter().all(|range| {
            let inlet = lead.inlets.find(range.spout, &range.partition);
            inlet.is_some_and(|inlet| inlet.next >= Some(range.offsets.end))
                || lead.replayed.contains(&range.spout)
                || lead.ended.contains(&range.spout) && !has_unsent(range.spout)
                || !self.spouts.contains_key(&range.spout)
        });
        if let Some(Err((spout, why))) = is_read.then(|| flight.cut.close_replay()) {
            let why = format!("batch {} cannot be replayed: {why}", flight.batch.txid);
            cx.fail_run(Halt::Abort, spout, &why);
        }
        is_read
    }

    /// Finds the journalled batch of a record. With none, the record is new.
    fn replay_admission(&mut self, spout: ComponentId, next: Origin) -> Option<Admission> {
        let lead = self.lead.as_mut()?;
        let partition = &lead.inlets.get_mut(spout, next.assignment)?.partition;
        for flight in self.flights.iter().filter(|flight| flight.cut.is_open()) {
            let found = flight.cut.journalled_range(spout, partition);
            let Some((ordinal, range)) = found.filter(|(_, it)| next.offset < it.offsets.end)
            else {
                continue;
            };
            return Some(match flight.cut.next_exclusion(ordinal, next.offset) {
                _ if next.offset < range.offsets.start => Admission::Skip,
                Some(it) if it.offset == next.offset => Admission::Excluded(flight.id, it.clone()),
                later => {
                    let until = later.map_or(range.offsets.end, |exclusion| exclusion.offset);
                    Admission::Join {
                        batch: flight.id,
                        room: Load::UNBOUNDED,
                        until,
                        is_replay: true,
                    }
                }
            });
        }
        lead.replayed.insert(spout);
        None
    }
}

impl Admit for Cutter {
    fn admission(&mut self, cx: &mut Context, spout: ComponentId, next: Origin) -> Admission {
        if self.lead.as_mut().and_then(|lead| lead.inlets.get_mut(spout, next.assignment)).is_none()
        {
            return Admission::Wait;
        }
        if self.is_replaying() {
            return self.replay_admission(spout, next).unwrap_or(Admission::Wait);
        }
        if self.lead.as_ref().is_some_and(|lead| lead.waits_for_table(spout)) {
            return Admission::Wait;
        }
        if let Some(batch) = self.seeking().filter(|_| self.seeking == Some(Seeking::TakesOne)) {
            let room = Load { tuples: 1, ..Load::UNBOUNDED };
            return Admission::Join { batch, room, until: i64::MAX, is_replay: false };
        }
        if self.open_flight().is_some_and(|open| self.room_in(cx, open).tuples == 0)
            && !self.would_part_a_join(cx)
        {
            self.close(cx);
        }
        if self.seeking.is_some() {
            return Admission::Wait;
        }
        if self.open_flight().is_none() && self.may_open(cx) {
            self.open(cx);
        }
        self.open_flight().map_or(Admission::Wait, |open| Admission::Join {
            batch: open.id,
            room: self.room_in(cx, open),
            until: i64::MAX,
            is_replay: false,
        })
    }

    fn admit(
        &mut self,
        spout: ComponentId,
        batch: BatchId,
        records: &[Origin],
        bytes: usize,
    ) -> Place {
        self.seeking = self.seeking.map(|_| Seeking::Waits);
        let last = records.last();
        let inlet = self
            .lead
            .as_mut()
            .zip(last)
            .and_then(|(lead, it)| lead.inlets.get_mut(spout, it.assignment));
        let flight = self.flights.iter_mut().rfind(|flight| flight.id == batch);
        let (Some(inlet), Some(Flight { cut, .. })) = (inlet, flight) else { return 0 };
        inlet.next = last.map(|last| last.offset + 1);
        let ordinal =
            cut.journalled_range(spout, &inlet.partition).map_or(inlet.ordinal, |(at, _)| at);
        cut.add((ordinal, inlet.ordinal), spout, &inlet.partition, records, bytes)
    }

    fn stamp(
        &mut self,
        cx: &mut Context,
        spout: ComponentId,
        (batch, place): (BatchId, Place),
        at: AssignmentId,
        stamps: &mut [Stamp],
    ) {
        if let (Some(lead), Some(spec), Some(tally)) =
            (&mut self.lead, self.spouts.get(&spout), cx.tallies.get(batch))
        {
            lead.stamp(cx, (spout, spec), at, tally.time_ms, stamps);
        }
        if let Some(flight) = self.flights.iter_mut().rfind(|flight| flight.id == batch) {
            self.tombstones.stage(&mut flight.staging, spout, place, stamps);
        }
    }

    fn pass(&mut self, spout: ComponentId, positions: &[Position]) {
        if let Some(lead) = &mut self.lead {
            lead.inlets.pass(spout, positions);
        }
    }
}
