//! What the engine measures, and snapshots of it.
//!
//! Nothing changes between two steps. So each step begins by adding the time since the last one to
//! the conditions that held then. That gives exact shares of time, and mean waits from the lengths
//! of queues, at no cost per tuple.

mod keys;
mod reports;
mod snapshot;
mod time;

use std::time::Duration;

use polybolt_core::{ComponentId, Time};

pub use self::keys::KeySample;
pub use self::reports::{ComponentReports, LAST_WORDS, MAX_TEXT_BYTES};
pub use self::time::{StuckTimer, add_times};
use crate::commit::Committer;
use crate::component::ComponentState;
use crate::context::Context;

/// The clocks of one component.
#[derive(Debug, Clone, Default)]
struct Clocks {
    full: Duration,
    blocked: Duration,
    queue_time: Duration,
    capped: Duration,
    starved: Duration,
    occupied: Duration,
    write_time: Duration,
    stuck: StuckTimer,
}

#[derive(Debug)]
pub struct Meters {
    began_at: Time,
    clocks: Vec<Clocks>,
}

impl Meters {
    pub fn new(now: Time, components: usize) -> Self {
        Self { began_at: now, clocks: vec![Clocks::default(); components] }
    }

    /// Accounts for the time from the last step to `until`.
    pub fn elapse(
        &mut self,
        cx: &Context,
        components: &mut [ComponentState],
        committer: &Committer,
        until: Time,
    ) {
        let span = until - cx.now;
        let during = |condition: bool| if condition { span } else { Duration::ZERO };
        for (index, (component, clocks)) in components.iter_mut().zip(&mut self.clocks).enumerate()
        {
            let inbox = cx.router.inbox(ComponentId(index));
            let totals = &cx.totals[index];
            let blocked = cx.router.is_blocked(ComponentId(index));
            let paused = cx.permits.must_wait(ComponentId(index))
                || cx.permits.is_held_back(ComponentId(index));
            let mut waiting = inbox.len();
            clocks.full += during(!inbox.has_room());
            clocks.blocked += during(blocked);
            let mut finished = totals.acked + totals.dead;
            let unfinished = match component {
                ComponentState::Source(source) => {
                    let records = source.records();
                    let is_capped = records.is_capped(cx) || committer.is_full(cx);
                    let has_none = !records.has_unsent() && !source.has_ended();
                    clocks.capped += during(is_capped);
                    clocks.starved += during(has_none && !blocked && !paused && !is_capped);
                    if paused { records.in_flight(cx) } else { records.pending() }
                }
                ComponentState::Spout(spout) => {
                    clocks.capped += during(spout.is_capped());
                    spout.in_flight()
                }
                ComponentState::Bolt(bolt) => {
                    let work = bolt.elapse(cx, span);
                    waiting += work.waiting;
                    finished = work.executed;
                    work.unhandled
                }
                ComponentState::BuiltIn => 0,
                ComponentState::Sink(sink) => {
                    clocks.occupied += during(sink.unanswered() > 0);
                    add_times(&mut clocks.write_time, span, sink.unanswered());
                    sink.unanswered()
                }
            };
            add_times(&mut clocks.queue_time, span, waiting);
            clocks.stuck.note(cx.now, finished, unfinished + waiting > 0);
        }
    }
}
