//! The figures of each kind of component in a report. The names of the fields are the keys of `status --json`.

use std::collections::BTreeMap;

use polybolt_core::{CustomMetric, Histogram, RecordStatus, TaskState, printable};
use serde::Serialize;

use super::human;
use super::state::StateReport;
use super::window::{self, ComponentWindow, Delta, finished, mean_of};

#[derive(Debug, Serialize)]
pub(super) struct SpoutReport {
    /// Records finished per second.
    pub rate: f64,
    pub read: u64,
    acked: u64,
    pub failed: u64,
    pub dead: u64,
    skipped: u64,
    pub skewed: u64,
    pub pending: usize,
    retrying: usize,
    pub state: &'static str,
    pub lag: Option<u64>,
    pub lag_seconds: Option<f64>,
    pub complete_latency_ms: Option<HistogramReport>,
    pub end_to_end_latency_ms: Option<HistogramReport>,
    pub oldest: Option<OldestRecordReport>,
    pub partitions: Vec<PartitionReport>,
    #[serde(skip)]
    pub reads_kafka: bool,
    #[serde(flatten)]
    processes: ProcessesReport,
}

#[derive(Debug, Serialize)]
pub(super) struct OldestRecordReport {
    pub record: String,
    offset: Option<i64>,
    pub age_seconds: f64,
    pub attempts: u32,
    pub whereabouts: String,
    component: Option<String>,
    task: Option<u32>,
}

#[derive(Debug, Serialize)]
pub(super) struct PartitionReport {
    name: String,
    /// For a file spout this is the file, and `partition` is `None`.
    pub topic: String,
    pub partition: Option<i32>,
    finished_to: Option<i64>,
    end: Option<i64>,
    lag: Option<u64>,
    lag_seconds: Option<f64>,
}

#[derive(Debug, Serialize)]
pub(super) struct BoltReport {
    /// Tuples executed per second.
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
    pub handler_ms: Option<HistogramReport>,
    pub queue_ms: Option<f64>,
    pub queued: usize,
    pub busy: f64,
    /// It has no process.
    pub built_in: bool,
    pub state: Option<StateReport>,
    #[serde(flatten)]
    pub processes: ProcessesReport,
}

#[derive(Debug, Serialize)]
pub(super) struct ProcessesReport {
    /// In cores.
    pub cpu: f64,
    pub memory_bytes: u64,
    tasks: Vec<TaskReport>,
    metrics: BTreeMap<String, CustomMetricReport>,
}

#[derive(Debug, Serialize)]
struct TaskReport {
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

/// A metric that the component's own code reports.
#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum CustomMetricReport {
    Counter(f64),
    Gauge(BTreeMap<u32, f64>),
    Histogram(Option<HistogramReport>),
}

#[derive(Debug, Serialize)]
pub(super) struct SinkReport {
    pub rate: f64,
    pub written: u64,
    pub write_ms: Option<f64>,
    pub queued: usize,
    pub unanswered: usize,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub(super) struct HistogramReport {
    pub mean: f64,
    pub p50: f64,
    pub p99: f64,
}

impl HistogramReport {
    pub fn of(histogram: &Histogram, scale: f64) -> Option<Self> {
        let [mean, p50, p99] =
            [histogram.mean()?, histogram.quantile(0.5)?, histogram.quantile(0.99)?];
        Some(Self { mean: mean * scale, p50: p50 * scale, p99: p99 * scale })
    }

