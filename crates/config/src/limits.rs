//! The most that a topology may ask for. docs/topology.md lists these.

use std::time::Duration;

pub use polybolt_core::plan::MAX_TASKS;
pub use polybolt_formats::MAX_SCHEMA_FILES;

/// The size of a topology file, and of a file that `${file:…}` reads.
pub const MAX_FILE_BYTES: usize = 1 << 20;
/// What aliases may add to a document, and what substitution may.
pub const MAX_EXPANDED_BYTES: usize = 16 << 20;
/// Nesting of lists and maps.
pub const MAX_DEPTH: usize = 64;
/// The `config` of all processes together.
pub const MAX_CONFIG_BYTES: usize = 64 << 20;
/// Spouts, bolts and sinks.
pub const MAX_COMPONENTS: usize = 1024;
/// Streams of one component.
pub const MAX_STREAMS: usize = 256;
/// Inputs of one component.
pub const MAX_INPUTS: usize = 1024;
/// Fields of one stream.
pub const MAX_FIELDS: usize = 1024;
/// Topics of one spout.
pub const MAX_TOPICS: usize = 1024;
/// Patterns in all `where`s.
pub const MAX_PATTERNS: usize = 256;
/// The topology's name, in characters.
pub const MAX_TOPOLOGY_NAME: usize = 64;
/// The name of a component, stream or field, in characters.
pub const MAX_NAME: usize = 255;
/// Shards of one state.
pub const MAX_SHARDS: usize = 4096;
/// `cluster.partitions`.
pub const MAX_HOP_PARTITIONS: usize = 4096;
/// `concurrency`.
pub const MAX_CONCURRENCY: usize = 65_536;
/// `max_pending`, `batch.size`, `retry.attempts` and `retry.breaker`.
pub const MAX_COUNT: usize = 100_000_000;
/// `max_pending_bytes`.
pub const MAX_PENDING_BYTES: usize = 64 << 30;
/// `max_frame_bytes`.
pub const MAX_FRAME_BYTES: usize = 1 << 30;
/// `max_memory` and `state_memory`.
pub const MAX_MEMORY_BYTES: usize = 16 << 40;
/// `top.n` and `collect.limit`.
pub const MAX_KEPT_VALUES: usize = 100_000;
/// A window's `size`, divided by its `every`.
pub const MAX_WINDOWS_OF_A_TUPLE: usize = 10_000;
/// A span of event time, such as a window's `size` or a `ttl`.
pub const MAX_SPAN: Duration = Duration::from_secs(36_500 * 24 * 3600);
/// Any other duration.
pub const MAX_DURATION: Duration = Duration::from_secs(30 * 24 * 3600);
/// The steps of a program's description.
pub const MAX_STEPS: usize = 32_768;
/// The values in those steps, lists and maps among them.
pub const MAX_DESCRIBED_VALUES: usize = 1 << 19;
/// Errors reported for one file, and warnings.
pub const MAX_DIAGNOSTICS: usize = 200;
