//! One simulation of batches, from a seed.
//!
//! `records` feeds `step`, which feeds the sinks `copies` and `table` and the state `totals`, perhaps by way of the aggregator `sum`.
//! What the state emits reaches the sink `news` by way of `after`, which may also read the spout.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use polybolt_core::plan::Grouping;
use polybolt_core::value::{self, write};

use crate::scenario::Style;

pub const KEYS: u64 = 13;

/// A record's number or a txid, a key, and an amount.
pub type Row = [u64; 3];

pub fn encode(row: Row) -> Vec<u8> {
    let mut bytes = Vec::new();
    write::list(&mut bytes, 3);
    row.into_iter().for_each(|number| write::uint(&mut bytes, number));
    bytes
}

pub fn decode(bytes: &[u8]) -> Row {
    let mut numbers = value::fields(bytes).map(|mut it| rmp::decode::read_int(&mut it).unwrap());
    [(); 3].map(|()| numbers.next().unwrap())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Crash,
    HostKill,
    Signal,
    /// Another host leads for a while, and does nothing.
    Replacement,
    /// The next transaction is aborted.
    Abort,
    /// The next commit takes effect, and its answer is lost.
    LostAnswer,
    /// The user restarts a bolt, or scales one.
    Restart,
    Scale,
}

#[derive(Debug, Clone)]
pub struct Scenario {
    pub seed: u64,
    pub records: u64,
    pub partitions: u64,
    /// The records are written evenly over this time.
    pub arrival: Duration,
    /// The input ends no sooner.
    pub lasts: Duration,
    pub batch_size: usize,
    pub staging_bytes: usize,
    pub style: Style,
    pub grouping: Grouping,
    pub parallelism: usize,
    pub fan_out: u64,
    pub aggregates: bool,
    /// With none, there is no state.
    pub shards: Option<u32>,
    pub table: bool,
    pub attempts: Option<u32>,
    pub dead_letters: bool,
    /// Records that `step` fails, rejects or dies of; that `after` fails; that `copies` refuses; and that give no tuple.
    pub poison: BTreeSet<u64>,
    pub rejects: BTreeSet<u64>,
    pub killers: BTreeSet<u64>,
    pub late_poison: BTreeSet<u64>,
    pub oversized: BTreeSet<u64>,
    pub undecodable: BTreeSet<u64>,
    pub skipped: BTreeSet<u64>,
    /// While this lasts, `step` fails everything.
    pub outage: Range<Duration>,
    /// How likely an aggregator or a state is to raise, before or after it has done its work.
    pub mishaps: f64,
    pub faults: Vec<(Duration, Fault)>,
}

impl Scenario {
    pub fn calm(records: u64) -> Self {
        Self {
            seed: 0,
            records,
            partitions: 3,
            arrival: Duration::ZERO,
            lasts: Duration::ZERO,
            batch_size: 100,
            staging_bytes: 1 << 20,
            style: Style::Plain,
            grouping: Grouping::Shuffle,
            parallelism: 2,
            fan_out: 1,
            aggregates: false,
            shards: Some(4),
            table: false,
            attempts: Some(3),
            dead_letters: true,
            poison: BTreeSet::new(),
            rejects: BTreeSet::new(),
            killers: BTreeSet::new(),
            late_poison: BTreeSet::new(),
            oversized: BTreeSet::new(),
            undecodable: BTreeSet::new(),
            skipped: BTreeSet::new(),
            outage: Duration::ZERO..Duration::ZERO,
            mishaps: 0.0,
            faults: Vec::new(),
        }
    }

    pub fn random(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let records = rng.u64(0..600);
        let some = |rng: &mut Rng| {
            let count = if rng.u8(..3) == 0 { rng.usize(1..4) } else { 0 };
            (0..count).map(|_| rng.u64(0..=records)).collect()
        };
        let kinds = [
            Fault::Crash,
            Fault::Crash,
            Fault::HostKill,
            Fault::Signal,
            Fault::Restart,
            Fault::Scale,
        ];
        let kinds = [&kinds[..], &[Fault::Replacement, Fault::Abort, Fault::LostAnswer]].concat();
        let fault =
            |rng: &mut Rng| (Duration::from_millis(rng.u64(0..3000)), *rng.choice(&kinds).unwrap());
        let mut faults: Vec<_> = (0..rng.usize(0..14)).map(|_| fault(rng)).collect();
        faults.sort_by_key(|&(at, _)| at);
        Self {
            seed,
            partitions: rng.u64(1..6),
            arrival: Duration::from_millis(rng.u64(0..2) * rng.u64(0..3000)),
            batch_size: rng.choice([7, 50, 50, 1000]).unwrap(),
            staging_bytes: rng.choice([1024, 4000, 1 << 20]).unwrap(),
            style: rng.choice([Style::Plain, Style::Classic, Style::Batching]).unwrap(),
            grouping: rng
                .choice([Grouping::Shuffle, Grouping::Fields(vec![1]), Grouping::Global])
                .unwrap(),
            parallelism: rng.usize(1..4),
            fan_out: rng.u64(1..4),
            aggregates: rng.bool(),
            shards: rng.choice([None, Some(1), Some(3), Some(16)]).unwrap(),
            table: rng.bool(),
            poison: some(rng),
            rejects: some(rng),
            killers: some(rng),
            late_poison: some(rng),
            oversized: some(rng),
            undecodable: some(rng),
            skipped: some(rng),
            mishaps: rng.choice([0.0, 0.01]).unwrap(),
            faults,
            ..Self::calm(records)
        }
    }

    /// Whether the record can only end as a dead letter.
    pub fn is_bad(&self, record: u64) -> bool {
        let always =
            [&self.poison, &self.rejects, &self.killers, &self.oversized, &self.undecodable];
        let late = self.shards.is_some() && self.late_poison.contains(&record);
        !self.skipped.contains(&record) && (late || always.iter().any(|bad| bad.contains(&record)))
    }
}