    /// The window's observations in milliseconds, or the whole run's if the window has none.
    fn recent<T>(delta: &Delta<'_, T>, histogram: fn(&T) -> &Histogram) -> Option<Self> {
        Self::of(&delta.observed(histogram), 1e3).or_else(|| Self::of(histogram(delta.now), 1e3))
    }
}

impl SpoutReport {
    pub fn of(component: &ComponentWindow<'_>) -> Option<Self> {
        let spout = component.spout()?;
        let totals = &component.stats.now.totals;
        let window = component.window;
        let partitions = spout.now.partitions.iter().map(|each| {
            let (topic, partition) = match &each.partition {
                polybolt_core::Partition::Kafka(topic, number) => (topic, Some(*number)),
                polybolt_core::Partition::File(name) => (name, None),
            };
            PartitionReport {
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
            let (component, task) = match oldest.status {
                RecordStatus::Held(id, task) => (Some(id), Some(task.0)),
                RecordStatus::Queued(id)
                | RecordStatus::Writing(id)
                | RecordStatus::Retrying(id, _) => (Some(id), None),
                RecordStatus::BehindKey | RecordStatus::Unknown => (None, None),
            };
            OldestRecordReport {
                record: printable(&human::record(oldest)),
                offset: oldest.place.as_ref().map(|(_, offset)| *offset),
                age_seconds: window.age(oldest.received_at).as_secs_f64(),
                attempts: oldest.attempts,
                whereabouts: human::record_status(window.plan, &oldest.status),
                component: component.map(|id| window.component(id).name.to_owned()),
                task,
            }
        });
        let state = if spout.now.paused {
            "paused"
        } else if spout.now.breaker_open {
            "probing"
        } else if spout.now.ended {
            "ended"
        } else {
            "reading"
        };
        Some(Self {
            rate: component.stats.rate(finished),
            read: totals.read,
            acked: totals.acked,
            failed: totals.failed,
            dead: totals.dead,
            skipped: totals.skipped,
            skewed: totals.skewed,
            pending: spout.now.pending,
            retrying: spout.now.retrying,
            state,
            lag: window::lag(spout.now),
            lag_seconds: partitions.iter().filter_map(|each| each.lag_seconds).reduce(f64::max),
            complete_latency_ms: HistogramReport::recent(&spout, |spout| &spout.complete_latency),
            end_to_end_latency_ms: HistogramReport::recent(&spout, |spout| {
                &spout.end_to_end_latency
            }),
            oldest,
            partitions,
            reads_kafka: component.reads_kafka(),
            processes: ProcessesReport::of(component),
        })
    }
}

impl BoltReport {
    pub fn of(component: &ComponentWindow<'_>) -> Option<Self> {
        let bolt = component.bolt()?;
        let totals = &component.stats.now.totals;
        let queue_time = mean_of(
            component.stats.spent(|stats| stats.queue_time),
            component.stats.added(|stats| stats.totals.executed),
        );
        Some(Self {
            rate: component.stats.rate(|stats| stats.totals.executed),
            executed: totals.executed,
            emitted: totals.emitted,
            acked: totals.acked,
            failed: totals.failed,
            restarts: totals.restarts,
            parallelism: component.stats.now.tasks.len(),
            concurrency: bolt.now.concurrency,
            auto_parallelism: bolt.now.auto_parallelism,
            auto_concurrency: bolt.now.auto_concurrency,
            handler_ms: HistogramReport::recent(&bolt, |bolt| &bolt.handler_time),
            queue_ms: queue_time.map(|seconds| seconds * 1e3),
            queued: component.stats.now.queued,
            busy: (bolt.spent(|bolt| bolt.busy) / bolt.spent(|bolt| bolt.capacity).max(0.001))
                .min(1.0),
            built_in: component.is_built_in(),
            state: StateReport::of(component),
            processes: ProcessesReport::of(component),
        })
    }
}

impl ProcessesReport {
    fn of(component: &ComponentWindow<'_>) -> Self {
        let window = component.window;
        let tasks = component.tasks().map(|task| {
            let usage = window.task_usage(task.now.task);
            TaskReport {
                task: task.now.task.0,
                pid: window.now.usages.tasks.get(&task.now.task).map(|(pid, _)| *pid),
                state: match task.now.state {
                    TaskState::Starting => "starting",
                    TaskState::Ready => "ready",
                    TaskState::Down => "down",
                    TaskState::Closed => "closed",
                },
                rate: task.rate(|task| task.executed),
                busy: component.busy(&task),
                cpu: window.share(usage.cpu),
                cpu_wait: window.share(usage.cpu_wait),
                memory_bytes: usage.memory,
                queued: task.now.queued,
                held: task.now.held,
                restarts: task.now.restarts,
            }
        });
        let metrics = component.stats.now.metrics.iter().map(|(name, metric)| {
            let custom = match metric {
                CustomMetric::Counter(total) => CustomMetricReport::Counter(*total),
                CustomMetric::Gauge(values) => CustomMetricReport::Gauge(
                    values.iter().map(|(task, value)| (task.0, *value)).collect(),
                ),
                CustomMetric::Histogram(histogram) => {
                    CustomMetricReport::Histogram(HistogramReport::of(histogram, 1.0))
                }
            };
            (printable(name), custom)
        });
        let usage = component.usage();
        Self {
            cpu: window.share(usage.cpu),
            memory_bytes: usage.memory,
            tasks: tasks.collect(),
            metrics: metrics.collect(),
        }
    }
}

impl SinkReport {
    pub fn of(component: &ComponentWindow<'_>) -> Option<Self> {
        let sink = component.sink()?;
        Some(Self {
            rate: component.stats.rate(|stats| stats.totals.acked),
            written: component.stats.now.totals.acked,
            write_ms: component.write_time().map(|seconds| seconds * 1e3),
            queued: component.stats.now.queued,
            unanswered: sink.now.unanswered,
        })
    }
}
