//! The state that all components share during a step.

use std::rc::Rc;
use std::sync::Arc;

use polybolt_core::plan::Plan;
use polybolt_core::{
    Action, ComponentId, Level, LogCategory, Notice, Reply, RequestId, TaskId, Time, Totals, cut,
};

use crate::dataflow::{
    self, BatchId, Ledger, Outcome, Router, Sequencer, Span, Tallies, Tree, TreeRoot,
};
use crate::failure::{FailureCause, FailureKind};
use crate::input::Attribution;
use crate::measure::ComponentReports;
use crate::ownership::Permits;
use crate::state::Answers;
use crate::task::Health;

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

/// The plan, the time, the ledger and the queues, and the outputs of the current step.
#[derive(Debug)]
pub struct Context {
    pub plan: Arc<Plan>,
    pub now: Time,
    pub ledger: Ledger,
    pub router: Router,
    pub sequencer: Sequencer,
    pub tallies: Tallies,
    pub permits: Permits,
    pub health: Health,
    pub attribution: Attribution,
    /// By task id: its component. Tasks that were scaled away stay listed.
    pub owners: Vec<ComponentId>,
    pub totals: Vec<Totals>,
    pub reports: Vec<ComponentReports>,
    pub actions: Vec<Action>,
    /// What keyed bolts have said of their turns, until their batches take it.
    pub answers: Vec<Answers>,
    /// Failures with the roots that they hit, until the owners of those are told.
    pub failed: Vec<(Rc<FailureCause>, Vec<Outcome>)>,
    /// When the next step is due, if no event comes first.
    pub wake: Option<Time>,
    pub halt: Option<Halt>,
    /// Why the run has failed: the first reason.
    pub failure: Option<String>,
}

impl Context {
    pub fn new(plan: Arc<Plan>, now: Time) -> Self {
        Self {
            now,
            ledger: Ledger::new(plan.has_state()),
            router: Router::new(&plan),
            sequencer: Sequencer::default(),
            tallies: Tallies::default(),
            permits: Permits::new(plan.components.len()),
            health: Health::default(),
            attribution: Attribution::default(),
            owners: plan.tasks().into_iter().map(|(_, component)| component).collect(),
            totals: vec![Totals::default(); plan.components.len()],
            reports: vec![ComponentReports::default(); plan.components.len()],
            actions: Vec::new(),
            answers: Vec::new(),
            failed: Vec::new(),
            wake: None,
            halt: None,
            failure: None,
            plan,
        }
    }

    pub fn name(&self, component: ComponentId) -> &str {
        &self.plan.component(component).name
    }

    /// Whether `time` has come. If not, this also sets a timer for it.
    pub fn due(&mut self, time: Time) -> bool {
        if time > self.now {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
        time <= self.now
    }

    /// Whether trees have ended whose owners have not been told.
    pub fn has_outcomes(&self) -> bool {
        !self.ledger.finished.is_empty() || !self.failed.is_empty()
    }

    /// Closes tuples that were for this component.
    pub fn release(&mut self, at: ComponentId, trees: impl IntoIterator<Item = Tree>) {
        let rests = self.plan.component(at).process().is_none();
        for tree in trees {
            if rests { self.ledger.release_resting(tree) } else { self.ledger.release(tree) }
        }
    }

    /// Drops tuples that waited for this component.
    pub fn discard(&mut self, at: ComponentId, spans: impl IntoIterator<Item = Span>) {
        spans.into_iter().for_each(|span| self.release(at, span.trees()));
    }

    /// Fails and closes tuples that a bolt or a sink had.
    pub fn fail(&mut self, trees: &[Tree], mut cause: FailureCause) {
        let at = cause.at;
        dataflow::blame(&self.plan, &self.ledger, trees, &mut cause);
        self.fail_attempts(trees, cause);
        self.release(at, trees.iter().copied());
    }

    /// Makes the attempts behind these trees void, for their owners to retry. Their other tuples may
    /// still run, but no longer count.
    pub fn fail_attempts(&mut self, trees: &[Tree], mut cause: FailureCause) {
        cause.error = cut(&cause.error, MAX_ERROR_BYTES);
        if !trees.is_empty() && cause.kind != FailureKind::Bystander {
            self.note_error(cause.at, Some(cause.task), &cause.error);
        }
        let roots = self.ledger.ancestry(trees).0;
        let outcomes: Vec<_> = roots.iter().filter_map(|&(tree, _)| self.void(tree)).collect();
        let cause = Rc::new(cause);
        if let Some(failed) = outcomes.iter().find(|it| it.root.kind != TreeRoot::ORPHAN) {
            self.note_trouble(failed.batch, &cause);
        }
        if !outcomes.is_empty() {
            self.failed.push((cause, outcomes));
        } else if cause.kind.is_own() && trees.contains(&Tree::UNTRACKED) {
            let text = format!("an untracked tuple failed, and is not retried: {}", cause.error);
            self.log(Level::Warn, LogCategory::Failure, cause.at, Some(cause.task), text);
        }
    }

    /// Makes one attempt void, and returns who waited for it.
    pub fn void(&mut self, tree: Tree) -> Option<Outcome> {
        if let Some(tally) = self.tallies.get_mut(self.ledger.batch(tree)) {
            tally.voids.insert(self.ledger.attempt(tree));
        }
        self.ledger.void(tree)
    }

    pub fn note_trouble(&mut self, batch: BatchId, cause: &Rc<FailureCause>) {
        if let Some(tally) = self.tallies.get_mut(batch) {
            tally.trouble = Some(Rc::clone(cause));
        }
    }

    /// Queues the tuples of keyed sinks whose turn has come.
    pub fn sequence(&mut self) {
        for (sink, tree) in self.sequencer.take_arrivals(&mut self.router, &mut self.ledger) {
            let (task, error) =
                (self.plan.component(sink).first_task, dataflow::SHARED_WITH_FAILED.to_owned());
            self.fail_attempts(
                &[tree],
                FailureCause::new(sink, task, error, FailureKind::Bystander),
            );
        }
        self.sequencer.advance(self.now, &mut self.router, &mut self.ledger);
        self.sequencer.wake_at().map(|at| self.due(at));
    }

    /// Fails the records of batches that share a tuple with a void attempt. Returns whether there
    /// was such a tuple.
    pub fn spread_failures(&mut self) -> bool {
        let broken = self.ledger.broken_joins();
        for &joined in &broken {
            if let Some((trees, cause)) = dataflow::spread(&self.plan, &self.ledger, joined) {
                self.fail_attempts(&trees, cause);
            }
            self.void(joined);
        }
        !broken.is_empty()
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
