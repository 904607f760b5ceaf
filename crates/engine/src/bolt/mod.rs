//! A bolt: its tasks, and the sharing of work among them.

mod change;
mod completes;
mod crash;
mod feed;
mod hearing;
mod holds;
mod meter;
mod origins;
mod pace;
mod shares;
mod sharing;
mod task;
mod throttle;
mod tuner;
mod tuning;
mod view;

use std::collections::VecDeque;

use polybolt_core::plan::BoltSpec;
use polybolt_core::{ChildMessage, ComponentId, Exit, RequestId, TaskId, Time};

use self::change::Change;
pub use self::change::Goal;
use self::meter::BoltMeter;
use self::task::Task;
use self::throttle::Throttle;
use self::tuner::Tuner;
use self::tuning::Gauge;
use crate::child::Child;
use crate::context::Context;
use crate::ledger::Tree;

#[derive(Debug)]
pub struct Bolt {
    id: ComponentId,
    settings: polybolt_core::plan::BoltSpec,
    /// The id of each lane that it has ever had, rising.
    ids: Vec<TaskId>,
    tasks: Vec<Task>,
    /// The task that is offered shuffled tuples first.
    turn: usize,
    last_crash: Option<Time>,
    meter: BoltMeter,
    throttle: Option<Throttle>,
    change: Option<Change>,
    asked: VecDeque<(RequestId, Goal)>,
    /// Its processes are closing, for new ones to follow.
    is_renewing: bool,
    tuner: Tuner,
    gauge: Gauge,
}

impl Bolt {
    pub fn new(cx: &Context, id: ComponentId, settings: &BoltSpec) -> Self {
        let component = cx.plan.component(id);
        let tasks = component
            .tasks()
            .enumerate()
            .map(|(lane, task)| Task::new(task, id, lane, settings))
            .collect();
        Self {
            id,
            settings: settings.clone(),
            ids: component.tasks().collect(),
            tasks,
            turn: 0,
            last_crash: None,
            meter: BoltMeter::default(),
            throttle: settings.pacing.rate_limit.map(Throttle::new),
            change: None,
            asked: VecDeque::new(),
            is_renewing: false,
            tuner: Tuner::new(settings),
            gauge: Gauge::default(),
        }
    }

    pub fn children(&self) -> impl Iterator<Item = &Child> {
        let newcomers = self.change.iter().flat_map(|change| &change.newcomers);
        self.tasks.iter().chain(newcomers).map(|task| &task.child)
    }

    pub fn children_mut(&mut self) -> impl Iterator<Item = &mut Child> {
        self.all_tasks().map(|task| &mut task.child)
    }

    /// Returns whether the message acked anything.
    pub fn hear(&mut self, cx: &mut Context, task: TaskId, message: ChildMessage) -> bool {
        task_at(&mut self.tasks, &mut self.change, task).is_some_and(|task| task.hear(cx, message))
    }

    pub fn exited(&mut self, cx: &mut Context, task: TaskId, exit: Exit) {
        if let Some(exit) = self.newcomer_exited(cx, task, exit)
            && let Some(task) = task_at(&mut self.tasks, &mut self.change, task)
        {
            task.take_time(&mut self.meter);
            task.exited(cx, exit, &mut self.last_crash);
        }
    }

    pub fn probed(&mut self, cx: &mut Context, task: TaskId, input_taken: bool) {
        if let Some(task) = task_at(&mut self.tasks, &mut self.change, task) {
            task.probed(cx, input_taken);
        }
    }

    /// Starts processes and enforces timeouts.
    pub fn supervise(&mut self, cx: &mut Context) {
        for task in self.all_tasks() {
            task.supervise(cx);
        }
    }

    /// Moves towards the end, given that nothing more comes from upstream. Returns whether nothing more will come from here.
    pub fn finish(&mut self, cx: &mut Context, records_open: bool) -> bool {
        if self.children().all(Child::is_closed) {
            return true;
        }
        let mut finished = cx.router.inbox(self.id).is_empty() && !self.is_changing();
        if finished {
            for task in &mut self.tasks {
                finished &= task.finish(cx, records_open);
            }
        }
        finished
    }

    /// Each task, with the trees of the tuples that it has been sent and has not answered for.
    pub fn holdings(&self) -> impl Iterator<Item = (TaskId, Vec<Tree>)> {
        self.tasks.iter().map(|task| (task.child.task, task.work.custody.trees().collect()))
    }

    fn all_tasks(&mut self) -> impl Iterator<Item = &mut Task> {
        self.tasks.iter_mut().chain(self.change.iter_mut().flat_map(|change| &mut change.newcomers))
    }
}

/// Word of a start that failed may still be addressed to an understudy that has taken over since.
fn task_at<'t>(
    tasks: &'t mut [Task],
    change: &'t mut Option<Change>,
    address: TaskId,
) -> Option<&'t mut Task> {
    let mut newcomers = change.iter_mut().flat_map(|change| &mut change.newcomers);
    newcomers.find(|task| task.child.address() == address).or_else(|| {
        let lane = tasks.binary_search_by_key(&address.principal(), |task| task.child.task).ok()?;
        tasks.get_mut(lane)
    })
}
