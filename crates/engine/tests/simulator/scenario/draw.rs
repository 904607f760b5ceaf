//! A random scenario. Each kind of trouble is absent from many, so that the failing seeds of a rule
//! include a simple one.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use polybolt_core::plan::Ordered;
use polybolt_core::{ComponentId, ControlCommand};

use super::{
    Chances, FAULT_PERIOD, Fault, Flaw, Guarantee, Input, Node, Role, SPOUT, Scenario, draw_graph,
};
use crate::ms;
use crate::tuple::DERIVED;

impl Scenario {
    pub fn random(seed: u64, guarantee: Guarantee) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let most = pick(rng, &[10, 40, 100, 300]);
        let records = rng.u64(0..=most);
        let cluster = one_in(rng, 4) && guarantee == Guarantee::AtLeastOnce;
        let flood = one_in(rng, 150).then(|| rng.u64(0..=records));
        let mut scenario = Self {
            seed,
            nodes: draw_graph::draw(&mut rng.fork(), guarantee, cluster, flood.is_some()),
            hosts: pick(rng, &[1, 1, 2, 3]),
            cluster,
            input: pick(rng, &[Input::File, Input::Ending, Input::Ending, Input::Live]),
            partitions: rng.u64(1..=5),
            keys: pick(rng, &[None, Some(1), Some(3), Some(13), Some(50)]),
            arrival: pick(rng, &[ms(0), ms(0), ms(2000), FAULT_PERIOD]),
            skipped: some(rng, records, 40),
            undecodable: some(rng, records, 3),
            flood,
            ordered: pick(rng, &[Ordered::None, Ordered::AtSinks, Ordered::AtSinks, Ordered::Key]),
            carry: rng.bool(),
            attempts: pick(rng, &[None, Some(1), Some(2), Some(3), Some(5)]),
            breaker: pick(rng, &[3, 10, 100]),
            max_pending: pick(rng, &[5, 50, 100_000, 100_000]),
            max_lag: pick(rng, &[10, 1_000_000]),
            batch_size: pick(rng, &[3, 20, 50, 1000]),
            staging_bytes: pick(rng, &[1024, 4000, 1 << 20]),
            state_memory: pick(rng, &[0, 2000, 1 << 20]),
            chances: if rng.bool() { chances(&mut rng.fork()) } else { Chances::default() },
            ..Self::calm(guarantee, records, Vec::new())
        };
        scenario.settle();
        let parts = [Self::add_flaws, Self::add_outage, Self::add_faults, Self::add_steering];
        for (part, rarity) in parts.into_iter().zip([2, 5, 2, 3]) {
            let own = &mut rng.fork();
            if one_in(own, rarity) {
                part(&mut scenario, own);
            }
        }
        scenario
    }

    /// Makes the settings agree, as `check` would demand.
    fn settle(&mut self) {
        if self.ordered == Ordered::AtSinks && !self.leads_to_order(SPOUT) {
            self.ordered = Ordered::None;
        }
        if self.is_exactly_once() && self.input == Input::File {
            self.input = Input::Ending;
        } else if !self.is_exactly_once() && (self.cluster || self.hosts > 1) {
            self.input = Input::Live;
        }
        // Each attempt writes to the next hop again, so attempts multiply from stage to stage.
        let hopping =
            self.nodes.iter().filter(|it| it.inputs.iter().any(|(_, how)| self.hops(how)));
        if hopping.count() > 2 {
            self.attempts = self.attempts.min(Some(2));
        }
        // The only lasting pause is that of a run at `max_pending` that is not known to be bounded.
        let may_fill = self.max_pending <= self.records as usize || self.cluster;
        self.operator = self.input != Input::File && self.max_pending < 100_000 && may_fill;
    }

    fn add_flaws(&mut self, rng: &mut Rng) {
        let mut follows_state = vec![false; self.nodes.len()];
        let mut follows_sharing = follows_state.clone();
        for (index, node) in self.nodes.iter_mut().enumerate().skip(1) {
            follows_sharing[index] = matches!(node.role, Role::Batching | Role::Joining)
                || node.inputs.iter().any(|(from, _)| follows_sharing[*from]);
            let gets_derived = node.inputs.iter().any(|(from, _)| follows_state[*from]);
            follows_state[index] = gets_derived || node.is_stateful();
            let mut flaws = match node.role {
                _ if node.is_drain() => vec![],
                Role::State(_) => vec![],
                // The field `place` then differs in a replay, so that is another tuple.
                Role::Keyed if follows_sharing[index] => vec![],
                Role::Sink(_) => vec![Flaw::Reject],
                Role::Aggregator => vec![Flaw::Fail, Flaw::Fail, Flaw::Crash],
                _ => vec![Flaw::Fail, Flaw::Fail, Flaw::Reject, Flaw::Crash, Flaw::Hang],
            };
            if self.attempts.is_none() {
                flaws.retain(|&flaw| flaw == Flaw::Reject && node.role != Role::Classic);
            }
            for _ in 0..pick(rng, &[0, 1, 1, 2]) {
                let Some(&flaw) = rng.choice(&flaws) else { break };
                let is_slow = matches!(flaw, Flaw::Crash | Flaw::Hang);
                // A store may have committed before such an aggregator runs, and then it is too
                // late to leave a record out.
                let only_derived = gets_derived && node.is_stateful();
                if only_derived || gets_derived && rng.bool() {
                    let key = Self::key_field(self.keys, self.partitions, rng);
                    node.flaws.extend((!is_slow).then_some((DERIVED + key, flaw)));
                } else {
                    let bad = bad_records(rng, self.records, is_slow);
                    node.flaws.extend(bad.into_iter().map(|record| (record, flaw)));
                }
            }
        }
    }

    /// A value that the field `key` is likely to have.
    fn key_field(keys: Option<u64>, partitions: u64, rng: &mut Rng) -> u64 {
        keys.map_or(super::NO_KEY + rng.u64(..partitions), |keys| rng.u64(..keys))
    }

    /// It is over before `breaker_timeout`, so it must cost no attempt.
    fn add_outage(&mut self, rng: &mut Rng) {
        let can_say_so = |it: &&mut Node| !it.is_sink() && it.role != Role::Classic;
        let bolts: Vec<_> = self.nodes.iter_mut().skip(1).filter(can_say_so).collect();
        if let Some(bolt) = rng.choice(bolts) {
            let start = self.arrival.mul_f64(rng.f64() / 2.0);
            bolt.outage = start..start + FAULT_PERIOD.mul_f64(rng.f64() / 2.0);
            bolt.outage_is_transient = true;
        }
    }

    fn add_faults(&mut self, rng: &mut Rng) {
        let mut kinds = vec![(Fault::Crash, 10), (Fault::Stall, 4), (Fault::SinkOutage, 2)];
        kinds.extend([(Fault::Signal, 2), (Fault::HostKill, 2), (Fault::Takeover, 3)]);
        if self.is_exactly_once() {
            kinds.extend([(Fault::Abort, 3), (Fault::LostAnswer, 3)]);
        } else if self.input != Input::File {
            kinds.push((Fault::Rebalance, 6));
        }
        for (fault, most) in kinds {
            for _ in 0..if rng.bool() { rng.usize(1..=most) } else { 0 } {
                self.faults.push((self.busy_moment(rng), fault));
            }
        }
    }

    fn add_steering(&mut self, rng: &mut Rng) {
        for (index, bolt) in self.nodes.iter().enumerate().skip(1).filter(|it| !it.1.is_sink()) {
            for _ in 0..rng.usize(0..4) {
                let command = if draw_graph::may_scale(bolt) && rng.bool() {
                    ControlCommand::Scale(ComponentId(index), rng.u32(1..6))
                } else {
                    ControlCommand::Restart(ComponentId(index))
                };
                self.faults.push((self.busy_moment(rng), Fault::Command(command)));
            }
        }
        let at = self.busy_moment(rng);
        self.faults.extend([
            (at, Fault::Command(ControlCommand::Pause(None))),
            (at + ms(rng.u64(1..3000)), Fault::Command(ControlCommand::Resume(None))),
            (self.busy_moment(rng), Fault::Snapshot),
        ]);
        self.broken_replacements = if one_in(rng, 3) { at..at + ms(3000) } else { at..at };
    }

    fn busy_moment(&self, rng: &mut Rng) -> Duration {
        ms(rng.u64(0..self.arrival.as_millis().max(1200) as u64))
    }
}

