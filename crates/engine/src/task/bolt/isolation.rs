//! A group of suspects that has a task to itself.

use std::ops::Range;

use polybolt_core::TupleId;

use crate::dataflow::{Tag, Tree};

#[derive(Debug)]
pub struct Isolation {
    ids: Range<TupleId>,
    until_acked: bool,
    /// The group's only tuple, if what the task emits with no anchor is to belong to it, and how much
    /// that has been. Its tree is held open until the handler has returned.
    owner: Option<(Tag, u32)>,
}

impl Isolation {
    pub fn new(ids: Range<TupleId>, until_acked: bool, owner: Option<Tag>) -> Self {
        Self { ids, until_acked, owner: owner.map(|tag| (tag, 0)) }
    }

    pub fn ids(&self) -> Range<TupleId> {
        self.ids.clone()
    }

    /// Whether the group has the task until it is acked, and not just handled.
    pub fn until_acked(&self) -> bool {
        self.until_acked
    }

    /// The tag of the next tuple that is emitted with no anchor.
    pub fn adopt(&mut self) -> Option<Tag> {
        let (tag, emits) = self.owner.as_mut()?;
        *emits = emits.saturating_add(1);
        Some(tag.then(*emits - 1))
    }

    /// Ends the adoption, and returns the tree to release.
    pub fn take_owner(&mut self) -> Option<Tree> {
        self.owner.take().map(|(tag, _)| tag.tree)
    }
}
