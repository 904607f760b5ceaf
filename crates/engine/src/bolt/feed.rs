//! What a bolt's task is sent: tuples, isolated retries, ticks, heartbeats and flushes.

use std::time::Duration;

use polybolt_core::{ChildCommand, TupleId};

use super::task::{BoltTask, IsolatedRetry};
use crate::backoff::backoff;
use crate::bisect::BisectHint;
use crate::child::ProcessState;
use crate::context::Context;
use crate::queue::{Load, Span, SpanQueue};

/// A classic bolt gets a heartbeat this often, as on Storm.
const HEARTBEAT_PERIOD: Duration = Duration::from_secs(1);
/// It also gets one after this much silence, if it was sent tuples since its last heartbeat.
const HEARTBEAT_AFTER_SILENCE: Duration = Duration::from_millis(50);
/// How long to wait for a bolt to ack tuples that it keeps, for example from a timer of its own.
const LATE_ACK_GRACE: Duration = Duration::from_secs(5);
const FIRST_TICK_REPEAT: Duration = Duration::from_millis(10);
const MAX_TICK_REPEAT: Duration = Duration::from_millis(500);
const REMEMBERED_TICKS: usize = 64;

impl BoltTask {
    /// Sends one frame or one isolated retry, and returns whether it did. It sends at most
    /// `allowance` tuples, and takes at most `share` from the shared queue.
    pub fn feed(&mut self, cx: &mut Context, share: usize, allowance: usize) -> bool {
        self.work.flow.adjust();
        let inbox = cx.router.inbox_mut(self.child.component);
        inbox.lanes[self.lane].window = self.work.flow.window();
        if !self.child.is_ready() || self.child.is_retiring {
            return false;
        }
        let own = inbox.lanes[self.lane].queue.front().map(|span| span.hint);
        let shared = inbox.shared.front().map(|span| span.hint);
        if let Some(isolated) = &self.work.isolated {
            if !self.has_settled(cx, isolated.until_acked) {
                return false;
            }
            self.work.isolated = None;
        }
        let allowed = |hint: BisectHint| BisectHint { group: hint.group.min(allowance), ..hint };
        let from_shared = match (own, shared) {
            _ if allowance == 0 => return false,
            (None, None) => return false,
            (Some(Some(hint)), _) => return self.retry_in_isolation(cx, false, allowed(hint)),
            (_, Some(Some(hint))) => return self.retry_in_isolation(cx, true, allowed(hint)),
            (Some(_), Some(_)) => self.work.takes_shared_next,
            (own, _) => own.is_none(),
        };
        let inbox = cx.router.inbox(self.child.component);
        let queue = if from_shared { &inbox.shared } else { &inbox.lanes[self.lane].queue };
        let most = if from_shared { share.min(queue.len()) } else { queue.len() }.min(allowance);
        let room = self.work.flow.frame(self.work.in_flight.unread(), most);
        let tuples = self.room_for_origins(cx, queue, room.tuples.min(most));
        let spans = self.queue(cx, from_shared).pop_alike(Load { tuples, ..room });
        let sent = self.send(cx, spans);
        if sent {
            self.work.takes_shared_next = !from_shared;
            let work = &self.work;
            if work.in_flight.sent() - work.heartbeat.0.max(work.in_flight.read())
                >= work.flow.window() as u64 / 2
            {
                self.heartbeat(cx);
            }
        }
        sent
    }

    pub fn tick_and_heartbeat(&mut self, cx: &mut Context) {
        if !self.child.is_ready() {
            return;
        }
        if let Some(period) = self.tick.filter(|_| !cx.suspended[self.child.component.0]) {
            // At the end only final ticks are sent, or a slow tick handler would never be done.
            let finishing = std::mem::take(&mut self.work.ticks.finishing);
            let next_at = *self.work.ticks.next_at.get_or_insert(cx.now + period);
            // Go by `read`, because `handled` stays behind while a partial batch waits.
            if self.is_past_last_tick(self.work.in_flight.read()) && cx.due(next_at) {
                // Ticks that were missed merge into this one.
                let next_at = if cx.now - next_at < period { next_at } else { cx.now } + period;
                self.work.ticks.next_at = Some(next_at);
                cx.due(next_at);
                if !finishing {
                    self.send_tick(cx);
                }
            }
        }
        if self.is_classic() {
            let (covered, sent_at) = self.work.heartbeat;
            let uncovered = covered.max(self.work.handled) < self.work.in_flight.sent();
            // Do not pile heartbeats up on an idle bolt that does not answer them.
            let awaited = !self.work.all_handled() || self.child.last_seen_at >= sent_at;
            if uncovered
                && self.child.clock_reached(cx, self.child.last_seen_at + HEARTBEAT_AFTER_SILENCE)
                || awaited && self.child.clock_reached(cx, sent_at + HEARTBEAT_PERIOD)
            {
                self.send_heartbeat(cx);
            }
        }
    }

