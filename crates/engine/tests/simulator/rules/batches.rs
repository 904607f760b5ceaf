//! Exactly once: what the journal and the stores are told of each batch, and what must come of it.

use std::collections::{BTreeMap, BTreeSet};

use polybolt_core::{Batch, JournalEntry, Txid};

use super::order::KeyOrder;
use super::sequential::Run;
use super::{End, Letter, Rule, Verdict};
use crate::scenario::{Role, Scenario, Totals};
use crate::tuple::{Identity, Place, Tuple};

/// A sink or a state, and the shard. A sink has one.
pub type Store = (usize, u32);

#[derive(Debug, Default)]
pub struct Batches {
    /// What each store has committed.
    pub shares: BTreeMap<Store, BTreeMap<Txid, Vec<Tuple>>>,
    /// The states of the sequential run.
    totals: BTreeMap<usize, Totals>,
    order: KeyOrder,
}

impl Batches {
    /// A batch is journalled: again if there is an `earlier` entry, and otherwise after `last`.
    pub fn check_entry(
        scenario: &Scenario,
        entry: &JournalEntry,
        earlier: Option<&JournalEntry>,
        last: &Batch,
        verdict: &mut Verdict,
    ) {
        let batch = &entry.batch;
        let records: u64 = entry.ranges.iter().map(|range| range.records).sum();
        let Some(earlier) = earlier else {
            let follows = batch.txid == last.txid + 1
                && batch.time_ms >= last.time_ms
                && batch.watermark_ms >= last.watermark_ms;
            let holds = follows && records <= scenario.batch_size as u64;
            return verdict
                .require(holds, Rule::BatchesInTurn, || format!("{entry:?} follows {last:?}"));
        };
        let agrees = is_replay(&earlier.batch, batch)
            && earlier.batch.attempt <= batch.attempt
            && earlier.ranges == entry.ranges
            && earlier.exclusions.iter().all(|it| entry.exclusions.contains(it))
            && earlier.tuple_exclusions.iter().all(|it| entry.tuple_exclusions.contains(it));
        verdict.require(agrees, Rule::ReplaysAgree, || format!("{entry:?} replaces {earlier:?}"));
    }

    /// A store is told to commit a batch that is not finished. Returns whether that takes effect.
    pub fn commit(
        &mut self,
        store: Store,
        batch: &Batch,
        share: &[Tuple],
        journalled: Option<&JournalEntry>,
        verdict: &mut Verdict,
    ) -> bool {
        let (txid, shares) = (batch.txid, self.shares.entry(store).or_default());
        let in_turn = journalled.is_some_and(|entry| is_replay(&entry.batch, batch));
        verdict.require(in_turn, Rule::BatchesInTurn, || {
            format!("{store:?} commits {batch:?}, and the journal's next is {journalled:?}")
        });
        let written = shares.range(..txid).rfind(|(_, share)| !share.is_empty());
        let (told, written) = (batch.last_written, written.map_or(0, |(txid, _)| *txid));
        verdict.require(told == written, Rule::LastWritten, || {
            format!("{store:?} is told {told} in batch {txid}, and last got tuples in {written}")
        });
        let Some(first) = shares.get(&txid) else {
            shares.insert(txid, share.to_vec());
            return true;
        };
        let (mut before, mut now) = (identities(first), identities(share));
        // Where a tuple of several anchors stands depends on which tuples met in a bolt.
        if first.iter().chain(share).any(|it| it.place != Place::Own || it.id.is_derived()) {
            before.sort_unstable();
            now.sort_unstable();
        }
        verdict.require(before == now, Rule::ReplaysAgree, || {
            format!("{store:?} got {share:?} in batch {txid}, and before that {first:?}")
        });
        false
    }

    /// The batch of these records is committed everywhere, with these letters.
    pub fn finish(
        &mut self,
        scenario: &Scenario,
        txid: Txid,
        records: &[u64],
        letters: &[Letter],
        verdict: &mut Verdict,
    ) {
        let mut run = Run::new(scenario);
        let mut dead = BTreeSet::new();
        for letter in letters {
            let Letter { receiver, tuple, .. } = *letter;
            match receiver {
                Some(node) => drop(run.withheld.insert((node, tuple), 0)),
                None => verdict.require(
                    dead.insert(tuple.record) && records.contains(&tuple.record),
                    Rule::LettersOnce,
                    || format!("batch {txid} has {letter:?} twice, or without its record"),
                ),
            }
        }
        let is_kept = |it: &u64| !dead.contains(it) && !scenario.skipped.contains(it);
        let kept: Vec<_> = records.iter().copied().filter(is_kept).collect();
        run.batch(txid, &kept, &mut self.totals);
        let torn = kept.iter().find(|record| scenario.undecodable.contains(record));
        verdict.require(run.flaws.is_empty() && torn.is_none(), Rule::CommitsOnlyFinished, || {
            format!("batch {txid} has no letter for {:?}", (run.flaws.first(), torn))
        });
        for (&(node, tuple), &times) in &run.withheld {
            let written =
                letters.iter().filter(|it| (it.receiver, it.tuple) == (Some(node), tuple));
            verdict.require(written.count() <= times, Rule::LettersOnce, || {
                format!("batch {txid} has over {times} letters of {tuple:?} for node {node}")
            });
        }
        for node in 0..scenario.nodes.len() {
            let due = run.arrivals.remove(&End::Node(node)).unwrap_or_default();
            self.check_store(scenario, txid, node, due, verdict);
        }
    }

    /// The state topic has these values for a keyed bolt, once a batch is finished.
    pub fn check_state(&self, node: usize, stored: &Totals, verdict: &mut Verdict) {
        let due = self.totals.get(&node);
        verdict.require(due == Some(stored), Rule::ExactResults, || {
            format!("the state of bolt{node} is {stored:?}, and not {due:?}")
        });
    }

    fn check_store(
        &mut self,
        scenario: &Scenario,
        txid: Txid,
        node: usize,
        due: Vec<Identity>,
        verdict: &mut Verdict,
    ) {
        let shards = match scenario.nodes[node].role {
            Role::State(shards) => shards,
            Role::Sink(_) => 1,
            _ => return,
        };
        let mut surplus: BTreeMap<Identity, isize> = BTreeMap::new();
        due.into_iter().for_each(|tuple| *surplus.entry(tuple).or_default() -= 1);
        for shard in 0..shards {
            let share = self.shares.get(&(node, shard)).and_then(|shares| shares.get(&txid));
            verdict.require(share.is_some(), Rule::BatchesInTurn, || {
                format!("batch {txid} is finished before {:?} has committed", (node, shard))
            });
            for &tuple in share.into_iter().flatten() {
                *surplus.entry(tuple.id).or_default() += 1;
                if scenario.nodes[node].is_sink()
                    && let Err(how) = self.order.admit(scenario, End::Node(node), tuple)
                {
                    verdict.broke(Rule::KeyOrder, || how);
                }
            }
        }
        surplus.retain(|_, count| *count != 0);
        verdict.require(surplus.is_empty(), Rule::ExactResults, || {
            let some: Vec<_> = surplus.iter().take(8).collect();
            format!("batch {txid} gave {} too many or too few of {some:?}", scenario.name(node))
        });
    }
}

fn is_replay(first: &Batch, again: &Batch) -> bool {
    *again == Batch { attempt: again.attempt, last_written: again.last_written, ..first.clone() }
}

fn identities(share: &[Tuple]) -> Vec<Identity> {
    share.iter().map(|tuple| tuple.id).collect()
}
