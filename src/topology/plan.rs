//! A checked topology with every default filled in: what the engine and the runtime work from.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::{Cluster, Hop, Kafka, Pacing, RecordShape, Scope, Source};
use crate::model::{ComponentId, StreamId, TaskId};

/// A topology that is ready to run.
#[derive(Debug, Clone)]
pub struct Plan {
    /// Its name, safe as a file name and in a group id.
    pub name: String,
    /// Its components, each after those that feed it.
    pub components: Vec<Component>,
    /// Set if it runs in batches.
    pub exactly_once: Option<ExactlyOnce>,
    /// Set if keyed edges pass between hosts.
    pub cluster: Option<Cluster>,
    /// How long the end may take after a signal.
    pub drain_timeout: Duration,
    /// The longest frame, message or line that the host reads.
    pub max_frame_bytes: usize,
    /// Texts that must reach no log: passwords among the Kafka properties, and the like.
    pub secrets: Vec<String>,
}

impl Plan {
    /// The component with this id.
    pub fn component(&self, id: ComponentId) -> &Component {
        &self.components[id.0]
    }

    /// Each component with its id, upstream first.
    pub fn iter(&self) -> impl Iterator<Item = (ComponentId, &Component)> {
        self.components.iter().enumerate().map(|(index, component)| (ComponentId(index), component))
    }

    /// Each task with its component, by task id.
    pub fn tasks(&self) -> Vec<(TaskId, ComponentId)> {
        let mut tasks: Vec<_> = self
            .iter()
            .flat_map(|(id, component)| component.tasks().map(move |task| (task, id)))
            .collect();
        tasks.sort_unstable();
        tasks
    }
}

/// How the input is cut into batches, and where they are journalled.
#[derive(Debug, Clone)]
pub struct ExactlyOnce {
    /// The most records in a batch.
    pub batch_size: usize,
    /// A batch is also cut once its records are this large (64 MiB unless set).
    pub batch_bytes: usize,
    /// The longest time from one cut to the next.
    pub interval: Duration,
    /// What may be staged in memory, over all states and sinks (256 MiB unless set). More goes to disk.
    pub staging_bytes: usize,
    /// The journal's topic; with none, it is kept in memory.
    pub journal: Option<Topic>,
}

/// A spout, bolt or sink.
#[derive(Debug, Clone)]
pub struct Component {
    /// Its name in the file. A sink of dead letters is `SPOUT.dead_letters`.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// Its lowest task id. As in Storm, components are numbered in the order of their names; sinks of dead letters come last.
    pub first_task: TaskId,
    /// How many tasks it has: one for a source or a sink.
    pub parallelism: u32,
    /// Tasks that scaling has added to those, with ids past all that the plan began with.
    pub added_tasks: Vec<TaskId>,
    /// What it subscribes to; no stream twice.
    pub inputs: Vec<Input>,
    /// Its streams. A source has exactly one, `default`.
    pub outputs: Vec<Stream>,
}

impl Component {
    /// Its task ids, rising.
    pub fn tasks(&self) -> impl Iterator<Item = TaskId> + use<> {
        (self.first_task.0..self.first_task.0 + self.parallelism)
            .map(TaskId)
            .chain(self.added_tasks.clone())
    }

    /// Gives it these tasks, which are rising and begin with its first.
    pub fn renumber(&mut self, mut tasks: Vec<TaskId>) {
        let in_a_row =
            tasks.iter().zip(self.first_task.0..).take_while(|(task, id)| task.0 == *id).count();
        (self.parallelism, self.added_tasks) = (in_a_row as u32, tasks.split_off(in_a_row));
    }

    pub(super) fn process_mut(&mut self) -> Option<&mut Process> {
        match &mut self.kind {
            Kind::Spout(Spout { process, .. }) | Kind::Bolt(Bolt { process, .. }) => Some(process),
            _ => None,
        }
    }

    /// How its tasks are run, if they are child processes.
    pub fn process(&self) -> Option<&Process> {
        match &self.kind {
            Kind::Spout(Spout { process, .. }) | Kind::Bolt(Bolt { process, .. }) => Some(process),
            Kind::Source(_) | Kind::Sink(_) | Kind::DeadLetters(_) | Kind::Hop(_) => None,
        }
    }
}

