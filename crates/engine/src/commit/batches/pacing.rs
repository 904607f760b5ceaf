//! Which input waits for which: a stream for its table, and a partition that is ahead in event time for the slowest.

use std::collections::{BTreeMap, BTreeSet};

use polybolt_core::plan::{Kind, Operator, Plan, TableVersion};
use polybolt_core::{Action, AssignmentId, ComponentId, SourceCommand};

use super::inlets::{Inlet, Inlets};
use crate::context::Context;

type Spouts = BTreeSet<ComponentId>;

#[derive(Debug, Default)]
pub struct Pacing {
    /// By spout: those that must be read to their ends first.
    tables: BTreeMap<ComponentId, Spouts>,
    /// By spout: those that feed the same windows, timers or joins, itself included.
    peers: BTreeMap<ComponentId, Spouts>,
    /// Only keyed bolts with no `ttl` go by time, and so only while they have timers.
    may_be_timeless: bool,
    held: BTreeMap<ComponentId, Vec<AssignmentId>>,
}

impl Pacing {
    pub fn new(plan: &Plan) -> Self {
        let mut pacing = Self { may_be_timeless: true, ..Self::default() };
        for (bolt, state) in plan.states() {
            let inputs = &plan.component(bolt).inputs;
            let of_input = |index: usize| spouts_above(plan, inputs[index].from);
            let streams = match state.operator.table() {
                Some((table, _)) => of_input(1 - table),
                None => spouts_above(plan, bolt),
            };
            for table in state.operator.table().into_iter().flat_map(|(table, _)| of_input(table)) {
                // Two spouts that are each other's tables cannot both wait.
                for &stream in streams.iter().filter(|_| !streams.contains(&table)) {
                    if !pacing.awaits(table, stream) {
                        pacing.tables.entry(stream).or_default().insert(table);
                    }
                }
            }
            let goes_by_time = match (&state.operator, state.operator.table()) {
                (Operator::Total { ttl, .. }, _) => ttl.is_some(),
                (_, table) => table.is_none_or(|(_, version)| version == TableVersion::AsOf),
            };
            pacing.may_be_timeless &= !goes_by_time
                || matches!(state.operator, Operator::Keyed { by_time: false, ttl: None });
            for &spout in streams.iter().filter(|_| goes_by_time) {
                pacing.peers.entry(spout).or_default().extend(&streams);
            }
        }
        pacing
    }

    /// Ends the wait for each table that `is_loaded`.
    pub fn review_tables(&mut self, is_loaded: impl Fn(ComponentId) -> bool) -> bool {
        let before = self.tables.len();
        self.tables.retain(|_, tables| !tables.iter().all(|&table| is_loaded(table)));
        self.tables.len() < before
    }

    pub fn waits_for_table(&self, spout: ComponentId) -> bool {
        self.tables.contains_key(&spout)
    }

    /// Tells the sources which of their partitions are to wait. `has_open` says whether anything waits for the watermark.
    pub fn review_leads(&mut self, cx: &mut Context, inlets: &mut Inlets, has_open: bool) {
        let reached = |inlet: &Inlet| inlet.clock.highest.unwrap_or(i64::MIN);
        let is_read =
            |spout: &&ComponentId| !cx.permits.must_wait(**spout) && !self.waits_for_table(**spout);
        let slowest_of = |&spout| {
            Some((spout, inlets.of(spout).filter(|it| it.has_unread()).map(reached).min()?))
        };
        let slowest: BTreeMap<_, _> =
            self.peers.keys().filter(is_read).filter_map(slowest_of).collect();
        for (&spout, peers) in &self.peers {
            let slowest = peers
                .iter()
                .filter_map(|peer| slowest.get(peer))
                .min()
                .copied()
                .filter(|_| has_open || !self.may_be_timeless)
                .unwrap_or(i64::MAX);
            let ahead = inlets
                .of_mut(spout)
                .filter_map(|(id, inlet)| inlet.lead.review(slowest).then_some(id));
            let (ahead, held) = (ahead.collect::<Vec<_>>(), self.held.entry(spout).or_default());
            if *held != ahead {
                held.clone_from(&ahead);
                cx.actions.push(Action::Source(spout, SourceCommand::Hold(ahead)));
            }
        }
    }

    pub fn holds_any(&self) -> bool {
        self.held.values().any(|held| !held.is_empty())
    }

    pub fn has_peers(&self, spout: ComponentId) -> bool {
        self.peers.contains_key(&spout)
    }

    fn awaits(&self, spout: ComponentId, table: ComponentId) -> bool {
        self.tables
            .get(&spout)
            .is_some_and(|tables| tables.iter().any(|&it| it == table || self.awaits(it, table)))
    }
}

pub fn spouts_above(plan: &Plan, component: ComponentId) -> Spouts {
    let is_source = |id: &ComponentId| matches!(plan.component(*id).kind, Kind::Source(_));
    plan.upstream_of([component]).into_iter().filter(is_source).collect()
}
