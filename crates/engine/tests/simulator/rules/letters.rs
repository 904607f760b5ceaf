//! What may become a dead letter, and when.

use std::collections::BTreeMap;

use super::sequential::Run;
use super::{Rule, Verdict};
use crate::scenario::{Flaw, Scenario};
use crate::tuple::Identity;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Letter {
    /// With none, a record of the spout was given up. Otherwise it was a tuple for this node.
    pub receiver: Option<usize>,
    pub tuple: Identity,
    pub attempts: u32,
}

#[derive(Debug, Default)]
pub struct Letters {
    pub written: Vec<Letter>,
    /// How often the tuples of each account have really failed, alone or with others.
    failures: BTreeMap<(u64, u64), u32>,
}

impl Letters {
    pub fn note_failure(&mut self, tuple: Identity) {
        *self.failures.entry(tuple.account()).or_default() += 1;
    }

    pub fn write(&mut self, scenario: &Scenario, letter: Letter, verdict: &mut Verdict) {
        self.written.push(letter);
        let Letter { receiver, tuple, attempts } = letter;
        if receiver.is_none() && scenario.undecodable.contains(&tuple.record) {
            return;
        }
        let flaws = Run::of(scenario, receiver, tuple).flaws;
        let failures = self.failures.get(&tuple.account()).copied().unwrap_or(0);
        let how = || format!("{letter:?} was written; its tuples have failed {failures} times");
        if flaws.is_empty() {
            return verdict.broke(Rule::OnlyBadIsGivenUp, how);
        }
        let most = scenario.attempts.unwrap_or(u32::MAX);
        let least = if flaws.iter().any(|(.., flaw)| *flaw == Flaw::Reject) { 1 } else { most };
        let is_right = (least..=most.min(failures)).contains(&attempts);
        verdict.require(is_right, Rule::AttemptsAreCounted, how);
    }

    pub fn has(&self, receiver: Option<usize>, tuple: Identity) -> bool {
        self.written.iter().any(|letter| letter.tuple == tuple && letter.receiver == receiver)
    }

    /// Each record that was given up, with its letter's count of attempts.
    pub fn records(&self) -> BTreeMap<u64, u32> {
        let of_records = self.written.iter().filter(|letter| letter.receiver.is_none());
        of_records.map(|letter| (letter.tuple.record, letter.attempts)).collect()
    }
}
