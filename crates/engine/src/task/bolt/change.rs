//! Scaling and restarting a bolt while it runs.
//!
//! Both work the same way. Replacement processes start beside the current ones, and get no tuples.
//! Once all are ready, the retiring tasks get no more tuples, finish what they have, and close.
//! Only then do the replacements take their lanes, so no key is ever in two processes. If a
//! replacement never gets ready, the others are dismissed and nothing has changed.

use std::ops::Range;

use polybolt_core::plan::{Grouping, MAX_TASKS};
use polybolt_core::{Action, Exit, Level, LogCategory, Reply, RequestId, TaskId, counted, cut};

use super::BoltState;
use super::task::BoltTask;
use crate::context::Context;
use crate::measure::MAX_TEXT_BYTES;

const MAX_WAITING_CHANGES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Scale(usize),
    Restart,
    /// Restart the task of one lane, which fails everything.
    Cure,
}

#[derive(Debug, PartialEq, Eq)]
enum ChangePhase {
    Starting,
    /// Of a stateful bolt: the replacements are ready, and wait for a gap between shares.
    AwaitingGap,
    Draining,
    /// The change was cancelled for this reason, and the replacements are closing.
    Dismissing(String),
}

/// One step towards a goal. A rolling restart takes a step for each lane.
#[derive(Debug)]
pub struct TaskChange {
    /// The command to answer. It is `None` if `auto` chose the change.
    request: Option<RequestId>,
    goal: Goal,
    phase: ChangePhase,
    /// The lanes whose tasks close.
    retiring: Range<usize>,
    pub replacements: Vec<BoltTask>,
}

impl BoltState {
    /// Queues a command, or says why it cannot be carried out.
    pub fn request_change(
        &mut self,
        cx: &Context,
        request: RequestId,
        goal: Goal,
    ) -> Result<(), String> {
        if self.requested.len() == MAX_WAITING_CHANGES {
            return Err(format!("{MAX_WAITING_CHANGES} changes are waiting, which is the limit"));
        }
        if let Goal::Scale(tasks) = goal
            && let Some(why) = self.why_not_scale(cx, tasks)
        {
            let name = cx.name(self.id);
            return Err(format!("{name} cannot have {}: {why}", counted(tasks, "task")));
        }
        self.requested.push_back((request, goal));
        Ok(())
    }

    fn why_not_scale(&self, cx: &Context, tasks: usize) -> Option<String> {
        let most = self.settings.pacing.max_parallelism;
        let shards = self.settings.shards;
        let exceeded = |bound: Option<u32>| bound.filter(|&bound| tasks > bound as usize);
        if tasks == 0 {
            Some("it needs at least one; `pause` stops the work".to_owned())
        } else if self.has_input(cx, |grouping| *grouping == Grouping::Direct) {
            Some(
                "it has a `direct` input, and its feeders know only the tasks that it began with"
                    .to_owned(),
            )
        } else if let Some(most) = exceeded(most) {
            Some(format!("its `max_parallelism` is {most}"))
        } else if let Some(shards) = exceeded(shards) {
            Some(format!("it has only {shards} shards"))
        } else {
            (cx.owners.len() + tasks.saturating_sub(self.ids.len()) > MAX_TASKS)
                .then(|| format!("a topology may have {MAX_TASKS} in all"))
        }
    }

    pub fn is_changing(&self) -> bool {
        self.change.is_some() || !self.requested.is_empty() || self.is_renewing
    }

    /// Of a stateful bolt: the goal of a change that waits for [`use_gap`](Self::use_gap), or is using
    /// the gap.
    pub fn needs_gap(&self) -> Option<Goal> {
        let change = self.change.as_ref()?;
        matches!(change.phase, ChangePhase::AwaitingGap | ChangePhase::Draining)
            .then_some(change.goal)
    }

    /// Whether it must be given no share, so that a gap comes, or lasts.
    pub fn is_using_gap(&self) -> bool {
        let is_draining = self.change.as_ref().is_some_and(|it| it.phase == ChangePhase::Draining);
        is_draining || self.needs_gap() == Some(Goal::Restart)
    }

    /// Lets a waiting change proceed, and returns whether there was one. Call it between shares,
    /// and begin none while it [needs the gap](Self::needs_gap).
    pub fn use_gap(&mut self) -> bool {
        match &mut self.change {
            Some(change) if change.phase == ChangePhase::AwaitingGap => {
                change.phase = ChangePhase::Draining;
                true
            }
            _ => false,
        }
    }

