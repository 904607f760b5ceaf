//! Taking a batch from depth to depth: plain bolts, then aggregators, then states, and then their
//! results in the place of records.

use std::collections::BTreeMap;
use std::sync::Arc;

use polybolt_core::value::Tuples;
use polybolt_core::{ComponentId, LastWritten, Level, LogCategory};

use super::cursor::Cursor;
use super::flight::{Flight, Phase, Run, letter_of};
use super::layout::is_stateful_bolt;
use super::passes::Passage;
use super::shares::{Material, Shares};
use super::staging::StageId;
use super::stateful::Stateful;
use crate::backoff::pause_before;
use crate::component::ComponentState;
use crate::context::{Context, Halt};
use crate::dataflow::{BatchId, BisectHint, BisectHints, Tally};
use crate::input::{PIECE, Page, Results, Supply, settings_upstream, tuple_hash};
use crate::state::Table;

/// What a batch needs of the run in order to move.
#[derive(Debug)]
pub struct Levels<'a> {
    pub components: &'a mut [ComponentState],
    pub stateful: &'a mut BTreeMap<ComponentId, Stateful>,
    pub last_written: &'a LastWritten,
    pub table: Option<&'a mut Table>,
    pub supply: Supply,
}

impl Levels<'_> {
    /// Takes a batch one step on, and returns whether it moved. `ahead` is how far the batch before it
    /// has come, as [`reach`] gives it, unless it is the oldest.
    pub fn advance(&mut self, cx: &mut Context, flight: &mut Flight, ahead: Option<u32>) -> bool {
        if let Phase::Running(_) = flight.phase {
            return self.feed_results(cx, flight)
                || self.has_run(cx, flight) && self.end_run(cx, flight);
        }
        let may_run = match flight.phase {
            Phase::Aggregating(_) => ahead.is_none_or(|ahead| ahead > flight.depth),
            _ => ahead.is_none() && flight.is_journalled(),
        };
        let mut moved = may_run && self.pass(cx, flight);
        let (Phase::Aggregating(all) | Phase::Storing(all)) = &mut flight.phase else {
            return false;
        };
        let (batch, exclusions) = (&flight.batch, &flight.cut.tuple_exclusions[..]);
        let mut material = Material {
            batch,
            staging: &mut flight.staging,
            exclusions,
            last_written: self.last_written,
        };
        for shares in all.iter_mut().filter(|it| may_run || it.is_under_way()) {
            if let (ComponentState::Bolt(bolt), Some(stateful)) =
                (&mut self.components[shares.bolt.0], self.stateful.get(&shares.bolt))
            {
                moved |= shares.advance(cx, bolt, stateful, &mut material);
            }
        }
        if !all.iter().all(Shares::is_done) || !flight.passages.iter().all(Passage::is_done) {
            return moved;
        }
        if let Phase::Storing(all) = &flight.phase {
            flight
                .written
                .extend(all.iter().flat_map(|it| it.written().map(|shard| (it.bolt, shard))));
        } else if let states @ [_, ..] = &self.at_depth(flight.depth, true)[..] {
            flight.phase = Phase::Storing(self.shares(cx, flight, states));
            flight.seal(flight.depth);
            return true;
        }
        flight.depth += 1;
        begin_run(cx, flight, self.stateful, 0);
        true
    }

    /// Takes a batch further through the bolts whose state the host keeps.
    fn pass(&mut self, cx: &mut Context, flight: &mut Flight) -> bool {
        let (mut passages, mut moved) = (std::mem::take(&mut flight.passages), false);
        for passage in &mut passages {
            if let (Some(stateful), Some(table)) =
                (self.stateful.get_mut(&passage.bolt), &mut self.table)
            {
                moved |= passage.advance(cx, flight, stateful, table, self.supply);
            }
        }
        flight.passages = passages;
        moved
    }

    /// The aggregators, or the states, of one depth.
    fn at_depth(&self, depth: u32, states: bool) -> Vec<ComponentId> {
        let all = self.stateful.iter().filter(|(_, it)| {
            it.depth == depth && it.hosted.is_none() && it.shards.is_some() == states
        });
        all.map(|(&id, _)| id).collect()
    }

    fn shares(&self, cx: &Context, flight: &Flight, bolts: &[ComponentId]) -> Vec<Shares> {
        let count =
            |bolt| self.stateful[&bolt].shards.unwrap_or(cx.router.inbox(bolt).lanes() as u32);
        bolts.iter().map(|&bolt| Shares::new(bolt, flight.id, count(bolt))).collect()
    }

    /// Gives each buffer that has sent all its results some more. Returns whether it gave any.
    fn feed_results(&mut self, cx: &mut Context, flight: &mut Flight) -> bool {
        let Phase::Running(Run { results, unmatched, starts_at, .. }) = &mut flight.phase else {
            return false;
        };
        let (plan, now, mut moved) = (Arc::clone(&cx.plan), cx.now, false);
        results.retain(|(_, cursor)| !cursor.is_at_end());
        for (id, cursor) in results.iter_mut() {
            let Some(target) = id.target(&plan).filter(|_| cx.due(*starts_at)) else { continue };
            let stateful = self.stateful.get_mut(&target.sender.component);
            let Some(stateful) = stateful.filter(|it| !it.results.has_unsent()) else { continue };
            let (mut tuples, mut carried) = (Tuples::default(), Tuples::default());
            let (mut orders, mut stamps, mut letters) = (Vec::new(), Vec::new(), Vec::new());
            let receiver = &plan.component(target.to).name;
            let is_stateful = is_stateful_bolt(cx, target.to);
            moved |= cursor.read(cx, flight.staging.stage(*id), flight.id, PIECE, |row| {
                // A stateful bolt's own exclusions are applied as it is sent its share.
                let hash = (!unmatched.is_empty() && !is_stateful)
                    .then(|| tuple_hash(&plan, target.sender, row.tuple));
                if let Some(at) = unmatched
                    .iter()
                    .position(|it| Some(it.hash) == hash && it.receiver == *receiver)
                {
                    return letters.push((
                        row.order,
                        letter_of(&plan, now, target, row, &unmatched.swap_remove(at)),
                    ));
                }
                tuples.push(row.tuple);
                carried.push(row.origin);
                orders.push(row.order);
                stamps.extend(row.stamp);
            });
            for (order, letter) in letters {
                let Some(sink) = stateful.letter_sink(cx) else { break };
                flight.staging.add_letter(sink, order, cx.ledger.next_attempt(), &letter);
            }
            if orders.is_empty() {
                continue;
            }
            cx.tallies.add_open(flight.id, orders.len());
            let results = Results { target, batch: flight.id, orders };
            stateful.results.add_results(Page::of_results(
                Arc::new(tuples),
                carried,
                stamps,
                results,
                now,
            ));
        }
        moved
    }

    /// Whether the plain bolts and the sinks' checks are done with this depth.
    fn has_run(&mut self, cx: &mut Context, flight: &Flight) -> bool {
        let Phase::Running(run) = &flight.phase else { return false };
        if flight.cut.is_open() || run.results.iter().any(|(_, cursor)| !cursor.is_at_end()) {
            return false;
        }
        settle(cx, self.components, flight.id)
            && cx.tallies.get(flight.id).is_some_and(|it| it.open == 0 && it.given_up.is_empty())
    }

    /// Goes on to the stateful bolts, unless the depth must be run again.
    fn end_run(&mut self, cx: &mut Context, flight: &mut Flight) -> bool {
        cx.ledger.unpin(flight.id);
        if flight.depth > 0 {
            self.stateful.values_mut().for_each(|it| it.results.drop_batch(cx, flight.id));
        }
        if cx.tallies.get(flight.id).is_some_and(Tally::needs_replay) {
            return cx.halt.is_none() && self.replay(cx, flight);
        }
        if self.stateful.values().any(|it| it.depth == flight.depth) {
            let hosted = self
                .stateful
                .iter()
                .filter(|(_, it)| it.depth == flight.depth && it.hosted.is_some());
            flight.passages = hosted.map(|(&bolt, _)| Passage::new(bolt)).collect();
            flight.phase =
                Phase::Aggregating(self.shares(cx, flight, &self.at_depth(flight.depth, false)));
        } else {
            flight.phase = Phase::Processed;
            if flight.has_stores_at_end(&cx.plan) {
                flight.seal(u32::MAX);
            }
        }
        true
    }

    /// Runs a depth again, because it is not known which of its unanchored tuples a failed attempt
    /// made. The bolts that emit such tuples get one tuple at a time, so that this time it is.
    fn replay(&mut self, cx: &mut Context, flight: &mut Flight) -> bool {
        let (Phase::Running(run), Some(tally)) = (&flight.phase, cx.tallies.get_mut(flight.id))
        else {
            return false;
        };
        let Some(cause) = tally.trouble.clone() else { return false };
        tally.voids.insert_range(run.first_attempt..cx.ledger.next_attempt());
        let (replays, txid) = (run.replays + 1, flight.batch.txid);
        let retry =
            settings_upstream(&cx.plan, cause.at).map(|(_, spec)| spec.retry).unwrap_or_default();
        if retry.attempts.is_some_and(|most| replays > most)
            && cx.now - flight.opened_at >= retry.breaker_timeout
        {
            let why = format!(
                "batch {txid} has failed {replays} times, and no record can be blamed, because tuples are emitted with no anchor: {}",
                cause.error
            );
            cx.fail_run(Halt::Drain, cause.at, &why);
            return true;
        }
        let wait = pause_before(replays);
        let text = format!(
            "batch {txid} is replayed in {}, because tuples were emitted with no anchor: {}",
            humantime::format_duration(wait),
            cause.error
        );
        cx.log(Level::Warn, LogCategory::Failure, cause.at, Some(cause.task), text);
        let mut hints = BisectHints::default();
        cx.tallies
            .unanchored_emitters
            .iter()
            .for_each(|&bolt| hints.tighten(bolt, BisectHint::ALONE));
        if flight.depth == 0 {
            for source in self.components.iter_mut().filter_map(ComponentState::as_source_mut) {
                source.records_mut().replay(cx, flight.id, cx.now + wait);
            }
        }
        begin_run(cx, flight, self.stateful, replays);
        cx.tallies.get_mut(flight.id).into_iter().for_each(|tally| tally.hints = hints.clone());
        true
    }
}

