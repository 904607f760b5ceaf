//! What one simulation is made of: a topology, its records and its faults, all from a seed.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use polybolt_core::ControlCommand;
use polybolt_core::plan::Grouping;

/// How a pretend bolt answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Emits and acks in its handler.
    Plain,
    /// The same in the classic dialect; like pystorm, it exits after a failure.
    Classic,
    /// Handles tuples in batches, and anchors each emit to the whole batch.
    Batching,
    /// Keeps tuples until a tick.
    Keeping,
}

#[derive(Debug, Clone)]
pub struct Bolt {
    pub style: Style,
    /// Each input is the spout (`None`) or an earlier bolt, with its grouping.
    pub inputs: Vec<(Option<usize>, Grouping)>,
    pub parallelism: usize,
    /// Its parallelism and concurrency are `auto`, with at most six tasks.
    pub auto: bool,
    /// Tuples a second.
    pub rate_limit: Option<usize>,
    pub fan_out: u64,
    pub per_tuple: Duration,
    pub per_tick: Duration,
    /// Records that kill it, and records that it always fails.
    pub killers: BTreeSet<u64>,
    pub poison: BTreeSet<u64>,
    /// While this lasts it fails everything.
    pub outage: std::ops::Range<Duration>,
}

impl Bolt {
    pub fn new(style: Style, input: Option<usize>, grouping: Grouping, parallelism: usize) -> Self {
        Self {
            style,
            inputs: vec![(input, grouping)],
            parallelism,
            auto: false,
            rate_limit: None,
            fan_out: 1,
            per_tuple: Duration::from_micros(20),
            per_tick: Duration::ZERO,
            killers: BTreeSet::new(),
            poison: BTreeSet::new(),
            outage: Duration::ZERO..Duration::ZERO,
        }
    }
}

/// Faults occur only for this long, so that a run can be expected to end.
pub const FAULT_PERIOD: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, Default)]
pub struct Faults {
    /// Chances for each tuple.
    pub fail: f64,
    pub later: f64,
    pub late_ack: f64,
    pub double_ack: f64,
    /// How many of each there are.
    pub crashes: usize,
    pub stalls: usize,
    pub rebalances: usize,
    pub sink_outages: usize,
    pub signals: usize,
    pub host_kills: usize,
}

#[derive(Debug, Clone)]
pub struct Scenario {
    pub seed: u64,
    pub records: u64,
    pub partitions: usize,
    /// The records are written to the topic over this time.
    pub arrival: Duration,
    pub skipped: BTreeSet<u64>,
    pub undecodable: BTreeSet<u64>,
    /// At this record the first bolt emits some 26 MB to a slow bolt.
    pub flood: Option<u64>,
    pub attempts: Option<u32>,
    pub breaker: usize,
    pub max_pending: usize,
    pub dead_letters: bool,
    pub bolts: Vec<Bolt>,
    pub faults: Faults,
    /// How many different keys the records have, if any.
    pub keys: Option<u64>,
    pub ordered: bool,
    pub carry: bool,
    pub commands: Vec<(Duration, ControlCommand)>,
    /// A replacement process that starts during this time dies before it is ready.
    pub broken_replacements: std::ops::Range<Duration>,
    /// When to take snapshots.
    pub snapshot_times: Vec<Duration>,
}

impl Scenario {
    /// A scenario with no faults.
    pub fn fault_free(records: u64, bolts: Vec<Bolt>) -> Self {
        Self {
            seed: 0,
            records,
            partitions: 4,
            arrival: Duration::ZERO,
            skipped: BTreeSet::new(),
            undecodable: BTreeSet::new(),
            flood: None,
            attempts: Some(3),
            breaker: 100,
            max_pending: 100_000,
            dead_letters: true,
            bolts,
            faults: Faults::default(),
            keys: None,
            ordered: false,
            carry: false,
            commands: Vec::new(),
            broken_replacements: Duration::ZERO..Duration::ZERO,
            snapshot_times: Vec::new(),
        }
    }

