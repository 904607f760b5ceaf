//! Assembling a snapshot of the whole engine.

use std::time::Duration;

use polybolt_core::{
    BoltSnapshot, ComponentId, ComponentSnapshot, Detail, Phase, RecordStatus, SinkSnapshot,
    Snapshot, SpoutSnapshot, Time, cut,
};

use super::{Clocks, MAX_TEXT_BYTES};
use crate::Engine;
use crate::component::ComponentState;
use crate::dataflow::Tree;
use crate::stalls::locate;

/// Locating a record scans every tuple. A younger record is not worth it: it will have moved on
/// before anyone looks.
const MIN_AGE_TO_LOCATE: Duration = Duration::from_secs(1);

impl Engine {
    /// Every measurement, as of the last step. It scans all unfinished records, so call it about
    /// once a second.
    pub fn snapshot(&mut self) -> Snapshot {
        self.meters.elapse(&self.cx, &mut self.components, &self.committer, self.cx.now);
        self.totals();
        let phase = match self.started {
            _ if self.cx.halt.is_some() || !self.shutdown.is_running() => Phase::Ending,
            true => Phase::Running,
            false => Phase::Starting,
        };
        Snapshot {
            at: self.cx.now,
            began_at: self.meters.began_at,
            phase,
            role: self.ownership.role(),
            failure: self.cx.failure.as_ref().map(|why| cut(why, MAX_TEXT_BYTES)),
            components: self.cx.plan.iter().map(|(id, _)| self.component_snapshot(id)).collect(),
            restoring: self.committer.restoring(),
            committed_txid: self.committer.committed_txid(),
        }
    }

    fn component_snapshot(&self, id: ComponentId) -> ComponentSnapshot {
        let cx = &self.cx;
        let clocks = &self.meters.clocks[id.0];
        let inbox = cx.router.inbox(id);
        let reports = &cx.reports[id.0];
        let spout_detail = |spout: SpoutSnapshot| {
            let capped = clocks.capped;
            let starved = clocks.starved;
            Detail::Spout(Box::new(SpoutSnapshot {
                capped,
                starved,
                paused: cx.permits.is_paused(id),
                ..spout
            }))
        };
        let find = |tree: Tree, received_at: Time| match cx.now - received_at {
            age if age < MIN_AGE_TO_LOCATE => RecordStatus::Unknown,
            _ => locate(cx, &self.components, tree),
        };
        let (detail, tasks) = match &self.components[id.0] {
            ComponentState::Source(source) => {
                let of_batch = || self.committer.hindrance(cx, &self.components)?.status;
                let records = source.records().snapshot(cx, |oldest| match &oldest.status {
                    Ok(tree) => find(*tree, oldest.received_at),
                    Err(RecordStatus::Unknown) => of_batch().unwrap_or(RecordStatus::Unknown),
                    Err(waiting) => waiting.clone(),
                });
                let breaker_open = records.breaker_open || self.committer.is_paused(id);
                (
                    spout_detail(SpoutSnapshot {
                        ended: source.has_ended(),
                        breaker_open,
                        ..records
                    }),
                    Vec::new(),
                )
            }
            ComponentState::Spout(spout) => {
                (spout_detail(spout.snapshot(find)), spout.task_snapshots())
            }
            ComponentState::Bolt(bolt) => {
                (Detail::Bolt(bolt.snapshot(cx)), bolt.task_snapshots(cx))
            }
            ComponentState::BuiltIn => (Detail::Bolt(BoltSnapshot::default()), Vec::new()),
            ComponentState::Sink(sink) => {
                let Clocks { occupied, write_time, .. } = *clocks;
                let unanswered = sink.unanswered();
                let (hop_lag, holds_back) = self.ownership.lag_after(id);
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
            stuck_since: clocks.stuck.stuck_since,
            errors: reports.errors.iter().cloned().collect(),
            outage: reports.outage.clone(),
            tasks,
            metrics: reports.metrics.clone(),
            detail,
            state: self.committer.state(cx, id),
        }
    }
}
