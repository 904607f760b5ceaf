//! What passes between the engine and a child, whatever its dialect and codec.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::value::Tuples;
use crate::{Batch, ComponentId, StreamId, TaskId, TupleId};

/// Which protocol a child chose in the handshake.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Storm's multilang.
    Classic,
    /// Length-prefixed frames of many tuples.
    Framed,
}

/// What a bolt does with exactly-once batches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum BoltKind {
    /// It handles tuples, and knows nothing of batches.
    #[default]
    Plain,
    /// It emits a summary of the tuples that it got from each batch.
    Aggregator,
    /// It commits each batch to its own store, one shard at a time.
    State,
    /// It takes turns with keys whose state the host keeps.
    Keyed,
    /// It folds the tuples of windows that the host keeps.
    Window,
}

/// From the engine to a child.
#[derive(Debug, Clone)]
pub enum ChildCommand {
    /// Input for a bolt.
    Tuples(Delivery),
    /// Input for a framed bolt, with the parts of each tuple's record that its spout carries.
    Carrying(Delivery, Vec<Option<Carried>>),
    /// Input for a keyed or window bolt. Each of the delivery's tuples is a turn.
    Turns(Delivery),
    /// The answer to a [`ChildMessage::Fetch`]: a msgpack list.
    Entries(Vec<u8>),
    /// A tick, which takes an id like a tuple.
    Tick(TupleId),
    /// Handle partial batches now. The classic dialect has no such message.
    Flush,
    /// The tuples that follow belong to this batch. A state is also told their shard.
    Begin(Batch, Option<u32>),
    /// Every tuple since `Begin` has been sent. This takes an id like a tuple.
    Complete(TupleId),
    /// Another host may have committed, so a state must drop what it has cached of its shards.
    Forget,
    /// Asks a classic bolt how far it has read. Its [`ChildMessage::Progress`] covers everything sent before this.
    Heartbeat,
    /// The tasks that got the tuple which a classic child has just emitted.
    TaskIds(Vec<TaskId>),
    /// Starts a spout. It answers this and each later command with one [`ChildMessage::Synced`].
    Activate,
    /// Emit up to this many tuples.
    Next(usize),
    /// The outcomes of tracked tuples.
    Settle {
        /// Those that finished.
        acks: Vec<Range<TupleId>>,
        /// Those that failed.
        fails: Vec<Range<TupleId>>,
    },
    /// The run is ending.
    Deactivate,
}

/// A msgpack map of the parts of a record that its spout carries.
pub type Carried = Arc<[u8]>;

/// Who emitted a tuple, and on which stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sender {
    /// The emitting component.
    pub component: ComponentId,
    /// One of its streams.
    pub stream: StreamId,
    /// One of its tasks.
    pub task: TaskId,
}

/// Neighbouring tuples of a shared buffer.
#[derive(Debug, Clone)]
pub struct Slice {
    /// The buffer.
    pub tuples: Arc<Tuples>,
    /// The indexes meant.
    pub range: Range<usize>,
}

impl Slice {
    /// The tuples, end to end.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.tuples.bytes_of(self.range.clone())
    }

    /// Each tuple in turn.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.range.clone().map(|index| self.tuples.get(index))
    }
}

impl From<Tuples> for Slice {
    fn from(tuples: Tuples) -> Self {
        Self { range: 0..tuples.len(), tuples: Arc::new(tuples) }
    }
}

/// Tuples of one sender for one task or sink, with consecutive ids.
#[derive(Debug, Clone)]
pub struct Delivery {
    /// Where they come from.
    pub sender: Sender,
    /// Their ids.
    pub ids: Range<TupleId>,
    /// The tuples, in order.
    pub slices: Vec<Slice>,
    /// A key for each tuple if the bolt must not handle equal keys at the same time. Otherwise it is empty.
    pub keys: Vec<u32>,
}

impl Delivery {
    /// Each tuple in turn.
    #[inline]
    pub fn tuples(&self) -> impl Iterator<Item = &[u8]> {
        self.slices.iter().flat_map(Slice::iter)
    }
}

