//! The words that the engine shares with children, sources and sinks. Plain data only.

mod batch;
mod child;
mod control;
mod histogram;
mod hop;
mod ids;
mod secrets;
mod sink;
mod snapshot;
mod source;
mod step;
mod text;
mod time;
mod totals;

pub use batch::*;
pub use child::{
    Anchors, BoltKind, Carried, Delivery, Dialect, Emit, Failure, Level, Message, Metric, Order,
    Sender, Slice,
};
pub use control::{Command, Reply, RequestId};
pub use histogram::Histogram;
pub use hop::{HopError, HopRecord};
pub use ids::{AssignmentId, ComponentId, StreamId, TaskId, TupleId, push_id};
pub use secrets::{SHORTEST_SECRET, redact};
pub use sink::{DeadLetter, SinkEvent};
pub use snapshot::*;
pub use source::{
    Origin, Partition, Position, RecordKey, Records, SourceCommand, SourceEvent, Undecodable,
};
pub use step::{Action, Event, Exit, ExitCause, Notice, Standing, Topic};
pub use text::{counted, cut, is_unprintable, printable, printable_but, printable_json};
pub use time::Time;
pub use totals::{Quantiles, Totals};
