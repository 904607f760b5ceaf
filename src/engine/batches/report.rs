//! What the user learns of batches: totals, memory, and why one does not move.

use std::time::Duration;

use super::commit::Step;
use super::{Batches, Standing};
use crate::engine::context::Context;
use crate::engine::part::Part;
use crate::model::{ComponentId, Level, Position, Topic};

/// A batch that is the oldest at two looks in a row is reported.
const STALL_PERIOD: Duration = Duration::from_secs(15);

impl Batches {
    /// Books the oldest batch, which is committed everywhere.
    pub(super) fn land(&mut self, cx: &mut Context, parts: &mut [Part]) -> Step {
        let Some(mut flight) = self.flights.pop_front() else { return Step::Processing };
        for ranked in &flight.cut.runs {
            let (spout, run) = (flight.cut.extents[ranked.extent].spout, &ranked.run);
            let Part::Source(source) = &mut parts[spout.0] else { continue };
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
            if let Part::Source(source) = &mut parts[bookmark.spout.0] {
                source.pass(Position { assignment: *assignment, offset: bookmark.offset });
            }
        }
        for (id, stage) in &flight.stages {
            if matches!(parts[id.0], Part::Sink(_)) {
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

    pub(super) fn watch_for_stall(&mut self, cx: &mut Context, parts: &[Part]) {
        let (look_at, before) = self.stall_watch;
        if !cx.due(look_at) {
            return;
        }
        let oldest = self.flights.front();
        self.stall_watch = (cx.now + STALL_PERIOD, oldest.map(|flight| flight.batch.txid));
        cx.due(self.stall_watch.0);
        let Some(flight) = oldest.filter(|flight| Some(flight.batch.txid) == before) else {
            return;
        };
        let awaited = self.awaited(cx, parts).map_or("the journal", |id| cx.name(id));
        let failure = flight.troubles.last.as_ref();
        let failure =
            failure.map(|it| format!(". It last failed at {}: {}", cx.name(it.at), it.error));
        let text = format!(
            "batch {} has been unfinished for {}s, and holds back the commit: it waits for {awaited}{}",
            flight.batch.txid,
            (cx.now - flight.cut_at).as_secs(),
            failure.unwrap_or_default()
        );
        self.log(cx, Level::Warn, Topic::Life, text);
    }

    /// The component that the oldest batch waits for, unless that is the journal.
    fn awaited(&self, cx: &Context, parts: &[Part]) -> Option<ComponentId> {
        let txid = self.flights.front()?.batch.txid;
        let is_behind = |&(id, part): &(ComponentId, &Part)| match part {
            Part::Sink(sink) => !self.has_checked(id, sink, |other| other == txid),
            Part::Bolt(_) => cx.router.gate(id).txid <= txid,
            _ => false,
        };
        match self.step {
            Step::Writing(sink, _) | Step::Leaving(sink) => Some(sink),
            Step::Journalling(_) | Step::Finishing(_) => None,
            Step::Processing | Step::States => {
                (0..).map(ComponentId).zip(parts).find(is_behind).map(|(id, _)| id)
            }
        }
    }
}
