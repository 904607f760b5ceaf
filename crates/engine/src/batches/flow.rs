//! Moving each component from one batch to the next.

use std::collections::VecDeque;
use std::sync::Arc;

use polybolt_core::plan::{Kind, SinkKind};
use polybolt_core::{Action, ComponentId, SinkStep, TupleId, Txid};

use super::Batches;
use super::flight::Flight;
use super::specs::shards_of;
use super::stage::{Arrangement, Stage};
use super::step::Step;
use crate::bolt::BoltState;
use crate::component::ComponentState;
use crate::context::Context;
use crate::sink::SinkState;

/// A component's place in its batch.
#[derive(Debug, Default)]
pub struct Progress {
    /// An aggregator has been told to complete.
    completing: bool,
    /// For each task of a state: the shard that it is on, and whether that share has begun.
    shards: Vec<(u32, bool)>,
    /// For a sink: each batch with unanswered checks, and the end of their ids.
    checks: VecDeque<(Txid, TupleId)>,
}

impl Batches {
    /// Takes each component as far as it can go, upstream first.
    pub(super) fn flow(&mut self, cx: &mut Context, components: &mut [ComponentState]) -> bool {
        let (plan, mut moved) = (Arc::clone(&cx.plan), false);
        for ((id, spec), component) in plan.iter().zip(components) {
            let txid = cx.router.gate(id).txid;
            let finished = match (component, &spec.kind) {
                (ComponentState::Sink(sink), _) => {
                    self.stage_for_sink(cx, id, sink);
                    false
                }
                (ComponentState::Bolt(bolt), _) => match shards_of(&plan, id) {
                    Some(shards) => self.run_state(cx, id, bolt, shards),
                    None => self.run_bolt(cx, id, bolt),
                },
                (_, Kind::Source(settings)) if txid <= self.last_useful() => {
                    self.flight(txid).is_some_and(|flight| flight.send(cx, id, settings))
                }
                _ => false,
            };
            if finished {
                self.move_gate(cx, id, txid + 1);
                moved = true;
            }
        }
        self.spill(cx);
        moved
    }

    pub(super) fn move_gate(&mut self, cx: &mut Context, id: ComponentId, txid: Txid) {
        let gate = cx.router.gate_mut(id);
        (gate.txid, gate.shut) = (txid, true);
        self.progress[id.0].completing = false;
        self.progress[id.0].shards.clear();
    }

    /// Whether a sink has checked all tuples of the batches that `meant` picks.
    pub(super) fn has_checked(
        &self,
        id: ComponentId,
        sink: &SinkState,
        meant: impl Fn(Txid) -> bool,
    ) -> bool {
        let mut checks = self.progress[id.0].checks.iter();
        checks.all(|&(txid, end)| !meant(txid) || sink.has_answered(end))
    }

    /// Returns whether it has finished its batch.
    fn run_bolt(&mut self, cx: &mut Context, id: ComponentId, bolt: &mut BoltState) -> bool {
        let (txid, aggregates) = (cx.router.gate(id).txid, cx.aggregators.contains(&id));
        let sound = self.is_sound(txid);
        // A failed batch runs on in ordinary bolts, to show its other bad records.
        let wanted = sound || !aggregates && txid == self.last_useful();
        let flight = self.flights.iter().find(|flight| flight.batch.txid == txid);
        let Some(flight) = flight.filter(|_| wanted) else { return false };
        let lanes = 0..cx.router.inbox(id).lanes.len();
        if cx.router.gate(id).shut {
            if aggregates && !bolt.is_ready() {
                return false;
            }
            for lane in lanes.clone().filter(|_| aggregates) {
                bolt.begin(cx, lane, &flight.batch, None);
            }
            cx.router.open_gate(id);
        }
        if !inputs_have_finished(cx, id, txid) || !bolt.settle(cx) || !sound {
            return false;
        }
        if !aggregates || std::mem::replace(&mut self.progress[id.0].completing, true) {
            return true;
        }
        for lane in lanes {
            let tree = flight.register_share(cx, id, lane as u32);
            bolt.complete(cx, lane, tree);
        }
        false
    }

