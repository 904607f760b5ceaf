//! Orphaned trees: the tuples that still run after their attempt has failed or was withdrawn.
//!
//! They can no longer finish their record, but they are tracked for two reasons. One may still ask
//! for a later retry. One may still reach a sink, so the record's key stays taken.

use polybolt_core::{Origin, RecordKey};

use super::detached::RecordState;
use super::{ORPHANS, SourceState};
use crate::context::Context;
use crate::failure::{FailureCause, FailureKind};
use crate::tracker::{Tree, TreeRoot};

#[derive(Debug)]
pub struct OrphanedTree {
    pub tree: Tree,
    pub key: Option<RecordKey>,
    /// The detached record that waits for its retry. Numbers are reused, so the origin confirms
    /// that it is the same record.
    pub record: Option<(usize, Origin)>,
}

impl SourceState {
    /// Tracks a tree that was cut off from its record, if it still has open tuples.
    pub(super) fn track_orphan(&mut self, cx: &mut Context, orphan: OrphanedTree) {
        if cx.tracker.is_orphaned(orphan.tree) {
            if let Some(key) = orphan.key {
                self.key_queues.hold(key);
            }
            let tree = orphan.tree;
            let index = self.orphans.insert(orphan) as u32;
            cx.tracker.reroot(tree, Some(TreeRoot { spout: self.id, kind: ORPHANS, index }));
        }
    }

    pub(super) fn orphan_finished(&mut self, root: TreeRoot) {
        let orphan = self.orphans.remove(root.index as usize);
        if let Some(key) = orphan.key {
            self.key_queues.release(key);
        }
    }

    pub(super) fn orphan_failed(&mut self, cx: &mut Context, cause: &FailureCause, root: TreeRoot) {
        let OrphanedTree { tree, record, .. } = self.orphans[root.index as usize];
        if let (FailureKind::Later(wait), Some((number, origin))) = (cause.kind, record)
            && let Some(record) = self.detached.find(number, origin)
            && matches!(record.state, RecordState::AwaitingRetry(until, _) if until < cx.now + wait)
        {
            self.detached.schedule_retry(number, cx.now + wait);
        }
        if cx.tracker.is_orphaned(tree) {
            cx.tracker.reroot(tree, Some(root));
        } else {
            self.orphan_finished(root);
        }
    }
}
