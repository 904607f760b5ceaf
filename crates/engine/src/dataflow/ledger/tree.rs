//! Trees, and who waits for them.

use polybolt_core::ComponentId;

use crate::dataflow::BatchId;

/// The tree that a tuple belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tree(pub(super) u32);

impl Tree {
    /// The tree of a tuple that nobody waits for.
    pub const UNTRACKED: Self = Self(u32::MAX);
}

/// The component that waits for a tree, and how it finds what the tree stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TreeRoot {
    pub spout: ComponentId,
    /// One of the constants below, the id of a page, or the lane of a spout's process.
    pub kind: u32,
    pub index: u32,
}

impl TreeRoot {
    /// A record that was copied out of its page.
    pub const DETACHED: u32 = u32::MAX;
    /// The tuples that still run after their attempt became void.
    pub const ORPHAN: u32 = u32::MAX - 1;
    /// Tuples of a batch that belong to no known record.
    pub const UNANCHORED: u32 = u32::MAX - 2;
    /// A batch's staged tuples, on their way to a task, a shard or a sink.
    pub const SHARE: u32 = u32::MAX - 3;
    /// A record that runs only to show which rows it makes.
    pub const TRIAL: u32 = u32::MAX - 4;
    /// One key's turn at a keyed bolt.
    pub const TURN: u32 = u32::MAX - 5;
}

/// A tree that has finished or failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Outcome {
    pub root: TreeRoot,
    pub batch: BatchId,
    /// It shares a tuple with another, so it may still fail after it has finished.
    pub is_shared: bool,
}

/// A number of open tuples.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Copies {
    /// Those that bolts have, or will get.
    pub running: u32,
    /// Those that have left the last bolt, and only wait for a sink.
    pub resting: u32,
}

impl Copies {
    pub const RUNNING: Self = Self { running: 1, resting: 0 };
    pub const RESTING: Self = Self { running: 0, resting: 1 };
}
