//! Two samples of a run, and the rates and shares of time that follow from their difference.

use std::time::Duration;

use polybolt_core::plan::{Component, Hop, Kind, Plan, SourceKind};
use polybolt_core::{
    BoltSnapshot, ComponentId, ComponentSnapshot, Detail, Histogram, Incident, SinkSnapshot,
    Snapshot, SpoutSnapshot, TaskId, TaskSnapshot, Time,
};

use super::usage::{Usage, Usages};

/// An outage is reported again while it lasts. It counts as over after this long without a report.
const OUTAGE_EXPIRY: Duration = Duration::from_secs(8);
/// The same, for a component that has finished some work within the window.
const OUTAGE_EXPIRY_AFTER_PROGRESS: Duration = Duration::from_secs(2);

/// Everything measured at one moment.
#[derive(Debug, Clone, Default)]
pub struct Sample {
    /// By the engine.
    pub snapshot: Snapshot,
    /// By the system.
    pub usages: Usages,
}

/// The time between two samples.
#[derive(Debug, Clone, Copy)]
pub(super) struct Window<'a> {
    pub plan: &'a Plan,
    pub before: &'a Sample,
    pub now: &'a Sample,
}

/// Some measurements at both ends of a window.
#[derive(Debug)]
pub(super) struct Delta<'a, T> {
    pub before: &'a T,
    pub now: &'a T,
    seconds: f64,
}

/// One component over a window.
#[derive(Debug)]
pub(super) struct ComponentWindow<'a> {
    pub id: ComponentId,
    pub name: &'a str,
    pub plan: &'a Component,
    /// The measurements that every kind of component has.
    pub stats: Delta<'a, ComponentSnapshot>,
    pub window: Window<'a>,
}

impl<'a> Window<'a> {
    pub fn seconds(self) -> f64 {
        self.age(self.before.snapshot.at).as_secs_f64().max(0.001)
    }

    pub fn age(self, time: Time) -> Duration {
        self.now.snapshot.at - time
    }

    pub fn component(self, id: ComponentId) -> ComponentWindow<'a> {
        let plan = self.plan.component(id);
        let [before, now] = [self.before, self.now].map(|end| &end.snapshot.components[id.0]);
        let stats = Delta { before, now, seconds: self.seconds() };
        ComponentWindow { id, name: &plan.name, plan, stats, window: self }
    }

    /// All components, upstream first. The writers and readers of repartition topics come last.
    pub fn components(self) -> impl DoubleEndedIterator<Item = ComponentWindow<'a>> {
        (0..self.plan.components.len()).map(move |index| self.component(ComponentId(index)))
    }

    pub fn spouts(self) -> impl Iterator<Item = (ComponentWindow<'a>, Delta<'a, SpoutSnapshot>)> {
        self.components().filter_map(|component| component.spout().map(|spout| (component, spout)))
    }

    /// Each repartition topic, with the component that writes it.
    pub fn hops(self) -> impl Iterator<Item = (ComponentWindow<'a>, &'a Hop)> {
        self.plan.hops().map(move |(id, hop)| (self.component(id), hop))
    }

    pub fn usage(self, of: impl Fn(&Usages) -> Option<Usage>) -> Usage {
        let [before, now] = [self.before, self.now].map(|end| of(&end.usages));
        now.map_or_else(Usage::default, |now| now.since(before.unwrap_or(now)))
    }

    pub fn task_usage(self, task: TaskId) -> Usage {
        self.usage(|usages| Some(usages.tasks.get(&task)?.1))
    }

    /// `time` as a fraction of the window.
    pub fn share(self, time: Duration) -> f64 {
        time.as_secs_f64() / self.seconds()
    }

    /// The records that the user's spouts have finished, and how many in a second.
    pub fn finished(self) -> (u64, f64) {
        let own = self.spouts().filter(|(component, _)| !component.is_internal());
        own.fold((0, 0.0), |(count, rate), (component, _)| {
            (count + finished(component.stats.now), rate + component.stats.rate(finished))
        })
    }

    /// The total lag of the spouts whose lag is known.
    pub fn lag(self) -> Option<u64> {
        self.spouts().filter_map(|(_, spout)| lag(spout.now)).reduce(u64::saturating_add)
    }
}

