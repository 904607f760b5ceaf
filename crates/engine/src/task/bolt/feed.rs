//! What a bolt's task is sent: tuples, isolated retries, ticks, heartbeats and flushes.

use std::time::Duration;

use polybolt_core::ChildCommand;

use super::isolation::Isolation;
use super::task::BoltTask;
use crate::context::Context;
use crate::dataflow::{BisectHint, Copies, Load, Span};

/// A classic bolt gets a heartbeat this often, as on Storm.
const HEARTBEAT_PERIOD: Duration = Duration::from_secs(1);
/// It also gets one after this much silence, if it was sent tuples since its last heartbeat.
const HEARTBEAT_AFTER_SILENCE: Duration = Duration::from_millis(50);
/// How long to wait for a bolt to ack tuples that it keeps, for example from a timer of its own.
const LATE_ACK_GRACE: Duration = Duration::from_secs(5);

impl BoltTask {
    /// Takes one frame or one isolated retry from the queues, and returns whether it did. It sends at
    /// most `allowance` tuples, and takes at most `share` from the shared queue.
    pub fn feed(&mut self, cx: &mut Context, share: usize, allowance: usize) -> bool {
        self.work.flow.adjust();
        cx.router.inbox_mut(self.child.component).set_window(self.lane, self.work.flow.window());
        if !self.child.is_ready() || self.child.is_retiring || self.work.ticks.has_turn() {
            return false;
        }
        if let Some(until_acked) = self.work.isolation.as_ref().map(Isolation::until_acked) {
            if !self.has_settled(cx, until_acked) {
                return false;
            }
            let owner = self.work.isolation.take().and_then(|mut over| over.take_owner());
            cx.release(self.child.component, owner);
        }
        if allowance == 0 || !self.choose_batch(cx) {
            return false;
        }
        let inbox = cx.router.inbox(self.child.component);
        let (batch, own) = (self.work.batch, Some(self.lane));
        let hint = |lane| inbox.queue(batch, lane).and_then(|it| it.front()).map(|span| span.hint);
        let allowed = |hint: BisectHint| BisectHint { group: hint.group.min(allowance), ..hint };
        let lane = match (hint(own), hint(None)) {
            (Some(Some(hint)), _) => return self.retry_in_isolation(cx, own, allowed(hint)),
            (_, Some(Some(hint))) => return self.retry_in_isolation(cx, None, allowed(hint)),
            (Some(_), Some(_)) => own.filter(|_| !self.work.takes_shared_next),
            (Some(_), None) => own,
            (None, _) => None,
        };
        let Some(queue) = inbox.queue(batch, lane) else { return false };
        let most = if lane.is_none() { share.min(queue.len()) } else { queue.len() }.min(allowance);
        let room = self.work.flow.frame(self.work.in_flight.unread(), most);
        let tuples = self.room_for_origins(cx, queue, room.tuples.min(most));
        let Some(spans) = self.take(cx, lane, Load { tuples, ..room }) else { return false };
        self.send(cx, spans);
        let work = &mut self.work;
        work.takes_shared_next = lane.is_some();
        let covered = work.liveness.heartbeat().0.max(work.in_flight.read());
        if work.in_flight.sent() - covered >= work.flow.window() as u64 / 2 {
            self.heartbeat(cx);
        }
        true
    }

