//! What a batch needs of a bolt: that its tasks finish, and for a stateful one the ends of its shares.

use polybolt_core::{Batch, ChildCommand, Sender, StreamId, TaskId};

use super::BoltState;
use crate::context::Context;
use crate::dataflow::{BatchId, Span, Tag};

impl BoltState {
    pub fn is_ready(&self, lane: usize) -> bool {
        self.tasks[lane].child.is_ready() && !self.tasks[lane].child.is_retiring
    }

    pub fn task(&self, lane: usize) -> TaskId {
        self.tasks[lane].child.task
    }

    /// Asks it to handle what it has of a batch, since no more comes for now. Returns whether it has.
    pub fn settle(&mut self, cx: &mut Context, batch: BatchId) -> bool {
        let mut settled = !cx.router.inbox(self.id).has_queued(batch);
        if settled {
            for task in self.tasks.iter_mut().filter(|task| task.work.batch == batch) {
                task.flush(cx);
                task.drop_void(cx);
                // Slow ticks of several tasks may always overlap, and one that is bare emits nothing.
                let is_done = task.work.all_handled() || task.work.ticks.is_bare();
                settled &= is_done && task.work.pending_failure.is_none();
            }
        }
        settled
    }

    /// Begins a share. It ends any that the task has not completed.
    pub fn begin(
        &mut self,
        cx: &mut Context,
        lane: usize,
        id: BatchId,
        batch: Batch,
        shard: Option<u32>,
    ) {
        let task = &mut self.tasks[lane];
        task.work.batch = id;
        task.work.completes.forget(task.work.in_flight.oldest());
        task.child.send(cx, ChildCommand::Begin(batch, shard));
    }

    /// Ends a share, once all its tuples have been sent. The `complete` is a running tuple of `tag`.
    pub fn complete(&mut self, cx: &mut Context, lane: usize, tag: Tag) {
        let task = &mut self.tasks[lane];
        let sender = Sender { component: self.id, stream: StreamId(0), task: task.child.task };
        task.start_clocks(cx);
        let id = task.work.in_flight.sent();
        task.work.in_flight.send(vec![Span::single(sender, task.work.batch, &[0x90], tag)]);
        task.work.flow.sent(cx.now);
        task.work.completes.push(id);
        task.child.send(cx, ChildCommand::Complete(id));
    }

    pub fn forget(&self, cx: &mut Context) {
        for child in self.children().filter(|child| child.is_ready()) {
            child.send(cx, ChildCommand::Forget);
        }
    }
}
