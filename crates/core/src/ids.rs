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
    const UNDERSTUDY: u32 = 1 << 31;

    /// The address of a second process for this task, which starts beside the first to take its place.
    pub fn understudy(self) -> Self {
        Self(self.0 | Self::UNDERSTUDY)
    }

    /// The task that this is, or is the understudy of.
    pub fn principal(self) -> Self {
        Self(self.0 & !Self::UNDERSTUDY)
    }

    /// The task's place in a list of all tasks.
    pub fn index(self) -> usize {
        self.principal().0 as usize - 1
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.principal().0.fmt(f)
    }
}

/// One spell of owning one partition. A source never reuses one, so work from before a rebalance cannot count after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AssignmentId(pub u32);

/// A tuple's index in the input of one process or sink, or among the tracked emits of one spout process.
pub type TupleId = u64;

/// Adds `id` to a list of ranges, growing the last where it can.
pub fn push_id(ranges: &mut Vec<Range<TupleId>>, id: TupleId) {
    match ranges.last_mut() {
        Some(last) if last.end == id => last.end += 1,
        _ => ranges.push(id..id + 1),
    }
}
