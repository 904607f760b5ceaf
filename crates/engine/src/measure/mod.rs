//! What the engine measures, and snapshots of it.
//!
//! Nothing changes between two steps. So each step begins by adding the time since the last to whatever was true then,
//! which gives exact shares of time and, from the lengths of queues, mean waits, at no cost for each tuple.

mod keys;
mod notes;

use std::time::Duration;

use polybolt_core::cut;

pub use self::keys::KeySample;
pub use self::notes::{LAST_WORDS, MAX_TEXT_BYTES, Notes};
use polybolt_core::{
    ComponentId, ComponentSnapshot, Detail, Phase, SinkSnapshot, Snapshot, SpoutSnapshot, Time,
    Whereabouts,
};

use crate::Engine;
use crate::context::Context;
use crate::ledger::Tree;
use crate::part::Part;
use crate::stalls::holder;

/// Finding a record means looking at every tuple, and a younger one has moved on before anyone reads where it was.
const WORTH_FINDING: Duration = Duration::from_secs(1);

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
    progress: Progress,
}

/// Since when something has had work and finished none.
#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    finished: u64,
    pub stuck_since: Option<Time>,
}

impl Progress {
    pub fn note(&mut self, now: Time, finished: u64, has_work: bool) {
        let moved = std::mem::replace(&mut self.finished, finished) != finished;
        self.stuck_since = has_work.then(|| self.stuck_since.filter(|_| !moved).unwrap_or(now));
    }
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
    pub fn elapse(&mut self, cx: &Context, parts: &mut [Part], until: Time) {
        let span = until - cx.now;
        let during = |condition: bool| if condition { span } else { Duration::ZERO };
        for (index, (part, clocks)) in parts.iter_mut().zip(&mut self.clocks).enumerate() {
            let (inbox, totals) = (cx.router.inbox(ComponentId(index)), &cx.totals[index]);
            let blocked = cx.router.room(ComponentId(index)).tuples == 0;
            let paused = cx.must_wait(ComponentId(index));
            let mut waiting = inbox.len();
            clocks.full += during(!inbox.has_room());
            clocks.blocked += during(blocked);
            let mut finished = totals.acked + totals.dead;
            let unfinished = match part {
                Part::Source(source) => {
                    clocks.capped += during(source.is_capped());
                    clocks.starved += during(!blocked && !paused && source.is_starved());
                    if paused { source.in_flight() } else { source.pending() }
                }
                Part::Spout(spout) => {
                    clocks.capped += during(spout.is_capped());
                    spout.in_flight()
                }
                Part::Bolt(bolt) => {
                    let work = bolt.elapse(cx, span);
                    (waiting, finished) = (waiting + work.waiting, work.executed);
                    work.unhandled
                }
                Part::Sink(sink) => {
                    clocks.occupied += during(sink.unanswered() > 0);
                    add_times(&mut clocks.write_time, span, sink.unanswered());
                    sink.unanswered()
                }
            };
            add_times(&mut clocks.queue_time, span, waiting);
            clocks.progress.note(cx.now, finished, unfinished + waiting > 0);
        }
    }
}

/// Adds `span` for each of `count` things.
pub fn add_times(total: &mut Duration, span: Duration, count: usize) {
    *total = total.saturating_add(span.saturating_mul(count.try_into().unwrap_or(u32::MAX)));
}

impl Engine {
    /// All that is measured, as of the last step. It looks at every unfinished record, so about one a second is right.
    pub fn snapshot(&mut self) -> Snapshot {
        self.meters.elapse(&self.cx, &mut self.parts, self.cx.now);
        self.totals();
        let phase = match self.started {
            _ if self.cx.halt.is_some() || !self.ending.is_running() => Phase::Ending,
            true => Phase::Running,
            false => Phase::Starting,
        };
        let mut snapshot = Snapshot {
            at: self.cx.now,
            began_at: self.meters.began_at,
            phase,
            role: self.hosts.role(),
            failure: self.cx.failure.as_ref().map(|why| cut(why, MAX_TEXT_BYTES)),
            components: self.cx.plan.iter().map(|(id, _)| self.component_snapshot(id)).collect(),
            ..Snapshot::default()
        };
        if let Some(batches) = &self.batches {
            batches.describe(&self.cx, &self.parts, &mut snapshot);
        }
        snapshot
    }

    fn component_snapshot(&self, id: ComponentId) -> ComponentSnapshot {
        let (cx, clocks) = (&self.cx, &self.meters.clocks[id.0]);
        let (inbox, notes) = (cx.router.inbox(id), &cx.notes[id.0]);
        let spout_detail = |spout: SpoutSnapshot| {
            let (capped, starved) = (clocks.capped, clocks.starved);
            Detail::Spout(Box::new(SpoutSnapshot {
                capped,
                starved,
                paused: cx.paused[id.0],
                ..spout
            }))
        };
        let find = |tree: Tree, received_at: Time| match cx.now - received_at {
            age if age < WORTH_FINDING => Whereabouts::Unknown,
            _ => holder(cx, &self.parts, tree),
        };
        let (detail, tasks) = match &self.parts[id.0] {
            Part::Source(source) => (spout_detail(source.snapshot(find)), Vec::new()),
            Part::Spout(spout) => (spout_detail(spout.snapshot(find)), spout.task_snapshots()),
            Part::Bolt(bolt) => (Detail::Bolt(bolt.snapshot(cx)), bolt.task_snapshots(cx)),
            Part::Sink(sink) => {
                let Clocks { occupied, write_time, .. } = *clocks;
                let unanswered = sink.unanswered();
                let (hop_lag, holds_back) = self.hosts.lag_after(id);
                let sink = SinkSnapshot { unanswered, occupied, write_time, hop_lag, holds_back };
                (Detail::Sink(sink), Vec::new())
            }
        };
        let inputs = cx.plan.component(id).inputs.iter();
        ComponentSnapshot {
            totals: cx.totals[id.0].clone(),
            inputs: inputs.map(|input| cx.router.carried(&cx.plan, input, id)).collect(),
            queued: inbox.len(),
            queued_bytes: inbox.bytes(),
            is_full: !inbox.has_room(),
            full: clocks.full,
            blocked: clocks.blocked,
            queue_time: clocks.queue_time,
            stuck_since: clocks.progress.stuck_since,
            errors: notes.errors.iter().cloned().collect(),
            outage: notes.outage.clone(),
            tasks,
            metrics: notes.metrics.clone(),
            detail,
        }
    }
}
