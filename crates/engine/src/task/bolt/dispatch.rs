//! Dispatching a bolt's queued tuples to its tasks.

use super::BoltState;
use super::throttle::Throttle;
use crate::context::Context;

impl BoltState {
    /// Sends each task what it has room for: a frame at a time in turn, and idle tasks first.
    ///
    /// With `flush_early`, a partial batch is handled at once instead of waiting until it is old
    /// enough.
    pub fn feed(&mut self, cx: &mut Context, flush_early: bool) {
        if let Some(throttle) = &mut self.throttle {
            throttle.refresh(cx.now, self.tasks.iter().map(|task| task.work.unhandled()).sum());
        }
        for task in &mut self.tasks {
            if let Some(period) = task.tick {
                task.work.ticks.note_handled(cx.now, period, task.work.handled);
            }
        }
        let count = self.tasks.len();
        let share = cx.router.inbox(self.id).len_of(None).div_ceil(count);
        for idle_only in [true, false] {
            let mut fed = true;
            while std::mem::take(&mut fed) {
                for lane in (self.turn..count).chain(0..self.turn) {
                    if (!idle_only || self.tasks[lane].is_idle()) && self.feed_lane(cx, lane, share)
                    {
                        fed = true;
                        self.turn = (lane + 1) % count;
                    }
                }
            }
        }
        if let Some(throttle) = &self.throttle {
            cx.router.inbox_mut(self.id).limit_windows(throttle.window() / count);
            if self.is_throttled(cx) {
                throttle.wait(cx);
            }
        }
        if flush_early && cx.router.inbox(self.id).is_empty() {
            for task in &mut self.tasks {
                task.flush(cx);
            }
        }
        for task in &mut self.tasks {
            task.tick_and_heartbeat(cx);
        }
        self.note_kept(cx);
    }

    pub(super) fn note_kept(&self, cx: &mut Context) {
        let inbox = cx.router.inbox_mut(self.id);
        inbox.kept_batch = None;
        for work in self.tasks.iter().map(|task| &task.work) {
            if work.all_handled() && !work.in_flight.is_empty() {
                inbox.kept_batch.get_or_insert(work.batch);
            }
            inbox.joins_by_hand |= self.settings.tick.is_none() && work.answers.has_paired();
        }
    }

    /// Whether tuples wait for `rate_limit`.
    pub(super) fn is_throttled(&self, cx: &Context) -> bool {
        self.throttle.as_ref().is_some_and(|throttle| throttle.allowance() == 0)
            && !cx.router.inbox(self.id).is_empty()
    }

    fn feed_lane(&mut self, cx: &mut Context, lane: usize, share: usize) -> bool {
        let task = &mut self.tasks[lane];
        let mut allowance = self.throttle.as_ref().map_or(usize::MAX, Throttle::allowance);
        if self.settings.pacing.auto_concurrency && !task.is_classic() {
            allowance = allowance.min(task.concurrency.saturating_sub(task.work.unhandled()));
        }
        if cx.permits.is_suspended(self.id) {
            allowance = 0;
        }
        let before = task.work.stopwatch.given;
        let fed = task.feed(cx, share, allowance);
        if let Some(throttle) = &mut self.throttle {
            throttle.spend((task.work.stopwatch.given - before) as usize);
        }
        fed
    }
}
