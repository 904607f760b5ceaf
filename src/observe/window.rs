//! Two samples of a run, and the rates and shares that lie between them.

use std::time::Duration;

use polybolt_core::plan::{Component, Hop, Kind, Plan, SourceKind};
use polybolt_core::{
    BoltSnapshot, ComponentId, ComponentSnapshot, Detail, Histogram, Incident, SinkSnapshot,
    Snapshot, SpoutSnapshot, TaskId, TaskSnapshot, Time,
};

use super::usage::{Usage, Usages};

/// An outage is over once it has not been mentioned for this long.
const OUTAGE_ECHO: Duration = Duration::from_secs(8);
/// Or for this long, if work has been done.
const SHORT_ECHO: Duration = Duration::from_secs(2);

/// Everything measured at one moment.
#[derive(Debug, Clone, Default)]
pub struct Sample {
    /// By the engine.
    pub snapshot: Snapshot,
    /// By the system.
    pub usages: Usages,
}

#[derive(Debug, Clone, Copy)]
pub struct Window<'a> {
    pub plan: &'a Plan,
    pub before: &'a Sample,
    pub now: &'a Sample,
}

/// Some measurements at both ends of a window.
#[derive(Debug)]
pub struct Change<'a, T> {
    pub before: &'a T,
    pub now: &'a T,
    seconds: f64,
}

/// One component over a window.
#[derive(Debug)]
pub struct Part<'a> {
    pub id: ComponentId,
    pub name: &'a str,
    pub plan: &'a Component,
    pub all: Change<'a, ComponentSnapshot>,
    pub window: Window<'a>,
}

impl<'a> Window<'a> {
    pub fn seconds(self) -> f64 {
        self.age(self.before.snapshot.at).as_secs_f64().max(0.001)
    }

    pub fn age(self, time: Time) -> Duration {
        self.now.snapshot.at - time
    }

    pub fn part(self, id: ComponentId) -> Part<'a> {
        let plan = self.plan.component(id);
        let [before, now] = [self.before, self.now].map(|end| &end.snapshot.components[id.0]);
        let all = Change { before, now, seconds: self.seconds() };
        Part { id, name: &plan.name, plan, all, window: self }
    }

    /// Upstream first, but for the ends of hops, which come last.
    pub fn parts(self) -> impl DoubleEndedIterator<Item = Part<'a>> {
        (0..self.plan.components.len()).map(move |index| self.part(ComponentId(index)))
    }

    pub fn spouts(self) -> impl Iterator<Item = (Part<'a>, Change<'a, SpoutSnapshot>)> {
        self.parts().filter_map(|part| part.spout().map(|spout| (part, spout)))
    }

    /// Each hop's writer.
    pub fn hops(self) -> impl Iterator<Item = (Part<'a>, &'a Hop)> {
        self.plan.hops().map(move |(id, hop)| (self.part(id), hop))
    }

    pub fn usage(self, of: impl Fn(&Usages) -> Option<Usage>) -> Usage {
        let [before, now] = [self.before, self.now].map(|end| of(&end.usages));
        now.map_or_else(Usage::default, |now| now.since(before.unwrap_or(now)))
    }

    pub fn task_usage(self, task: TaskId) -> Usage {
        self.usage(|usages| Some(usages.tasks.get(&task)?.1))
    }

    /// 1 for the whole window.
    pub fn share(self, time: Duration) -> f64 {
        time.as_secs_f64() / self.seconds()
    }

    /// The records that the user's spouts have finished, and how many in a second.
    pub fn finished(self) -> (u64, f64) {
        let own = self.spouts().filter(|(part, _)| !part.is_internal());
        own.fold((0, 0.0), |(count, rate), (part, _)| {
            (count + finished(part.all.now), rate + part.all.rate(finished))
        })
    }

    /// Of the spouts that know theirs.
    pub fn lag(self) -> Option<u64> {
        self.spouts().filter_map(|(_, spout)| lag(spout.now)).reduce(u64::saturating_add)
    }
}

