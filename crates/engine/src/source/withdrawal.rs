//! Leaving the records of revoked or lost partitions to their next owner.

use polybolt_core::{AssignmentId, Origin, RecordKey};

use super::Source;
use super::remnants::Remnant;
use crate::context::Context;
use crate::ledger::Tree;

impl Source {
    pub(super) fn is_revoking(&self, assignment: AssignmentId) -> bool {
        self.revocation
            .as_ref()
            .is_some_and(|revocation| revocation.assignments.contains(&assignment))
    }

    /// Gives up the records of these partitions that are unsent or wait for a retry, and if asked all the others.
    ///
    /// Those in line go with the flying ones: later records have passed them, and the next owner would repeat them all.
    pub(super) fn withdraw(
        &mut self,
        cx: &mut Context,
        assignments: &[AssignmentId],
        flying_too: bool,
    ) {
        let mut dropped = self.pages.withdraw(assignments);
        let meant = |origin: Origin| assignments.contains(&origin.assignment);
        if flying_too {
            self.lines.dismiss(|number| meant(self.stragglers.get(number).origin));
        }
        let flying: Vec<_> =
            self.pages.flying().filter(|record| flying_too && meant(record.origin)).collect();
        for record in flying {
            self.disown(cx, record.tree, self.pages.key(record.place));
            dropped.push(self.finish_in_page(record.place).0);
        }
        for origin in dropped {
            self.partitions.abandon(origin);
        }
        let stragglers = self
            .stragglers
            .iter()
            .filter(|(_, record)| meant(record.origin) && (flying_too || record.waits_for_retry()))
            .map(|(number, record)| (number, record.tree(), record.key));
        for (number, tree, key) in stragglers.collect::<Vec<_>>() {
            if let Some(tree) = tree {
                self.disown(cx, tree, key);
            }
            self.abandon(number);
        }
    }

    /// Whether any record of these partitions is in the topology, or in line.
    pub(super) fn is_working_on(&self, assignments: &[AssignmentId]) -> bool {
        let new = self.pages.flying().map(|record| record.origin);
        let old = self.stragglers.iter().filter(|(_, record)| !record.waits_for_retry());
        (new.chain(old.map(|(_, record)| record.origin)))
            .any(|origin| assignments.contains(&origin.assignment))
    }

    pub(super) fn abandon(&mut self, number: usize) {
        let origin = self.remove_straggler(number).origin;
        self.partitions.abandon(origin);
    }

    /// The partition may come back to this host, and its record be read again while these tuples are still about.
    fn disown(&mut self, cx: &mut Context, tree: Tree, key: Option<RecordKey>) {
        cx.ledger.reroot(tree, None);
        if key.is_some() {
            self.follow(cx, Remnant { tree, key, record: None });
        }
    }
}
