//! A running topology at one moment.
//!
//! Counts, durations and histograms add up from the start of the run, so a rate or a share is the difference of two snapshots.
//! Fields that speak of "now" are the exception. Texts may hold anything that a child says.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use crate::secret::scrub;
use crate::{ComponentId, Histogram, Partition, TaskId, Time, Totals, Txid};

/// All that the engine measures.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    /// When it was taken.
    pub at: Time,
    /// When the run began.
    pub began_at: Time,
    /// How far the run has come.
    pub phase: Phase,
    /// What this host is among others.
    pub role: Role,
    /// Under `exactly_once`, the last batch that was committed everywhere.
    pub committed_txid: Option<Txid>,
    /// Set while the local copy of the state catches up.
    pub restoring: Option<crate::state::Restoring>,
    /// Why the run has failed, if it has.
    pub failure: Option<String>,
    /// By component id.
    pub components: Vec<ComponentSnapshot>,
}

impl Snapshot {
    /// Hides the registered secrets in the errors of children and servers.
    pub fn scrub(&mut self) {
        let hide = |text: &mut String| *text = scrub(mem::take(text));
        if let Some(why) = &mut self.failure {
            hide(why);
        }
        for component in &mut self.components {
            for incident in component.errors.iter_mut().chain(&mut component.outage) {
                hide(&mut incident.text);
            }
            if let Detail::Spout(spout) = &mut component.detail
                && let Some(oldest) = &mut spout.oldest
                && let RecordStatus::Retrying(_, why) = &mut oldest.status
            {
                hide(why);
            }
        }
    }
}

/// How far a run has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    /// Some process has never been ready, so no record is read yet.
    #[default]
    Starting,
    /// Records are read.
    Running,
    /// It was told to stop, has failed, or is closing its bolts.
    Ending,
}

/// What a host is among others that run the same topology.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// There is no election.
    #[default]
    Alone,
    /// It leads.
    Active,
    /// It waits to take over.
    Standby,
}

/// A spout, bolt or sink.
#[derive(Debug, Clone, Default)]
pub struct ComponentSnapshot {
    /// Its counts.
    pub totals: Totals,
    /// The tuples sent to it over each of its inputs, in the plan's order.
    pub inputs: Vec<u64>,
    /// The tuples that wait for it in the host now.
    pub queued: usize,
    /// Their size.
    pub queued_bytes: usize,
    /// Whether one of its queues is full now.
    pub is_full: bool,
    /// Time in which it held its feeders back, because one of its queues was full.
    pub full: Duration,
    /// Time in which it was held back, because a queue that it feeds was full.
    pub blocked: Duration,
    /// Time that tuples waited for it, in the host or in a pipe, summed over tuples. Divide by `executed`, or a sink's `acked`.
    pub queue_time: Duration,
    /// Since when it has had unfinished work and has finished none. A spout's work is its records.
    pub stuck_since: Option<Time>,
    /// Its latest errors, oldest first.
    pub errors: Vec<Incident>,
    /// The latest report of an outage. It is repeated about once a second while the outage lasts.
    pub outage: Option<Incident>,
    /// Its processes, if it has any.
    pub tasks: Vec<TaskSnapshot>,
    /// Its own measurements, over all its tasks. Their number and the length of their names are bounded.
    pub metrics: BTreeMap<String, CustomMetric>,
    /// What only its kind has.
    pub detail: Detail,
    /// Of a bolt whose state the host keeps, on the active host.
    pub state: Option<StateSnapshot>,
}

/// A bolt's state, as of the last batch that it has had.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StateSnapshot {
    /// The keys that have state.
    pub keys: u64,
    /// The size of its rows.
    pub bytes: u64,
    /// The windows, event-time timers and tuples that wait for the watermark.
    pub open: u64,
    /// In epoch milliseconds, once it has one.
    pub watermark_ms: Option<i64>,
    /// The partition upstream that has the least watermark and is not idle, with its spout.
    pub held_by: Option<(ComponentId, Partition)>,
    /// The `lag` with which no tuple of this run would have been late, if any was.
    pub lag_needed: Option<Duration>,
}

/// The measurements of one kind of component.
#[derive(Debug, Clone, Default)]
pub enum Detail {
    /// Of a Kafka, file or command spout.
    Spout(Box<SpoutSnapshot>),
    /// Of a bolt.
    Bolt(BoltSnapshot),
    /// Of a sink, also of dead letters.
    Sink(SinkSnapshot),
    /// Nothing is known yet.
    #[default]
    None,
}

/// Something that went wrong.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Incident {
    /// When it last happened.
    pub at: Time,
    /// In which task.
    pub task: Option<TaskId>,
    /// The message.
    pub text: String,
    /// How often it has happened in a row.
    pub times: u64,
}

/// A measurement that a component makes itself.
#[derive(Debug, Clone, PartialEq)]
pub enum CustomMetric {
    /// The sum of all that was added.
    Counter(f64),
    /// Each task's latest value.
    Gauge(BTreeMap<TaskId, f64>),
    /// All observations.
    Histogram(Histogram),
}

