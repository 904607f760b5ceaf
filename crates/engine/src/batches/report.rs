//! What the user learns of batches: totals, memory, and why one does not move.

use std::time::Duration;

use polybolt_core::{
    ComponentId, Detail, Level, LogCategory, OldestRecord, Position, RecordStatus, Role, Snapshot,
};

use super::cut::Rank;
use super::flight::Flight;
use super::step::Step;
use super::{Batches, Standing};
use crate::component::ComponentState;
use crate::context::Context;
use crate::stalls::describe;

/// A batch that is the oldest at two looks in a row is reported.
const STALL_PERIOD: Duration = Duration::from_secs(15);

impl Batches {
    /// Books the oldest batch, which is committed everywhere.
    pub(super) fn land(&mut self, cx: &mut Context, components: &mut [ComponentState]) -> Step {
        let Some(mut flight) = self.flights.pop_front() else { return Step::Processing };
        for ranked in &flight.cut.runs {
            let (spout, run) = (flight.cut.extents[ranked.extent].spout, &ranked.run);
            let ComponentState::Source(source) = &mut components[spout.0] else { continue };
            source.note_time(run.last());
            let totals = &mut cx.totals[spout.0];
            for (rank, index) in (ranked.rank..).zip(run.indexes.clone()) {
                if flight.excluded.contains_key(&rank) {
                    totals.dead += 1;
                } else {
                    totals.acked += 1;
                    let timestamp_ms = run.page.origin(index).timestamp_ms;
                    source.latencies.record(cx.now, run.page.received_at, timestamp_ms);
                }
            }
        }
        for (assignment, bookmark) in &flight.cut.bookmarks {
            if let ComponentState::Source(source) = &mut components[bookmark.spout.0] {
                source
                    .note_committed(Position { assignment: *assignment, offset: bookmark.offset });
            }
        }
        for (id, stage) in &flight.stages {
            if matches!(components[id.0], ComponentState::Sink(_)) {
                cx.totals[id.0].acked += stage.tuples;
            }
        }
        flight.rewind(cx);
        self.committed = Some(flight.batch.txid);
        Step::Processing
    }

    /// The bytes of the records and tuples that it holds in memory.
    pub fn footprint(&self) -> usize {
        let gathered = match &self.standing {
            Standing::Leading(lead) => lead.intake.load().bytes,
            _ => 0,
        };
        let flights = self.flights.iter().map(|flight| {
            flight.cut.bytes + flight.stages.values().map(|stage| stage.held).sum::<usize>()
        });
        gathered + flights.sum::<usize>()
    }

    pub(super) fn watch_for_stall(&mut self, cx: &mut Context, components: &[ComponentState]) {
        let (check_at, before) = self.stall_watch;
        if !cx.due(check_at) {
            return;
        }
        let oldest = self.flights.front();
        self.stall_watch = (cx.now + STALL_PERIOD, oldest.map(|flight| flight.batch.txid));
        cx.due(self.stall_watch.0);
        let stalled = oldest.filter(|flight| Some(flight.batch.txid) == before);
        let Some(flight) = stalled.filter(|_| !cx.plan.is_debugged()) else {
            return;
        };
        let (rank, place) = self.hindrance(cx, components, flight);
        let place =
            place.map_or("the journal has not committed it".to_owned(), |it| describe(cx, &it));
        let record = rank.map(|rank| format!(" for {}", flight.cut.name(rank))).unwrap_or_default();
        let text = format!(
            "batch {} has been unfinished for {}s{record}, and holds back the commit: {place}",
            flight.batch.txid,
            (cx.now - flight.cut_at).as_secs(),
        );
        self.log(cx, Level::Warn, LogCategory::Lifecycle, text);
    }

    /// Tells each `SourceState` what it has in batches, for the measurements.
    pub(super) fn share_load(&self, components: &mut [ComponentState]) {
        let intake =
            if let Standing::Leading(lead) = &self.standing { Some(&lead.intake) } else { None };
        for spout in self.supplies.keys() {
            let ComponentState::Source(source) = &mut components[spout.0] else { continue };
            let records = self.flights.iter().map(|flight| flight.cut.ranks_of(*spout).len()).sum();
            source.batched = (records, intake.is_none_or(|intake| self.is_full(intake)));
        }
    }

    /// Adds what only it knows.
    pub fn describe(&self, cx: &Context, components: &[ComponentState], snapshot: &mut Snapshot) {
        snapshot.committed_txid = self.committed;
        snapshot.role = match self.standing {
            Standing::Standby => Role::Standby,
            Standing::Retired if self.committed.is_none() => Role::Standby,
            _ => Role::Active,
        };
        let Some(flight) = self.flights.front().filter(|it| it.cut.records > 0) else { return };
        let (rank, place) = self.hindrance(cx, components, flight);
        let (extent, page, index) = flight.cut.find(rank.unwrap_or(0));
        if let Detail::Spout(spout) = &mut snapshot.components[extent.spout.0].detail {
            spout.oldest = Some(OldestRecord {
                place: Some((extent.partition.clone(), page.origin(index).offset)),
                received_at: page.received_at,
                attempts: flight.batch.attempt - 1,
                status: place.unwrap_or(RecordStatus::Unknown),
            });
        }
    }

    /// What the oldest batch waits for, unless that is the journal; and for which record, if for one.
    fn hindrance(
        &self,
        cx: &Context,
        components: &[ComponentState],
        flight: &Flight,
    ) -> (Option<Rank>, Option<RecordStatus>) {
        let txid = flight.batch.txid;
        match (&self.step, &flight.troubles.last) {
            (Step::Writing(sink, _), _) => return (None, Some(RecordStatus::Writing(*sink))),
            (Step::Journalling(_) | Step::Finishing(_), _) => return (None, None),
            (_, Some((cause, rank))) if !self.is_sound(txid) => {
                return (*rank, Some(RecordStatus::Retrying(cause.at, cause.error.clone())));
            }
            _ => {}
        }
        let mut queued = None;
        for (id, component) in (0..).map(ComponentId).zip(components) {
            match component {
                ComponentState::Sink(sink)
                    if !self.has_checked(id, sink, |other| other == txid) =>
                {
                    return (None, Some(RecordStatus::Writing(id)));
                }
                ComponentState::Bolt(bolt) if cx.router.gate(id).txid == txid => {
                    let held =
                        bolt.holdings().find_map(|(task, trees)| Some((task, *trees.first()?)));
                    if let Some((task, tree)) = held {
                        let rank =
                            cx.tracker.ranks()(tree).filter(|&rank| rank < flight.cut.records);
                        return (rank, Some(RecordStatus::Held(id, task)));
                    }
                    queued = queued.or(Some(RecordStatus::Queued(id)));
                }
                _ => {}
            }
        }
        (None, queued)
    }
}
