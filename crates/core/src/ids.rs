use std::fmt;
use std::ops::Range;

/// A component's index in its plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ComponentId(pub usize);

/// A stream's index among its component's outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(pub usize);

/// A task as components know it: numbered from 1 across the topology, with no gaps until a bolt is scaled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub u32);

impl TaskId {
    const REPLACEMENT: u32 = 1 << 31;

    /// The id of this task's replacement process, which starts beside the running one and then takes over.
    pub fn replacement(self) -> Self {
        Self(self.0 | Self::REPLACEMENT)
    }

    /// The task itself, even if this is the id of its replacement process.
    pub fn original(self) -> Self {
        Self(self.0 & !Self::REPLACEMENT)
    }

    /// The task's place in a list of all tasks.
    pub fn index(self) -> usize {
        self.original().0 as usize - 1
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.original().0.fmt(f)
    }
}

/// One assignment of one partition to a source.
///
/// A source never reuses an id, so work from before a rebalance cannot count after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AssignmentId(pub u32);

/// A tuple's index in the input of one process or sink, or among the tracked emits of one spout process.
pub type TupleId = u64;

/// Adds `id` to a list of ranges, growing the last where it can.
#[inline]
pub fn push_id(ranges: &mut Vec<Range<TupleId>>, id: TupleId) {
    match ranges.last_mut() {
        Some(last) if last.end == id => last.end += 1,
        _ => ranges.push(id..id + 1),
    }
}
