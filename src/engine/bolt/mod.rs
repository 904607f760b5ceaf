//! A bolt: its tasks, and the sharing of work among them.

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

use self::meter::BoltMeter;
use self::task::Task;
use self::throttle::Throttle;
use super::child::Child;
use super::context::Context;
use super::ledger::Tree;
use crate::model::{ComponentId, Exit, Message, TaskId, Time};
use crate::topology;

#[derive(Debug)]
pub struct Bolt {
    id: ComponentId,
    first_task: TaskId,
    tasks: Vec<Task>,
    /// The task that is offered shuffled tuples first.
    turn: usize,
    last_crash: Option<Time>,
    meter: BoltMeter,
    throttle: Option<Throttle>,
}

impl Bolt {
    pub fn new(cx: &Context, id: ComponentId, settings: &topology::Bolt) -> Self {
        let component = cx.plan.component(id);
        let tasks = component
            .tasks()
            .enumerate()
            .map(|(lane, task)| Task::new(task, id, lane, settings))
            .collect();
        Self {
            id,
            first_task: component.first_task,
            tasks,
            turn: 0,
            last_crash: None,
            meter: BoltMeter::default(),
            throttle: settings.pacing.rate_limit.map(Throttle::new),
        }
    }

    pub fn children(&self) -> impl Iterator<Item = &Child> {
        self.tasks.iter().map(|task| &task.child)
    }

    pub fn children_mut(&mut self) -> impl Iterator<Item = &mut Child> {
        self.tasks.iter_mut().map(|task| &mut task.child)
    }

    /// Returns whether the message acked anything.
    pub fn hear(&mut self, cx: &mut Context, task: TaskId, message: Message) -> bool {
        self.task(task).hear(cx, message)
    }

    pub fn exited(&mut self, cx: &mut Context, task: TaskId, exit: Exit) {
        let lane = (task.0 - self.first_task.0) as usize;
        self.tasks[lane].take_time(&mut self.meter);
        self.tasks[lane].exited(cx, exit, &mut self.last_crash);
    }

    pub fn probed(&mut self, cx: &mut Context, task: TaskId, input_taken: bool) {
        self.task(task).probed(cx, input_taken);
    }

    /// Starts processes and enforces timeouts.
    pub fn supervise(&mut self, cx: &mut Context) {
        self.tasks.iter_mut().for_each(|task| task.supervise(cx));
    }

    /// Moves towards the end, given that nothing more comes from upstream. Returns whether nothing more will come from here.
    pub fn finish(&mut self, cx: &mut Context, records_open: bool) -> bool {
        if self.children().all(Child::is_closed) {
            return true;
        }
        let mut finished = cx.router.inbox(self.id).is_empty();
        if finished {
            self.tasks.iter_mut().for_each(|task| finished &= task.finish(cx, records_open));
        }
        finished
    }

    /// Each task, with the trees of the tuples that it has been sent and has not answered for.
    pub fn holdings(&self) -> impl Iterator<Item = (TaskId, Vec<Tree>)> {
        self.tasks.iter().map(|task| (task.child.task, task.work.custody.trees().collect()))
    }

    fn task(&mut self, task: TaskId) -> &mut Task {
        &mut self.tasks[(task.0 - self.first_task.0) as usize]
    }
}
