//! One task of a bolt: what it has been given, and its timeouts.

use std::time::Duration;

use polybolt_core::plan::BoltSpec;
use polybolt_core::{ComponentId, Dialect, TaskId, TupleId};

use super::answers::{Answers, PendingFailure};
use super::completes::Completes;
use super::flow_control::FlowControl;
use super::isolation::Isolation;
use super::liveness::Liveness;
use super::meter::{Stopwatch, TaskMeter};
use super::rows::WaitingEmits;
use super::ticks::Ticks;
use crate::context::{Context, Halt};
use crate::dataflow::{BatchId, InFlight, Tree};
use crate::failure::{FailureCause, FailureKind};
use crate::task::Child;

#[derive(Debug)]
pub struct BoltTask {
    pub(super) child: Child,
    /// Its index among the bolt's tasks, and so of its queue.
    pub(super) lane: usize,
    pub(super) tick: Option<Duration>,
    /// Under `concurrency: auto`, the most tuples that it is given to handle at once.
    pub(super) concurrency: usize,
    pub(super) hold_timeout: Duration,
    pub(super) batch_age: Duration,
    pub(super) work: BoltSession,
    pub(super) meter: TaskMeter,
}

/// The state of one process. A restart resets it.
#[derive(Debug)]
pub(super) struct BoltSession {
    pub in_flight: InFlight,
    /// The handler of every id below this has returned.
    pub handled: TupleId,
    /// The batch of all the tuples that it has.
    pub batch: BatchId,
    pub flow: FlowControl,
    pub liveness: Liveness,
    pub stopwatch: Stopwatch,
    pub isolation: Option<Isolation>,
    pub answers: Answers,
    pub pending_failure: Option<PendingFailure>,
    /// An exit now makes no suspects: its last message was a failure, or the engine has charged a
    /// tuple and killed it.
    pub explained: bool,
    /// Its own lane and the shared queue take turns.
    pub takes_shared_next: bool,
    /// The mean size of the origins in the last frame.
    pub origin_size: usize,
    pub ticks: Ticks,
    pub completes: Completes,
    pub emits: WaitingEmits,
}

impl BoltSession {
    pub fn new(concurrency: usize) -> Self {
        let (in_flight, batch, liveness, stopwatch, answers, ticks, completes) = Default::default();
        Self {
            in_flight,
            handled: 0,
            batch,
            flow: FlowControl::new(concurrency),
            liveness,
            stopwatch,
            isolation: None,
            answers,
            pending_failure: None,
            explained: false,
            takes_shared_next: false,
            origin_size: 0,
            ticks,
            completes,
            emits: WaitingEmits::default(),
        }
    }

    pub fn has_unread(&self) -> bool {
        self.in_flight.read() < self.in_flight.sent()
    }

    pub fn all_handled(&self) -> bool {
        self.handled == self.in_flight.sent()
    }

    /// Whether the tuple in its handler is to blame for a crash or a hang. One that it keeps may be
    /// the cause, unless it was given time to ack those first.
    pub fn has_no_other_suspect(&self) -> bool {
        self.in_flight.held() + self.in_flight.unread().tuples == 1
            || self.isolation.as_ref().is_some_and(Isolation::until_acked)
    }

    /// Takes read tuples from the task. What it emits for them from now on is dropped.
    pub fn confiscate(&mut self, ids: Vec<TupleId>) -> Vec<Tree> {
        let mut trees = Vec::new();
        for id in ids {
            if self.in_flight.take(id..id + 1, |tree| trees.push(tree)) > 0 {
                self.answers.note_failed_by_host(id);
            }
        }
        trees
    }
}