/// From a child to the engine, in the order in which they apply.
///
/// Ids are not checked: a faulty child may send any number.
#[derive(Debug, Clone, PartialEq)]
pub enum ChildMessage {
    /// The handshake was answered. A classic spout is ready with that, and a classic bolt at its first `sync`.
    Handshake(Dialect),
    /// What the bolt is, ahead of `Ready`.
    Kind(BoltKind),
    /// The child can take work.
    Ready,
    /// Checked tuples.
    Emit(Emit),
    /// One tuple that could not be emitted.
    BadEmit {
        /// The inputs that it was anchored to, which fail. From a spout, the tuple's own id if it has one.
        anchors: Vec<TupleId>,
        /// The cause, naming the field or stream.
        error: String,
        /// Whether a classic child waits for task ids all the same.
        wants_task_ids: bool,
    },
    /// The results of turns, which finish them. Each is a list of valid values, in any shape.
    Results(Tuples),
    /// A request for the entries of a list or a map, likewise. The child waits for the answer.
    Fetch(Vec<u8>),
    /// Finished inputs.
    Ack(Vec<Range<TupleId>>),
    /// Failed inputs.
    Fail(Failure),
    /// Inputs to try again after this long. That uses up no attempt.
    Postpone(Failure, Duration),
    /// How far the bolt has got.
    Progress {
        /// Every id below this has been taken from the input.
        read: TupleId,
        /// The handler of every id below this has returned.
        handled: TupleId,
    },
    /// Time spent in handlers.
    Busy(Duration),
    /// The child asks not to be timed out for this long.
    Extend(Duration),
    /// A spout has finished its last command.
    Synced {
        /// It has nothing more to emit.
        ended: bool,
    },
    /// Stop the run.
    Fatal(String),
    /// A line for the log.
    Log(Level, String),
    /// A named measurement of the component's own.
    Metric(String, Metric),
    /// A protocol violation that does no harm, in words.
    ProtocolViolation(String),
}

/// A run of tuples on one declared stream, each with the right number of valid values.
#[derive(Debug, Clone, PartialEq)]
pub struct Emit {
    /// The stream.
    pub stream: StreamId,
    /// The tuples.
    pub tuples: Tuples,
    /// What they are anchored to.
    pub anchors: Anchors,
    /// The receiver of a direct emit, as the child wrote it.
    pub direct: Option<u64>,
    /// Whether a classic child waits for the ids of the tasks that got its one tuple.
    pub wants_task_ids: bool,
}

impl Emit {
    /// Takes the tuples from `at` on.
    pub fn split_off(&mut self, at: usize) -> Self {
        let rest = Self {
            tuples: self.tuples.iter().skip(at).collect(),
            anchors: self.anchors.slice(at..self.tuples.len()),
            ..*self
        };
        self.tuples = self.tuples.iter().take(at).collect();
        self.anchors = self.anchors.slice(0..at);
        rest
    }
}

/// How the tuples of an [`Emit`] are tracked. A list has one entry for each tuple.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Anchors {
    /// Not at all.
    None,
    /// Each by one input: the usual case.
    Single(Vec<TupleId>),
    /// Each by any number of inputs.
    Several(Vec<Vec<TupleId>>),
    /// As a spout's tuples, numbered from this id.
    Roots(TupleId),
}

impl Anchors {
    /// The inputs that one tuple is anchored to.
    pub fn of(&self, index: usize) -> &[TupleId] {
        match self {
            Self::Single(ids) => &ids[index..=index],
            Self::Several(lists) => &lists[index],
            Self::None | Self::Roots(_) => &[],
        }
    }

    /// Those of some neighbouring tuples.
    pub fn slice(&self, range: Range<usize>) -> Self {
        match self {
            Self::None => Self::None,
            Self::Single(ids) => Self::Single(ids[range].to_vec()),
            Self::Several(lists) => Self::Several(lists[range].to_vec()),
            Self::Roots(first) => Self::Roots(first + range.start as TupleId),
        }
    }
}

/// Inputs that failed together.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    /// The inputs.
    pub ids: Vec<Range<TupleId>>,
    /// The message and trace, if the child gave any.
    pub error: Option<String>,
    /// No retry can cure it.
    pub reject: bool,
    /// A connection or a timeout caused it, so waiting may cure it.
    pub transient: bool,
    /// Of a turn: the index of the call that failed, if the child knows it.
    pub call: Option<usize>,
    /// A classic `fail` that follows another under the same `error`, and so belongs to its batch.
    pub continues: bool,
}

/// How much a log line matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
}

/// An update of a metric that a component defines itself.
#[derive(Debug, Clone, PartialEq)]
pub enum Metric {
    /// What was added.
    Counter(f64),
    /// The latest value.
    Gauge(f64),
    /// New observations.
    Histogram(Vec<f64>),
}