/// A spout.
#[derive(Debug, Clone, Default)]
pub struct SpoutSnapshot {
    /// Whether the user has paused it.
    pub paused: bool,
    /// Whether `retry.breaker` has paused it.
    pub breaker_open: bool,
    /// Whether its input has ended.
    pub ended: bool,
    /// Its unfinished records now.
    pub pending: usize,
    /// Those among them that wait for a retry.
    pub retrying: usize,
    /// Those that wait for an earlier record of their key, under `ordered: key`.
    pub behind_key: usize,
    /// Time at `max_pending` or `max_pending_bytes`.
    pub capped: Duration,
    /// Time with room for records and none to send. With lag, that points at the broker or at decoding.
    pub starved: Duration,
    /// From a record's receipt to its last ack.
    pub complete_latency: Histogram,
    /// From a record's own timestamp to its last ack.
    pub end_to_end_latency: Histogram,
    /// The partitions that it owns now.
    pub partitions: Vec<PartitionSnapshot>,
    /// Its oldest unfinished record.
    pub oldest: Option<OldestRecord>,
}

/// A partition that a spout owns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionSnapshot {
    /// The partition.
    pub partition: Partition,
    /// How far it has been read, once the source has said so.
    pub read_to: Option<i64>,
    /// The lowest unfinished offset, or else `read_to`: what a commit would say.
    pub finished_to: Option<i64>,
    /// Where it ends, once the source has said so.
    pub end: Option<i64>,
    /// The timestamp of its first unfinished record, or else of the last one read, in epoch milliseconds.
    pub timestamp_ms: Option<i64>,
}

impl PartitionSnapshot {
    /// The lag in records, counting gaps in the offsets.
    pub fn lag(&self) -> Option<u64> {
        let end = self.end.max(self.read_to)?;
        Some(end.saturating_sub(self.finished_to?).max(0) as u64)
    }

    /// The lag in time: zero if nothing is left to do.
    pub fn lag_time(&self, now: Time) -> Option<Duration> {
        let age_ms = match self.lag()? {
            0 => 0,
            _ => now.epoch_ms().saturating_sub(self.timestamp_ms?),
        };
        Some(Duration::from_millis(age_ms.max(0) as u64))
    }
}

/// A spout's oldest unfinished record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OldestRecord {
    /// Its partition and offset; a command spout's records have none.
    pub place: Option<(Partition, i64)>,
    /// When the spout took it.
    pub received_at: Time,
    /// The attempts that it has used up.
    pub attempts: u32,
    /// What it waits for. The engine works that out only once the record is a second old.
    pub status: RecordStatus,
}

/// What an unfinished record waits for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RecordStatus {
    /// A bolt's task has a tuple of it, and has not answered.
    Held(ComponentId, TaskId),
    /// A tuple of it waits for this component.
    Queued(ComponentId),
    /// This sink has not written a tuple of it.
    Writing(ComponentId),
    /// It waits to be tried again, after this error at this component.
    Retrying(ComponentId, String),
    /// It waits for an earlier record of its key.
    BehindKey,
    /// It was not looked for.
    Unknown,
}

/// A bolt.
#[derive(Debug, Clone, Default)]
pub struct BoltSnapshot {
    /// The tuples that a task may handle at once now.
    pub concurrency: usize,
    /// Whether the engine chooses `concurrency`.
    pub auto_concurrency: bool,
    /// Whether it speaks Storm's dialect, in which `concurrency` is always one.
    pub is_classic: bool,
    /// Whether the engine chooses the number of tasks.
    pub auto_parallelism: bool,
    /// Whether it is being scaled or restarted now.
    pub changing: bool,
    /// Time in the handler for each tuple. Tuples that were reported together count with their mean.
    pub handler_time: Histogram,
    /// Time in handlers, summed over tasks; estimated for those that do not report it. Divide by `capacity` for the busy share.
    pub busy: Duration,
    /// The time that its handlers could have run: each ready task's time, times `concurrency`.
    pub capacity: Duration,
    /// Time with tuples held back by `rate_limit`.
    pub throttled: Duration,
    /// The commonest key among recent tuples of its `fields` inputs.
    pub top_key: Option<TopKey>,
}

/// The commonest key in a sample. The key itself is payload, and is not kept.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TopKey {
    /// Its share of the sample, up to 1.
    pub share: f64,
    /// The task that gets it.
    pub task: TaskId,
}

/// One task of a bolt or command spout. Its sums go on over restarts; a spout's are zero.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TaskSnapshot {
    /// Its id.
    pub task: TaskId,
    /// What its process is doing now.
    pub state: TaskState,
    /// Processes started after crashes.
    pub restarts: u64,
    /// The tuples that it has finished handling.
    pub executed: u64,
    /// Its time in handlers.
    pub busy: Duration,
    /// Time with any tuple still to handle, while the host was reading it.
    pub occupied: Duration,
    /// The tuples that wait for this task alone now.
    pub queued: usize,
    /// The tuples that it has been sent and has not answered for.
    pub held: usize,
    /// Since when it has had tuples to handle and has finished none.
    pub stuck_since: Option<Time>,
}

/// What a task's process is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TaskState {
    /// It is not ready yet.
    Starting,
    /// It takes work.
    Ready,
    /// It has died, and the next is not yet started.
    Down,
    /// It is closing, or closed.
    Closed,
}

/// A sink.
#[derive(Debug, Clone, Default)]
pub struct SinkSnapshot {
    /// The tuples that it has been given and has not answered for now.
    pub unanswered: usize,
    /// Time with any tuple unanswered.
    pub occupied: Duration,
    /// Time from being given to being durable, summed over tuples.
    pub write_time: Duration,
    /// Of a hop: the records in its topic that no host has finished, once that is known.
    pub hop_lag: Option<u64>,
    /// Whether the stage before the hop is paused until `hop_lag` falls.
    pub holds_back: bool,
}
