//! What every other crate shares: values, ids, the plan, and the events and actions of the engine.
//!
//! It is plain data, and does no I/O.

mod batch;
mod child;
mod control;
mod encoding;
mod event_time;
mod histogram;
mod hop;
mod ids;
pub mod notes;
pub mod plan;
mod secret;
mod sink;
mod snapshot;
mod source;
pub mod state;
mod step;
mod text;
mod time;
mod totals;
pub mod value;

pub use batch::*;
pub use child::{
    Anchors, BoltKind, Carried, ChildCommand, ChildMessage, Delivery, Dialect, Emit, Failure,
    Level, Metric, Sender, Slice,
};
pub use control::{ControlCommand, Reply, RequestId};
pub use encoding::{decoded, without_bom};
pub use event_time::{Ending, EventTimes, PartitionTime, SpoutTime};
pub use histogram::Histogram;
pub use hop::{HopError, HopRecord};
pub use ids::{AssignmentId, ComponentId, StreamId, TaskId, TupleId, push_id};
pub use secret::{SHORTEST_SECRET, Secret, redact, scrub, scrub_with};
pub use sink::{DeadLetter, SinkEvent};
pub use snapshot::*;
pub use source::{
    Origin, Partition, Position, RecordKey, Records, ReturnedTuple, SourceCommand, SourceEvent,
    Undecodable,
};
pub use step::{Action, Event, Exit, ExitCause, LeaderState, LogCategory, Notice};
pub use text::{counted, cut, is_unprintable, printable, printable_but, printable_json};
pub use time::Time;
pub use totals::{Quantiles, Totals};