/// Asks the plain bolts to handle what they have of a batch, and returns whether all have.
pub fn settle(cx: &mut Context, components: &mut [ComponentState], batch: BatchId) -> bool {
    // Upstream first, so that a bolt is told not to wait only when no more is on its way.
    let mut settled = Vec::with_capacity(components.len());
    for (id, component) in (0..).map(ComponentId).zip(components) {
        let is_fed = cx.plan.component(id).inputs.iter().all(|input| settled[input.from.0]);
        settled.push(match component {
            ComponentState::Bolt(bolt) if !cx.router.is_stateful(id) => {
                is_fed && bolt.settle(cx, batch)
            }
            _ => true,
        });
    }
    !settled.contains(&false)
}

/// The depth up to which a batch has passed all aggregators.
pub fn reach(flight: &Flight) -> u32 {
    match flight.phase {
        Phase::Running(_) | Phase::Aggregating(_) => flight.depth,
        Phase::Storing(_) | Phase::Processed => flight.depth + 1,
    }
}

fn begin_run(
    cx: &mut Context,
    flight: &mut Flight,
    stateful: &BTreeMap<ComponentId, Stateful>,
    replays: u32,
) {
    let is_input = |id: StageId| matches!(id, StageId::Results { from, .. } if stateful.get(&from).is_some_and(|it| it.depth + 1 == flight.depth));
    let stages = flight.staging.iter().filter(|&(id, _)| is_input(id));
    let results = stages.map(|(id, stage)| (id, Cursor::open(Some(stage), 0))).collect();
    let unmatched = flight.cut.tuple_exclusions.clone();
    let starts_at = if replays > 0 { cx.now + pause_before(replays) } else { cx.now };
    let first_attempt = cx.ledger.next_attempt();
    flight.phase = Phase::Running(Run { first_attempt, results, unmatched, replays, starts_at });
    if let Some(tally) = cx.tallies.get_mut(flight.id) {
        (tally.trouble, tally.has_unanchored) = (None, false);
        (tally.is_sealed, tally.hints) = (flight.is_sealed(flight.depth), BisectHints::default());
    }
}