    /// Asks it to handle all that it was sent, and to report that.
    pub fn flush(&mut self, cx: &mut Context) {
        let sent = self.work.in_flight.sent();
        if self.child.is_ready() && !self.work.all_handled() && self.work.flushed < sent {
            self.work.flushed = sent;
            self.child.send(cx, ChildCommand::Flush);
            self.heartbeat(cx);
        }
    }

    /// Sends final ticks, now that it has had all its input. Returns whether it has nothing more to
    /// emit or ack.
    pub fn finish(&mut self, cx: &mut Context, records_open: bool) -> bool {
        if !self.child.is_ready() {
            return matches!(self.child.state, ProcessState::Closing | ProcessState::Closed);
        }
        self.work.ticks.finishing = true;
        self.flush(cx);
        let keeps = self.work.in_flight.held() > 0;
        let keeps_for_good =
            keeps && self.child.clock_reached(cx, self.work.active_at + LATE_ACK_GRACE);
        if let Some(period) = self.tick {
            if !self.is_past_last_tick(self.work.handled) {
                return false;
            }
            let ticks = &self.work.ticks;
            let repeat_at = ticks.final_at
                + backoff(FIRST_TICK_REPEAT, period.min(MAX_TICK_REPEAT), ticks.finals);
            let worth_repeating = keeps && (records_open || !keeps_for_good);
            if ticks.finals == 0 || worth_repeating && self.child.clock_reached(cx, repeat_at) {
                self.work.ticks.finals += 1;
                self.work.ticks.final_at = self.child.clock(cx);
                self.send_tick(cx);
            }
        }
        self.work.all_handled() && self.work.pending_failure.is_none() && (!keeps || keeps_for_good)
    }

    /// Sends a group of suspects, once the task has no other tuple that could cause a failure.
    fn retry_in_isolation(
        &mut self,
        cx: &mut Context,
        from_shared: bool,
        hint: BisectHint,
    ) -> bool {
        if !self.has_settled(cx, hint.until_acked) {
            return false;
        }
        let first = self.work.in_flight.sent();
        let spans =
            self.queue(cx, from_shared).pop_alike(Load { tuples: hint.group, bytes: 1 << 20 });
        self.send(cx, spans);
        self.work.isolated = Some(IsolatedRetry {
            ids: first..self.work.in_flight.sent(),
            until_acked: hint.until_acked,
        });
        self.flush(cx);
        true
    }

    fn has_settled(&mut self, cx: &mut Context, until_acked: bool) -> bool {
        self.flush(cx);
        let grace = self.tick.map_or(LATE_ACK_GRACE, |period| LATE_ACK_GRACE.max(period * 3));
        self.work.all_handled()
            && (!until_acked
                || self.work.in_flight.is_empty()
                || self.child.clock_reached(cx, self.work.active_at + grace))
    }

    fn queue<'a>(&self, cx: &'a mut Context, shared: bool) -> &'a mut SpanQueue {
        let inbox = cx.router.inbox_mut(self.child.component);
        if shared { &mut inbox.shared } else { &mut inbox.lanes[self.lane].queue }
    }

    fn send(&mut self, cx: &mut Context, spans: Vec<Span>) -> bool {
        self.start_clocks(cx);
        let origins = self.origins(cx, &spans);
        let Some(delivery) = self.work.in_flight.send(spans) else { return false };
        self.work.stopwatch.given += delivery.ids.end - delivery.ids.start;
        self.work.flow.sent(cx.now);
        self.work.active_at = self.child.clock(cx);
        self.work.ticks.finals = 0;
        let command = match origins {
            Some(origins) => ChildCommand::Carrying(delivery, origins),
            None => ChildCommand::Tuples(delivery),
        };
        self.child.send(cx, command);
        true
    }

    fn is_past_last_tick(&self, progress: TupleId) -> bool {
        self.work.ticks.recent.back().is_none_or(|&tick| tick < progress)
    }

    fn send_tick(&mut self, cx: &mut Context) {
        self.start_clocks(cx);
        let id = self.work.in_flight.send_tick();
        let recent = &mut self.work.ticks.recent;
        if recent.len() == REMEMBERED_TICKS {
            recent.pop_front();
        }
        recent.push_back(id);
        self.child.send(cx, ChildCommand::Tick(id));
        self.heartbeat(cx);
    }

    /// Starts the timeouts of an idle task, so that they count from when it is given work.
    pub(super) fn start_clocks(&mut self, cx: &Context) {
        if !self.work.has_unread() {
            self.child.last_seen_at = self.child.clock(cx);
            self.work.progressed_at = self.child.last_seen_at;
        }
    }

    /// Asks a classic bolt to say when it has got this far.
    fn heartbeat(&mut self, cx: &mut Context) {
        if self.is_classic() && self.work.heartbeat.0 < self.work.in_flight.sent() {
            self.send_heartbeat(cx);
        }
    }

    fn send_heartbeat(&mut self, cx: &mut Context) {
        self.work.heartbeat = (self.work.in_flight.sent(), self.child.clock(cx));
        self.child.send(cx, ChildCommand::Heartbeat);
    }
}