fn chances(rng: &mut Rng) -> Chances {
    Chances {
        fail: pick(rng, &[0.0, 0.01, 0.05, 0.2, 0.5, 1.0]),
        hang: pick(rng, &[0.0, 0.0, 0.0, 0.01]),
        postpone: pick(rng, &[0.0, 0.0, 0.01, 0.1]),
        late: pick(rng, &[0.0, 0.0, 0.01, 0.1]),
        double_ack: pick(rng, &[0.0, 0.1]),
        mishap: pick(rng, &[0.0, 0.02, 0.2]),
    }
}

/// A few, a run, a share or all of the records. Only a few if each costs much time.
fn bad_records(rng: &mut Rng, records: u64, is_slow: bool) -> BTreeSet<u64> {
    let (start, share) = (rng.u64(0..=records), pick(rng, &[0.1, 0.1, 0.33, 0.33, 0.7, 1.0]));
    match if is_slow { 0 } else { rng.u8(..5) } {
        0 | 1 => (0..rng.usize(1..=2)).map(|_| rng.u64(0..=records)).collect(),
        2 => (start..records).take(pick(rng, &[5, 30, 300])).collect(),
        _ => (0..records).filter(|_| rng.f64() < share).collect(),
    }
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

pub fn one_in(rng: &mut Rng, times: u32) -> bool {
    rng.u32(..times) == 0
}

fn some(rng: &mut Rng, records: u64, most: usize) -> BTreeSet<u64> {
    let count = if one_in(rng, 4) { rng.usize(1..=most) } else { 0 };
    (0..count).map(|_| rng.u64(0..=records)).collect()
}
