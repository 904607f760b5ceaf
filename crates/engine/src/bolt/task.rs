//! One task of a bolt: what it has been given, and its clocks.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use polybolt_core::plan::BoltSpec;
use polybolt_core::{Action, ComponentId, Dialect, TaskId, Time, TupleId};

use super::completes::Completes;
use super::flow_control::FlowControl;
use super::meter::{Stopwatch, TaskMeter};
use super::read_times::ReadTimes;
use crate::child::Child;
use crate::context::Context;
use crate::failure::{FailureCause, FailureKind};
use crate::in_flight::InFlight;
use crate::tracker::Tree;

#[derive(Debug)]
pub struct BoltTask {
    pub child: Child,
    /// Its index among the bolt's tasks, and so of its queue.
    pub lane: usize,
    pub tick: Option<Duration>,
    /// Under `concurrency: auto`, the most tuples that it is given to handle at once.
    pub concurrency: usize,
    pub hold_timeout: Duration,
    pub work: BoltSession,
    pub meter: TaskMeter,
}

/// The state of one process. A restart resets it. Times are on the child's clock unless they say
/// otherwise.
#[derive(Debug)]
pub struct BoltSession {
    pub in_flight: InFlight,
    pub flow: FlowControl,
    pub read_times: ReadTimes,
    pub stopwatch: Stopwatch,
    /// The handler of every id below this has returned.
    pub handled: TupleId,
    /// When it last read anything, or was given something to read.
    pub progressed_at: Time,
    /// When it last got or answered for a tuple.
    pub active_at: Time,
    pub isolated: Option<IsolatedRetry>,
    pub pending_failure: Option<PendingFailure>,
    /// An exit now makes no suspects: its last message was a failure, or the engine has charged a
    /// tuple and killed it.
    pub explained: bool,
    /// The host has failed ids below this itself, so a late answer for one is no protocol
    /// violation.
    pub host_failed_below: TupleId,
    /// The runtime has been asked whether the process has taken its input.
    pub probing: bool,
    /// Its own lane and the shared queue take turns.
    pub takes_shared_next: bool,
    /// The mean size of the origins in the last frame.
    pub origin_size: usize,
    pub ticks: Ticks,
    pub completes: Completes,
    /// How many ids had been sent at the last flush.
    pub flushed: TupleId,
    /// How many ids had been sent at the last heartbeat, and when that was.
    pub heartbeat: (TupleId, Time),
}

/// A group of suspects that has the task to itself.
#[derive(Debug)]
pub struct IsolatedRetry {
    pub ids: Range<TupleId>,
    pub until_acked: bool,
}

/// Classic `fail`s come one by one. Those after an `error` wait here, until it is clear whether a
/// whole batch failed.
#[derive(Debug)]
pub struct PendingFailure {
    pub trees: Vec<Tree>,
    pub error: String,
    /// On the engine's clock.
    pub complete_at: Time,
}

#[derive(Debug, Default)]
pub struct Ticks {
    /// On the engine's clock.
    pub next_at: Option<Time>,
    /// The latest ids that were ticks, oldest first.
    pub recent: VecDeque<TupleId>,
    /// The task was asked to finish in the last round, so periodic ticks are skipped.
    pub finishing: bool,
    /// Final ticks since its last input, and when the last was sent.
    pub finals: u32,
    pub final_at: Time,
}

impl BoltSession {
    pub fn new(concurrency: usize) -> Self {
        Self {
            in_flight: InFlight::default(),
            flow: FlowControl::new(concurrency),
            read_times: ReadTimes::default(),
            stopwatch: Stopwatch::default(),
            handled: 0,
            progressed_at: Time(0),
            active_at: Time(0),
            isolated: None,
            pending_failure: None,
            explained: false,
            host_failed_below: 0,
            probing: false,
            takes_shared_next: false,
            origin_size: 0,
            ticks: Ticks::default(),
            completes: Completes::default(),
            flushed: 0,
            heartbeat: (0, Time(0)),
        }
    }

    pub fn has_unread(&self) -> bool {
        self.in_flight.read() < self.in_flight.sent()
    }

    pub fn all_handled(&self) -> bool {
        self.handled == self.in_flight.sent()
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
        cx.totals[self.child.component.0].executed += (tuples - completes) as u64;
        work.progressed_at = self.child.clock(cx);
        work.flow.advanced(cx.now, tuples, work.has_unread());
        work.read_times.note(work.in_flight.read(), work.progressed_at, self.hold_timeout);
    }

    /// Fails tuples that the task held.
    pub fn fail(&self, cx: &mut Context, trees: &[Tree], error: String, kind: FailureKind) {
        cx.fail(
            trees,
            FailureCause { at: self.child.component, task: self.child.task, error, kind },
        );
    }

    pub fn supervise(&mut self, cx: &mut Context) {
        if self
            .work
            .pending_failure
            .as_ref()
            .is_some_and(|pending_failure| cx.due(pending_failure.complete_at))
        {
            self.flush_pending_failure(cx);
        }
        self.child.supervise(cx);
        if self.child.is_ready() {
            self.enforce_hold_timeout(cx);
            self.enforce_timeout(cx);
        }
    }

    /// Handles the answer to a probe. A busy handler cannot report that it has read its only tuple,
    /// but an empty pipe shows that it has.
    pub fn probed(&mut self, cx: &mut Context, input_taken: bool) {
        if input_taken {
            self.advance(cx, self.work.in_flight.read() + 1);
            self.work.probing = false;
        } else if let Some(why) = self.child.silence(cx) {
            self.child.kill(cx, why);
        } else {
            self.work.probing = false;
        }
    }

    fn enforce_timeout(&mut self, cx: &mut Context) {
        let work = &mut self.work;
        if !work.has_unread() || work.probing {
            return;
        }
        if let Some(why) = self.child.silence(cx) {
            let only_one = work.in_flight.read() + 1 == work.in_flight.sent();
            work.probing =
                only_one && work.isolated.is_none() && self.child.dialect == Dialect::Framed;
            if work.probing {
                cx.actions.push(Action::Probe(self.child.task))
            } else {
                self.child.kill(cx, why)
            }
        } else if self.child.due(cx, work.progressed_at + self.hold_timeout) {
            // Another thread may keep sending messages while the handler hangs.
            let limit = humantime::format_duration(self.hold_timeout);
            self.child.kill(cx, format!("it finished no tuple for {limit} (`hold_timeout`)"));
        }
    }

    fn enforce_hold_timeout(&mut self, cx: &mut Context) {
        let work = &mut self.work;
        work.read_times.forget(work.in_flight.oldest().min(work.handled));
        let Some(expired) =
            work.read_times.expire(|read_at| self.child.due(cx, read_at + self.hold_timeout))
        else {
            return;
        };
        work.host_failed_below = work.host_failed_below.max(expired);
        let limit = humantime::format_duration(self.hold_timeout);
        let mut kept = work.in_flight.take_trees(0..expired.min(work.handled));
        if work.handled < expired {
            work.explained = work.in_flight.count(work.handled..expired) == 1;
            if work.explained {
                kept.extend(work.in_flight.take_trees(work.handled..expired));
            }
            self.child
                .kill(cx, format!("a handler was still running after {limit} (`hold_timeout`)"));
        }
        // Many Storm bolts never ack untracked tuples, so those do not count as failures.
        kept.retain(|&tree| tree != Tree::UNTRACKED);
        cx.totals[self.child.component.0].failed += kept.len() as u64;
        self.fail(
            cx,
            &kept,
            format!("it was neither acked nor failed within {limit} (`hold_timeout`)"),
            FailureKind::Charge,
        );
    }
}
