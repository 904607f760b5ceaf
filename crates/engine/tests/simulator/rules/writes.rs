//! At least once: what sinks and hops are written, and how far offsets may be committed.

use std::collections::{BTreeMap, BTreeSet};

use super::order::KeyOrder;
use super::sequential::Run;
use super::{End, Letters, Rule, Verdict};
use crate::scenario::Scenario;
use crate::tuple::{Identity, Place, Tuple};

#[derive(Debug, Default)]
pub struct Writes {
    /// All that is durable, in order.
    pub log: Vec<(End, Tuple)>,
    /// How often each was written, and where in the log it last was.
    seen: BTreeMap<(End, Identity), (usize, usize)>,
    order: KeyOrder,
}

impl Writes {
    /// Returns whether it is new.
    pub fn write(
        &mut self,
        scenario: &Scenario,
        end: End,
        tuple: Tuple,
        verdict: &mut Verdict,
    ) -> bool {
        if let Err(how) = self.order.admit(scenario, end, tuple) {
            verdict.broke(Rule::KeyOrder, || how);
        }
        let (times, last) = self.seen.entry((end, tuple.id)).or_default();
        (*times, *last) = (*times + 1, self.log.len());
        self.log.push((end, tuple));
        *times == 1
    }

    /// How many writes were of a tuple that was there already.
    pub fn repeats(&self) -> usize {
        self.log.len() - self.seen.len()
    }

    /// A commit passes this record of the spout, or of the hop to `receiver`.
    pub fn check_finished(
        &self,
        scenario: &Scenario,
        letters: &Letters,
        (receiver, tuple): (Option<usize>, Identity),
        verdict: &mut Verdict,
    ) {
        let is_skipped = receiver.is_none() && scenario.skipped.contains(&tuple.record);
        if is_skipped || letters.has(receiver, tuple) {
            return;
        }
        let mut run = Run::of(scenario, receiver, tuple);
        // A row that records share is given up by itself.
        for (node, row, _) in run
            .flaws
            .extract_if(.., |it| scenario.nodes[it.0].is_sink() && letters.has(Some(it.0), it.1))
        {
            run.arrivals.entry(End::Node(node)).or_default().retain(|&due| due != row);
        }
        let is_good = run.flaws.is_empty() && !scenario.undecodable.contains(&tuple.record);
        verdict.require(is_good, Rule::CommitsOnlyFinished, || {
            format!("a commit passed {tuple:?}, which is bad and has no letter")
        });
        for (end, mut due) in run.arrivals {
            due.sort_unstable();
            for copies in due.chunk_by(Identity::eq) {
                let times = self.seen.get(&(end, copies[0])).map_or(0, |(times, _)| *times);
                verdict.require(times >= copies.len(), Rule::CommitsOnlyFinished, || {
                    format!("a commit passed {tuple:?}, and {end:?} has {times} of {copies:?}")
                });
            }
        }
    }

    pub fn check_end(&self, scenario: &Scenario, letters: &Letters, verdict: &mut Verdict) {
        let possible = all_arrivals(scenario);
        if let Some((end, tuple)) = self.seen.keys().find(|it| !possible.contains(it)) {
            verdict.broke(Rule::NothingForeign, || format!("{end:?} was written {tuple:?}"));
        }
        // A replay repeats all that follows, so the last writes are in order. That speaks of whole
        // records and of tuples that have a place of their own: no other is sure to be repeated.
        let dead: BTreeSet<_> = letters.written.iter().map(|letter| letter.tuple.record).collect();
        let mut order = KeyOrder::default();
        for (at, &(end, tuple)) in self.log.iter().enumerate() {
            if self.seen[&(end, tuple.id)].1 == at
                && tuple.place == Place::Own
                && !dead.contains(&tuple.id.record)
                && let Err(how) = order.admit(scenario, end, Tuple { epoch: 0, ..tuple })
            {
                verdict.broke(Rule::LastWriteWins, || format!("in the end {how}"));
            }
        }
    }
}

/// What the sequential run gives in every stage, if no tuple is bad.
fn all_arrivals(scenario: &Scenario) -> BTreeSet<(End, Identity)> {
    let read = (0..scenario.records).filter(|record| !scenario.skipped.contains(record));
    let mut ahead: Vec<_> = read.map(|record| (None, scenario.tuple_of(record))).collect();
    let mut found = BTreeSet::new();
    while let Some((receiver, tuple)) = ahead.pop() {
        for (end, tuples) in Run::of(scenario, receiver, tuple).arrivals {
            for tuple in tuples {
                if let (true, End::Hop(to)) = (found.insert((end, tuple)), end) {
                    ahead.push((Some(to), tuple));
                }
            }
        }
    }
    found
}
