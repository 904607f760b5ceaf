//! One task of a bolt: what it has been given, and its clocks.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use polybolt_core::plan::BoltSpec;
use polybolt_core::{Action, ComponentId, Dialect, TaskId, Time, TupleId};

use super::completes::Completes;
use super::holds::Holds;
use super::meter::{Stopwatch, TaskMeter};
use super::pace::Pace;
use crate::child::Child;
use crate::context::Context;
use crate::custody::Custody;
use crate::failure::{Blame, Verdict};
use crate::ledger::Tree;

#[derive(Debug)]
pub struct Task {
    pub child: Child,
    /// Its place among the bolt's tasks.
    pub lane: usize,
    pub tick: Option<Duration>,
    /// Under `concurrency: auto`, the most tuples that it is given to handle at once.
    pub concurrency: usize,
    pub hold_timeout: Duration,
    pub work: Work,
    pub meter: TaskMeter,
}

/// All that belongs to one process, and goes with it. Times are on the child's clock unless they say otherwise.
#[derive(Debug)]
pub struct Work {
    pub custody: Custody,
    pub pace: Pace,
    pub holds: Holds,
    pub stopwatch: Stopwatch,
    /// The handler of every id below this has returned.
    pub handled: TupleId,
    /// When it last read anything, or was given something to read.
    pub progressed_at: Time,
    /// When it last got or answered for a tuple.
    pub active_at: Time,
    pub trial: Option<Trial>,
    pub accusation: Option<Accusation>,
    /// Its last word was a failure, or the engine has blamed a tuple and killed it: its exit needs no suspects.
    pub explained: bool,
    /// The host has failed ids below this itself, so a late answer for one is no slip.
    pub excused_below: TupleId,
    pub probing: bool,
    pub takes_shared_next: bool,
    /// The mean size of the origins in the last frame.
    pub origin_size: usize,
    pub ticks: Ticks,
    pub completes: Completes,
    /// The ids sent before the last flush, and before the last heartbeat.
    pub flushed: TupleId,
    pub heartbeat: (TupleId, Time),
}

/// A group of suspects that has the task to itself.
#[derive(Debug)]
pub struct Trial {
    pub ids: Range<TupleId>,
    pub patient: bool,
}

/// Classic fails come one by one. Those after an `error` wait here until it is clear whether they are a batch.
#[derive(Debug)]
pub struct Accusation {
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
    /// It was being finished in the last round.
    pub finishing: bool,
    /// Final ticks since its last input, and when the last was sent.
    pub finals: u32,
    pub final_at: Time,
}

impl Work {
    pub fn new(concurrency: usize) -> Self {
        Self {
            custody: Custody::default(),
            pace: Pace::new(concurrency),
            holds: Holds::default(),
            stopwatch: Stopwatch::default(),
            handled: 0,
            progressed_at: Time(0),
            active_at: Time(0),
            trial: None,
            accusation: None,
            explained: false,
            excused_below: 0,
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
        self.custody.read() < self.custody.sent()
    }

    pub fn all_handled(&self) -> bool {
        self.handled == self.custody.sent()
    }
}

impl Task {
    pub fn new(task: TaskId, bolt: ComponentId, lane: usize, settings: &BoltSpec) -> Self {
        let process = &settings.process;
        let concurrency = if settings.pacing.auto_concurrency { 1 } else { process.concurrency };
        Self {
            child: Child::new(task, bolt, process),
            lane,
            tick: settings.tick,
            concurrency,
            hold_timeout: process.hold_timeout,
            work: Work::new(concurrency),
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
        if read.min(work.custody.sent()) <= work.custody.read() {
            return;
        }
        let completes = work.completes.among(work.custody.read()..read);
        let tuples = work.custody.advance(read);
        cx.totals[self.child.component.0].executed += (tuples - completes) as u64;
        work.progressed_at = self.child.clock(cx);
        work.pace.advanced(cx.now, tuples, work.has_unread());
        work.holds.note(work.custody.read(), work.progressed_at, self.hold_timeout);
    }

    /// Fails tuples that the task held.
    pub fn fail(&self, cx: &mut Context, trees: &[Tree], error: String, verdict: Verdict) {
        cx.fail(trees, Blame { at: self.child.component, task: self.child.task, error, verdict });
    }

    pub fn supervise(&mut self, cx: &mut Context) {
        if self.work.accusation.as_ref().is_some_and(|accusation| cx.due(accusation.complete_at)) {
            self.settle_accusation(cx);
        }
        self.child.supervise(cx);
        if self.child.is_ready() {
            self.enforce_holds(cx);
            self.enforce_silence(cx);
        }
    }

    /// A task that has taken its only tuple has no unread work, though a busy handler cannot say so.
    pub fn probed(&mut self, cx: &mut Context, input_taken: bool) {
        if input_taken {
            self.advance(cx, self.work.custody.read() + 1);
            self.work.probing = false;
        } else if let Some(why) = self.child.silence(cx) {
            self.child.kill(cx, why);
        } else {
            self.work.probing = false;
        }
    }

    fn enforce_silence(&mut self, cx: &mut Context) {
        let work = &mut self.work;
        if !work.has_unread() || work.probing {
            return;
        }
        if let Some(why) = self.child.silence(cx) {
            let only_one = work.custody.read() + 1 == work.custody.sent();
            work.probing =
                only_one && work.trial.is_none() && self.child.dialect == Dialect::Framed;
            if work.probing {
                cx.actions.push(Action::Probe(self.child.task))
            } else {
                self.child.kill(cx, why)
            }
        } else if self.child.due(cx, work.progressed_at + self.hold_timeout) {
            // Some thread of it may be talking while the handler hangs.
            let limit = humantime::format_duration(self.hold_timeout);
            self.child.kill(cx, format!("it finished no tuple for {limit} (`hold_timeout`)"));
        }
    }

    fn enforce_holds(&mut self, cx: &mut Context) {
        let work = &mut self.work;
        work.holds.forget(work.custody.oldest().min(work.handled));
        let Some(expired) =
            work.holds.expire(|read_at| self.child.due(cx, read_at + self.hold_timeout))
        else {
            return;
        };
        work.excused_below = work.excused_below.max(expired);
        let limit = humantime::format_duration(self.hold_timeout);
        let mut kept = work.custody.take_trees(0..expired.min(work.handled));
        if work.handled < expired {
            work.explained = work.custody.count(work.handled..expired) == 1;
            if work.explained {
                kept.extend(work.custody.take_trees(work.handled..expired));
            }
            self.child
                .kill(cx, format!("a handler was still running after {limit} (`hold_timeout`)"));
        }
        // Many of Storm's bolts never ack what nobody tracks.
        kept.retain(|&tree| tree != Tree::UNTRACKED);
        cx.totals[self.child.component.0].failed += kept.len() as u64;
        self.fail(
            cx,
            &kept,
            format!("it was neither acked nor failed within {limit} (`hold_timeout`)"),
            Verdict::Charge,
        );
    }
}
