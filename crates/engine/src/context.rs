//! The state that all components share during a step.

use std::rc::Rc;
use std::sync::Arc;

use polybolt_core::plan::Plan;
use polybolt_core::{
    Action, ComponentId, Level, LogCategory, Notice, Reply, RequestId, TaskId, Time, Totals, cut,
};

use crate::failure::{FailureCause, FailureKind};
use crate::measure::ComponentReports;
use crate::router::Router;
use crate::tracker::{AckTracker, Tree, TreeRoot};

/// Errors are kept with waiting records and written into dead letters, so their size is capped.
const MAX_ERROR_BYTES: usize = 16 << 10;

/// How the run has been told to end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Halt {
    /// Read no new records, and finish the rest in order.
    Drain,
    /// A component is broken, so nothing can be finished.
    Abort,
}

/// The plan, the time, the ack tracker and the queues, and the outputs of the current step.
#[derive(Debug)]
pub struct Context {
    pub plan: Arc<Plan>,
    pub now: Time,
    pub tracker: AckTracker,
    pub router: Router,
    /// By task id: its component. Tasks that were scaled away stay listed.
    pub owners: Vec<ComponentId>,
    /// By component: whether the user has paused it.
    pub paused: Vec<bool>,
    /// By component: whether it must start no new work, because of an election, a rebalance or a
    /// lagging stage.
    pub suspended: Vec<bool>,
    /// Whether another host is active, so that no bolt here has anything to finish.
    pub stands_by: bool,
    pub totals: Vec<Totals>,
    pub reports: Vec<ComponentReports>,
    pub actions: Vec<Action>,
    /// Roots whose trees have finished, until their spouts are notified.
    pub finished: Vec<TreeRoot>,
    /// Failures with the roots that they hit, until their spouts are notified.
    pub failed: Vec<(Rc<FailureCause>, Vec<TreeRoot>)>,
    /// When the next step is due, if no event comes first.
    pub wake: Option<Time>,
    /// The bolts that have said that they are aggregators.
    pub aggregators: Vec<ComponentId>,
    pub halt: Option<Halt>,
    /// Why the run has failed: the first reason.
    pub failure: Option<String>,
}

impl Context {
    pub fn new(plan: Arc<Plan>, now: Time) -> Self {
        Self {
            now,
            tracker: AckTracker::default(),
            router: Router::new(&plan),
            owners: plan.tasks().into_iter().map(|(_, component)| component).collect(),
            paused: vec![false; plan.components.len()],
            suspended: vec![false; plan.components.len()],
            stands_by: false,
            totals: vec![Totals::default(); plan.components.len()],
            reports: vec![ComponentReports::default(); plan.components.len()],
            actions: Vec::new(),
            finished: Vec::new(),
            failed: Vec::new(),
            wake: None,
            aggregators: Vec::new(),
            halt: None,
            failure: None,
            plan,
        }
    }

    pub fn name(&self, component: ComponentId) -> &str {
        &self.plan.component(component).name
    }

    /// Whether a spout must send nothing for now.
    pub fn must_wait(&self, spout: ComponentId) -> bool {
        self.paused[spout.0] || self.suspended[spout.0]
    }

    /// Whether `time` has come. If not, this also sets a timer for it.
    pub fn due(&mut self, time: Time) -> bool {
        if time > self.now {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
        time <= self.now
    }

    /// Closes a tuple.
    #[inline]
    pub fn release(&mut self, tree: Tree) {
        self.tracker.release(tree, &mut self.finished);
    }

    /// Fails and closes tuples. Their spouts are notified at once. The other tuples of their trees
    /// still run, but no longer count.
    pub fn fail(&mut self, trees: &[Tree], mut cause: FailureCause) {
        cause.error = cut(&cause.error, MAX_ERROR_BYTES);
        if !trees.is_empty() && cause.kind != FailureKind::Bystander {
            self.note_error(cause.at, Some(cause.task), &cause.error);
        }
        let live_roots = self.tracker.live_roots(trees);
        for &(tree, _) in &live_roots {
            self.tracker.reroot(tree, None);
        }
        for &tree in trees {
            self.release(tree);
        }
        let in_batch = self.plan.exactly_once.is_some() && trees.contains(&Tree::UNTRACKED);
        if !live_roots.is_empty() || in_batch {
            self.failed
                .push((Rc::new(cause), live_roots.into_iter().map(|(_, root)| root).collect()));
        } else if matches!(
            cause.kind,
            FailureKind::Charge | FailureKind::Reject | FailureKind::Later(_)
        ) && trees.contains(&Tree::UNTRACKED)
        {
            let text = format!("an untracked tuple failed, and is not retried: {}", cause.error);
            self.log(Level::Warn, LogCategory::Failure, cause.at, Some(cause.task), text);
        }
    }

    pub fn log(
        &mut self,
        level: Level,
        category: LogCategory,
        component: ComponentId,
        task: Option<TaskId>,
        text: String,
    ) {
        match (category, level) {
            (LogCategory::Outage, _) => self.reports[component.0].set_outage(self.now, &text),
            (_, Level::Error) => self.note_error(component, task, &text),
            _ => {}
        }
        self.actions.push(Action::Log(Notice { level, category, component, task, text }));
    }

    /// Keeps an error for the component's snapshot, without logging it.
    pub fn note_error(&mut self, component: ComponentId, task: Option<TaskId>, text: &str) {
        self.reports[component.0].add_error(self.now, task, text);
    }

    pub fn reply(&mut self, request: RequestId, reply: Reply) {
        self.actions.push(Action::Reply(request, reply));
    }

    /// Ends the run with exit 1.
    pub fn fail_run(&mut self, halt: Halt, component: ComponentId, why: &str) {
        self.halt = self.halt.max(Some(halt));
        let failure = format!("{}: {why}", self.name(component));
        match &self.failure {
            Some(first) if *first == failure => {}
            Some(_) => {
                self.log(Level::Error, LogCategory::Failure, component, None, why.to_owned())
            }
            None if halt == Halt::Drain => {
                // A drain can take a while, and all of the reason is shown after it.
                let text = format!("stopping the run: {}", why.lines().next().unwrap_or_default());
                self.log(Level::Warn, LogCategory::Lifecycle, component, None, text);
            }
            None => {}
        }
        self.failure.get_or_insert(failure);
    }
}
