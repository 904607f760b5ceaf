//! Leading: reading the sources, and making batches of their records, first the journal's and then new ones.

use std::collections::BTreeMap;
use std::ops::Range;

use polybolt_core::{
    Action, Batch, ComponentId, Exclusion, JournalEntry, Level, LogCategory, Partition, Recovery,
    SourceCommand, SourceEvent, counted,
};

use super::flight::Flight;
use super::intake::Intake;
use super::lead::Lead;
use super::specs::settings_of;
use super::{Batches, Standing};
use crate::context::{Context, Halt};
use crate::failure::{FailureCause, FailureKind};
use crate::queue::Load;

/// One batch can be committed while two more are worked on.
const FLIGHTS: usize = 3;

impl Batches {
    pub(super) fn take_the_lead(&mut self, cx: &mut Context, recovery: Recovery) {
        let Recovery { finished, pending, .. } = recovery;
        for &spout in self.supplies.keys() {
            let mut ranges: BTreeMap<Partition, Range<i64>> = BTreeMap::new();
            let extents = pending.iter().flat_map(|entry| &entry.ranges);
            for extent in extents.filter(|extent| extent.spout == spout) {
                ranges.entry(extent.partition.clone()).or_insert(extent.offsets.clone()).end =
                    extent.offsets.end;
            }
            let ranges = ranges.into_iter().collect();
            cx.actions.push(Action::Source(spout, SourceCommand::Lead(ranges)));
        }
        let replays = match pending.len() {
            0 => String::new(),
            count => format!(", and replays {count} from the journal"),
        };
        let text =
            format!("this host is active; it goes on at batch {}{replays}", finished.txid + 1);
        self.log(cx, Level::Info, LogCategory::Lifecycle, text);
        self.committed = Some(finished.txid);
        let (intake, pending) = (Intake::default(), pending.into());
        self.standing =
            Standing::Leading(Box::new(Lead { intake, pending, last: finished, cut_at: cx.now }));
    }

    /// Returns the events that `SourceState` needs. It holds no record here, and follows only what is committed.
    pub(super) fn handle_source(
        &mut self,
        cx: &mut Context,
        id: ComponentId,
        event: SourceEvent,
    ) -> Option<SourceEvent> {
        let supply = self.supplies.get_mut(&id)?;
        supply.owed += usize::from(matches!(event, SourceEvent::Records(_)));
        let lead = match &mut self.standing {
            Standing::Leading(lead) if supply.stale == 0 => Some(lead),
            _ => None,
        };
        match (event, lead) {
            (SourceEvent::Records(records), Some(lead)) => {
                cx.totals[id.0].read += records.skipped;
                cx.totals[id.0].skipped += records.skipped;
                lead.intake.add(id, records, cx.now);
                None
            }
            (event, Some(lead)) => {
                match &event {
                    SourceEvent::Assigned(partitions) => {
                        (supply.assigned, supply.ended) = (true, false);
                        let idle = settings_of(&cx.plan, id)?.event_time.idle;
                        for (assignment, partition) in partitions {
                            lead.intake.assign((id, partition.clone()), *assignment, idle, cx.now);
                        }
                    }
                    SourceEvent::Ends(ends) => lead.intake.note_ends(id, ends),
                    SourceEvent::Ended => (supply.assigned, supply.ended) = (true, true),
                    _ => {}
                }
                Some(event)
            }
            (SourceEvent::Assigned(_) | SourceEvent::Records(_) | SourceEvent::Ended, None) => None,
            (event, None) => {
                supply.stale -=
                    usize::from(supply.stale > 0 && matches!(event, SourceEvent::Lost(_)));
                Some(event)
            }
        }
    }

    /// Whether the input has ended, and batches hold all of it.
    pub(super) fn has_run_dry(&self) -> bool {
        let Standing::Leading(lead) = &self.standing else { return false };
        self.has_ended() && lead.pending.is_empty() && !lead.intake.has_news()
    }

    /// Cuts a batch if one is due, and lets the sources read on while there is room.
    pub(super) fn cut(&mut self, cx: &mut Context, allowed: bool) -> bool {
        if cx.halt.is_some() {
            return false;
        }
        let allowed = allowed && !self.supplies.keys().all(|spout| cx.paused[spout.0]);
        let has_room = allowed && self.flights.len() < FLIGHTS && self.setback.is_none();
        let flight = has_room.then(|| self.recut(cx).or_else(|| self.cut_anew(cx))).flatten();
        self.give_credit(cx);
        let Some(flight) = flight else { return false };
        flight
            .cut
            .extents
            .iter()
            .for_each(|extent| cx.totals[extent.spout.0].read += extent.records);
        for (&rank, exclusion) in &flight.excluded {
            let (extent, page, index) = flight.cut.find(rank);
            let name = flight.cut.name(rank);
            if page.undecodable(index).is_none()
                && settings_of(&cx.plan, extent.spout).is_some_and(|it| it.dead_letters.is_some())
            {
                continue;
            }
            cx.totals[extent.spout.0].failed += 1;
            let (at, error) = (extent.spout, exclusion.error.clone());
            let task = cx.plan.component(at).first_task;
            let cause = FailureCause { at, task, error, kind: FailureKind::Reject };
            if cause.log_giving_up(cx, at, &name, exclusion.attempts).is_none() {
                return true;
            }
        }
        self.flights.push_back(flight);
        true
    }