/// The kinds of component.
#[derive(Debug, Clone)]
pub enum Kind {
    /// A Kafka or file spout, which the host runs itself.
    Source(Source),
    /// A spout that is a child process.
    Spout(Spout),
    /// A bolt.
    Bolt(Bolt),
    /// A sink.
    Sink(Sink),
    /// Where one source's dead letters go. It has no inputs.
    DeadLetters(DeadLetters),
    /// The writer of an internal topic.
    Hop(Hop),
}

/// A named output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stream {
    /// Its name.
    pub name: String,
    /// The names of its tuples' values.
    pub fields: Vec<String>,
}

/// A subscription to a stream.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Input {
    /// The emitting component.
    pub from: ComponentId,
    /// Its stream.
    pub stream: StreamId,
    /// Which tasks get a tuple.
    pub grouping: Grouping,
    /// How far that holds.
    pub scope: Scope,
}

/// How a stream is shared among tasks. Fields are indexes into the stream's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Grouping {
    /// To whichever task has room.
    Shuffle,
    /// Equal keys to one task.
    Fields(Vec<usize>),
    /// Equal keys to the less used of two tasks.
    PartialKey(Vec<usize>),
    /// A copy to every task.
    All,
    /// To the first task.
    Global,
    /// To the task that the emitter names. Then all subscribers of the stream are direct, and the emitter is a process.
    Direct,
}

/// A spout that is a child process.
#[derive(Debug, Clone)]
pub struct Spout {
    /// How it is run.
    pub process: Process,
    /// The bound on each task's unfinished tuples.
    pub pending: Pending,
}

/// A bound on unfinished work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pending {
    /// In records.
    pub count: usize,
    /// In bytes.
    pub bytes: usize,
}

/// A bolt.
#[derive(Debug, Clone)]
pub struct Bolt {
    /// How it is run.
    pub process: Process,
    /// The period of its ticks.
    pub tick: Option<Duration>,
    /// Its number of shards, if it is a state.
    pub shards: Option<u32>,
    /// How fast it may go, and what the engine may change.
    pub pacing: Pacing,
}

/// How a component's tasks are started and watched.
#[derive(Debug, Clone)]
pub struct Process {
    /// The program and its arguments; never empty.
    pub command: Vec<String>,
    /// Added to the host's environment.
    pub env: BTreeMap<String, String>,
    /// The working folder, absolute.
    pub cwd: PathBuf,
    /// The handshake's `conf`, whole: the topology's `config`, the component's over it, and the keys that Storm's clients expect.
    pub conf: serde_json::Map<String, serde_json::Value>,
    /// The only codec to offer.
    pub serializer: Option<Codec>,
    /// Tuples or batches handled at once.
    pub concurrency: usize,
    /// Tuples in a batch, if set.
    pub batch_size: Option<usize>,
    /// The age at which a partial batch is handled, if set.
    pub batch_age: Option<Duration>,
    /// Silence allowed while there is unread work.
    pub timeout: Duration,
    /// How long a tuple may be kept after it was read.
    pub hold_timeout: Duration,
    /// Time allowed from start to ready.
    pub startup_timeout: Duration,
    /// It may be stopped in a debugger, and is lent the host's terminal.
    pub debugged: bool,
}

/// An encoding of messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    /// UTF-8 JSON.
    Json,
    /// MessagePack.
    Msgpack,
}

/// Where tuples are written.
#[derive(Debug, Clone)]
pub enum Sink {
    /// One JSON object a line.
    File(File),
    /// One row a tuple.
    Sql(Box<super::SqlSink>),
    /// One record a tuple.
    Kafka {
        /// The topic.
        topic: Topic,
        /// What its records are made of.
        record: Box<RecordShape>,
    },
}

/// Where a source's dead letters are written.
#[derive(Debug, Clone)]
pub struct DeadLetters {
    /// The source.
    pub spout: ComponentId,
    /// The place.
    pub store: LetterStore,
}

/// A place for dead letters.
#[derive(Debug, Clone)]
pub enum LetterStore {
    /// A file.
    File(File),
    /// A topic.
    Kafka(Topic),
}

/// A file, or what `-` stands for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum File {
    /// Standard input or output.
    Standard,
    /// An absolute path.
    Path(PathBuf),
}

/// A topic to write to.
#[derive(Debug, Clone)]
pub struct Topic {
    /// The cluster.
    pub kafka: Kafka,
    /// Its name; empty for a sink whose tuples each name their own.
    pub name: String,
}

impl Topic {
    /// Its name, unless each tuple gives one.
    pub fn own_name(&self) -> Option<&str> {
        Some(self.name.as_str()).filter(|name| !name.is_empty())
    }
}
