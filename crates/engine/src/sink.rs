//! Feeding a sink, and handling its acks and rejections.

use std::collections::VecDeque;

use polybolt_core::{Action, ComponentId, Delivery, Level, LogCategory, SinkEvent, TupleId};

use crate::context::{Context, Halt};
use crate::dataflow::{BatchId, InFlight, Load, Span, Target, Tree};
use crate::failure::{FailureCause, FailureKind};
use crate::input::{Rejection, withhold_trials};

/// How much a sink may leave unanswered. Unlike a bolt's window it is fixed, because sinks are
/// faster with large groups.
const WINDOW: Load = Load { tuples: 65_536, bytes: 16 << 20 };
const DELIVERY: Load = Load { tuples: 8192, bytes: 1 << 20 };

#[derive(Debug)]
pub struct SinkState {
    id: ComponentId,
    in_flight: InFlight,
    /// Each span with the end of its ids, from the oldest with an unanswered tuple.
    sent: VecDeque<(TupleId, Span)>,
    bytes: usize,
    /// The sink has stopped for good, so shutdown need not wait for its answers.
    failed: bool,
}

impl SinkState {
    pub fn new(cx: &mut Context, id: ComponentId) -> Self {
        cx.router.inbox_mut(id).set_window(0, DELIVERY.tuples / 2);
        Self { id, in_flight: InFlight::default(), sent: VecDeque::new(), bytes: 0, failed: false }
    }

    pub fn is_idle(&self, cx: &Context) -> bool {
        self.failed || (self.in_flight.is_empty() && cx.router.inbox(self.id).is_empty())
    }

    pub fn unanswered(&self) -> usize {
        self.in_flight.held()
    }

    pub fn trees(&self) -> impl Iterator<Item = Tree> {
        self.in_flight.trees()
    }

    /// Returns whether anything was written.
    pub fn handle(&mut self, cx: &mut Context, event: SinkEvent) -> bool {
        match event {
            SinkEvent::Durable(ranges) => {
                let take = |ids| self.in_flight.take(ids, |tree| cx.ledger.release_resting(tree));
                let written: usize = ranges.into_iter().map(take).sum();
                // A batch's tuples count when it is committed.
                if !cx.tallies.is_in_use() {
                    cx.totals[self.id.0].acked += written as u64;
                }
                return written > 0;
            }
            SinkEvent::Rejected(id, error) => self.rejected(cx, id, error),
            SinkEvent::Committed | SinkEvent::Aborted(_) | SinkEvent::Lag(_) => {}
            SinkEvent::Outage(why) => cx.log(Level::Warn, LogCategory::Outage, self.id, None, why),
            SinkEvent::Failed(why) => {
                self.failed = true;
                cx.fail_run(Halt::Abort, self.id, &why);
            }
        }
        false
    }

    pub fn feed(&mut self, cx: &mut Context) {
        while !cx.permits.is_suspended(self.id) {
            let room = self.room();
            let spans =
                cx.router.inbox_mut(self.id).queue_mut(BatchId::NONE, Some(0)).pop_alike(room);
            if spans.is_empty() {
                return;
            }
            let rows = spans.into_iter().filter_map(|span| withhold_trials(cx, self.id, span));
            let delivery = self.hand_over(rows.collect());
            cx.actions.extend(delivery.map(|delivery| Action::Write(self.id, delivery)));
        }
    }

    /// What the next delivery may hold.
    pub fn room(&mut self) -> Load {
        let oldest = self.in_flight.oldest();
        while let Some((_, span)) = self.sent.pop_front_if(|(end, _)| *end <= oldest) {
            self.bytes -= span.size();
        }
        WINDOW.minus(Load { tuples: self.in_flight.held(), bytes: self.bytes }).min(DELIVERY)
    }

    /// Puts spans of one sender in flight, and returns the delivery for the caller to send.
    pub fn hand_over(&mut self, spans: Vec<Span>) -> Option<Delivery> {
        let mut end = self.in_flight.sent();
        for span in &spans {
            end += span.len() as u64;
            self.bytes += span.size();
            self.sent.push_back((end, span.clone()));
        }
        let delivery = self.in_flight.send(spans)?;
        self.in_flight.advance(end);
        Some(delivery)
    }

    /// Whether it has answered for every id below `end`.
    pub fn has_answered(&self, end: TupleId) -> bool {
        self.in_flight.oldest() >= end
    }

    fn rejected(&mut self, cx: &mut Context, id: TupleId, error: String) {
        let Some(tag) = self.in_flight.tag(id) else { return };
        let Some((end, span)) = self.sent.get(self.sent.partition_point(|(end, _)| *end <= id))
        else {
            return;
        };
        self.in_flight.take(id..id + 1, |_| {});
        cx.totals[self.id.0].failed += 1;
        let (component, tree) = (cx.plan.component(self.id), tag.tree);
        let cause = FailureCause::new(self.id, component.first_task, error, FailureKind::Reject);
        if span.batch.is_some() && tree == Tree::UNTRACKED {
            if !cx.tallies.is_over(span.batch) {
                let why = format!(
                    "it refuses a tuple, and no record can be left out to cure that: {}",
                    cause.error
                );
                cx.fail_run(Halt::Abort, self.id, &why);
            }
        } else if span.batch.is_some() || !cx.ledger.is_join(tree) {
            cx.fail(&[tree], cause);
        } else {
            let tuple = span.slice.tuples.get(span.slice.range.end - (end - id) as usize);
            let target = Target { sender: span.sender, to: self.id, direct: None };
            cx.attribution.add(Rejection { target, tuple: tuple.to_vec(), tag, cause });
        }
    }
}