    pub fn tick_and_heartbeat(&mut self, cx: &mut Context) {
        if !self.child.is_ready() {
            return;
        }
        if let Some(period) = self.tick {
            // Go by `read`, because `handled` stays behind while a partial batch waits.
            if cx.permits.is_suspended(self.child.component) {
                self.work.ticks.cancel();
            } else if self.work.ticks.is_due(cx, period, self.work.in_flight.read()) {
                if cx.tallies.is_in_use() && !self.work.all_handled() {
                    self.work.ticks.await_turn();
                    self.flush(cx);
                } else {
                    self.send_tick(cx);
                }
            }
        }
        if self.is_classic() {
            let (covered, sent_at) = self.work.liveness.heartbeat();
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
        let work = &mut self.work;
        if self.child.is_ready()
            && !work.all_handled()
            && work.liveness.take_flush(work.in_flight.sent())
        {
            self.child.send(cx, ChildCommand::Flush);
            self.heartbeat(cx);
        }
    }

    /// Sends final ticks, now that it has had all its input. Returns whether it has nothing more to
    /// emit or ack.
    pub fn finish(&mut self, cx: &mut Context, records_open: bool) -> bool {
        if !self.child.is_ready() {
            return self.child.is_closing_or_closed();
        }
        self.work.ticks.finish();
        self.flush(cx);
        self.drop_void(cx);
        let keeps = self.work.in_flight.held() > 0;
        let keeps_for_good =
            keeps && self.child.clock_reached(cx, self.work.liveness.active_at() + LATE_ACK_GRACE);
        if let Some(period) = self.tick {
            if !self.work.ticks.is_past_last(self.work.handled) {
                return false;
            }
            let worth_repeating = keeps && (records_open || !keeps_for_good);
            let repeat_at = self.work.ticks.repeat_at(period);
            if repeat_at.is_none_or(|at| worth_repeating && self.child.clock_reached(cx, at)) {
                self.work.ticks.note_final(self.child.clock(cx));
                self.send_tick(cx);
            }
        }
        self.work.all_handled() && self.work.pending_failure.is_none() && (!keeps || keeps_for_good)
    }

    /// Turns to the oldest batch that has tuples for it, and returns whether it may take any now.
    ///
    /// It has tuples of one batch at a time, so that none that it emits can belong to two.
    fn choose_batch(&mut self, cx: &mut Context) -> bool {
        let inbox = cx.router.inbox(self.child.component);
        let Some(oldest) = inbox.oldest_for(self.lane) else { return false };
        if oldest != self.work.batch {
            self.flush(cx);
            if !self.work.all_handled() || self.work.pending_failure.is_some() {
                return false;
            }
            self.drop_void(cx);
            // If it keeps tuples, it may need more of their batch before it can ack them.
            if self.work.in_flight.is_empty() {
                self.work.batch = oldest;
            }
        }
        true
    }

    /// Stops waiting for the tuples of a batch's failed attempts that it keeps. If it has ticks it may
    /// still let go of them by itself, and until then it could join them with suspects.
    pub(super) fn drop_void(&mut self, cx: &mut Context) {
        if self.work.batch.is_some()
            && self.work.all_handled()
            && cx.ledger.has_voids()
            && (self.tick.is_none() || self.keeps_for_good(cx))
        {
            let work = &mut self.work;
            let void = work.in_flight.ids_where(0..work.handled, cx.ledger.void_test());
            cx.release(self.child.component, work.confiscate(void));
        }
    }

    /// Sends a group of suspects, once the task has no other tuple that could cause a failure.
    fn retry_in_isolation(
        &mut self,
        cx: &mut Context,
        lane: Option<usize>,
        hint: BisectHint,
    ) -> bool {
        if !self.has_settled(cx, hint.until_acked) {
            return false;
        }
        let first = self.work.in_flight.sent();
        let Some(spans) = self.take(cx, lane, Load { tuples: hint.group, bytes: 1 << 20 }) else {
            return false;
        };
        let adopts =
            hint.group == 1 && cx.tallies.unanchored_emitters.contains(&self.child.component);
        let owner = spans.first().map(|span| span.tags()[0]).filter(|_| adopts);
        owner.iter().for_each(|owner| cx.ledger.hold(owner.tree, Copies::RUNNING));
        self.send(cx, spans);
        let ids = first..self.work.in_flight.sent();
        self.work.isolation = Some(Isolation::new(ids, hint.until_acked, owner));
        self.flush(cx);
        true
    }

    fn has_settled(&mut self, cx: &mut Context, until_acked: bool) -> bool {
        self.flush(cx);
        self.work.all_handled()
            && (!until_acked || self.work.in_flight.is_empty() || self.keeps_for_good(cx))
    }

    /// Whether it has had the time to ack what it keeps.
    fn keeps_for_good(&self, cx: &mut Context) -> bool {
        let grace = self.tick.map_or(LATE_ACK_GRACE, |period| LATE_ACK_GRACE.max(period * 3));
        self.child.clock_reached(cx, self.work.liveness.active_at() + grace)
    }

    /// Takes what one frame can carry from a queue, if anything fits. In a batch the tuples of failed
    /// attempts are dropped.
    fn take(&self, cx: &mut Context, lane: Option<usize>, room: Load) -> Option<Vec<Span>> {
        let (id, batch) = (self.child.component, self.work.batch);
        let spans = cx.router.inbox_mut(id).queue_mut(batch, lane).pop_alike(room);
        if spans.is_empty() || !batch.is_some() {
            return Some(spans).filter(|spans| !spans.is_empty());
        }
        let live = spans.into_iter().filter_map(|span| {
            let (live, void) = span.without_void(&cx.ledger);
            cx.release(id, void);
            live
        });
        Some(live.collect())
    }

    fn send(&mut self, cx: &mut Context, spans: Vec<Span>) {
        self.start_clocks(cx);
        let origins = self.origins(cx, &spans);
        let Some(delivery) = self.work.in_flight.send(spans) else { return };
        self.work.stopwatch.given += delivery.ids.end - delivery.ids.start;
        self.work.flow.sent(cx.now);
        self.work.liveness.note_activity(self.child.clock(cx));
        self.work.ticks.note_input();
        let command = match origins {
            _ if cx.plan.component(self.child.component).state.is_some() => {
                ChildCommand::Turns(delivery)
            }
            Some(origins) => ChildCommand::Carrying(delivery, origins),
            None => ChildCommand::Tuples(delivery),
        };
        self.child.send(cx, command);
    }

    fn send_tick(&mut self, cx: &mut Context) {
        self.start_clocks(cx);
        let work = &mut self.work;
        let has_tuples = !work.in_flight.is_empty() || !work.all_handled();
        let id = work.in_flight.send_tick();
        work.ticks.note_sent(id, cx.tallies.is_in_use().then_some(has_tuples));
        self.child.send(cx, ChildCommand::Tick(id));
        self.heartbeat(cx);
    }

    /// Starts the timeouts of an idle task, so that they count from when it is given work.
    pub(super) fn start_clocks(&mut self, cx: &Context) {
        if !self.work.has_unread() {
            self.child.last_seen_at = self.child.clock(cx);
            self.work.liveness.note_work(self.child.last_seen_at);
        }
    }

    /// Asks a classic bolt to say when it has got this far.
    fn heartbeat(&mut self, cx: &mut Context) {
        if self.is_classic() && self.work.liveness.heartbeat().0 < self.work.in_flight.sent() {
            self.send_heartbeat(cx);
        }
    }

    fn send_heartbeat(&mut self, cx: &mut Context) {
        self.work.liveness.note_heartbeat(self.work.in_flight.sent(), self.child.clock(cx));
        self.child.send(cx, ChildCommand::Heartbeat);
    }
}
