//! A random graph.

use std::time::Duration;

use fastrand::Rng;
use polybolt_core::plan::{Grouping, SinkKind};

use super::draw::{one_in, pick};
use super::{Guarantee, Node, Role, SPOUT, loose_ends};
use crate::ms;
use crate::tuple::{KEY_FIELD, MAX_STEPS, NOISE_FIELD, RECORD_FIELD};

/// A bolt that would emit more than this for each record emits one tuple for each input.
const MAX_EMITS: u64 = 9;

/// The spout, bolts and sinks. A seed gives the same shape under both guarantees, but only under
/// `exactly_once` is any bolt stateful.
pub fn draw(rng: &mut Rng, guarantee: Guarantee, cluster: bool, flood: bool) -> Vec<Node> {
    let mut nodes = vec![Node { inputs: Vec::new(), ..Node::new(Role::Spout, SPOUT) }];
    let mut emits = vec![1];
    for _ in 0..pick(rng, &[0, 1, 1, 2, 2, 2, 3, 3, 4, MAX_STEPS]).max(flood.into()) {
        let mut bolt = bolt(&mut rng.fork(), &nodes, guarantee, cluster);
        let received = |bolt: &Node| -> u64 {
            let copies = |how: &Grouping| if *how == Grouping::All { bolt.parallelism } else { 1 };
            bolt.inputs.iter().map(|(from, how)| emits[*from] * copies(how) as u64).sum()
        };
        if received(&bolt) * bolt.fan_out > MAX_EMITS {
            bolt.fan_out = 1;
        }
        emits.push(received(&bolt) * bolt.fan_out);
        nodes.push(bolt);
    }
    let emitters = nodes.len();
    if flood {
        nodes[1].role = Role::Plain;
        let per_tuple = Duration::from_micros(50);
        nodes.push(Node { fan_out: 0, per_tuple, ..Node::new(Role::Plain, 1) });
    }
    let last: Vec<_> = loose_ends(&nodes).collect();
    nodes.push(sink(rng, last, guarantee, cluster));
    for _ in 0..pick(rng, &[0, 0, 1, 2]) {
        let from = rng.usize(..emitters);
        nodes.push(sink(rng, vec![from], guarantee, cluster));
    }
    nodes
}

fn bolt(rng: &mut Rng, earlier: &[Node], guarantee: Guarantee, cluster: bool) -> Node {
    use Role::{Aggregator, Batching, Classic, Joining, Keeping, Keyed, Plain, State};
    let stateless = pick(rng, &[Plain, Plain, Plain, Classic, Batching, Keeping, Joining]);
    let shards = pick(rng, &[1, 3, 8]);
    let stateful = pick(rng, &[Aggregator, State(shards), Keyed]);
    let is_stateful = one_in(rng, 3) && guarantee == Guarantee::ExactlyOnce;
    let role = if is_stateful { stateful } else { stateless };
    let from = if rng.bool() { earlier.len() - 1 } else { rng.usize(..earlier.len()) };
    let other = Some(rng.usize(..earlier.len())).filter(|&other| one_in(rng, 2) && other != from);
    let mut bolt = Node {
        parallelism: rng.usize(1..=3),
        fan_out: pick(rng, &[1, 1, 2, 3]),
        per_tuple: Duration::from_micros(pick(rng, &[1, 50, 5000])),
        per_tick: ms(pick(rng, &[0, 0, 10, 300])),
        ..Node::new(role, from)
    };
    let input = |from: usize| (from, grouping(rng, role, earlier[from].role, cluster));
    bolt.inputs = [Some(from), other].into_iter().flatten().map(input).collect();
    if !is_stateful {
        bolt.auto = one_in(rng, 8) && may_scale(&bolt);
        bolt.rate_limit = one_in(rng, 8).then(|| rng.usize(100..2000));
    }
    bolt
}

/// Who gets a broadcast or a direct emit depends on the bolt's tasks, and so would the results.
pub fn may_scale(bolt: &Node) -> bool {
    !bolt.inputs.iter().any(|(_, how)| matches!(how, Grouping::All | Grouping::Direct))
}

fn grouping(rng: &mut Rng, role: Role, from: Role, cluster: bool) -> Grouping {
    let by_key = Grouping::Fields(vec![KEY_FIELD]);
    // A hop keeps the order of its own key, so that is the source's key here.
    let field = if cluster { KEY_FIELD } else { pick(rng, &[RECORD_FIELD, NOISE_FIELD]) };
    match (role, rng.u8(..9)) {
        (Role::State(_) | Role::Keyed, _) | (_, 0..2) | (Role::Aggregator, 5..) => by_key,
        (_, 2) => Grouping::Global,
        (_, 3) => Grouping::Fields(vec![field]),
        (_, 5) if rng.bool() => Grouping::All,
        (_, 5) => Grouping::PartialKey(vec![KEY_FIELD]),
        (_, 6) if !matches!(from, Role::Spout | Role::Keyed) => Grouping::Direct,
        _ => Grouping::Shuffle,
    }
}

fn sink(rng: &mut Rng, inputs: Vec<usize>, guarantee: Guarantee, cluster: bool) -> Node {
    let kind = match pick(rng, &[SinkKind::Kafka, SinkKind::Kafka, SinkKind::Sql, SinkKind::File]) {
        // A file is written at least once under either guarantee.
        SinkKind::File if guarantee == Guarantee::ExactlyOnce => SinkKind::Sql,
        kind => kind,
    };
    let has_key = !one_in(rng, 4) && kind != SinkKind::File;
    let hops = one_in(rng, 3) && cluster;
    let grouping = if hops { Grouping::Fields(vec![KEY_FIELD]) } else { Grouping::Shuffle };
    let inputs = inputs.into_iter().map(|from| (from, grouping.clone())).collect();
    Node { inputs, has_key, ..Node::new(Role::Sink(kind), SPOUT) }
}