    /// Moves changes on as far as they can go. None begins unless `open` is true, which means that
    /// the run is not ending.
    pub fn advance_changes(&mut self, cx: &mut Context, open: bool) {
        if open && !self.is_changing() {
            self.cure(cx);
        }
        if open && !self.is_changing() {
            self.tune(cx);
        }
        while !self.is_renewing {
            if let Some(change) = self.change.take() {
                if !self.advance(cx, change, open) {
                    return;
                }
            } else if let Some((request, goal)) = self.requested.pop_front() {
                if open {
                    self.begin_change(cx, Some(request), goal, 0);
                } else {
                    cx.reply(request, Reply::Refused("the run is ending".to_owned()));
                }
            } else {
                return;
            }
        }
    }

    /// Begins to restart a task that fails everything.
    fn cure(&mut self, cx: &mut Context) {
        let is_due =
            |task: &&BoltTask| cx.health.restart_at(task.child.task).is_some_and(|at| cx.due(at));
        let Some(BoltTask { child, lane, .. }) = self.tasks.iter().find(is_due) else { return };
        let text =
            "has failed different records and acked none, so it is restarted once".to_owned();
        child.log(cx, Level::Warn, LogCategory::Lifecycle, text);
        cx.health.begin_restart(child.task);
        self.begin_change(cx, None, Goal::Cure, *lane);
    }

    /// Kills every process that has been given work, ahead of [`renew`](Self::renew).
    pub fn stop(&mut self, cx: &mut Context, why: &str) {
        for task in &mut self.tasks {
            task.child.stop(cx, why);
        }
    }

    /// Closes every process as at the end of a run, and only then starts new ones. Call it until it
    /// returns true.
    pub fn renew(&mut self, cx: &mut Context) -> bool {
        if self.change.is_some() {
            return false;
        }
        for task in &mut self.tasks {
            task.retire(cx);
        }
        self.is_renewing = !self.tasks.iter().all(|task| task.child.is_closed());
        if self.is_renewing {
            return false;
        }
        for old in &mut self.tasks {
            let mut task = BoltTask::new(old.child.task, self.id, old.lane, &self.settings);
            task.set_concurrency(old.concurrency);
            task.child.inherit(&old.child);
            *old = BoltTask { meter: old.meter.clone(), ..task };
        }
        true
    }

    /// Handles the exit of a replacement by cancelling its change, if the old tasks have not begun
    /// to drain. Returns any other exit.
    pub(super) fn replacement_exited(
        &mut self,
        cx: &mut Context,
        task: TaskId,
        exit: Exit,
    ) -> Option<Exit> {
        let Some(change) =
            self.change.as_mut().filter(|change| change.phase != ChangePhase::Draining)
        else {
            return Some(exit);
        };
        let Some(BoltTask { child, .. }) =
            change.replacements.iter_mut().find(|new| new.child.address() == task)
        else {
            return Some(exit);
        };
        let death = child.exited(cx, exit);
        child.give_up();
        if !matches!(change.phase, ChangePhase::Dismissing(_)) {
            let why = format!("the new process of task {task} {}", death.with_last_words());
            change.phase = ChangePhase::Dismissing(why);
        }
        None
    }

    /// Begins a step. For a rolling restart, `lane` is the one to replace.
    pub(super) fn begin_change(
        &mut self,
        cx: &mut Context,
        request: Option<RequestId>,
        goal: Goal,
        lane: usize,
    ) {
        let now = self.tasks.len();
        let keyed =
            |grouping: &Grouping| matches!(grouping, Grouping::Fields(_) | Grouping::PartialKey(_));
        let (retiring, replacements) = match goal {
            // Each step costs a gap between shares, so replace all tasks in one.
            Goal::Restart if cx.router.is_stateful(self.id) => (0..now, 0..now),
            Goal::Restart | Goal::Cure => (lane..lane + 1, lane..lane + 1),
            // Keys move between tasks. Replace them all, since a process that stayed could hold
            // stale state for a key.
            Goal::Scale(tasks) if tasks != now && self.has_input(cx, keyed) => (0..now, 0..tasks),
            Goal::Scale(tasks) => (tasks.min(now)..now, now..tasks),
        };
        if let Goal::Scale(tasks) = goal {
            while self.ids.len() < tasks {
                cx.owners.push(self.id);
                self.ids.push(TaskId(cx.owners.len() as u32));
            }
            cx.actions.push(Action::Renumber(self.id, self.ids[..tasks].to_vec()));
        }
        let replacement = |lane| {
            let mut task = BoltTask::new(self.ids[lane], self.id, lane, &self.settings);
            task.child.become_replacement();
            task.child.supervise(cx);
            task
        };
        let replacements = replacements.map(replacement).collect();
        self.change = Some(TaskChange {
            request,
            goal,
            phase: ChangePhase::Starting,
            retiring,
            replacements,
        });
    }