impl<T> Change<'_, T> {
    pub fn added(&self, count: impl Fn(&T) -> u64) -> u64 {
        count(self.now).saturating_sub(count(self.before))
    }

    pub fn rate(&self, count: impl Fn(&T) -> u64) -> f64 {
        self.added(count) as f64 / self.seconds
    }

    /// In seconds.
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

impl<'a> Part<'a> {
    fn detail<T>(&self, of: impl Fn(&'a Detail) -> Option<&'a T>) -> Option<Change<'a, T>> {
        let now = of(&self.all.now.detail)?;
        let before = of(&self.all.before.detail).unwrap_or(now);
        Some(Change { before, now, seconds: self.all.seconds })
    }

    pub fn spout(&self) -> Option<Change<'a, SpoutSnapshot>> {
        self.detail(|detail| if let Detail::Spout(spout) = detail { Some(&**spout) } else { None })
    }

    pub fn bolt(&self) -> Option<Change<'a, BoltSnapshot>> {
        self.detail(|detail| if let Detail::Bolt(bolt) = detail { Some(bolt) } else { None })
    }

    pub fn sink(&self) -> Option<Change<'a, SinkSnapshot>> {
        self.detail(|detail| if let Detail::Sink(sink) = detail { Some(sink) } else { None })
    }

    /// Whether the host has added it, so that it has no settings of its own.
    pub fn is_internal(&self) -> bool {
        self.window.plan.is_internal(self.id)
    }

    pub fn reads_kafka(&self) -> bool {
        matches!(&self.plan.kind, Kind::Source(source) if source.kind == SourceKind::Kafka)
    }

    pub fn tasks(&self) -> impl Iterator<Item = Change<'a, TaskSnapshot>> {
        self.all.now.tasks.iter().map(|now| {
            let before = self.all.before.tasks.iter().find(|before| before.task == now.task);
            Change { before: before.unwrap_or(now), now, seconds: self.all.seconds }
        })
    }

    /// Of all its tasks.
    pub fn usage(&self) -> Usage {
        let each = self.all.now.tasks.iter().map(|task| self.window.task_usage(task.task));
        each.fold(Usage::default(), Usage::plus)
    }

    /// The share of the window for which a task's handlers ran, out of all that could.
    pub fn busy(&self, task: &Change<'_, TaskSnapshot>) -> f64 {
        let handlers = self.bolt().map_or(1, |bolt| bolt.now.concurrency.max(1));
        (task.share(|task| task.busy) / handlers as f64).min(1.0)
    }

    /// The mean seconds from being given a tuple to having written it, if it is a sink that wrote any.
    pub fn write_time(&self) -> Option<f64> {
        per(self.sink()?.spent(|sink| sink.write_time), self.all.added(|all| all.totals.acked))
    }

    /// For how long it may keep a tuple on purpose, until a tick or until a batch is full.
    pub fn holding_time(&self) -> Duration {
        let Kind::Bolt(bolt) = &self.plan.kind else { return Duration::ZERO };
        bolt.tick.max(bolt.process.batch_age).unwrap_or_default()
    }

    /// The outage that it is in.
    pub fn outage(&self) -> Option<&'a Incident> {
        let echo = if self.all.added(finished) > 0 { SHORT_ECHO } else { OUTAGE_ECHO };
        self.all.now.outage.as_ref().filter(|outage| self.window.age(outage.at) < echo)
    }
}

pub fn finished(component: &ComponentSnapshot) -> u64 {
    component.totals.acked + component.totals.dead + component.totals.skipped
}

pub fn lag(spout: &SpoutSnapshot) -> Option<u64> {
    spout.partitions.iter().filter_map(|partition| partition.lag()).reduce(u64::saturating_add)
}

/// A mean, if there is anything to take it of.
pub fn per(sum: f64, count: u64) -> Option<f64> {
    (count > 0).then(|| sum / count as f64)
}
