//! Leaving the records of revoked or lost partitions to their next owner.

use polybolt_core::{AssignmentId, Origin, RecordKey};

use super::SourceState;
use super::orphans::OrphanedTree;
use crate::context::Context;
use crate::tracker::Tree;

impl SourceState {
    pub(super) fn is_revoking(&self, assignment: AssignmentId) -> bool {
        self.revocation
            .as_ref()
            .is_some_and(|revocation| revocation.assignments.contains(&assignment))
    }

    /// Abandons the records of these partitions that are unsent or wait for a retry. With
    /// `in_flight_too`, abandons all the others as well.
    ///
    /// Records that wait for their key count as in flight. Later records have overtaken them, and
    /// the next owner would repeat all of those.
    pub(super) fn withdraw(
        &mut self,
        cx: &mut Context,
        assignments: &[AssignmentId],
        in_flight_too: bool,
    ) {
        let mut dropped = self.pages.withdraw(assignments);
        let is_withdrawn = |origin: Origin| assignments.contains(&origin.assignment);
        if in_flight_too {
            self.key_queues.remove_where(|number| is_withdrawn(self.detached.get(number).origin));
        }
        let in_flight: Vec<_> = self
            .pages
            .in_flight()
            .filter(|record| in_flight_too && is_withdrawn(record.origin))
            .collect();
        for record in in_flight {
            self.orphan_tree(cx, record.tree, self.pages.key(record.place));
            dropped.push(self.finish_in_page(record.place).0);
        }
        for origin in dropped {
            self.partitions.abandon(origin);
        }
        let detached = self
            .detached
            .iter()
            .filter(|(_, record)| {
                is_withdrawn(record.origin) && (in_flight_too || record.waits_for_retry())
            })
            .map(|(number, record)| (number, record.tree(), record.key));
        for (number, tree, key) in detached.collect::<Vec<_>>() {
            if let Some(tree) = tree {
                self.orphan_tree(cx, tree, key);
            }
            self.abandon(number);
        }
    }

    /// Whether any record of these partitions is in flight, or waits for its key.
    pub(super) fn is_working_on(&self, assignments: &[AssignmentId]) -> bool {
        let new = self.pages.in_flight().map(|record| record.origin);
        let old = self.detached.iter().filter(|(_, record)| !record.waits_for_retry());
        (new.chain(old.map(|(_, record)| record.origin)))
            .any(|origin| assignments.contains(&origin.assignment))
    }

    pub(super) fn abandon(&mut self, number: usize) {
        let origin = self.remove_detached(number).origin;
        self.partitions.abandon(origin);
    }

    /// Keeps the key taken while the tree's tuples run. The partition may return to this host, and
    /// the record be read again meanwhile.
    fn orphan_tree(&mut self, cx: &mut Context, tree: Tree, key: Option<RecordKey>) {
        cx.tracker.reroot(tree, None);
        if key.is_some() {
            self.track_orphan(cx, OrphanedTree { tree, key, record: None });
        }
    }
}