    /// Stages a state's tuples, and when its turn comes has each shard commit. Returns whether all have.
    fn run_state(
        &mut self,
        cx: &mut Context,
        id: ComponentId,
        bolt: &mut BoltState,
        shards: u32,
    ) -> bool {
        for index in 0..self.flights.len() {
            for (_, span) in cx.router.gate_mut(id).take(self.flights[index].batch.txid) {
                self.stage(index, id, Arrangement::Sharded(shards)).add(cx, &span);
                span.trees().iter().for_each(|&tree| cx.release(tree));
            }
        }
        let txid = cx.router.gate(id).txid;
        let its_turn = self.step == Step::States && self.is_sound(txid);
        let flight = self.flights.front_mut().filter(|it| its_turn && it.batch.txid == txid);
        let Some(flight) = flight else { return false };
        let (lanes, cursors) = (cx.router.inbox(id).lanes.len(), &mut self.progress[id.0].shards);
        if cx.router.gate(id).shut {
            if !bolt.is_ready() || !inputs_have_finished(cx, id, txid) {
                return false;
            }
            cx.router.open_gate(id);
            *cursors = (0..lanes as u32).map(|shard| (shard, false)).collect();
        }
        for (lane, (shard, begun)) in cursors.iter_mut().enumerate() {
            while *shard < shards && cx.router.inbox(id).lanes[lane].queue.is_empty() {
                if std::mem::take(begun) {
                    let tree = flight.register_share(cx, id, *shard);
                    bolt.complete(cx, lane, tree);
                    *shard += lanes as u32;
                } else if begin_share(cx, flight, id, bolt, lane, *shard) {
                    *begun = true;
                } else {
                    break;
                }
            }
        }
        cursors.iter().all(|&(shard, _)| shard >= shards) && bolt.settle(cx)
    }

    /// Stages what has come for a sink, as fast as the sink checks it.
    fn stage_for_sink(&mut self, cx: &mut Context, id: ComponentId, sink: &mut SinkState) {
        let kind = &cx.plan.component(id).kind;
        let checks = !matches!(kind, Kind::Sink(SinkKind::File));
        let arrangement = match kind {
            Kind::Sink(SinkKind::Kafka) => Arrangement::Unsorted,
            _ => Arrangement::Sorted,
        };
        self.progress[id.0].checks.retain(|&(_, end)| !sink.has_answered(end));
        for index in 0..self.flights.len() {
            let txid = self.flights[index].batch.txid;
            while cx.router.gate(id).has_waiting(txid) {
                let spans = cx.router.gate_mut(id).queue(txid, 0).pop_alike(sink.room());
                if spans.is_empty() {
                    return;
                }
                let stage = self.stage(index, id, arrangement);
                spans.iter().for_each(|span| stage.add(cx, span));
                if !checks {
                    spans.iter().flat_map(|span| span.trees()).for_each(|&tree| cx.release(tree));
                } else if let Some(delivery) = sink.hand_over(spans) {
                    self.progress[id.0].checks.push_back((txid, delivery.ids.end));
                    cx.actions.push(Action::Transact(id, SinkStep::Check(delivery)));
                }
            }
        }
    }

    pub(super) fn stage(&mut self, flight: usize, to: ComponentId, how: Arrangement) -> &mut Stage {
        self.flights[flight].stages.entry(to).or_insert_with(|| {
            self.last_file.0 += 1;
            Stage::new(to, how, self.last_file)
        })
    }

    /// Moves the largest stages to disk until the rest fit in memory.
    fn spill(&mut self, cx: &mut Context) {
        let mut stages: Vec<_> =
            self.flights.iter_mut().flat_map(|flight| flight.stages.values_mut()).collect();
        let mut held: usize = stages.iter().map(|stage| stage.held).sum();
        stages.sort_by_key(|stage| stage.held);
        while let Some(stage) = stages.pop().filter(|_| held > self.settings.staging_bytes) {
            held -= stage.held;
            stage.spill(cx);
        }
    }
}

fn inputs_have_finished(cx: &Context, id: ComponentId, txid: Txid) -> bool {
    cx.plan.component(id).inputs.iter().all(|input| cx.router.gate(input.from).txid > txid)
}

/// Queues a shard's share for its task, unless it must first come from disk.
fn begin_share(
    cx: &mut Context,
    flight: &mut Flight,
    id: ComponentId,
    bolt: &BoltState,
    lane: usize,
    shard: u32,
) -> bool {
    let stage = flight.stages.get_mut(&id);
    let Some(spans) = stage.map_or(Some(Vec::new()), |stage| stage.load(cx, shard)) else {
        return false;
    };
    bolt.begin(cx, lane, &flight.batch, Some(shard));
    let queue = &mut cx.router.inbox_mut(id).lanes[lane].queue;
    spans.into_iter().for_each(|span| queue.push(span));
    true
}
