//! A spout that is a child process. It is asked for tuples in lock-step, hears how they fared, and owns its retries.

mod task;

use std::mem;
use std::rc::Rc;

use polybolt_core::plan::PendingLimit;
use polybolt_core::plan::SpoutSpec;
use polybolt_core::{
    ChildCommand, ChildMessage, ComponentId, Exit, Level, LogCategory, OldestRecord, SpoutSnapshot,
    TaskId, TaskSnapshot, Time, Whereabouts, push_id,
};

use self::task::{Talk, Task};
use crate::child::{Child, Explanation};
use crate::context::Context;
use crate::failure::{Blame, Verdict};
use crate::latency::Latencies;
use crate::ledger::{Root, Tree};

#[derive(Debug)]
pub struct Spout {
    id: ComponentId,
    first_task: TaskId,
    limit: PendingLimit,
    tasks: Vec<Task>,
    pub latencies: Latencies,
}

impl Spout {
    pub fn new(cx: &Context, id: ComponentId, settings: &SpoutSpec) -> Self {
        let component = cx.plan.component(id);
        let task =
            |task| Task { child: Child::new(task, id, &settings.process), talk: Talk::default() };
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

    pub fn hear(&mut self, cx: &mut Context, task: TaskId, message: ChildMessage) {
        let shelf = task.0 - self.first_task.0;
        let task = &mut self.tasks[shelf as usize];
        match task.child.hear(cx, message) {
            Some(ChildMessage::Emit(emit)) => task.emitted(cx, shelf, emit),
            Some(ChildMessage::BadEmit { anchors, error, wants_task_ids }) => {
                task.refuse(cx, anchors, &error, wants_task_ids)
            }
            Some(ChildMessage::Synced { ended }) => task.synced(cx, ended),
            _ => {}
        }
    }

    pub fn exited(&mut self, cx: &mut Context, task: TaskId, exit: Exit) {
        let Task { child, talk } = &mut self.tasks[(task.0 - self.first_task.0) as usize];
        let death = child.exited(cx, exit);
        // Its successor never emitted these, and would not know their ids.
        for (_, flight) in &mem::take(talk).flying {
            cx.ledger.reroot(flight.tree, None);
        }
        if death.crash {
            child.restart(cx, &death, Explanation::Unknown);
        }
    }

    pub fn finished(&mut self, cx: &mut Context, root: Root) {
        let talk = &mut self.tasks[root.shelf as usize].talk;
        if let Some(flight) = talk.land(root.index) {
            push_id(&mut talk.acks, flight.id);
            cx.totals[self.id.0].acked += 1;
            self.latencies.record(cx.now, flight.emitted_at, flight.emitted_at.epoch_ms());
        }
    }

    pub fn failed(&mut self, cx: &mut Context, blame: &Rc<Blame>, roots: &[Root]) {
        for &root in roots {
            let talk = &mut self.tasks[root.shelf as usize].talk;
            match blame.verdict {
                Verdict::Later(wait) => talk.postpone(root.index, cx.now + wait),
                _ => talk.fail(root.index),
            }
        }
        cx.totals[self.id.0].failed += roots.len() as u64;
        let text = format!(
            "failed {} of the tuples of {}: {}",
            roots.len(),
            cx.name(self.id),
            blame.error
        );
        let level =
            if matches!(blame.verdict, Verdict::Later(_)) { Level::Debug } else { Level::Warn };
        cx.log(level, LogCategory::Failure, blame.at, Some(blame.task), text);
    }

    pub fn supervise(&mut self, cx: &mut Context) {
        for Task { child, talk } in &mut self.tasks {
            if cx.halt.is_some() && !talk.activated {
                child.close(cx);
            }
            talk.fail_postponed(cx);
            child.supervise(cx);
            if let Some(asked) = talk.awaited.filter(|_| child.is_ready())
                && let Some(why) = child.silence(cx)
            {
                child.kill(cx, format!("{why} and never answered {} with a sync", asked.name()));
            }
        }
    }

    /// Gives each task that is free its next order.
    pub fn feed(&mut self, cx: &mut Context) {
        let room = cx.router.room(self.id).tuples.div_ceil(self.tasks.len());
        let room = if cx.must_wait(self.id) { 0 } else { room };
        for task in self
            .tasks
            .iter_mut()
            .filter(|task| task.child.is_ready() && task.talk.awaited.is_none())
        {
            if let Some(order) = task.talk.next_order(cx, room, self.limit) {
                task.ask(cx, order);
            }
        }
    }

    /// Whether it will emit nothing more, unless something fails.
    pub fn is_exhausted(&self, cx: &Context) -> bool {
        self.tasks.iter().all(|Task { child, talk }| {
            let quiet = talk.awaited.is_none() && !talk.has_news();
            child.is_closed()
                || quiet && if cx.halt.is_some() { talk.deactivated } else { talk.ended }
        })
    }

    pub fn in_flight(&self) -> usize {
        self.tasks.iter().map(|task| task.talk.flying.len()).sum()
    }

    pub fn is_capped(&self) -> bool {
        self.tasks.iter().all(|task| task.talk.is_at(self.limit))
    }

    /// `find` says where a tree is, given when it was emitted.
    pub fn snapshot(&self, find: impl Fn(Tree, Time) -> Whereabouts) -> SpoutSnapshot {
        let flights =
            self.tasks.iter().flat_map(|task| &task.talk.flying).map(|(_, flight)| flight);
        let oldest = flights.min_by_key(|flight| flight.emitted_at).map(|flight| OldestRecord {
            place: None,
            received_at: flight.emitted_at,
            attempts: 0,
            whereabouts: find(flight.tree, flight.emitted_at),
        });
        SpoutSnapshot {
            ended: self.tasks.iter().all(|task| task.talk.ended),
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
            let Task { child, talk } = task;
            if child.is_ready() && talk.activated && !mem::replace(&mut talk.deactivated, true) {
                task.ask(cx, ChildCommand::Deactivate);
            } else if talk.awaited.is_none() {
                child.close(cx);
            }
        }
    }
}