impl BoltTask {
    pub fn new(task: TaskId, bolt: ComponentId, lane: usize, settings: &BoltSpec) -> Self {
        let process = &settings.process;
        let concurrency = if settings.pacing.auto_concurrency { 1 } else { process.concurrency };
        Self {
            child: Child::new(task, bolt, process),
            lane,
            tick: settings.tick,
            concurrency,
            hold_timeout: process.hold_timeout,
            batch_age: process.batch_age.unwrap_or_default(),
            work: BoltSession::new(concurrency),
            meter: TaskMeter::default(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.work.all_handled()
    }

    pub fn is_classic(&self) -> bool {
        self.child.dialect == Dialect::Classic
    }

    /// Notes that every id below `read` has been read.
    pub fn advance(&mut self, cx: &mut Context, read: TupleId) {
        let work = &mut self.work;
        if read.min(work.in_flight.sent()) <= work.in_flight.read() {
            return;
        }
        let completes = work.completes.among(work.in_flight.read()..read);
        let tuples = work.in_flight.advance(read);
        cx.totals[self.child.component.0].executed += tuples.saturating_sub(completes) as u64;
        work.flow.advanced(cx.now, tuples, work.has_unread());
        work.liveness.note_read(work.in_flight.read(), self.child.clock(cx), self.hold_timeout);
    }

    pub fn cause(&self, error: String, kind: FailureKind) -> FailureCause {
        FailureCause::new(self.child.component, self.child.task, error, kind)
    }

    pub fn supervise(&mut self, cx: &mut Context) {
        // Not at the report's `handled`, which comes ahead of its emits.
        self.send_waiting(cx, self.work.handled, &[]);
        self.work.answers.note_returned(self.work.handled);
        if self.work.pending_failure.as_ref().is_some_and(|failure| cx.due(failure.complete_at)) {
            self.flush_pending_failure(cx);
        }
        self.child.supervise(cx);
        if self.child.is_ready() {
            self.enforce_hold_timeout(cx);
            self.enforce_timeout(cx);
        }
        if self.work.all_handled()
            && let Some(owner) = self.work.isolation.as_mut().and_then(Isolation::take_owner)
        {
            cx.ledger.release(owner);
        }
    }

    fn enforce_timeout(&mut self, cx: &mut Context) {
        if self.work.all_handled() {
            return;
        }
        // Tuples that it has read may wait for their batch to fill, until it is told not to wait.
        let has_unread = self.work.has_unread();
        let allowance = if has_unread { Duration::ZERO } else { self.batch_age };
        if !has_unread && self.child.is_half_silent(cx, allowance) {
            self.flush(cx);
        }
        if let Some(why) = self.child.silence(cx, allowance) {
            self.charge_lone_tuple(cx, &why);
            self.child.kill(cx, why);
        } else if has_unread
            && self.child.due(cx, self.work.liveness.progressed_at() + self.hold_timeout)
        {
            // Another thread may keep sending messages while the handler hangs.
            let limit = humantime::format_duration(self.hold_timeout);
            self.child.kill(cx, format!("it finished no tuple for {limit} (`hold_timeout`)"));
        }
    }

    /// Charges the tuple of a handler that hangs, if it can be only one.
    fn charge_lone_tuple(&mut self, cx: &mut Context, why: &str) {
        let id = self.work.handled;
        if id + 1 == self.work.in_flight.sent() && self.work.has_no_other_suspect() {
            self.advance(cx, id + 1);
            let trees = self.work.confiscate(vec![id]);
            self.work.explained = !trees.is_empty();
            let totals = &mut cx.totals[self.child.component.0];
            totals.failed += trees.len() as u64;
            totals.lost += u64::from(trees.contains(&Tree::UNTRACKED));
            let error = format!("its task was killed because {why}");
            cx.fail(&trees, self.cause(error, FailureKind::Charge));
        }
    }

    fn enforce_hold_timeout(&mut self, cx: &mut Context) {
        let work = &mut self.work;
        let oldest = work.in_flight.oldest().min(work.handled);
        let is_overdue = |read_at| self.child.due(cx, read_at + self.hold_timeout);
        let Some(expired) = work.liveness.expire(oldest, is_overdue) else { return };
        work.answers.excuse_below(expired);
        let limit = humantime::format_duration(self.hold_timeout);
        let mut end = expired.min(work.handled);
        if work.handled < expired {
            work.explained = work.in_flight.count(work.handled..expired) == 1;
            if work.explained {
                end = expired;
            }
            self.child
                .kill(cx, format!("a handler was still running after {limit} (`hold_timeout`)"));
        }
        // Many Storm bolts never ack untracked tuples, so those do not count as failures.
        let kept =
            work.confiscate(work.in_flight.ids_where(0..end, |tree| tree != Tree::UNTRACKED));
        work.in_flight.take(0..end, |_| {});
        let (bolt, batch) = (self.child.component, work.batch);
        let is_cut_off =
            cx.router.inbox(bolt).oldest_for(self.lane).is_some_and(|next| next > batch);
        if !kept.is_empty() && is_cut_off && self.tick.is_none() && work.answers.has_paired() {
            let why = format!(
                "it has kept a tuple for {limit} (`hold_timeout`), and its partner may be in a later batch. \
                 Under `exactly_once` a plain bolt can join only within a batch. Use `join`, or a `KeyedBolt`"
            );
            cx.fail_run(Halt::Abort, bolt, &why);
        }
        cx.totals[bolt.0].failed += kept.len() as u64;
        let error = format!("it was neither acked nor failed within {limit} (`hold_timeout`)");
        cx.fail(&kept, FailureCause { is_overdue: true, ..self.cause(error, FailureKind::Charge) });
    }
}
