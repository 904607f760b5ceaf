//! What a simulated bolt's handlers do, and what goes wrong in them.

use std::iter;
use std::time::Duration;

use fastrand::Rng;
use polybolt_core::plan::Ordered;
use polybolt_core::{Anchors, ChildMessage, Emit, ExitCause, Failure, StreamId, TupleId, push_id};

use super::child::{Child, Held, Outcome};
use super::luck::Luck;
use super::stores::Stores;
use crate::ms;
use crate::rules::{self, Letters, Rule, Tasks, Verdict};
use crate::scenario::{
    DIRECT_STREAM, FAULT_PERIOD, FLOOD_STREAM, Flaw, HOLD_TIMEOUT, Node, Role, Scenario,
};
use crate::tuple::{Identity, Place, Tuple};

/// So many emits of so many tuples of so many bytes.
const FLOOD: (usize, usize, usize) = (400, 64, 1000);

/// What a process can reach while it works.
pub struct Turn<'a> {
    pub scenario: &'a Scenario,
    pub now: Duration,
    pub rng: &'a mut Rng,
    pub luck: &'a mut Luck,
    pub stores: &'a mut Stores,
    pub letters: &'a mut Letters,
    pub tasks: &'a mut Tasks,
    pub verdict: &'a mut Verdict,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Trouble {
    Flaw(Flaw),
    Transient,
}

impl<'a> Turn<'a> {
    pub fn node(&self, child: &Child) -> &'a Node {
        &self.scenario.nodes[child.node]
    }

    fn happens(&mut self, chance: f64) -> bool {
        chance > 0.0 && self.now < FAULT_PERIOD && self.rng.f64() < chance
    }

    /// What is sure to go wrong in this call.
    pub(super) fn trouble(&self, child: &Child, tuples: &[Tuple]) -> Option<Trouble> {
        let node = self.node(child);
        match node.outage.contains(&self.now) {
            true if node.outage_is_transient => Some(Trouble::Transient),
            is_down if is_down || child.is_wedged => Some(Trouble::Flaw(Flaw::Fail)),
            _ => tuples.iter().find_map(|tuple| node.flaw(tuple.id)).map(Trouble::Flaw),
        }
    }

    pub(super) fn bad_luck(
        &mut self,
        chance: f64,
        flaw: Flaw,
        tuples: &[Tuple],
    ) -> Option<Trouble> {
        (self.happens(chance) && self.luck.affords(self.scenario, tuples))
            .then_some(Trouble::Flaw(flaw))
    }
}

impl Child {
    /// One call of a stateless bolt's handler.
    pub(super) fn handle(&mut self, group: &[Held], turn: &mut Turn) {
        let (node, chances) = (turn.node(self), turn.scenario.chances);
        if self.has_stopped() {
            return;
        }
        // The rate limit counts a kept tuple's call as made when it was taken.
        if !matches!(node.role, Role::Keeping | Role::Joining) {
            group.iter().for_each(|_| turn.tasks.call(turn.scenario, self.node, turn.verdict));
        }
        if node.is_drain() {
            return self.succeed(group, Outcome::Acked, turn);
        }
        let (ids, tuples): (Vec<_>, Vec<_>) = group.iter().copied().unzip();
        let trouble = (turn.trouble(self, &tuples))
            .or_else(|| turn.bad_luck(chances.fail, Flaw::Fail, &tuples))
            .or_else(|| turn.bad_luck(chances.hang, Flaw::Hang, &tuples));
        if let Some(trouble) = trouble {
            self.note(group, Outcome::Failed);
            self.suffer(trouble, &ids, None, &tuples, turn);
        } else if !self.is_classic && turn.happens(chances.postpone) {
            let wait = ms(turn.rng.u64(200..2000));
            self.note(group, Outcome::Postponed(wait));
            self.output.push(ChildMessage::Postpone(failure(&ids), wait));
        } else if let [held] = *group
            && turn.happens(chances.late)
            && turn.luck.may_be_late(turn.scenario, held.1)
        {
            turn.letters.note_failure(held.1.id);
            self.note(group, Outcome::Kept);
            self.late.push_back((turn.now + HOLD_TIMEOUT + ms(turn.rng.u64(10..1500)), held));
        } else {
            self.succeed(group, Outcome::Acked, turn);
        }
    }

