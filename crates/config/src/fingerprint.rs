//! A hash of what the hosts that share a group must agree on. It is short enough to go in a client id.
//!
//! Hosts of different releases compare these, so what is hashed, and how, never changes.

use std::collections::BTreeSet;
use std::fmt;

use polybolt_core::plan::{
    Aggregate, BoltSpec, Component, Grouping, Input, Kind, Operator, Partner, Plan, Scope,
    TableVersion, Window, WindowShape,
};
use twox_hash::XxHash3_64;

use crate::connectors::Subscription;
use crate::topology::Topology;

const MARK: &str = "-shape1.";
const TOPICS_MARK: &str = "-topics1.";
const ASPECTS: [&str; 6] = [
    "components",
    "streams and fields",
    "inputs and groupings",
    "`exactly_once`, shards and state",
    "`cluster.partitions`",
    "`cluster.topic_prefix`",
];

/// A hash of each aspect of a topology.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint {
    aspects: [u32; ASPECTS.len()],
    /// Compared only between hosts that both have it.
    topics: Option<u32>,
}

impl Fingerprint {
    /// The order in the file, `parallelism`, commands and all other settings make no difference.
    pub fn of(topology: &Topology) -> Self {
        let Topology { plan, cluster, .. } = topology;
        let hash = |describe: &dyn Fn(&Component) -> Vec<Vec<String>>| {
            let own = plan.iter().filter(|&(id, _)| !plan.is_internal(id));
            let mut facts: Vec<_> = (own.map(|(_, component)| component))
                .flat_map(|it| {
                    describe(it).into_iter().map(|fact| [&it.name, "\0", &fact.join("\0")].concat())
                })
                .collect();
            facts.sort_unstable();
            XxHash3_64::oneshot(facts.join("\n").as_bytes()) as u32
        };
        let aspects = [
            hash(&|_| vec![Vec::new()]),
            hash(&|it| {
                it.outputs
                    .iter()
                    .map(|stream| [std::slice::from_ref(&stream.name), &stream.fields[..]].concat())
                    .collect()
            }),
            hash(&|it| inputs(plan, it)),
            hash(&|it| match it.kind {
                Kind::Bolt(BoltSpec { shards: Some(shards), .. }) => vec![vec![shards.to_string()]],
                _ => it.state.iter().map(|state| stored(&state.operator)).collect(),
            }) ^ u32::from(plan.exactly_once.is_some()),
            cluster.as_ref().map_or(0, |cluster| cluster.partitions),
            cluster.as_ref().map_or(0, |it| XxHash3_64::oneshot(it.topic_prefix.as_bytes()) as u32),
        ];
        Self { aspects, topics: None }
    }

    /// With the topics of each spout too, for hosts that share a journal whatever they read.
    pub fn with_topics(topology: &Topology) -> Self {
        let reads = topology.subscriptions().flat_map(|(id, subscription)| {
            subscription.topics.iter().map(move |topic| [topology.name_of(id), topic].join("\0"))
        });
        let reads = Vec::from_iter(BTreeSet::from_iter(reads)).join("\n");
        Self { topics: Some(XxHash3_64::oneshot(reads.as_bytes()) as u32), ..Self::of(topology) }
    }

    /// The fingerprint that a client id ends in, if it does.
    pub fn in_client_id(id: &str) -> Option<Self> {
        let parse = |hash| u32::from_str_radix(hash, 16).ok();
        let (before, hashes) = id.rsplit_once(MARK)?;
        let aspects = hashes.split('.').map(parse).collect::<Option<Vec<_>>>()?.try_into().ok()?;
        let topics = before.rsplit_once(TOPICS_MARK).and_then(|(_, hash)| parse(hash));
        Some(Self { aspects, topics })
    }

    /// The aspects in which they differ, in words.
    pub fn differences(self, other: Self) -> Vec<&'static str> {
        let aspects = ASPECTS.into_iter().zip(self.aspects.into_iter().zip(other.aspects));
        let topics = self.topics.zip(other.topics).map(|both| ("the spouts' topics", both));
        let differing = aspects.chain(topics).filter(|(_, (own, other))| own != other);
        differing.map(|(aspect, _)| aspect).collect()
    }
}

impl Subscription {
    /// A hash of its topics, in whatever order. Commits hold it.
    pub fn topics_hash(&self) -> u32 {
        let topics = BTreeSet::from_iter(self.topics.iter().map(String::as_str));
        XxHash3_64::oneshot(Vec::from_iter(topics).join("\n").as_bytes()) as u32
    }
}

/// The end of a client id.
impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The topics go first, where a release that does not know them does not look.
        if let Some(topics) = self.topics {
            write!(f, "{TOPICS_MARK}{topics:x}")?;
        }
        write!(f, "{MARK}{}", self.aspects.map(|hash| format!("{hash:x}")).join("."))
    }
}

/// What decides how a bolt's state is stored.
fn stored(operator: &Operator) -> Vec<String> {
    let bounds = |window: &Window| match &window.shape {
        WindowShape::Fixed { size, every, zone } => {
            let zone = zone.as_ref().and_then(|zone| zone.iana_name()).unwrap_or_default();
            format!("{} {} {zone}", size.as_millis(), every.as_millis())
        }
        WindowShape::Session(gap) => format!("gap {}", gap.as_millis()),
    };
    let (kind, aggregates) = match operator {
        Operator::Total { aggregates, .. } => ("total".into(), &aggregates[..]),
        Operator::Window(window, aggregates) => (bounds(window), &aggregates[..]),
        Operator::WindowBolt(window) => (bounds(window), &[][..]),
        Operator::Dedupe(_) => ("dedupe".into(), &[][..]),
        Operator::Keyed { .. } => ("keyed".into(), &[][..]),
        Operator::Join(join) => match join.partner {
            Partner::Table(TableVersion::Latest) => ("table".into(), &[][..]),
            Partner::Table(TableVersion::AsOf) => ("as_of".into(), &[][..]),
            Partner::Stream(_) => ("streams".into(), &[][..]),
        },
    };
    let words = aggregates.iter().map(|aggregate| match aggregate {
        Aggregate::Count(_) => "count",
        Aggregate::Sum(_) => "sum",
        Aggregate::Mean(_) => "mean",
        Aggregate::Min(_) => "min",
        Aggregate::Max(_) => "max",
        Aggregate::First(_) => "first",
        Aggregate::Last(_) => "last",
        Aggregate::Distinct(_) => "distinct",
        Aggregate::Top(..) => "top",
        Aggregate::Collect(..) => "collect",
    });
    [kind].into_iter().chain(words.map(str::to_owned)).collect()
}

fn inputs(plan: &Plan, component: &Component) -> Vec<Vec<String>> {
    let describe = |input: &Input| {
        let from = plan.component(input.from);
        let stream = &from.outputs[input.stream.0];
        let (grouping, key) = match &input.grouping {
            Grouping::Shuffle => ("shuffle", &[][..]),
            Grouping::Fields(key) => ("fields", &key[..]),
            Grouping::PartialKey(key) => ("partial_key", &key[..]),
            Grouping::All => ("all", &[][..]),
            Grouping::Global => ("global", &[][..]),
            Grouping::Direct => ("direct", &[][..]),
        };
        let is_local = input.scope == Scope::Host && input.grouping != Grouping::Shuffle;
        let words =
            [from.name.as_str(), &stream.name, grouping, if is_local { "host" } else { "" }];
        let key = key.iter().map(|&field| stream.fields[field].as_str());
        words.into_iter().chain(key).map(str::to_owned).collect()
    };
    component.inputs.iter().map(describe).collect()
}