    /// Returns whether the step is over. If not, it is put back.
    fn advance(&mut self, cx: &mut Context, mut change: TaskChange, open: bool) -> bool {
        let TaskChange { phase, replacements, retiring, .. } = &mut change;
        match phase {
            ChangePhase::Starting | ChangePhase::AwaitingGap if !open => {
                *phase = ChangePhase::Dismissing("the run is ending".to_owned());
            }
            ChangePhase::Starting if replacements.iter().all(|task| task.child.is_ready()) => {
                *phase = if cx.router.is_stateful(self.id) {
                    ChangePhase::AwaitingGap
                } else {
                    ChangePhase::Draining
                };
            }
            _ => {}
        }
        let over = match phase {
            ChangePhase::Starting | ChangePhase::AwaitingGap => false,
            ChangePhase::Draining => {
                let retiring = &mut self.tasks[retiring.clone()];
                for task in retiring.iter_mut() {
                    task.retire(cx);
                }
                retiring.iter().all(|task| task.child.is_closed())
            }
            ChangePhase::Dismissing(_) => {
                for task in replacements.iter_mut() {
                    task.child.close(cx);
                }
                replacements.iter().all(|task| task.child.is_closed())
            }
        };
        if over && change.goal == Goal::Cure {
            cx.health.note_restart(self.ids[change.retiring.start]);
        }
        match &change.phase {
            _ if !over => self.change = Some(change),
            ChangePhase::Dismissing(why) => self.report_failure(cx, &change, why),
            _ => self.switch(cx, change),
        }
        over
    }

    /// Gives the replacements their lanes, and then replies or begins the next step.
    fn switch(
        &mut self,
        cx: &mut Context,
        TaskChange { request, goal, retiring, replacements, .. }: TaskChange,
    ) {
        let before = self.tasks.len();
        for mut task in replacements {
            let lane = task.lane;
            let restarted = !matches!(goal, Goal::Scale(_));
            task.set_concurrency(self.tasks[0].concurrency);
            task.child.take_over(cx, self.tasks.get(lane).map(|old| &old.child), restarted);
            match self.tasks.get_mut(lane) {
                Some(old) => *old = BoltTask { meter: old.meter.clone(), ..task },
                None => self.tasks.push(task),
            }
        }
        let text = match goal {
            Goal::Restart if retiring.end < before => {
                self.begin_change(cx, request, goal, retiring.end);
                return;
            }
            Goal::Cure => return,
            Goal::Restart => format!("has restarted {}", counted(before, "task")),
            Goal::Scale(tasks) => {
                for task in self.tasks.drain(tasks..) {
                    cx.reports[self.id.0].forget(task.child.task);
                }
                self.turn = 0;
                cx.router.rescale(&cx.plan, self.id, &self.ids[..tasks], &mut cx.ledger);
                let pinned = request.is_some() && self.tuner.pin_parallelism();
                let auto = if pinned {
                    "; `parallelism: auto` is off for the rest of the run"
                } else {
                    ""
                };
                format!("has {} (it had {before}){auto}", counted(tasks, "task"))
            }
        };
        if let Some(request) = request {
            cx.reply(request, Reply::Done(format!("{} {text}", cx.name(self.id))));
        }
        cx.log(Level::Info, LogCategory::Lifecycle, self.id, None, text);
    }

    fn report_failure(&self, cx: &mut Context, change: &TaskChange, why: &str) {
        let tasks = self.tasks.len();
        cx.actions.push(Action::Renumber(self.id, self.ids[..tasks].to_vec()));
        let text = match (change.goal, change.retiring.start) {
            (Goal::Scale(_), _) => {
                format!("was not scaled, and keeps its {}: {why}", counted(tasks, "task"))
            }
            (Goal::Restart, 0) | (Goal::Cure, _) => {
                format!("was not restarted, and keeps its old processes: {why}")
            }
            (Goal::Restart, done) => {
                format!(
                    "has restarted {done} of {tasks} tasks, and the others keep their old processes: {why}"
                )
            }
        };
        if let Some(request) = change.request {
            cx.reply(
                request,
                Reply::Refused(cut(&format!("{} {text}", cx.name(self.id)), MAX_TEXT_BYTES)),
            );
        }
        let level = if cx.halt.is_some() { Level::Info } else { Level::Error };
        cx.log(level, LogCategory::Lifecycle, self.id, None, text);
    }

    fn has_input(&self, cx: &Context, test: impl Fn(&Grouping) -> bool) -> bool {
        cx.plan.component(self.id).inputs.iter().any(|input| test(&input.grouping))
    }
}

impl BoltTask {
    /// Takes no more tuples, finishes as at the end of a run, and closes.
    fn retire(&mut self, cx: &mut Context) {
        self.child.is_retiring = true;
        if cx.permits.stands_by() || !self.child.is_ready() || self.finish(cx, false) {
            self.child.close(cx);
        }
    }
}