    pub(super) fn succeed(&mut self, group: &[Held], outcome: Outcome, turn: &mut Turn) {
        let ids: Vec<_> = group.iter().map(|&(id, _)| id).collect();
        let node = turn.node(self);
        let is_batch = ids.len() > 2 || ids[0] + 1 == ids[ids.len() - 1];
        let shared = shared_place(turn.scenario, node, group);
        let keeps_own = is_batch && !group.iter().any(|it| it.1.id.is_derived());
        for &(_, tuple) in group.iter().filter(|_| node.role != Role::Counting) {
            let own = tuple.ordered_by().map_or(Place::Unknown, Place::With);
            let place = shared.map_or(tuple.place, |latest| if keeps_own { own } else { latest });
            self.fan_out(Tuple { place, ..tuple }, &ids, turn);
        }
        self.note(group, outcome);
        self.ack(&ids);
        if turn.happens(turn.scenario.chances.double_ack) {
            self.ack(&ids);
        }
    }

    pub(super) fn tick(&mut self, turn: &mut Turn) {
        if turn.node(self).role == Role::Counting {
            self.fan_out(Tuple::new(Identity::derived(0, 0, 0)), &[], turn);
        }
    }

    pub(super) fn gather_share(&mut self, held: Held, turn: &mut Turn) {
        let is_begun = self.begun.is_some();
        turn.verdict.require(is_begun, Rule::Conversations, || format!("{held:?} is in no share"));
        self.share.push(held.1);
        self.note(&[held], Outcome::Released);
        self.ack(&[held.0]);
    }

    /// The end of an aggregator's or a state's share.
    pub(super) fn complete(&mut self, id: TupleId, turn: &mut Turn) {
        let (batch, shard) = self.begun.take().expect("a share was completed and never begun");
        let (share, mishap) = (self.share.clone(), turn.scenario.chances.mishap);
        rules::check_share(turn.scenario, self.node, &share, turn.verdict);
        // A state's failure costs no record an attempt.
        let at_stake = if shard.is_some() { &[][..] } else { &share };
        let before =
            turn.trouble(self, &share).or_else(|| turn.bad_luck(mishap, Flaw::Fail, at_stake));
        if before.is_none() {
            let results = match shard {
                Some(shard) => {
                    turn.stores.commit_shard((self.node, shard), &batch, &share, turn.verdict)
                }
                None => {
                    let tuples: Vec<_> = share.iter().map(|tuple| tuple.id).collect();
                    turn.node(self).aggregate(batch.txid, &tuples)
                }
            };
            results.into_iter().for_each(|result| self.fan_out(Tuple::new(result), &[id], turn));
        }
        match before.or_else(|| turn.bad_luck(mishap, Flaw::Fail, at_stake)) {
            Some(trouble) => {
                self.outcomes.extend(share.iter().map(|&tuple| ((id, tuple), Outcome::Failed)));
                self.suffer(trouble, &[id], None, &share, turn);
            }
            None => self.ack(&[id]),
        }
    }

    pub(super) fn starts_flood(&mut self, held: Held, turn: &mut Turn) -> bool {
        let is_due = self.node == 1 && turn.scenario.flood == Some(held.1.id.record);
        if is_due && !std::mem::replace(&mut turn.luck.has_flooded, true) {
            self.flooding = Some((held, FLOOD.0));
        }
        self.flooding.is_some()
    }

    pub(super) fn flood(&mut self, turn: &mut Turn) {
        let Some((held, left)) = self.flooding.take() else { return };
        if left == 0 {
            return self.handle(&[held], turn);
        }
        let tuples = iter::repeat_n(held.1.encode_padded(FLOOD.2), FLOOD.1).collect();
        let anchors = Anchors::Single(vec![held.0; FLOOD.1]);
        let (stream, direct, wants_task_ids) = (FLOOD_STREAM, None, false);
        let emit = Emit { stream, tuples, anchors, direct, wants_task_ids };
        self.output.push(ChildMessage::Emit(emit));
        self.flooding = Some((held, left - 1));
    }

