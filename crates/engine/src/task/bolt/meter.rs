//! How a bolt's tasks spend their time.

use std::mem;
use std::time::Duration;

use polybolt_core::{Histogram, TaskSnapshot};

use super::task::{BoltSession, BoltTask};
use crate::context::Context;
use crate::measure::{StuckTimer, add_times};

/// The sums of one task, over all its processes.
#[derive(Debug, Clone, Default)]
pub struct TaskMeter {
    executed: u64,
    busy: Duration,
    occupied: Duration,
    stuck: StuckTimer,
    /// The usual time for a tuple, measured while the host was reading the task.
    usual: Duration,
}

/// The sums of a bolt, over all the tasks that it has had.
#[derive(Debug, Default)]
pub struct BoltMeter {
    pub handler_time: Histogram,
    pub executed: u64,
    pub busy: Duration,
    pub capacity: Duration,
    pub throttled: Duration,
}

/// Handler time of one process that is not yet attributed to tuples.
#[derive(Debug, Default)]
pub struct Stopwatch {
    /// Counts of tuples: sent, known to be handled, and already timed.
    pub given: u64,
    handled: u64,
    timed: u64,
    reported: Duration,
    has_reported: bool,
    estimated: Duration,
    /// This many of the next estimates cover time when reads were paused, so they are not used.
    doubtful: u8,
}

impl Stopwatch {
    pub fn report(&mut self, busy: Duration) {
        // Capped, so that no child can make the sums overflow.
        self.reported += busy.min(Duration::from_secs(86_400));
        self.has_reported = true;
    }
}

/// A bolt's tuples that have left its queues.
#[derive(Debug, Default)]
pub struct Workload {
    pub executed: u64,
    pub unhandled: usize,
    /// Those of the unhandled that no handler can have started yet.
    pub waiting: usize,
}

impl BoltSession {
    /// An upper bound on the tuples still to be handled. Both `handled` and the acks and fails
    /// limit it.
    pub fn unhandled(&self) -> usize {
        let open = self.in_flight.held() + self.in_flight.unread().tuples;
        open.min((self.in_flight.sent() - self.handled) as usize)
    }
}

impl BoltTask {
    /// How many tuples it handles at once.
    pub fn handlers(&self) -> usize {
        if self.is_classic() { 1 } else { self.concurrency }
    }

    /// Divides the handler time so far among the tuples that were handled in it.
    pub fn account_time(&mut self, bolt: &mut BoltMeter) {
        let unhandled = self.work.unhandled();
        let watch = &mut self.work.stopwatch;
        let meter = &mut self.meter;
        let newly = watch.given.saturating_sub(unhandled as u64).saturating_sub(watch.handled);
        watch.handled += newly;
        meter.executed += newly;
        bolt.executed += newly;
        let tuples = watch.handled - watch.timed;
        if tuples == 0 || watch.has_reported && watch.reported.is_zero() {
            return;
        }
        let estimated = mem::take(&mut watch.estimated);
        let busy = if watch.has_reported {
            mem::take(&mut watch.reported)
        } else if watch.doubtful > 0 {
            meter.usual.mul_f64(tuples as f64)
        } else {
            let each = estimated.div_f64(tuples as f64);
            meter.usual = if meter.usual.is_zero() { each } else { (meter.usual * 3 + each) / 4 };
            estimated
        };
        watch.doubtful = if unhandled == 0 { 0 } else { watch.doubtful.saturating_sub(1) };
        watch.timed = watch.handled;
        meter.busy = meter.busy.saturating_add(busy);
        bolt.busy = bolt.busy.saturating_add(busy);
        bolt.handler_time.record(busy.as_secs_f64() / tuples as f64, tuples);
    }

    /// `queued` is the length of its lane.
    pub fn snapshot(&self, queued: usize) -> TaskSnapshot {
        TaskSnapshot {
            executed: self.meter.executed,
            busy: self.meter.busy,
            occupied: self.meter.occupied,
            queued,
            held: self.work.in_flight.held() + self.work.in_flight.unread().tuples,
            stuck_since: self.meter.stuck.stuck_since,
            ..self.child.snapshot()
        }
    }

    /// Accounts for the time since the last step, and adds its tuples to `load`.
    pub fn elapse(
        &mut self,
        cx: &Context,
        span: Duration,
        bolt: &mut BoltMeter,
        load: &mut Workload,
    ) {
        self.account_time(bolt);
        let unhandled = self.work.unhandled();
        let handlers = self.handlers();
        load.unhandled += unhandled;
        load.waiting += unhandled.saturating_sub(handlers);
        if self.child.is_ready() {
            add_times(&mut bolt.capacity, span, handlers);
        }
        let watch = &mut self.work.stopwatch;
        let is_read = !self.child.reads_are_paused();
        if unhandled > 0 && is_read {
            self.meter.occupied += span;
            add_times(&mut watch.estimated, span, unhandled.min(handlers));
        } else if unhandled > 0 {
            watch.doubtful = 2;
        }
        self.meter.stuck.note(cx.now, self.meter.executed, unhandled > 0 && is_read);
    }
}
