//! Dropping records that this host will not finish: those of revoked or lost partitions, and those of
//! abandoned batches.

use polybolt_core::AssignmentId;

use super::RecordBuffer;
use super::detached::DetachedRecord;
use super::orphans::Orphan;
use crate::context::Context;
use crate::dataflow::BatchId;

impl RecordBuffer {
    /// Abandons the records of these partitions that are unsent or wait for a retry.
    ///
    /// Records that wait for their key are still sent. Later records have overtaken them, and the
    /// next owner would repeat all of those.
    pub(super) fn revoke(&mut self, assignments: &[AssignmentId]) {
        self.partitions.revoke(assignments);
        for origin in self.pages.withdraw(|_, at| assignments.contains(&at)) {
            self.partitions.abandon(origin);
        }
        let is_left = |it: &DetachedRecord| {
            assignments.contains(&it.origin.assignment) && it.waits_for_retry()
        };
        for index in self.detached.find_all(is_left) {
            self.abandon(index);
        }
    }

    /// Abandons every record of these partitions.
    pub(super) fn withdraw(&mut self, cx: &mut Context, assignments: &[AssignmentId]) {
        self.revoke(assignments);
        let sent = self.pages.sent().filter(|it| assignments.contains(&it.origin.assignment));
        for record in sent.collect::<Vec<_>>() {
            self.detach(record.slot);
        }
        self.drop_detached(cx, |record| assignments.contains(&record.origin.assignment));
        cx.sequencer.forget(self.spout, assignments);
        if self.pending() == 0 {
            self.policy.forget();
        }
    }

    /// Abandons every record of a batch.
    pub fn drop_batch(&mut self, cx: &mut Context, batch: BatchId) {
        self.pages.withdraw(|page, _| page.results.as_ref().is_some_and(|it| it.batch == batch));
        for record in self.pages.of_batch(batch) {
            self.detach(record.slot);
        }
        self.drop_detached(cx, |record| record.batch == batch);
    }

    /// Whether any record of these partitions is in flight, or waits for its key.
    pub(super) fn is_working_on(&self, cx: &Context, assignments: &[AssignmentId]) -> bool {
        let new = self.pages.sent().map(|record| (record.origin, record.place));
        let old = self.detached.iter().filter(|(_, record)| !record.waits_for_retry());
        new.chain(old.map(|(_, record)| (record.origin, record.order.place()))).any(
            |(origin, place)| {
                assignments.contains(&origin.assignment) && !cx.sequencer.is_waiting(place)
            },
        )
    }

    /// Leaves a detached record to the partition's next owner.
    pub(super) fn abandon(&mut self, index: usize) {
        self.release_key(index);
        self.partitions.abandon(self.detached.remove(index).origin);
    }

    fn drop_detached(&mut self, cx: &mut Context, test: impl Fn(&DetachedRecord) -> bool) {
        self.key_queues.remove_where(|index| test(self.detached.get(index)));
        for index in self.detached.find_all(test) {
            let record = self.detached.get(index);
            if let Some(tree) = record.tree() {
                cx.void(tree);
                // The partition may return to this host while the tree's tuples still run.
                if let Some(key) = record.key.filter(|_| record.has_key) {
                    let orphan = Orphan { tree, key: Some(key), record: None };
                    self.orphans.track(self.spout, orphan, &mut cx.ledger, &mut self.key_queues);
                }
            }
            self.abandon(index);
        }
    }
}
