//! What is left of a try that has failed or was withdrawn: its other tuples, which still run through the topology.
//!
//! They finish nothing. But one may yet ask for a later retry, and one may yet write, so its record's key stays taken.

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
    /// The straggler that waits for the next try. The origin tells it from one that has its number later.
    pub record: Option<(usize, Origin)>,
}

impl SourceState {
    /// Follows a tree that was cut from its record, if any of it is left.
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
