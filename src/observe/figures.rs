//! The figures of each kind of component in a report.

use std::collections::BTreeMap;

use polybolt_core::{Histogram, OwnMetric, TaskState, Whereabouts, printable};
use serde::Serialize;

use super::window::{self, Change, Part, finished, per};
use super::words;

#[derive(Debug, Serialize)]
pub struct Spout {
    /// Records finished.
    pub rate: f64,
    pub read: u64,
    acked: u64,
    pub failed: u64,
    pub dead: u64,
    skipped: u64,
    pub pending: usize,
    retrying: usize,
    pub state: &'static str,
    pub lag: Option<u64>,
    pub lag_seconds: Option<f64>,
    pub complete_latency_ms: Option<Spread>,
    pub end_to_end_latency_ms: Option<Spread>,
    pub oldest: Option<Oldest>,
    pub partitions: Vec<Partition>,
    #[serde(skip)]
    pub reads_kafka: bool,
    #[serde(flatten)]
    processes: Processes,
}

#[derive(Debug, Serialize)]
pub struct Oldest {
    pub record: String,
    offset: Option<i64>,
    pub age_seconds: f64,
    pub attempts: u32,
    pub whereabouts: String,
    component: Option<String>,
    task: Option<u32>,
}

#[derive(Debug, Serialize)]
pub struct Partition {
    name: String,
    /// Or the file, which has no number.
    pub topic: String,
    pub partition: Option<i32>,
    finished_to: Option<i64>,
    end: Option<i64>,
    lag: Option<u64>,
    lag_seconds: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Bolt {
    /// Tuples executed.
    pub rate: f64,
    executed: u64,
    emitted: u64,
    acked: u64,
    pub failed: u64,
    pub restarts: u64,
    pub parallelism: usize,
    pub concurrency: usize,
    pub auto_parallelism: bool,
    pub auto_concurrency: bool,
    pub handler_ms: Option<Spread>,
    pub queue_ms: Option<f64>,
    pub queued: usize,
    pub busy: f64,
    #[serde(flatten)]
    pub processes: Processes,
}

#[derive(Debug, Serialize)]
pub struct Processes {
    /// In cores.
    pub cpu: f64,
    pub memory_bytes: u64,
    tasks: Vec<Task>,
    metrics: BTreeMap<String, Own>,
}

#[derive(Debug, Serialize)]
struct Task {
    task: u32,
    pid: Option<i32>,
    state: &'static str,
    rate: f64,
    busy: f64,
    cpu: f64,
    cpu_wait: f64,
    memory_bytes: u64,
    queued: usize,
    held: usize,
    restarts: u64,
}

/// A component's own measurement.
#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum Own {
    Counter(f64),
    Gauge(BTreeMap<u32, f64>),
    Histogram(Option<Spread>),
}

#[derive(Debug, Serialize)]
pub struct Sink {
    pub rate: f64,
    pub written: u64,
    pub write_ms: Option<f64>,
    pub queued: usize,
    pub unanswered: usize,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Spread {
    pub mean: f64,
    pub p50: f64,
    pub p99: f64,
}

impl Spread {
    pub fn of(histogram: &Histogram, scale: f64) -> Option<Self> {
        let [mean, p50, p99] =
            [histogram.mean()?, histogram.quantile(0.5)?, histogram.quantile(0.99)?];
        Some(Self { mean: mean * scale, p50: p50 * scale, p99: p99 * scale })
    }

