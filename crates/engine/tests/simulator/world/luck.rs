//! Keeps bad luck from using up a record's last attempt, so that every dead letter is of a bad one.

use std::collections::{BTreeMap, BTreeSet};

use crate::scenario::Scenario;
use crate::tuple::{Place, Tuple};

#[derive(Debug, Default)]
pub struct Luck {
    /// The attempts that bad luck may have cost each account.
    spent: BTreeMap<(u64, u64), u32>,
    late: BTreeSet<(u64, u64)>,
    pub has_flooded: bool,
}

impl Luck {
    /// Whether all of these can afford a failure. If so, it is booked.
    pub fn affords(&mut self, scenario: &Scenario, tuples: &[Tuple]) -> bool {
        let accounts: BTreeSet<_> = tuples.iter().map(|tuple| tuple.id.account()).collect();
        let spare = scenario.attempts.map_or(u32::MAX, |attempts| attempts - 1);
        let affords = accounts.iter().all(|it| self.spent.get(it).copied().unwrap_or(0) < spare);
        for account in accounts.into_iter().filter(|_| affords) {
            *self.spent.entry(account).or_default() += 1;
        }
        affords
    }

    /// A record that reaches `hold_timeout` twice gives up its place, so each is late only once.
    pub fn may_be_late(&mut self, scenario: &Scenario, tuple: Tuple) -> bool {
        tuple.place == Place::Own
            && self.late.insert(tuple.id.account())
            && self.affords(scenario, &[tuple])
    }
}
