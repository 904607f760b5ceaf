//! Each spout's watermark at the end of a batch, and which of its partitions are idle.

use std::collections::BTreeMap;
use std::time::Duration;

use polybolt_core::plan::{SourceSpec, TableVersion};
use polybolt_core::{ComponentId, Partition, SpoutTime, Time};

use super::inlets::Inlet;
use crate::time::{millis, watermark};

/// What is known of a spout when a batch closes.
#[derive(Debug, Clone, Copy)]
pub struct Reading<'a> {
    pub spec: &'a SourceSpec,
    pub now: Time,
    pub batch_ms: i64,
    /// It will give no more records, in this run or any other.
    pub is_over: bool,
    /// The run ends at its topics' present ends, and so cannot wait for `idle`.
    pub is_bounded: bool,
}

impl Reading<'_> {
    fn is_idle(&self, inlet: &Inlet) -> bool {
        let is_table = self.spec.is_only_table && self.spec.table == Some(TableVersion::AsOf);
        let idle = if is_table { Some(Duration::ZERO) } else { self.spec.event_time.idle };
        // It is where an earlier run left it, so it has been quiet since.
        let has_rested = |idle| {
            self.is_bounded
                && inlet.is_silent
                && self.now.epoch_ms() - inlet.clock.heard_at >= millis(idle)
        };
        self.is_over
            || inlet.is_at_end()
                && idle.is_some_and(|idle| inlet.quiet(self.now) >= idle || has_rested(idle))
    }
}

#[derive(Debug, Default)]
pub struct Watermarks {
    /// By spout: the quiet time that its watermark has been moved by, since all its partitions became idle.
    counted: BTreeMap<ComponentId, Duration>,
    /// By spout: the partition that holds it back, with its watermark.
    slowest: BTreeMap<ComponentId, (Option<i64>, Partition)>,
}

impl Watermarks {
    /// The spout's time after this batch, given that after the one before.
    pub fn close<'i>(
        &mut self,
        spout: ComponentId,
        inlets: impl Iterator<Item = &'i Inlet> + Clone,
        reading: Reading<'_>,
        before: Option<i64>,
    ) -> SpoutTime {
        let Reading { spec, now, batch_ms, .. } = reading;
        // A first record waits for the second to confirm it, if there is one.
        let of = |inlet: &Inlet| {
            let counts = inlet.clock.highest.is_some() || reading.is_over || inlet.is_at_end();
            watermark(&inlet.clock, &spec.event_time, batch_ms).filter(|_| counts)
        };
        let slowest =
            inlets.clone().filter(|inlet| !reading.is_idle(inlet)).min_by_key(|inlet| of(inlet));
        let counted = self.counted.entry(spout).or_default();
        let watermark = if let Some(slowest) = slowest {
            *counted = Duration::ZERO;
            self.slowest.insert(spout, (of(slowest), slowest.partition.clone()));
            of(slowest)
        } else {
            self.slowest.remove(&spout);
            let quiet =
                inlets.clone().map(|inlet| inlet.quiet(now)).min().filter(|_| !reading.is_over);
            let quiet = quiet
                .zip(spec.event_time.idle)
                .map_or(Duration::ZERO, |(quiet, idle)| quiet.saturating_sub(idle));
            let passed = millis(quiet.saturating_sub(*counted));
            *counted += Duration::from_millis(passed.cast_unsigned());
            let reached = inlets.clone().map(of).max().flatten().max(before);
            reached.map(|reached| (reached + passed).min(batch_ms - millis(spec.event_time.lag)))
        };
        let partitions = inlets.map(|inlet| (inlet.name(), inlet.clock)).collect();
        SpoutTime { watermark: watermark.max(before), idle: slowest.is_none(), partitions }
    }

    /// The partition that holds these spouts back.
    pub fn slowest(
        &self,
        spouts: impl Iterator<Item = ComponentId>,
    ) -> Option<(ComponentId, Partition)> {
        let (spout, (_, partition)) =
            spouts.filter_map(|it| Some((it, self.slowest.get(&it)?))).min_by_key(|it| it.1.0)?;
        Some((spout, partition.clone()))
    }
}
