//! The commands that a bolt gets under `exactly_once`, and when it has finished a batch.

use std::rc::Rc;

use polybolt_core::value::Tuples;
use polybolt_core::{Batch, ChildCommand, Sender, StreamId};

use super::BoltState;
use super::task::BoltTask;
use crate::context::Context;
use crate::queue::Span;
use crate::tracker::Tree;

impl BoltState {
    pub fn is_ready(&self) -> bool {
        self.tasks.iter().all(|task| task.child.is_ready())
    }

    /// Asks it to finish what it was given, since no more comes for now. Returns whether it has.
    pub fn settle(&mut self, cx: &mut Context) -> bool {
        let mut settled = cx.router.inbox(self.id).is_empty();
        if settled {
            for task in &mut self.tasks {
                settled &= task.settle(cx);
            }
        }
        settled
    }

    pub fn begin(&self, cx: &mut Context, lane: usize, batch: &Batch, shard: Option<u32>) {
        self.tasks[lane].child.send(cx, ChildCommand::Begin(batch.clone(), shard));
    }

    /// Ends a task's share of a batch, once all its tuples have been sent. What the task emits in
    /// response joins `tree`.
    pub fn complete(&mut self, cx: &mut Context, lane: usize, tree: Tree) {
        let task = &mut self.tasks[lane];
        let sender = Sender { component: self.id, stream: StreamId(0), task: task.child.task };
        let stand_in = Span::new(sender, Tuples::from_iter([[0x90]]).into(), Rc::new([tree]));
        task.start_clocks(cx);
        let id = task.work.in_flight.sent();
        task.work.in_flight.send(vec![stand_in]);
        task.work.flow.sent(cx.now);
        task.work.completes.push(id);
        task.child.send(cx, ChildCommand::Complete(id));
    }

    pub fn forget(&self, cx: &mut Context) {
        let ready = self.children().filter(|child| child.is_ready());
        for child in ready {
            child.send(cx, ChildCommand::Forget);
        }
    }
}

impl BoltTask {
    fn settle(&mut self, cx: &mut Context) -> bool {
        self.flush(cx);
        let work = &mut self.work;
        // A bolt that keeps tuples may need ticks to ack them. Any other gets none, since slow
        // ticks could delay the batch for ever.
        work.ticks.finishing = work.in_flight.is_empty() && !work.all_handled();
        let settled =
            work.all_handled() && work.in_flight.is_empty() && work.pending_failure.is_none();
        if settled {
            work.completes.clear();
        }
        settled
    }
}