impl<T> Delta<'_, T> {
    pub fn added(&self, count: impl Fn(&T) -> u64) -> u64 {
        count(self.now).saturating_sub(count(self.before))
    }

    pub fn rate(&self, count: impl Fn(&T) -> u64) -> f64 {
        self.added(count) as f64 / self.seconds
    }

    /// The seconds that were added to a total time.
    pub fn spent(&self, time: impl Fn(&T) -> Duration) -> f64 {
        time(self.now).saturating_sub(time(self.before)).as_secs_f64()
    }

    pub fn share(&self, time: impl Fn(&T) -> Duration) -> f64 {
        self.spent(time) / self.seconds
    }

    pub fn observed(&self, histogram: impl Fn(&T) -> &Histogram) -> Histogram {
        histogram(self.now).since(histogram(self.before))
    }
}

impl<'a> ComponentWindow<'a> {
    fn detail<T>(&self, of: impl Fn(&'a Detail) -> Option<&'a T>) -> Option<Delta<'a, T>> {
        let now = of(&self.stats.now.detail)?;
        let before = of(&self.stats.before.detail).unwrap_or(now);
        Some(Delta { before, now, seconds: self.stats.seconds })
    }

    pub fn spout(&self) -> Option<Delta<'a, SpoutSnapshot>> {
        self.detail(|detail| if let Detail::Spout(spout) = detail { Some(&**spout) } else { None })
    }

    pub fn bolt(&self) -> Option<Delta<'a, BoltSnapshot>> {
        self.detail(|detail| if let Detail::Bolt(bolt) = detail { Some(bolt) } else { None })
    }

    pub fn sink(&self) -> Option<Delta<'a, SinkSnapshot>> {
        self.detail(|detail| if let Detail::Sink(sink) = detail { Some(sink) } else { None })
    }

    /// Whether the host added it to the topology. The user cannot configure such a component.
    pub fn is_internal(&self) -> bool {
        self.window.plan.is_internal(self.id)
    }

    /// Whether it is a bolt with no process.
    pub fn is_built_in(&self) -> bool {
        matches!(self.plan.kind, Kind::BuiltIn)
    }

    pub fn reads_kafka(&self) -> bool {
        matches!(&self.plan.kind, Kind::Source(source) if source.kind == SourceKind::Kafka)
    }

    pub fn tasks(&self) -> impl Iterator<Item = Delta<'a, TaskSnapshot>> {
        self.stats.now.tasks.iter().map(|now| {
            let before = self.stats.before.tasks.iter().find(|before| before.task == now.task);
            Delta { before: before.unwrap_or(now), now, seconds: self.stats.seconds }
        })
    }

    /// The CPU and memory of all its tasks together.
    pub fn usage(&self) -> Usage {
        let each = self.stats.now.tasks.iter().map(|task| self.window.task_usage(task.task));
        each.fold(Usage::default(), Usage::plus)
    }

    /// The share of the window for which a task's handlers ran, averaged over its `concurrency`.
    pub fn busy(&self, task: &Delta<'_, TaskSnapshot>) -> f64 {
        let handlers = self.bolt().map_or(1, |bolt| bolt.now.concurrency.max(1));
        (task.share(|task| task.busy) / handlers as f64).min(1.0)
    }

    /// The mean seconds from being given a tuple to having written it, if it is a sink that wrote any.
    pub fn write_time(&self) -> Option<f64> {
        mean_of(
            self.sink()?.spent(|sink| sink.write_time),
            self.stats.added(|stats| stats.totals.acked),
        )
    }

    /// For how long it may keep a tuple on purpose, until a tick or until a batch is full.
    pub fn holding_time(&self) -> Duration {
        let Kind::Bolt(bolt) = &self.plan.kind else { return Duration::ZERO };
        bolt.tick.max(bolt.process.batch_age).unwrap_or_default()
    }

    /// The outage that it is in.
    pub fn outage(&self) -> Option<&'a Incident> {
        let expiry = if self.stats.added(finished) > 0 {
            OUTAGE_EXPIRY_AFTER_PROGRESS
        } else {
            OUTAGE_EXPIRY
        };
        self.stats.now.outage.as_ref().filter(|outage| self.window.age(outage.at) < expiry)
    }
}

pub(super) fn finished(component: &ComponentSnapshot) -> u64 {
    component.totals.acked + component.totals.dead + component.totals.skipped
}

pub(super) fn lag(spout: &SpoutSnapshot) -> Option<u64> {
    spout.partitions.iter().filter_map(|partition| partition.lag()).reduce(u64::saturating_add)
}

/// A mean, if there is anything to take it of.
pub(super) fn mean_of(sum: f64, count: u64) -> Option<f64> {
    (count > 0).then(|| sum / count as f64)
}
