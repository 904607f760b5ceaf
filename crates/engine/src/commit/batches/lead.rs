//! One spell as the active host: what its sources have said, and the time that its batches have reached.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use polybolt_core::plan::{SourceKind, SourceSpec};
use polybolt_core::{
    AssignmentId, Batch, ComponentId, EventTimes, Level, LogCategory, Partition, SourceEvent, Time,
};

use super::inlets::{Inlet, Inlets};
use super::pacing::{Pacing, spouts_above};
use super::watermarks::{Reading, Watermarks};
use crate::RunMode;
use crate::context::Context;
use crate::dataflow::Stamp;
use crate::time::{self, Mark, millis};

/// Partitions are compared after this many records, or this long.
const PACING_RECORDS: usize = 8192;
const PACING_PERIOD: Duration = Duration::from_millis(250);

/// The seconds from 2001 to 2096. As milliseconds they are in the first weeks of 1970.
const EPOCH_SECONDS: Range<i64> = 1_000_000_000..4_000_000_000;

pub type Spouts = BTreeMap<ComponentId, SourceSpec>;

#[derive(Debug)]
pub struct Lead {
    mode: RunMode,
    pub inlets: Inlets,
    pub assigned: BTreeSet<ComponentId>,
    pub ended: BTreeSet<ComponentId>,
    /// The spouts that have given all that the journalled batches need of them.
    pub replayed: BTreeSet<ComponentId>,
    /// The latest batch, and when it was closed.
    pub last: Batch,
    pub closed_at: Time,
    /// As of the last finished batch, where each partition begins.
    first_times: Arc<EventTimes>,
    watermarks: Watermarks,
    pacing: Pacing,
    /// The records since partitions were last compared, and when that was.
    paced: (usize, Time),
}

impl Lead {
    pub fn new(cx: &Context, mode: RunMode, finished: &Batch, last: Batch) -> Self {
        let (inlets, assigned, ended, replayed, watermarks) = Default::default();
        // Dead letters say nothing of how far the topics have come.
        let pacing =
            if mode == RunMode::Redrive { Pacing::default() } else { Pacing::new(&cx.plan) };
        let (first_times, closed_at, paced) = (Arc::clone(&finished.times), cx.now, (0, cx.now));
        Self {
            mode,
            inlets,
            assigned,
            ended,
            replayed,
            last,
            closed_at,
            first_times,
            watermarks,
            pacing,
            paced,
        }
    }

    pub fn observe(&mut self, cx: &Context, spout: ComponentId, event: &SourceEvent) {
        match event {
            SourceEvent::Assigned(partitions) => {
                self.assigned.insert(spout);
                self.ended.remove(&spout);
                self.inlets.assign((spout, cx.name(spout)), partitions, &self.first_times, cx.now);
            }
            SourceEvent::Records(records) => self.inlets.note_read(spout, records, cx.now),
            SourceEvent::Ends(ends) => self.inlets.note_ends(spout, ends, cx.now),
            SourceEvent::Ended => drop((self.assigned.insert(spout), self.ended.insert(spout))),
            _ => {}
        }
    }

    /// Whether a spout's end in this run is that of its input for good.
    pub fn ends_for_good(&self, spec: &SourceSpec) -> bool {
        self.mode == RunMode::Flush
            || spec.kind == SourceKind::File && self.mode != RunMode::Redrive
    }

    pub fn waits_for_table(&self, spout: ComponentId) -> bool {
        self.pacing.waits_for_table(spout)
    }

    /// Decides which spouts and partitions wait. Returns whether a stream may start.
    pub fn pace(
        &mut self,
        cx: &mut Context,
        spouts: &Spouts,
        has_unsent: impl Fn(ComponentId) -> bool,
        has_open: bool,
    ) -> bool {
        let is_loaded = |table| {
            // The end of a file or a feed is not known before it comes.
            let is_live = self.mode == RunMode::Run
                && spouts.get(&table).is_some_and(|it| it.kind == SourceKind::Kafka);
            self.ended.contains(&table) && !has_unsent(table)
                || is_live
                    && self.assigned.contains(&table)
                    && self.inlets.of(table).all(Inlet::is_loaded)
        };
        let has_started = self.pacing.review_tables(is_loaded);
        let is_paced = spouts.keys().any(|&spout| self.pacing.has_peers(spout));
        // The slowest may have come to its end, and then only those that wait have more.
        let most = if self.pacing.holds_any() { 1 } else { PACING_RECORDS };
        if is_paced && (self.paced.0 >= most || cx.due(self.paced.1 + PACING_PERIOD)) {
            self.paced = (0, cx.now);
            self.pacing.review_leads(cx, &mut self.inlets, has_open);
        }
        has_started
    }