    pub(super) fn suffer(
        &mut self,
        trouble: Trouble,
        ids: &[TupleId],
        call: Option<usize>,
        tuples: &[Tuple],
        turn: &mut Turn,
    ) {
        tuples.iter().for_each(|tuple| turn.letters.note_failure(tuple.id));
        let failure = match trouble {
            Trouble::Flaw(Flaw::Crash) => return self.die(ExitCause::Signal("SIGSEGV")),
            Trouble::Flaw(Flaw::Hang) => return self.hang(),
            Trouble::Flaw(flaw) => Failure { reject: flaw == Flaw::Reject, ..failure(ids) },
            Trouble::Transient => Failure { transient: true, ..failure(ids) },
        };
        self.output.push(ChildMessage::Fail(Failure { call, ..failure }));
        self.exit = self.is_classic.then_some(ExitCause::Status(1));
    }

    fn fan_out(&mut self, tuple: Tuple, anchors: &[TupleId], turn: &mut Turn) {
        for index in 0..turn.node(self).fan_out {
            let bytes = Tuple { id: tuple.id.step(self.node, index), ..tuple }.encode();
            let chosen = self.direct_tasks.iter().map(|all| all[tuple.id.key as usize % all.len()]);
            for direct in iter::once(None).chain(chosen.map(|task| Some(task.0.into()))) {
                self.output.push(ChildMessage::Emit(Emit {
                    stream: direct.map_or(StreamId(0), |_| DIRECT_STREAM),
                    tuples: iter::once(&bytes).collect(),
                    anchors: match anchors {
                        [] => Anchors::None,
                        [only] => Anchors::Single(vec![*only]),
                        several => Anchors::Several(vec![several.to_vec()]),
                    },
                    direct,
                    wants_task_ids: false,
                }));
            }
        }
    }

    fn ack(&mut self, ids: &[TupleId]) {
        self.output.push(ChildMessage::Ack(failure(ids).ids));
    }

    fn note(&mut self, group: &[Held], outcome: Outcome) {
        self.outcomes.extend(group.iter().map(|&held| (held, outcome)));
    }
}

/// The place of what is anchored to the whole group, unless each emit keeps its input's.
fn shared_place(scenario: &Scenario, node: &Node, group: &[Held]) -> Option<Place> {
    let (_, first) = group[0];
    // A replay must give the same derived tuples, however they meet in a bolt.
    let may_share = matches!(node.role, Role::Batching | Role::Joining);
    if may_share && group.iter().any(|(_, tuple)| tuple.id.is_derived()) {
        return Some(Place::Unknown);
    }
    // Offsets say which anchor is the latest only within one reading of one partition.
    let reading = |tuple: Tuple| Some((scenario.partition_of(tuple.ordered_by()?), tuple.epoch));
    // A record that waits for its key takes its place only when it is sent.
    let is_by_offset = scenario.is_exactly_once() || scenario.ordered != Ordered::Key;
    let is_known =
        is_by_offset && !scenario.cluster && group.iter().all(|it| reading(it.1) == reading(first));
    let latest = group.iter().filter_map(|(_, tuple)| tuple.ordered_by()).max();
    (group.len() > 1).then(|| latest.filter(|_| is_known).map_or(Place::Unknown, Place::With))
}

fn failure(ids: &[TupleId]) -> Failure {
    let mut ranges = Vec::new();
    ids.iter().for_each(|&id| push_id(&mut ranges, id));
    let error = Some("it raised".to_owned());
    Failure { ids: ranges, error, reject: false, transient: false, call: None, continues: false }
}

/// Adds `next` to the message before it if an adapter would, and returns whether it has.
pub fn merge(next: &mut ChildMessage, before: &mut ChildMessage) -> bool {
    match (before, next) {
        (ChildMessage::Ack(before), ChildMessage::Ack(next)) => {
            next.drain(..).flatten().for_each(|id| push_id(before, id));
        }
        (ChildMessage::Emit(before), ChildMessage::Emit(next))
            if (before.stream, before.direct) == (next.stream, next.direct) =>
        {
            match (&mut before.anchors, &mut next.anchors) {
                (Anchors::Single(before), Anchors::Single(next)) => before.append(next),
                (Anchors::Several(before), Anchors::Several(next)) => before.append(next),
                _ => return false,
            }
            next.tuples.iter().for_each(|tuple| before.tuples.push(tuple));
        }
        _ => return false,
    }
    true
}
