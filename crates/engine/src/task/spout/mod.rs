//! A spout that is a child process. It is asked for tuples in lock-step, is told of acks and fails,
//! and owns its retries.

mod task;

use std::mem;
use std::rc::Rc;
use std::time::Duration;

use polybolt_core::plan::{PendingLimit, SpoutSpec};
use polybolt_core::{
    ChildCommand, ChildMessage, ComponentId, Exit, Level, LogCategory, OldestRecord, RecordStatus,
    SpoutSnapshot, TaskId, TaskSnapshot, Time, push_id,
};

use self::task::{SpoutSession, SpoutTask};
use crate::context::Context;
use crate::dataflow::{BatchId, Outcome, Tree, TreeRoot};
use crate::failure::{FailureCause, FailureKind};
use crate::latency::Latencies;
use crate::task::child::{Child, CrashCause};

#[derive(Debug)]
pub struct SpoutState {
    id: ComponentId,
    first_task: TaskId,
    limit: PendingLimit,
    tasks: Vec<SpoutTask>,
    pub latencies: Latencies,
}

impl SpoutState {
    pub fn new(cx: &Context, id: ComponentId, settings: &SpoutSpec) -> Self {
        let component = cx.plan.component(id);
        let task = |task| SpoutTask {
            child: Child::new(task, id, &settings.process),
            session: SpoutSession::default(),
        };
        let tasks = component.tasks().map(task).collect();
        Self {
            id,
            first_task: component.first_task,
            limit: settings.pending,
            tasks,
            latencies: Latencies::default(),
        }
    }

    pub fn children(&self) -> impl Iterator<Item = &Child> {
        self.tasks.iter().map(|task| &task.child)
    }

    pub fn children_mut(&mut self) -> impl Iterator<Item = &mut Child> {
        self.tasks.iter_mut().map(|task| &mut task.child)
    }

    pub fn handle(&mut self, cx: &mut Context, task: TaskId, message: ChildMessage) {
        let lane = task.0 - self.first_task.0;
        let task = &mut self.tasks[lane as usize];
        match task.child.handle(cx, message) {
            Some(ChildMessage::Emit(emit)) => task.emitted(cx, lane, emit),
            Some(ChildMessage::BadEmit { anchors, error, wants_task_ids }) => {
                task.refuse(cx, anchors, &error, wants_task_ids)
            }
            Some(ChildMessage::Synced { ended }) => task.synced(cx, ended),
            _ => {}
        }
    }

    pub fn exited(&mut self, cx: &mut Context, task: TaskId, exit: Exit) {
        let SpoutTask { child, session } = &mut self.tasks[(task.0 - self.first_task.0) as usize];
        let death = child.exited(cx, exit);
        // The next process would not know the ids of these tuples, so orphan their trees.
        for (_, pending) in &mem::take(session).in_flight {
            cx.void(pending.tree);
        }
        if death.crash {
            child.restart(cx, &death, CrashCause::Unknown);
        }
    }

    pub fn finished(&mut self, cx: &mut Context, root: TreeRoot) {
        let session = &mut self.tasks[root.kind as usize].session;
        if let Some(pending) = session.remove(root.index) {
            push_id(&mut session.acks, pending.id);
            cx.totals[self.id.0].acked += 1;
            self.latencies.record(cx.now, pending.emitted_at, pending.emitted_at.epoch_ms());
        }
    }

    pub fn failed(&mut self, cx: &mut Context, cause: &Rc<FailureCause>, roots: &[Outcome]) {
        for Outcome { root, .. } in roots {
            let session = &mut self.tasks[root.kind as usize].session;
            match cause.kind {
                FailureKind::Later(wait) => session.postpone(root.index, cx.now + wait),
                _ => session.fail(root.index),
            }
        }
        cx.totals[self.id.0].failed += roots.len() as u64;
        let text = format!(
            "failed {} of the tuples of {}: {}",
            roots.len(),
            cx.name(self.id),
            cause.error
        );
        let level =
            if matches!(cause.kind, FailureKind::Later(_)) { Level::Debug } else { Level::Warn };
        cx.log(level, LogCategory::Failure, cause.at, Some(cause.task), text);
    }

    pub fn supervise(&mut self, cx: &mut Context) {
        for SpoutTask { child, session } in &mut self.tasks {
            if cx.halt.is_some() && !session.activated {
                child.close(cx);
            }
            session.fail_postponed(cx);
            child.supervise(cx);
            if let Some(request) = session.awaited.filter(|_| child.is_ready())
                && let Some(why) = child.silence(cx, Duration::ZERO)
            {
                child.kill(cx, format!("{why} and never answered {} with a sync", request.name()));
            }
        }
    }

    /// Sends the next command to each task that has answered its last.
    pub fn feed(&mut self, cx: &mut Context) {
        let room = cx.router.room(self.id, BatchId::NONE).tuples.div_ceil(self.tasks.len());
        let room = if cx.permits.must_wait(self.id) || cx.permits.is_held_back(self.id) {
            0
        } else {
            room
        };
        for task in self
            .tasks
            .iter_mut()
            .filter(|task| task.child.is_ready() && task.session.awaited.is_none())
        {
            if let Some(command) = task.session.next_command(cx, room, self.limit) {
                task.send_command(cx, command);
            }
        }
    }

    /// Whether it will emit nothing more, unless something fails.
    pub fn is_exhausted(&self, cx: &Context) -> bool {
        self.tasks.iter().all(|SpoutTask { child, session }| {
            let quiet = session.awaited.is_none() && !session.has_outcomes();
            child.is_closed()
                || quiet && if cx.halt.is_some() { session.deactivated } else { session.ended }
        })
    }

    pub fn in_flight(&self) -> usize {
        self.tasks.iter().map(|task| task.session.in_flight.len()).sum()
    }

    pub fn is_capped(&self) -> bool {
        self.tasks.iter().all(|task| task.session.is_at_limit(self.limit))
    }

    /// `find` says where a tree is, given when it was emitted.
    pub fn snapshot(&self, find: impl Fn(Tree, Time) -> RecordStatus) -> SpoutSnapshot {
        let pending_tuples =
            self.tasks.iter().flat_map(|task| &task.session.in_flight).map(|(_, pending)| pending);
        let oldest =
            pending_tuples.min_by_key(|pending| pending.emitted_at).map(|pending| OldestRecord {
                place: None,
                received_at: pending.emitted_at,
                attempts: 0,
                status: find(pending.tree, pending.emitted_at),
            });
        SpoutSnapshot {
            ended: self.tasks.iter().all(|task| task.session.ended),
            pending: self.in_flight(),
            oldest,
            ..self.latencies.snapshot()
        }
    }

    pub fn task_snapshots(&self) -> Vec<TaskSnapshot> {
        self.children().map(Child::snapshot).collect()
    }

    /// Deactivates the tasks, and then closes them.
    pub fn close(&mut self, cx: &mut Context) {
        for task in &mut self.tasks {
            let SpoutTask { child, session } = task;
            if child.is_ready()
                && session.activated
                && !mem::replace(&mut session.deactivated, true)
            {
                task.send_command(cx, ChildCommand::Deactivate);
            } else if session.awaited.is_none() {
                child.close(cx);
            }
        }
    }
}
