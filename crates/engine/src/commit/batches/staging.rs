//! All the stages of one batch, and which bucket a tuple joins.

use std::collections::BTreeMap;

use polybolt_core::plan::{Grouping, Kind, Plan, SinkKind};
use polybolt_core::value::{self, Tuples};
use polybolt_core::{ComponentId, Sender, SpillId, StreamId};
use twox_hash::XxHash3_64;

use super::layout::shards_of;
use super::stage::{Row, Stage};
use crate::context::Context;
use crate::dataflow::{BatchId, Order, Span, Tag, Target};
use crate::keys::key_group;

/// Names a stage of its batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StageId {
    /// What an aggregator, a state or a sink is to get.
    Input(ComponentId),
    /// What an aggregator or a state has emitted for one subscriber.
    Results { from: ComponentId, stream: StreamId, to: ComponentId, direct: Option<u64> },
}

impl StageId {
    pub fn target(self, plan: &Plan) -> Option<Target> {
        let Self::Results { from, stream, to, direct } = self else { return None };
        Some(Target { sender: first_sender(plan, from, stream), to, direct })
    }
}

#[derive(Debug)]
pub struct Staging {
    batch: BatchId,
    stages: BTreeMap<StageId, Stage>,
}

impl Staging {
    pub fn new(batch: BatchId) -> Self {
        Self { batch, stages: BTreeMap::new() }
    }

    pub fn get(&self, id: StageId) -> Option<&Stage> {
        self.stages.get(&id)
    }

    pub fn stage(&mut self, id: StageId) -> &mut Stage {
        let file = SpillId(self.batch.number() << 24 | self.stages.len() as u64);
        self.stages.entry(id).or_insert_with(|| Stage::new(file))
    }

    pub fn iter(&self) -> impl Iterator<Item = (StageId, &Stage)> {
        self.stages.iter().map(|(&id, stage)| (id, stage))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (StageId, &mut Stage)> {
        self.stages.iter_mut().map(|(&id, stage)| (id, stage))
    }

    /// Stages tuples that have arrived for a stateful bolt or a sink.
    pub fn add_input(&mut self, cx: &Context, to: ComponentId, span: &Span) {
        let receiver = cx.plan.component(to);
        let from = (span.sender.component, span.sender.stream);
        let input = receiver.inputs.iter().position(|it| (it.from, it.stream) == from).unwrap_or(0);
        let (inbox, shards) = (cx.router.inbox(to), shards_of(&cx.plan, to));
        let is_bolt = receiver.process().is_some() || receiver.state.is_some();
        let grouping = receiver.inputs.get(input).map(|input| &input.grouping).filter(|_| is_bolt);
        let is_sorted =
            receiver.keeps_order || !matches!(receiver.kind, Kind::Sink(SinkKind::Kafka));
        let (stage, mut scratch) = (self.stage(StageId::Input(to)), Vec::new());
        for (tuple, tag) in span.iter() {
            let mut hash = |fields| value::key_hash(tuple, fields, &mut scratch);
            // A replay has the same orders, so it gives each task the same tuples.
            let draw = || XxHash3_64::oneshot(tuple) ^ tag.order().place();
            let bucket = match (grouping, shards) {
                (Some(Grouping::Fields(key)), Some(shards)) => {
                    key_group(hash(key), shards) as usize
                }
                _ if shards.is_some() || receiver.state.is_some() || inbox.lanes() == 1 => 0,
                (Some(Grouping::Fields(key)), _) => inbox.lane_of_key(hash(key)),
                (Some(Grouping::PartialKey(key)), _) => {
                    inbox.lanes_of_partial_key(hash(key))[(draw() % 2) as usize]
                }
                (Some(Grouping::Shuffle), _) => tag.order().place() as u32 as usize % inbox.lanes(),
                _ => span.lane.unwrap_or(0),
            };
            let mut row = row(cx, tuple, tag, input as u32, is_bolt);
            if !is_sorted {
                row.order = Order::NONE;
            }
            stage.add(bucket as u32, row);
        }
    }

    /// Stages what a stateful bolt has emitted for one subscriber.
    pub fn add_results(&mut self, cx: &Context, to: ComponentId, direct: Option<u64>, span: &Span) {
        let Sender { component: from, stream, .. } = span.sender;
        let stage = self.stage(StageId::Results { from, stream, to, direct });
        span.iter().for_each(|(tuple, tag)| stage.add(0, row(cx, tuple, tag, 0, true)));
    }

    /// Stages a dead letter. It is dropped if `attempt` becomes void.
    pub fn add_letter(&mut self, sink: ComponentId, order: Order, attempt: u64, letter: &[u8]) {
        let row = Row { order, attempt, input: 0, stamp: None, tuple: letter, origin: &[] };
        self.stage(StageId::Input(sink)).add(0, row);
    }

    pub fn discard(self, cx: &mut Context) {
        self.stages.into_values().for_each(|stage| stage.discard(cx));
    }
}

#[inline]
fn row<'a>(cx: &'a Context, tuple: &'a [u8], tag: Tag, input: u32, is_for_bolt: bool) -> Row<'a> {
    let stamp = cx.ledger.stamp(tag.tree).filter(|_| is_for_bolt);
    let origin = cx.ledger.origin(tag.tree).filter(|_| is_for_bolt).map_or(&[][..], |it| it);
    Row { order: tag.order(), attempt: cx.ledger.attempt(tag.tree), input, stamp, tuple, origin }
}

/// Rows that were read for one receiver, gathered by their input.
#[derive(Debug, Default)]
pub struct Pieces(Vec<(u32, Tuples, Vec<Tag>)>);

impl Pieces {
    #[inline]
    pub fn push(&mut self, row: Row<'_>, tag: Tag) {
        let (_, tuples, tags) = match self.0.last_mut() {
            Some(last) if last.0 == row.input => last,
            _ => self.0.push_mut((row.input, Tuples::default(), Vec::new())),
        };
        tuples.push(row.tuple);
        tags.push(tag);
    }

    pub fn tags_mut(&mut self) -> impl Iterator<Item = &mut Tag> {
        self.0.iter_mut().flat_map(|(.., tags)| tags)
    }

    pub fn into_spans(self, plan: &Plan, to: ComponentId, batch: BatchId) -> Vec<Span> {
        let span = |(input, tuples, tags): (u32, Tuples, Vec<Tag>)| {
            Span::new(sender_of(plan, to, input), batch, tuples.into(), tags.into())
        };
        self.0.into_iter().map(span).collect()
    }
}

/// The sender of one input's rows.
pub fn sender_of(plan: &Plan, to: ComponentId, input: u32) -> Sender {
    let component = plan.component(to);
    match (&component.kind, component.inputs.get(input as usize)) {
        (Kind::DeadLetters(letters), _) => first_sender(plan, letters.spout, StreamId(0)),
        (_, input) => input.map_or(first_sender(plan, to, StreamId(0)), |it| {
            first_sender(plan, it.from, it.stream)
        }),
    }
}

/// It is always the first task, so that what is staged does not depend on `parallelism`.
fn first_sender(plan: &Plan, component: ComponentId, stream: StreamId) -> Sender {
    Sender { component, stream, task: plan.component(component).first_task }
}