    fn give_credit(&mut self, cx: &mut Context) {
        let full = match &self.standing {
            Standing::Leading(lead) if self.is_full(&lead.intake) => Some(lead),
            _ => None,
        };
        for (&id, supply) in &mut self.supplies {
            if supply.owed > 0 && !cx.paused[id.0] && full.is_none_or(|lead| lead.awaits(id)) {
                let credit = SourceCommand::Credit(std::mem::take(&mut supply.owed));
                cx.actions.push(Action::Source(id, credit));
            }
        }
    }

    fn recut(&mut self, cx: &mut Context) -> Option<Flight> {
        let Standing::Leading(lead) = &mut self.standing else { return None };
        let is_read = |entry: &mut JournalEntry| {
            let has_ended = |spout| self.supplies.get(&spout).is_none_or(|supply| supply.ended);
            entry.ranges.iter().all(|extent| lead.intake.covers(extent) || has_ended(extent.spout))
        };
        let JournalEntry { batch, ranges: extents, exclusions, .. } =
            lead.pending.pop_front_if(is_read)?;
        let cut = lead.intake.recut(&extents);
        if let Some(short) = extents.iter().find(|extent| !cut.extents.contains(extent)) {
            let why = format!(
                "batch {} cannot be replayed: offsets {} to {} of {} no longer give its {}. \
                 Retention or compaction has removed some, or the spout's `where` or `format` has changed",
                batch.txid,
                short.offsets.start,
                short.offsets.end - 1,
                short.partition,
                counted(short.records as usize, "record"),
            );
            cx.fail_run(Halt::Abort, short.spout, &why);
            return None;
        }
        lead.last = batch.clone();
        let attempt = batch.attempt.saturating_add(1);
        let mut flight = Flight::new(cx, Batch { attempt, ..batch }, cut);
        flight.sealed = true;
        let mut undecodable = std::mem::take(&mut flight.excluded);
        for exclusion in exclusions {
            // Ranks follow the order of today's spouts.
            let journalled = extents.get(exclusion.range);
            if let Some(extent) = flight.cut.extents.iter().position(|it| Some(it) == journalled)
                && let Some(rank) = flight.cut.rank_of(extent, exclusion.offset)
            {
                let whole = undecodable.remove(&rank);
                flight
                    .excluded
                    .insert(rank, whole.unwrap_or(Exclusion { range: extent, ..exclusion }));
            }
        }
        if let Some((rank, Exclusion { range: extent, error, .. })) = undecodable.pop_first() {
            let why = format!(
                "batch {} cannot be replayed: a store may have {} already, and now {error}. \
                 Finish the batch with the `format` and the schemas that began it",
                flight.batch.txid,
                flight.cut.name(rank),
            );
            cx.fail_run(Halt::Abort, flight.cut.extents[extent].spout, &why);
            return None;
        }
        Some(flight)
    }

    fn cut_anew(&mut self, cx: &mut Context) -> Option<Flight> {
        let Standing::Leading(lead) = &self.standing else { return None };
        let intake = &lead.intake;
        // Empty batches tell the time, and are not worth a queue.
        let worthwhile = intake.load().tuples > 0 || self.flights.is_empty();
        let due = self.is_full(intake)
            || self.has_ended() && intake.has_news()
            || !self.has_ended() && worthwhile && cx.due(lead.cut_at + self.settings.interval);
        let most = self.limit();
        let all_assigned = self.supplies.values().all(|supply| supply.assigned);
        let Standing::Leading(lead) = &mut self.standing else { return None };
        if !due || !lead.pending.is_empty() || cx.halt.is_some() {
            return None;
        }
        let cut = lead.intake.cut(most);
        let watermark = lead.intake.watermark(cx.now).filter(|_| all_assigned && !self.redrives);
        let last = &mut lead.last;
        (last.txid, last.attempt) = (last.txid + 1, 1);
        last.time_ms = last.time_ms.max(cx.now.epoch_ms());
        last.watermark_ms = last.watermark_ms.max(watermark.unwrap_or(0));
        lead.cut_at = cx.now;
        Some(Flight::new(cx, last.clone(), cut))
    }

    fn has_ended(&self) -> bool {
        self.supplies.values().all(|supply| supply.ended)
    }

    fn limit(&self) -> Load {
        Load { tuples: self.settings.batch_size, bytes: self.settings.batch_bytes }
    }

    pub(super) fn is_full(&self, intake: &Intake) -> bool {
        self.limit().minus(intake.load()).tuples == 0
    }
}
