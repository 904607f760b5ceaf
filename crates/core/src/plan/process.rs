//! The components that are child processes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::PendingLimit;

/// A spout that is a child process.
#[derive(Debug, Clone)]
pub struct SpoutSpec {
    /// How it is run.
    pub process: ProcessSpec,
    /// The bound on each task's unfinished tuples.
    pub pending: PendingLimit,
}

/// A bolt.
#[derive(Debug, Clone, Default)]
pub struct BoltSpec {
    /// How it is run.
    pub process: ProcessSpec,
    /// The period of its ticks.
    pub tick: Option<Duration>,
    /// Its number of shards, if it is a state.
    pub shards: Option<u32>,
    /// How fast it may go, and what the engine may change.
    pub pacing: Pacing,
}

/// How fast a bolt may go, and what the engine may change to speed it up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Pacing {
    /// Shared by its tasks.
    pub rate_limit: Option<RateLimit>,
    /// The most tasks that it may be given; always set under `auto_parallelism`.
    pub max_parallelism: Option<u32>,
    /// The engine chooses the number of tasks.
    pub auto_parallelism: bool,
    /// The engine chooses how many tuples a task has at once, up to [`ProcessSpec::concurrency`].
    pub auto_concurrency: bool,
}

/// So many tuples in any span of time of this length.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RateLimit {
    /// The tuples.
    pub count: usize,
    /// The span.
    pub period: Duration,
}

/// How a component's tasks are started and watched.
#[derive(Debug, Clone)]
pub struct ProcessSpec {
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
    /// The bytes that each task may hold, with its descendants. Without it, a task has a share of the cgroup's limit.
    pub max_memory: Option<u64>,
    /// It may be stopped in a debugger, and is lent the host's terminal.
    pub debugged: bool,
}

impl Default for ProcessSpec {
    fn default() -> Self {
        Self {
            command: Vec::new(),
            env: BTreeMap::new(),
            cwd: PathBuf::new(),
            conf: serde_json::Map::new(),
            serializer: None,
            concurrency: 1,
            batch_size: None,
            batch_age: None,
            timeout: Duration::from_secs(30),
            hold_timeout: Duration::from_secs(600),
            startup_timeout: Duration::from_secs(120),
            max_memory: None,
            debugged: false,
        }
    }
}

/// An encoding of messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    /// UTF-8 JSON.
    Json,
    /// MessagePack.
    Msgpack,
}