    /// Gives neighbouring records of a partition their watermarks, and moves its clock.
    pub fn stamp(
        &mut self,
        cx: &mut Context,
        (spout, spec): (ComponentId, &SourceSpec),
        at: AssignmentId,
        batch_ms: i64,
        stamps: &mut [Stamp],
    ) {
        let Some(inlet) = self.inlets.get_mut(spout, at).filter(|_| self.mode != RunMode::Redrive)
        else {
            return;
        };
        let settings = (millis(spec.event_time.lag), millis(spec.event_time.max_skew));
        let is_first = inlet.clock.highest.or(inlet.clock.unconfirmed).is_none();
        if let Some(first) =
            stamps.first().filter(|it| is_first && EPOCH_SECONDS.contains(&it.time))
            && spec.event_time.field.is_some()
        {
            let text = format!(
                "the first record of {} has the time {}, as if `event_time.field` were in seconds; a number counts as milliseconds",
                inlet.partition,
                time::shown(first.time)
            );
            cx.log(Level::Warn, LogCategory::Failure, spout, None, text);
        }
        let (mut skewed, mut last_wrong) = (0, None);
        for stamp in stamps.iter_mut() {
            let (watermark, wrong) =
                time::advance(&mut inlet.clock, settings, batch_ms, stamp.time);
            (stamp.watermark, skewed, last_wrong) =
                (watermark, skewed + u64::from(wrong.is_some()), wrong.or(last_wrong));
        }
        if self.pacing.has_peers(spout) {
            inlet.lead.add(stamps.len(), inlet.clock.highest.unwrap_or(i64::MIN));
            self.paced.0 += stamps.len();
        }
        // Only what goes by the watermark cares, and a plain topic's times may be in any order.
        let is_used = spec.event_time.field.is_some() || self.pacing.has_peers(spout);
        if let Some(wrong) = last_wrong.filter(|_| is_used && !spec.is_only_table) {
            cx.totals[spout.0].skewed += skewed;
            let text = format!(
                "a record of {} has the time {}, which is more than `max_skew` ahead, and does not move the watermark",
                inlet.partition,
                time::shown(wrong)
            );
            cx.log(Level::Warn, LogCategory::Failure, spout, None, text);
        }
    }

    /// Gives the latest batch its watermarks. `has_unsent` says whether a spout has records that no batch holds.
    pub fn mark_time(
        &mut self,
        cx: &Context,
        spouts: &Spouts,
        has_unsent: impl Fn(ComponentId) -> bool,
    ) {
        if self.mode == RunMode::Redrive {
            return;
        }
        let mut times = EventTimes::new();
        for (&spout, spec) in spouts {
            let before = self.last.times.get(cx.name(spout));
            let reading = Reading {
                spec,
                now: cx.now,
                batch_ms: self.last.time_ms,
                is_over: self.ended.contains(&spout)
                    && self.ends_for_good(spec)
                    && !has_unsent(spout),
                is_bounded: self.mode == RunMode::UntilEnd,
            };
            let time = if self.assigned.contains(&spout) {
                self.watermarks.close(
                    spout,
                    self.inlets.of(spout),
                    reading,
                    before.and_then(|it| it.watermark),
                )
            } else {
                polybolt_core::SpoutTime { idle: false, ..before.cloned().unwrap_or_default() }
            };
            times.insert(cx.name(spout).to_owned(), time);
        }
        let streams = spouts.iter().filter(|(_, spec)| !spec.is_only_table);
        let least =
            Mark::least(streams.map(|(&spout, _)| Mark::of_spout(times.get(cx.name(spout)))));
        (self.last.watermark_ms, self.last.times) =
            (self.last.watermark_ms.max(least.watermark()), Arc::new(times));
    }

    /// The partition that holds a bolt's watermark back.
    pub fn slowest(
        &self,
        cx: &Context,
        spouts: &Spouts,
        bolt: ComponentId,
    ) -> Option<(ComponentId, Partition)> {
        let counts =
            |spout: &ComponentId| spouts.get(spout).is_some_and(|spec| !spec.is_only_table);
        self.watermarks.slowest(spouts_above(&cx.plan, bolt).into_iter().filter(counts))
    }
}
