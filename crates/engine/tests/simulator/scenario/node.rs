//! A spout, bolt or sink of a scenario, and what it computes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use polybolt_core::Txid;
use polybolt_core::plan::{Grouping, SinkKind};

use crate::ms;
use crate::tuple::{DERIVED, Identity, KEY_FIELD, mix};

/// What a state stores for each key.
pub type Totals = BTreeMap<u64, u64>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Spout,
    /// Emits and acks in its handler.
    Plain,
    /// The same in the classic dialect; like pystorm, it exits after a failure.
    Classic,
    /// Handles tuples in batches, and anchors each emit to the whole batch.
    Batching,
    /// Keeps tuples until a tick, and acks by hand.
    Keeping,
    /// Keeps a tuple until another of its key comes, or a tick, and anchors its emits to both.
    Joining,
    /// Acks at once, and emits with no anchor at each tick.
    Counting,
    Aggregator,
    /// With this many shards.
    State(u32),
    /// The host keeps its state. It emits each tuple's number within its key.
    Keyed,
    Sink(SinkKind),
}

/// What a node does each time that it gets a bad tuple.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    Fail,
    Reject,
    Crash,
    Hang,
}

#[derive(Debug, Clone)]
pub struct Node {
    pub role: Role,
    /// Earlier nodes, each at most once.
    pub inputs: Vec<(usize, Grouping)>,
    pub parallelism: usize,
    /// Its parallelism and concurrency are `auto`, with at most six tasks.
    pub auto: bool,
    /// Tuples a second.
    pub rate_limit: Option<usize>,
    pub tick: Option<Duration>,
    /// Emits for each input. A bolt with none is the one that takes the flood.
    pub fan_out: u64,
    pub per_tuple: Duration,
    pub per_tick: Duration,
    /// It is a sink with a key.
    pub has_key: bool,
    /// By record; or, for derived tuples, by `DERIVED` plus their key.
    pub flaws: BTreeMap<u64, Flaw>,
    /// While this lasts it fails everything.
    pub outage: Range<Duration>,
    pub outage_is_transient: bool,
}

impl Node {
    /// One task with a shuffled input.
    pub fn new(role: Role, from: usize) -> Self {
        Self {
            role,
            inputs: vec![(from, Grouping::Shuffle)],
            parallelism: 1,
            auto: false,
            rate_limit: None,
            tick: matches!(role, Role::Keeping | Role::Joining | Role::Counting).then_some(ms(200)),
            fan_out: 1,
            per_tuple: Duration::from_micros(20),
            per_tick: Duration::ZERO,
            has_key: false,
            flaws: BTreeMap::new(),
            outage: Duration::ZERO..Duration::ZERO,
            outage_is_transient: false,
        }
    }

    pub fn is_sink(&self) -> bool {
        matches!(self.role, Role::Sink(_))
    }

    pub fn is_stateful(&self) -> bool {
        matches!(self.role, Role::Aggregator | Role::State(_) | Role::Keyed)
    }

    pub fn is_drain(&self) -> bool {
        self.fan_out == 0
    }

    pub fn grouping_from(&self, from: usize) -> Option<&Grouping> {
        self.inputs.iter().find(|(input, _)| *input == from).map(|(_, grouping)| grouping)
    }

    /// The grouping that all its inputs have, if they agree.
    pub fn grouping(&self) -> Option<&Grouping> {
        let (_, first) = self.inputs.first()?;
        self.inputs.iter().all(|(_, grouping)| grouping == first).then_some(first)
    }

    pub fn flaw(&self, tuple: Identity) -> Option<Flaw> {
        let subject = if tuple.is_derived() { DERIVED + tuple.key } else { tuple.record };
        let flaw = *self.flaws.get(&subject)?;
        // The classic dialect cannot reject.
        Some(if flaw == Flaw::Reject && self.role == Role::Classic { Flaw::Fail } else { flaw })
    }

    /// An aggregator's results, which do not depend on how its tasks share the input: one for
    /// each key if no key is split, and otherwise one for each tuple.
    pub fn aggregate(&self, txid: Txid, share: &[Identity]) -> Vec<Identity> {
        let by_key = [Grouping::Global, Grouping::Fields(vec![KEY_FIELD])];
        if !self.grouping().is_some_and(|grouping| by_key.contains(grouping)) {
            return share.iter().map(|it| Identity::derived(txid, it.key, it.digest())).collect();
        }
        let mut sums = Totals::new();
        add(&mut sums, share);
        Self::report(txid, &sums, share)
    }

    /// A state's commit.
    pub fn update(totals: &mut Totals, share: &[Identity]) {
        add(totals, share);
    }

    /// A keyed bolt's call. The value has the number of the key's tuples, above the sum of their digests.
    pub fn count(value: &mut u64, tuple: Identity) -> Identity {
        *value += (1 << 48) + tuple.digest();
        Identity::derived(*value >> 48, tuple.key, 0)
    }

    /// The total of each key in the share.
    pub fn report(txid: Txid, totals: &Totals, share: &[Identity]) -> Vec<Identity> {
        let total = |it: &Identity| (it.key, totals.get(&it.key).copied().unwrap_or(0));
        let touched: Totals = share.iter().map(total).collect();
        touched.into_iter().map(|(key, sum)| Identity::derived(txid, key, mix(0, sum))).collect()
    }
}

fn add(totals: &mut Totals, share: &[Identity]) {
    for tuple in share {
        *totals.entry(tuple.key).or_default() += tuple.digest();
    }
}