    /// In milliseconds. A window with no observation shows those of the whole run.
    fn lately<T>(change: &Change<'_, T>, histogram: fn(&T) -> &Histogram) -> Option<Self> {
        Self::of(&change.observed(histogram), 1e3).or_else(|| Self::of(histogram(change.now), 1e3))
    }
}

impl Spout {
    pub fn of(part: &Part<'_>) -> Option<Self> {
        let (spout, totals, window) = (part.spout()?, &part.all.now.totals, part.window);
        let partitions = spout.now.partitions.iter().map(|each| {
            let (topic, partition) = match &each.partition {
                polybolt_core::Partition::Kafka(topic, number) => (topic, Some(*number)),
                polybolt_core::Partition::File(name) => (name, None),
            };
            Partition {
                name: printable(&each.partition.to_string()),
                topic: printable(topic),
                partition,
                finished_to: each.finished_to,
                end: each.end,
                lag: each.lag(),
                lag_seconds: each.lag_time(window.now.snapshot.at).map(|time| time.as_secs_f64()),
            }
        });
        let mut partitions: Vec<_> = partitions.collect();
        partitions.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
        let oldest = spout.now.oldest.as_ref().map(|oldest| {
            let (component, task) = match oldest.whereabouts {
                Whereabouts::Held(id, task) => (Some(id), Some(task.0)),
                Whereabouts::Queued(id)
                | Whereabouts::Writing(id)
                | Whereabouts::Retrying(id, _) => (Some(id), None),
                Whereabouts::BehindKey | Whereabouts::Unknown => (None, None),
            };
            Oldest {
                record: printable(&words::record(oldest)),
                offset: oldest.place.as_ref().map(|(_, offset)| *offset),
                age_seconds: window.age(oldest.received_at).as_secs_f64(),
                attempts: oldest.attempts,
                whereabouts: words::whereabouts(window.plan, &oldest.whereabouts),
                component: component.map(|id| window.part(id).name.to_owned()),
                task,
            }
        });
        let states = [
            (spout.now.paused, "paused"),
            (spout.now.breaker_open, "probing"),
            (spout.now.ended, "ended"),
        ];
        Some(Self {
            rate: part.all.rate(finished),
            read: totals.read,
            acked: totals.acked,
            failed: totals.failed,
            dead: totals.dead,
            skipped: totals.skipped,
            pending: spout.now.pending,
            retrying: spout.now.retrying,
            state: states
                .into_iter()
                .find(|(holds, _)| *holds)
                .map_or("reading", |(_, state)| state),
            lag: window::lag(spout.now),
            lag_seconds: partitions.iter().filter_map(|each| each.lag_seconds).reduce(f64::max),
            complete_latency_ms: Spread::lately(&spout, |spout| &spout.complete_latency),
            end_to_end_latency_ms: Spread::lately(&spout, |spout| &spout.end_to_end_latency),
            oldest,
            partitions,
            reads_kafka: part.reads_kafka(),
            processes: Processes::of(part),
        })
    }
}

impl Bolt {
    pub fn of(part: &Part<'_>) -> Option<Self> {
        let (bolt, totals) = (part.bolt()?, &part.all.now.totals);
        let queue_time =
            per(part.all.spent(|all| all.queue_time), part.all.added(|all| all.totals.executed));
        Some(Self {
            rate: part.all.rate(|all| all.totals.executed),
            executed: totals.executed,
            emitted: totals.emitted,
            acked: totals.acked,
            failed: totals.failed,
            restarts: totals.restarts,
            parallelism: part.all.now.tasks.len(),
            concurrency: bolt.now.concurrency,
            auto_parallelism: bolt.now.auto_parallelism,
            auto_concurrency: bolt.now.auto_concurrency,
            handler_ms: Spread::lately(&bolt, |bolt| &bolt.handler_time),
            queue_ms: queue_time.map(|seconds| seconds * 1e3),
            queued: part.all.now.queued,
            busy: (bolt.spent(|bolt| bolt.busy) / bolt.spent(|bolt| bolt.capacity).max(0.001))
                .min(1.0),
            processes: Processes::of(part),
        })
    }
}

impl Processes {
    fn of(part: &Part<'_>) -> Self {
        let window = part.window;
        let tasks = part.tasks().map(|task| {
            let usage = window.task_usage(task.now.task);
            Task {
                task: task.now.task.0,
                pid: window.now.usages.tasks.get(&task.now.task).map(|(pid, _)| *pid),
                state: match task.now.state {
                    TaskState::Starting => "starting",
                    TaskState::Ready => "ready",
                    TaskState::Down => "down",
                    TaskState::Closed => "closed",
                },
                rate: task.rate(|task| task.executed),
                busy: part.busy(&task),
                cpu: window.share(usage.cpu),
                cpu_wait: window.share(usage.cpu_wait),
                memory_bytes: usage.memory,
                queued: task.now.queued,
                held: task.now.held,
                restarts: task.now.restarts,
            }
        });
        let metrics = part.all.now.metrics.iter().map(|(name, metric)| {
            let own = match metric {
                OwnMetric::Counter(total) => Own::Counter(*total),
                OwnMetric::Gauge(values) => {
                    Own::Gauge(values.iter().map(|(task, value)| (task.0, *value)).collect())
                }
                OwnMetric::Histogram(histogram) => Own::Histogram(Spread::of(histogram, 1.0)),
            };
            (printable(name), own)
        });
        let usage = part.usage();
        Self {
            cpu: window.share(usage.cpu),
            memory_bytes: usage.memory,
            tasks: tasks.collect(),
            metrics: metrics.collect(),
        }
    }
}

impl Sink {
    pub fn of(part: &Part<'_>) -> Option<Self> {
        let sink = part.sink()?;
        Some(Self {
            rate: part.all.rate(|all| all.totals.acked),
            written: part.all.now.totals.acked,
            write_ms: part.write_time().map(|seconds| seconds * 1e3),
            queued: part.all.now.queued,
            unanswered: sink.now.unanswered,
        })
    }
}
