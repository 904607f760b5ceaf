//! Steering a running topology: what may be asked of the engine, and what it answers.

use crate::{ComponentId, Slice, StreamId};

/// Pairs replies with their command. The sender chooses it, and never reuses one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub u64);

/// What the user asks for. Each ends in one `Done` or `Refused`, unless the run ends first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ControlCommand {
    /// Bring in no more records from this spout, or from any.
    Pause(Option<ComponentId>),
    /// Take back a pause.
    Resume(Option<ComponentId>),
    /// Give a bolt this many tasks. The answer comes once it has them.
    Scale(ComponentId, u32),
    /// Replace a bolt's processes one by one. The answer comes after the last.
    Restart(ComponentId),
    /// Answer with samples of a stream, until `count` tuples have been shown.
    Tap {
        /// The emitting component.
        component: ComponentId,
        /// One of its streams.
        stream: StreamId,
        /// With none, it goes on until `Untap`.
        count: Option<u64>,
        /// The most tuples to show in a second; the engine allows up to 1,000.
        per_second: u32,
    },
    /// Ends the tap that has the same request id, with `Done`. If there is no such tap, there is no reply.
    Untap,
}

/// An answer to a [`ControlCommand`].
#[derive(Debug, Clone)]
pub enum Reply {
    /// Some tuples of a tapped stream.
    Tuples(Slice),
    /// It was carried out. The text says what was done.
    Done(String),
    /// It was not carried out, or only in part. The text says why, and may quote a child.
    Refused(String),
}
