//! What one simulation is made of: a graph, its records, its settings and all that goes wrong.

mod draw;
mod draw_graph;
mod faults;
mod node;
mod plan;
mod print;

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use polybolt_core::ControlCommand;
use polybolt_core::plan::{Grouping, Ordered, SinkKind};

pub use self::faults::{Chances, FAULT_PERIOD, Fault};
pub use self::node::{Flaw, Node, Role, Totals};
pub use self::plan::{BREAKER_TIMEOUT, DIRECT_STREAM, FLOOD_STREAM, HOLD_TIMEOUT, TIMEOUT};
use crate::tuple::Identity;

/// The spout's index among the nodes.
pub const SPOUT: usize = 0;
/// Records with no key are ordered by partition, so their tuples have this plus their partition.
const NO_KEY: u64 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Guarantee {
    AtLeastOnce,
    ExactlyOnce,
}

impl Guarantee {
    pub const BOTH: [Self; 2] = [Self::AtLeastOnce, Self::ExactlyOnce];
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Input {
    /// A file, so the engine knows that the run is bounded.
    File,
    /// A topic whose source says when all is read.
    Ending,
    /// A topic with no end. The hosts get a signal once all is committed.
    Live,
}

#[derive(Debug, Clone)]
pub struct Scenario {
    pub seed: u64,
    pub guarantee: Guarantee,
    /// The spout, the bolts and the sinks, upstream first. An index is also a component id.
    pub nodes: Vec<Node>,
    pub hosts: usize,
    pub cluster: bool,

    pub input: Input,
    pub records: u64,
    pub partitions: u64,
    /// How many different keys the records have, if any.
    pub keys: Option<u64>,
    /// The records are written evenly over this time.
    pub arrival: Duration,
    /// A live run ends no sooner.
    pub lasts: Duration,
    pub skipped: BTreeSet<u64>,
    pub undecodable: BTreeSet<u64>,
    /// Once, at this record, the first bolt emits some 26 MB to the last bolt.
    pub flood: Option<u64>,

    pub ordered: Ordered,
    pub carry: bool,
    pub attempts: Option<u32>,
    pub breaker: usize,
    pub max_pending: usize,
    pub max_lag: u64,
    pub dead_letters: bool,
    pub batch_size: usize,
    pub staging_bytes: usize,
    pub state_memory: usize,

    pub chances: Chances,
    pub faults: Vec<(Duration, Fault)>,
    /// A replacement process that starts during this time dies before it is ready.
    pub broken_replacements: Range<Duration>,
    /// A Kafka transaction of more tuples than this expires.
    pub transaction_limit: usize,
    /// Someone runs `resume` when the breaker stays open.
    pub operator: bool,
}

impl Scenario {
    /// A scenario in which nothing goes wrong. Unless `nodes` has a sink, one is added after each
    /// bolt that feeds no other.
    pub fn calm(guarantee: Guarantee, records: u64, mut nodes: Vec<Node>) -> Self {
        nodes.insert(SPOUT, Node { inputs: Vec::new(), ..Node::new(Role::Spout, SPOUT) });
        if !nodes.iter().any(Node::is_sink) {
            let inputs = loose_ends(&nodes).map(|from| (from, Grouping::Shuffle)).collect();
            nodes.push(Node { inputs, ..Node::new(Role::Sink(SinkKind::Kafka), SPOUT) });
        }
        Self {
            seed: 0,
            guarantee,
            nodes,
            hosts: 1,
            cluster: false,
            input: Input::Ending,
            records,
            partitions: 4,
            keys: None,
            arrival: Duration::ZERO,
            lasts: Duration::ZERO,
            skipped: BTreeSet::new(),
            undecodable: BTreeSet::new(),
            flood: None,
            ordered: Ordered::None,
            carry: false,
            attempts: Some(3),
            breaker: 100,
            max_pending: 100_000,
            max_lag: 1_000_000,
            dead_letters: true,
            batch_size: 100,
            staging_bytes: 1 << 20,
            state_memory: 1 << 20,
            chances: Chances::default(),
            faults: Vec::new(),
            broken_replacements: Duration::ZERO..Duration::ZERO,
            transaction_limit: usize::MAX,
            operator: false,
        }
    }

    pub fn is_exactly_once(&self) -> bool {
        self.guarantee == Guarantee::ExactlyOnce
    }

    /// A record's key. Every seventh record has none.
    pub fn key_of(&self, record: u64) -> Option<u64> {
        self.keys.filter(|_| record % 7 != 6).map(|keys| record % keys)
    }

    /// Within a partition, records are in the order of their numbers.
    pub fn partition_of(&self, record: u64) -> u64 {
        self.key_of(record).unwrap_or(record) % self.partitions
    }

    /// What the spout makes of a record.
    pub fn tuple_of(&self, record: u64) -> Identity {
        let key = self.key_of(record).unwrap_or(NO_KEY + self.partition_of(record));
        Identity { record, key, ..Identity::default() }
    }

    pub fn name(&self, node: usize) -> String {
        match self.nodes[node].role {
            Role::Spout => "records".to_owned(),
            Role::Sink(_) => format!("sink{node}"),
            _ => format!("bolt{node}"),
        }
    }

    /// The nodes that `from` feeds, each with its grouping.
    pub fn subscribers(&self, from: usize) -> impl Iterator<Item = (usize, &Grouping)> {
        let nodes = self.nodes.iter().enumerate();
        nodes.filter_map(move |(to, node)| Some((to, node.grouping_from(from)?)))
    }

    /// Whether an input with this grouping passes through a repartition topic.
    pub fn hops(&self, grouping: &Grouping) -> bool {
        self.cluster && matches!(grouping, Grouping::Fields(_) | Grouping::Global)
    }

    /// Whether it is a sink that is promised order, or on the way to one.
    pub fn leads_to_order(&self, node: usize) -> bool {
        self.ordered != Ordered::None
            && (self.nodes[node].has_key
                || self.subscribers(node).any(|(to, _)| self.leads_to_order(to)))
    }

    /// Whether the spout, or the reader of the hop to this node, gives its records' keys.
    pub fn has_keys(&self, hop_to: Option<usize>) -> bool {
        hop_to.map_or(self.ordered != Ordered::None, |node| self.leads_to_order(node))
    }

    /// The fewest tasks that a bolt has at any time.
    pub fn fewest_tasks(&self, node: usize) -> usize {
        let scaled = self.faults.iter().filter_map(|(_, fault)| match fault {
            Fault::Command(ControlCommand::Scale(id, tasks)) if id.0 == node => Some(*tasks),
            _ => None,
        });
        scaled.fold(self.nodes[node].parallelism, |fewest, tasks| fewest.min(tasks as usize))
    }
}

/// The nodes that emit and have no subscriber.
fn loose_ends(nodes: &[Node]) -> impl Iterator<Item = usize> {
    let is_read = |from| nodes.iter().any(|it| !it.is_drain() && it.grouping_from(from).is_some());
    (0..nodes.len())
        .filter(move |&from| !nodes[from].is_sink() && !nodes[from].is_drain() && !is_read(from))
}
