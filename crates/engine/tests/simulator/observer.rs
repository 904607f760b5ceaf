//! Checks control commands, order, origins and rate limits from outside the engine.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use polybolt_core::plan::Grouping;
use polybolt_core::{ChildCommand, Delivery, Reply, RequestId, Snapshot};

use crate::oracle::{Oracle, Violation};
use crate::scenario::{Scenario, Style};
use crate::tuple::Tuple;

/// Processes are numbered as they start.
pub type Process = usize;

#[derive(Debug, Default)]
pub struct Observer {
    /// When each bolt was sent a tuple of which record.
    pub deliveries: Vec<(Duration, usize, u64)>,
    pub origins: usize,
    /// When a record was asked to be tried later, and for how long.
    pub postponed: Vec<(Duration, u64, Duration)>,
    /// When each bolt's handler ran, under this host.
    pub calls: BTreeMap<usize, Vec<Duration>>,
    pub replies: Vec<(Duration, Reply)>,
    pub unanswered: BTreeSet<RequestId>,
    /// One for each of the scenario's `snapshot_times`.
    pub snapshots: Vec<Snapshot>,
    pub started: usize,
    alive: BTreeSet<Process>,
    /// The process of a keyed bolt that was last sent a record.
    owners: BTreeMap<(usize, u64), Process>,
    /// The record that was last written for each key.
    table: BTreeMap<u64, u64>,
}

impl Observer {
    pub fn start(&mut self) -> Process {
        self.started += 1;
        self.alive.insert(self.started);
        self.started
    }

    pub fn end(&mut self, process: Process) {
        self.alive.remove(&process);
    }

    pub fn replace_host(&mut self) {
        self.alive.clear();
        self.calls.clear();
        self.unanswered.clear();
    }

    pub fn send(
        &mut self,
        scenario: &Scenario,
        now: Duration,
        bolt: usize,
        process: Process,
        command: &ChildCommand,
    ) -> Result<(), Violation> {
        let (delivery, origins) = match command {
            ChildCommand::Tuples(delivery) => (delivery, &[][..]),
            ChildCommand::Carrying(delivery, origins) => (delivery, &origins[..]),
            _ => return Ok(()),
        };
        let keyed =
            scenario.bolts[bolt].inputs.iter().all(|(_, how)| matches!(how, Grouping::Fields(_)));
        // A batch's emits have the origin of its first tuple.
        let own_origins = scenario.bolts.iter().all(|bolt| bolt.style != Style::Batching);
        for (index, Tuple { record, .. }) in delivery.tuples().map(Tuple::decode).enumerate() {
            self.deliveries.push((now, bolt, record));
            let before = self.owners.insert((bolt, record), process);
            if keyed && before.is_some_and(|other| other != process && self.alive.contains(&other))
            {
                return Err(Violation::KeyInTwoProcesses { record });
            }
            if let Some(Some(origin)) = origins.get(index) {
                self.origins += 1;
                if own_origins && Tuple::decode(origin).record != record {
                    return Err(Violation::WrongOrigin { record });
                }
            }
        }
        Ok(())
    }

    pub fn call(
        &mut self,
        scenario: &Scenario,
        now: Duration,
        bolt: usize,
    ) -> Result<(), Violation> {
        let calls = self.calls.entry(bolt).or_default();
        calls.push(now);
        let a_limit_ago =
            scenario.bolts[bolt].rate_limit.and_then(|limit| calls.iter().rev().nth(limit));
        match a_limit_ago {
            Some(&then) if now - then < Duration::from_secs(1) => Err(Violation::RateExceeded),
            _ => Ok(()),
        }
    }

    pub fn write(&mut self, scenario: &Scenario, delivery: &Delivery) {
        for Tuple { record, .. } in delivery.tuples().map(Tuple::decode) {
            if let Some(key) = scenario.key_of(record) {
                self.table.insert(key, record);
            }
        }
    }

    pub fn reply(&mut self, now: Duration, request: RequestId, reply: Reply) {
        let awaited = match reply {
            Reply::Tuples(_) => self.unanswered.contains(&request),
            Reply::Done(_) | Reply::Refused(_) => self.unanswered.remove(&request),
        };
        assert!(awaited, "{request:?} was answered after its end: {reply:?}");
        self.replies.push((now, reply));
    }

    /// Each key's last write must be its last change.
    pub fn check_table(&self, scenario: &Scenario, oracle: &Oracle) -> Result<(), Violation> {
        let delivered = |record: &u64| {
            !scenario.skipped.contains(record) && !scenario.undecodable.contains(record)
        };
        let changes = (0..scenario.records).filter(delivered);
        let last: BTreeMap<_, _> =
            changes.filter_map(|record| Some((scenario.key_of(record)?, record))).collect();
        let stale = |(key, record): &(u64, u64)| {
            !oracle.dead.contains_key(record) && self.table.get(key) != Some(record)
        };
        last.into_iter().find(stale).map_or(Ok(()), |(key, _)| Err(Violation::StaleRow { key }))
    }
}