    pub fn random(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let records = rng.u64(20..400);
        let attempts = pick(rng, &[None, Some(1), Some(2), Some(5)]);
        let bolts = (0..rng.usize(1..=3))
            .map(|index| random_bolt(rng, index, records, attempts.is_some()))
            .collect();
        let mut count = |most: usize| if rng.bool() { rng.usize(0..=most) } else { 0 };
        let faults = Faults {
            fail: count(5) as f64 / 100.0,
            later: 0.0,
            late_ack: count(2) as f64 / 100.0,
            double_ack: count(10) as f64 / 100.0,
            crashes: count(12),
            stalls: count(4),
            rebalances: count(6),
            sink_outages: count(2),
            signals: count(2),
            host_kills: count(2),
        };
        Self {
            seed,
            partitions: rng.usize(1..=6),
            arrival: pick(rng, &[Duration::ZERO, FAULT_PERIOD / 4, FAULT_PERIOD]),
            skipped: some(rng, records, 40),
            undecodable: some(rng, records, 3),
            flood: (rng.usize(0..20) == 0).then(|| rng.u64(0..records)),
            attempts,
            breaker: pick(rng, &[10, 100]),
            max_pending: pick(rng, &[5, 50, 100_000]),
            faults,
            ..Self::fault_free(records, bolts)
        }
    }

    /// A record's key. Every seventh record has none.
    pub fn key_of(&self, record: u64) -> Option<u64> {
        self.keys.filter(|_| record % 7 != 6).map(|keys| record % keys)
    }

    /// Whether records differ in their number of [`leaves`](Self::leaves).
    pub fn scales_a_broadcast(&self) -> bool {
        let to_all =
            |bolt: &Bolt| bolt.inputs.iter().any(|(_, grouping)| *grouping == Grouping::All);
        self.commands.iter().any(|(_, command)| matches!(command, ControlCommand::Scale(id, _) if self.bolts.get(id.0 - 1).is_some_and(to_all)))
    }

    /// How many different tuples reach the sink from one tuple that `from` emits.
    pub fn leaves(&self, from: Option<usize>) -> usize {
        let below = self.bolts.iter().enumerate().flat_map(|(index, bolt)| {
            let inputs = bolt.inputs.iter().filter(move |(input, _)| *input == from);
            inputs.map(move |(_, grouping)| {
                let copies = if *grouping == Grouping::All { bolt.parallelism } else { 1 };
                copies * bolt.fan_out as usize * self.leaves(Some(index))
            })
        });
        below.sum::<usize>().max(1)
    }
}

fn random_bolt(rng: &mut Rng, index: usize, records: u64, may_give_up: bool) -> Bolt {
    let groupings = [
        Grouping::Shuffle,
        Grouping::Fields(vec![0]),
        Grouping::PartialKey(vec![0]),
        Grouping::All,
        Grouping::Global,
    ];
    let style =
        pick(rng, &[Style::Plain, Style::Plain, Style::Classic, Style::Batching, Style::Keeping]);
    let input = rng.usize(0..=index).checked_sub(1);
    let mut bolt = Bolt::new(style, input, pick(rng, &groupings), rng.usize(1..=3));
    if input.is_some() && rng.usize(0..4) == 0 {
        bolt.inputs.push((None, pick(rng, &groupings)));
    }
    bolt.fan_out = pick(rng, &[1, 1, 2, 3]);
    bolt.per_tuple = Duration::from_micros(pick(rng, &[1, 50, 5000]));
    bolt.per_tick = Duration::from_millis(pick(rng, &[0, 10, 300]));
    if may_give_up {
        bolt.killers = some(rng, records, 1);
        bolt.poison = some(rng, records, 2);
    }
    if rng.usize(0..5) == 0 {
        let start = FAULT_PERIOD.mul_f64(rng.f64() / 2.0);
        bolt.outage = start..start + FAULT_PERIOD.mul_f64(rng.f64() / 2.0);
    }
    bolt
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(0..choices.len())].clone()
}

fn some(rng: &mut Rng, records: u64, most: usize) -> BTreeSet<u64> {
    let count = if rng.bool() { rng.usize(0..=most) } else { 0 };
    (0..count).map(|_| rng.u64(0..records)).collect()
}
