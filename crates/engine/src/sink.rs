//! Feeding a sink, and handling its acks and rejections.

use std::collections::VecDeque;

use polybolt_core::{Action, ComponentId, Delivery, Level, LogCategory, SinkEvent, TupleId};

use crate::context::{Context, Halt};
use crate::failure::{FailureCause, FailureKind};
use crate::in_flight::InFlight;
use crate::queue::{Load, Span};
use crate::tracker::Tree;

/// How much a sink may leave unanswered. Unlike a bolt's window it is fixed, because sinks are
/// faster with large groups.
const WINDOW: Load = Load { tuples: 65_536, bytes: 16 << 20 };
const DELIVERY: Load = Load { tuples: 8192, bytes: 1 << 20 };

#[derive(Debug)]
pub struct SinkState {
    id: ComponentId,
    in_flight: InFlight,
    /// The end id and the bytes of each delivery, from the oldest with an unanswered tuple.
    sizes: VecDeque<(TupleId, usize)>,
    bytes: usize,
    /// The sink has stopped for good, so shutdown need not wait for its answers.
    failed: bool,
}

impl SinkState {
    pub fn new(cx: &mut Context, id: ComponentId) -> Self {
        cx.router.inbox_mut(id).lanes[0].window = DELIVERY.tuples / 2;
        Self { id, in_flight: InFlight::default(), sizes: VecDeque::new(), bytes: 0, failed: false }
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
                let written: usize = ranges
                    .into_iter()
                    .map(|ids| self.in_flight.take(ids, |tree| cx.release(tree)))
                    .sum();
                // A batch's tuples count when it is committed.
                if cx.plan.exactly_once.is_none() {
                    cx.totals[self.id.0].acked += written as u64;
                }
                return written > 0;
            }
            SinkEvent::Rejected(id, error) => {
                let task = cx.plan.component(self.id).first_task;
                let trees = self.in_flight.take_trees(id..id + 1);
                cx.totals[self.id.0].failed += trees.len() as u64;
                cx.fail(
                    &trees,
                    FailureCause { at: self.id, task, error, kind: FailureKind::Reject },
                );
            }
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
        while !cx.suspended[self.id.0] {
            let spans = cx.router.inbox_mut(self.id).lanes[0].queue.pop_alike(self.room());
            let Some(delivery) = self.hand_over(spans) else { return };
            cx.actions.push(Action::Write(self.id, delivery));
        }
    }

    /// What the next delivery may hold.
    pub fn room(&mut self) -> Load {
        let oldest = self.in_flight.oldest();
        while let Some((_, size)) = self.sizes.pop_front_if(|(end, _)| *end <= oldest) {
            self.bytes -= size;
        }
        WINDOW.minus(Load { tuples: self.in_flight.held(), bytes: self.bytes }).min(DELIVERY)
    }

    /// Puts spans of one sender in flight, and returns the delivery for the caller to send.
    pub fn hand_over(&mut self, spans: Vec<Span>) -> Option<Delivery> {
        let delivery = self.in_flight.send(spans)?;
        let size = self.in_flight.unread().bytes;
        self.in_flight.advance(delivery.ids.end);
        self.sizes.push_back((delivery.ids.end, size));
        self.bytes += size;
        Some(delivery)
    }

    pub fn sent(&self) -> TupleId {
        self.in_flight.sent()
    }

    /// Whether it has answered for every id below `end`.
    pub fn has_answered(&self, end: TupleId) -> bool {
        self.in_flight.oldest() >= end
    }
}
