//! What the engine runs: a checked topology with every default filled in.
//!
//! It says nothing of brokers, files, tables or formats. Those are in `polybolt_config::Topology`.

#[cfg(any(test, feature = "testing"))]
pub mod builder;
mod process;
mod source;
mod stages;
mod state;

use std::time::Duration;

pub use process::{BoltSpec, Codec, Pacing, ProcessSpec, RateLimit, SpoutSpec};
pub use source::{
    EventTime, Ordered, PathSegment, PendingLimit, Pick, Retry, SourceKind, SourceSpec,
};
pub use stages::{Hop, Scope};
pub use state::{
    Aggregate, InputField, Join, Late, Operator, Partner, StateSpec, TableVersion, TimeZone,
    Window, WindowShape,
};

use crate::{ComponentId, StreamId, TaskId};

/// The most tasks that a topology may have, over all its components.
pub const MAX_TASKS: usize = 4096;

/// A topology that is ready to run.
#[derive(Debug, Clone)]
pub struct Plan {
    /// Its name, safe as a file name and in a group id.
    pub name: String,
    /// Its components, each after those that feed it.
    pub components: Vec<Component>,
    /// Set if it runs in batches.
    pub exactly_once: Option<ExactlyOnce>,
    /// Whether keyed edges pass between hosts.
    pub clustered: bool,
    /// How long the end may take after a signal.
    pub drain_timeout: Duration,
    /// The longest frame, message or line that the host reads.
    pub max_frame_bytes: usize,
}

impl Plan {
    /// The component with this id.
    #[inline]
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

    /// Whether a bolt may be stopped in a debugger, so that a stall is no news.
    pub fn is_debugged(&self) -> bool {
        self.components.iter().filter_map(|it| it.process()).any(|process| process.debugged)
    }
}

/// Gives each component its first task id. As in Storm they go by name, and sinks of dead letters come last.
pub fn number_tasks(components: &mut [Component]) {
    let (letters, mut named): (Vec<_>, Vec<_>) =
        components.iter_mut().partition(|it| matches!(it.kind, Kind::DeadLetters(_)));
    // Java compares strings by UTF-16 units.
    named.sort_by(|a, b| a.name.encode_utf16().cmp(b.name.encode_utf16()));
    let mut next_task = 1;
    for component in named.into_iter().chain(letters) {
        component.first_task = TaskId(next_task);
        next_task += component.parallelism;
    }
}

/// How the input is cut into batches.
#[derive(Debug, Clone)]
pub struct ExactlyOnce {
    /// The most records in a batch.
    pub batch_size: usize,
    /// A batch is also cut once its records are this large.
    pub batch_bytes: usize,
    /// The time from one cut to the next, unless records wait.
    pub interval: Duration,
    /// What may be staged in memory, over all states and sinks. More goes to disk.
    pub staging_bytes: usize,
    /// The memory for state in the host. The engine's cache takes half, and the local copy the rest.
    pub state_memory: usize,
}

impl Default for ExactlyOnce {
    fn default() -> Self {
        Self {
            batch_size: 10_000,
            batch_bytes: 64 << 20,
            interval: Duration::from_secs(1),
            staging_bytes: 256 << 20,
            state_memory: 256 << 20,
        }
    }
}

/// A spout, bolt or sink.
#[derive(Debug, Clone)]
pub struct Component {
    /// Its name in the file. A sink of dead letters is `SPOUT.dead_letters`.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// Its lowest task id, from [`number_tasks`].
    pub first_task: TaskId,
    /// How many tasks it has: one for a source or a sink.
    pub parallelism: u32,
    /// Tasks that scaling has added to those, with ids past all that the plan began with.
    pub added_tasks: Vec<TaskId>,
    /// What it subscribes to; no stream twice.
    pub inputs: Vec<Input>,
    /// Its streams. A source has exactly one, `default`.
    pub outputs: Vec<Stream>,
    /// It is a sink with a key, or a hop on the way to one, so it gets each source key's tuples in order.
    pub keeps_order: bool,
    /// Set for a bolt whose state the host keeps.
    pub state: Option<StateSpec>,
}

impl Component {
    /// A component of one task, which has yet to be numbered and wired.
    pub fn new(name: String, kind: Kind) -> Self {
        let (added_tasks, inputs, outputs) = Default::default();
        Self {
            name,
            kind,
            first_task: TaskId(0),
            parallelism: 1,
            added_tasks,
            inputs,
            outputs,
            keeps_order: false,
            state: None,
        }
    }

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

    /// [`process`](Self::process), to be changed.
    pub fn process_mut(&mut self) -> Option<&mut ProcessSpec> {
        match &mut self.kind {
            Kind::Spout(SpoutSpec { process, .. }) | Kind::Bolt(BoltSpec { process, .. }) => {
                Some(process)
            }
            _ => None,
        }
    }

    /// How its tasks are run, if they are child processes.
    pub fn process(&self) -> Option<&ProcessSpec> {
        match &self.kind {
            Kind::Spout(SpoutSpec { process, .. }) | Kind::Bolt(BoltSpec { process, .. }) => {
                Some(process)
            }
            Kind::Source(_)
            | Kind::BuiltIn
            | Kind::Sink(_)
            | Kind::DeadLetters(_)
            | Kind::Hop(_) => None,
        }
    }
}

/// The kinds of component.
#[derive(Debug, Clone)]
pub enum Kind {
    /// A Kafka or file spout, which the host runs itself.
    Source(SourceSpec),
    /// A spout that is a child process.
    Spout(SpoutSpec),
    /// A bolt.
    Bolt(BoltSpec),
    /// A bolt that the host runs itself, as its [`state`](Component::state) says. It counts as one task.
    BuiltIn,
    /// A sink.
    Sink(SinkKind),
    /// Where one source's dead letters go. It has no inputs.
    DeadLetters(DeadLetters),
    /// The writer of a repartition topic.
    Hop(Hop),
}

/// What a sink writes to, which decides how it takes part in a batch's commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SinkKind {
    /// A file of lines.
    File,
    /// A table.
    Sql,
    /// A topic.
    Kafka,
}

/// Where a source's dead letters are written.
#[derive(Debug, Clone)]
pub struct DeadLetters {
    /// The source.
    pub spout: ComponentId,
    /// A file or a topic.
    pub store: SinkKind,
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
