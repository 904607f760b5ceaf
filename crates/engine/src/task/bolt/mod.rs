//! A bolt: its tasks, and the sharing of work among them.

mod answers;
mod batch;
mod change;
mod completes;
mod crash;
mod dispatch;
mod emits;
mod feed;
mod flow_control;
mod isolation;
mod liveness;
mod messages;
mod meter;
mod origins;
mod rows;
mod task;
mod throttle;
mod ticks;
mod tuner;
mod tuning;
mod turns;
mod view;

use std::collections::VecDeque;

use polybolt_core::plan::BoltSpec;
use polybolt_core::{ChildMessage, ComponentId, Exit, RequestId, TaskId, Time};

pub use self::change::Goal;
use self::change::TaskChange;
use self::meter::BoltMeter;
use self::task::BoltTask;
use self::throttle::Throttle;
use self::tuner::Tuner;
use self::tuning::LoadSampler;
use crate::context::Context;
use crate::dataflow::Tree;
use crate::task::child::Child;

#[derive(Debug)]
pub struct BoltState {
    id: ComponentId,
    settings: BoltSpec,
    /// The task id of each lane that it has ever had, rising.
    ids: Vec<TaskId>,
    tasks: Vec<BoltTask>,
    /// The task that is offered shuffled tuples first.
    turn: usize,
    last_crash: Option<Time>,
    meter: BoltMeter,
    throttle: Option<Throttle>,
    change: Option<TaskChange>,
    requested: VecDeque<(RequestId, Goal)>,
    /// Its processes are closing, and new ones start once all have.
    is_renewing: bool,
    tuner: Tuner,
    sampler: LoadSampler,
}

impl BoltState {
    pub fn new(cx: &Context, id: ComponentId, settings: &BoltSpec) -> Self {
        let component = cx.plan.component(id);
        let tasks = component
            .tasks()
            .enumerate()
            .map(|(lane, task)| BoltTask::new(task, id, lane, settings))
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
            requested: VecDeque::new(),
            is_renewing: false,
            tuner: Tuner::new(settings),
            sampler: LoadSampler::default(),
        }
    }

    pub fn children(&self) -> impl Iterator<Item = &Child> {
        let replacements = self.change.iter().flat_map(|change| &change.replacements);
        self.tasks.iter().chain(replacements).map(|task| &task.child)
    }

    pub fn children_mut(&mut self) -> impl Iterator<Item = &mut Child> {
        self.all_tasks().map(|task| &mut task.child)
    }

    /// Returns whether the message acked anything.
    pub fn handle(&mut self, cx: &mut Context, task: TaskId, message: ChildMessage) -> bool {
        task_at(&mut self.tasks, &mut self.change, task)
            .is_some_and(|task| task.handle(cx, message))
    }

    pub fn exited(&mut self, cx: &mut Context, task: TaskId, exit: Exit) {
        if let Some(exit) = self.replacement_exited(cx, task, exit)
            && let Some(task) = task_at(&mut self.tasks, &mut self.change, task)
        {
            task.account_time(&mut self.meter);
            task.exited(cx, exit, &mut self.last_crash);
        }
    }

    /// Starts processes and enforces timeouts.
    pub fn supervise(&mut self, cx: &mut Context) {
        for task in self.all_tasks() {
            task.supervise(cx);
        }
        self.note_kept(cx);
    }

    /// Back-pressure: a process is not read while a queue that it feeds is full.
    pub fn regulate_reading(&mut self, cx: &mut Context) {
        let id = self.id;
        for task in self.all_tasks() {
            let may_emit = cx.router.may_emit(id, task.work.batch);
            task.child.set_reading(cx, may_emit);
        }
    }

    /// Finishes its work, now that upstream has finished. Returns whether it has nothing more to
    /// emit.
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
        self.tasks.iter().map(|task| (task.child.task, task.work.in_flight.trees().collect()))
    }

    fn all_tasks(&mut self) -> impl Iterator<Item = &mut BoltTask> {
        self.tasks
            .iter_mut()
            .chain(self.change.iter_mut().flat_map(|change| &mut change.replacements))
    }
}

/// Finds the task at an address. A start-up failure can arrive under a replacement's address after
/// it has taken over the task.
fn task_at<'t>(
    tasks: &'t mut [BoltTask],
    change: &'t mut Option<TaskChange>,
    address: TaskId,
) -> Option<&'t mut BoltTask> {
    let mut replacements = change.iter_mut().flat_map(|change| &mut change.replacements);
    replacements.find(|task| task.child.address() == address).or_else(|| {
        let lane = tasks.binary_search_by_key(&address.original(), |task| task.child.task).ok()?;
        tasks.get_mut(lane)
    })
}
