//! Orphaned trees: the tuples that still run after their attempt has failed or was withdrawn.
//!
//! They can no longer finish their record, but they are tracked for two reasons. One may still ask
//! for a later retry. One may still reach a bolt, so the record's key stays taken.

use polybolt_core::{ComponentId, RecordKey};
use slab::Slab;

use super::key_queues::KeyQueues;
use crate::dataflow::{Ledger, Tree, TreeRoot};

#[derive(Debug, Clone, Copy)]
pub struct Orphan {
    pub tree: Tree,
    pub key: Option<RecordKey>,
    /// The index and the number of the detached record that waits for its retry.
    pub record: Option<(usize, u64)>,
}

#[derive(Debug, Default)]
pub struct Orphans(Slab<Orphan>);

impl Orphans {
    /// Tracks a tree that was cut off from its record, if it still has open tuples.
    pub fn track(
        &mut self,
        spout: ComponentId,
        orphan: Orphan,
        ledger: &mut Ledger,
        keys: &mut KeyQueues,
    ) {
        if ledger.is_orphaned(orphan.tree) {
            if let Some(key) = orphan.key {
                keys.hold(key);
            }
            let index = self.0.insert(orphan) as u32;
            ledger.reroot(orphan.tree, TreeRoot { spout, kind: TreeRoot::ORPHAN, index });
        }
    }

    pub fn finished(&mut self, root: TreeRoot, keys: &mut KeyQueues) {
        if let Some(key) = self.0.remove(root.index as usize).key {
            keys.release(key);
        }
    }

    /// Goes on tracking an orphan one of whose tuples has failed, and returns its record.
    pub fn failed(
        &mut self,
        root: TreeRoot,
        ledger: &mut Ledger,
        keys: &mut KeyQueues,
    ) -> Option<(usize, u64)> {
        let Orphan { tree, record, .. } = self.0[root.index as usize];
        if ledger.is_orphaned(tree) {
            ledger.reroot(tree, root);
        } else {
            self.finished(root, keys);
        }
        record
    }
}
