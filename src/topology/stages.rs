//! Cutting a plan into stages, for `cluster`.
//!
//! Each bolt or sink with keyed inputs gets one internal topic for them all, so that equal keys of a join meet on one host.
//! A hop writes that topic, and a source of the next stage reads it. Both come after the user's components, whose ids stay.

use std::collections::BTreeSet;
use std::time::Duration;

use twox_hash::XxHash3_64;

use super::{
    Cluster, Component, DeadLetters, File, Grouping, Input, Kind, LetterStore, Plan, Reader, Scope,
    Source, Start, Stream, Subscription, Topic, kafka,
};
use crate::model::{ComponentId, TaskId};

pub(super) const READER_SUFFIX: &str = ".hop";
pub(super) const WRITER_SUFFIX: &str = ".hop_writer";
/// With the longest prefix and a hash, this much of a bolt's name fits a topic's.
const NAME_IN_TOPIC: usize = 96;
/// Every host must choose the same partition for a key, and an ack must mean that the record is safe.
const FIXED_PROPERTIES: [(&str, &str); 3] =
    [("partitioner", "murmur2_random"), ("acks", "all"), ("enable.idempotence", "true")];

/// Writes the keyed inputs of one component to its internal topic. They are this component's inputs too.
#[derive(Debug, Clone)]
pub struct Hop {
    /// The bolt or sink that they are for.
    pub to: ComponentId,
    /// The source that reads them back.
    pub reader: ComponentId,
    /// The topic. The reader's group has the same name.
    pub topic: Topic,
    /// How many partitions it must have.
    pub partitions: u32,
    /// How long it keeps records, if the host creates it.
    pub retention: Duration,
    /// How many records may wait in it.
    pub max_lag: u64,
}

impl Plan {
    /// Whether two hosts that shared the input would split a key, so that one must stand by.
    pub fn needs_one_host(&self) -> bool {
        let mut inputs = self.components.iter().flat_map(|component| &component.inputs);
        self.exactly_once.is_none() && self.cluster.is_none() && inputs.any(Input::spans_hosts)
    }

    /// The plan that each host of a cluster runs; with no `cluster`, this one.
    pub fn in_stages(mut self) -> Self {
        let Some(cluster) = self.cluster.clone() else { return self };
        for to in (0..self.components.len()).map(ComponentId) {
            let inputs = self.components[to.0].inputs.iter_mut();
            let keyed: Vec<Input> = (inputs.filter(|input| input.spans_hosts()))
                .map(|input| std::mem::replace(input, Input { scope: Scope::Hop, ..input.clone() }))
                .collect();
            if !keyed.is_empty() {
                self.add_hop(&cluster, to, keyed);
            }
        }
        self
    }

    /// Each hop, with its own id.
    pub fn hops(&self) -> impl Iterator<Item = (ComponentId, &Hop)> {
        self.cluster.iter().flat_map(|_| self.iter()).filter_map(|(id, component)| match &component
            .kind
        {
            Kind::Hop(hop) => Some((id, hop)),
            _ => None,
        })
    }

    /// Whether the host has added the component, so that it is none of a child's business.
    pub fn is_internal(&self, id: ComponentId) -> bool {
        matches!(self.component(id).kind, Kind::DeadLetters(_) | Kind::Hop(_))
            || self.hops().any(|(_, hop)| hop.reader == id)
    }

    /// What feeds an input of `to` on this host.
    pub fn feeder(&self, to: ComponentId, input: &Input) -> ComponentId {
        let hop = self.hops().find(|(_, hop)| input.scope == Scope::Hop && hop.to == to);
        hop.map_or(input.from, |(_, hop)| hop.reader)
    }

    /// The component and all that feed it on this host, at any remove.
    pub fn stage_above(&self, id: ComponentId) -> BTreeSet<ComponentId> {
        reach([id], |to| self.component(to).inputs.iter().map(|it| self.feeder(to, it)).collect())
    }

    fn add_hop(&mut self, cluster: &Cluster, to: ComponentId, inputs: Vec<Input>) {
        let name = self.component(to).name.clone();
        let mut kafka = cluster.kafka.clone();
        kafka.properties.remove("request.required.acks");
        let topic = format!("{}{}", cluster.topic_prefix, topic_part(&name));
        let subscription = Subscription {
            kafka: kafka.clone(),
            topics: vec![topic.clone()],
            group: topic.clone(),
            start: Start::Earliest,
            reset_out_of_range: false,
        };
        let mut source = Source::of_bytes(Reader::Kafka(subscription));
        let above = self.sources_above(&inputs);
        if let Some(first) = above.first() {
            (source.retry, source.pending) = (first.retry, first.pending);
        }
        // The key is now the grouping's, and a bolt that joins must have several tuples of one at a time.
        let may_join = matches!(self.component(to).kind, Kind::Bolt(_))
            && !matches!(inputs[..], [Input { grouping: Grouping::Fields(_), .. }]);
        source.ordered = !may_join && above.iter().any(|it| it.ordered);
        source.retry = cluster.retry.unwrap_or(source.retry);
        let reader = ComponentId(self.components.len());
        let store = cluster
            .dead_letters
            .clone()
            .or_else(|| self.first_letter_store(&inputs))
            .map(|store| own_store(store, &name));
        source.dead_letters = store.is_some().then_some(ComponentId(reader.0 + 2));
        let stream = Stream { name: "default".into(), fields: vec!["value".into()] };
        self.push(format!("{name}{READER_SUFFIX}"), Kind::Source(source)).outputs.push(stream);

        kafka.properties.extend(FIXED_PROPERTIES.map(|(name, value)| (name.into(), value.into())));
        if !kafka.properties.contains_key("compression.codec") {
            kafka.properties.entry("compression.type".into()).or_insert("lz4".into());
        }
        let Cluster { partitions, retention, max_lag, .. } = *cluster;
        let hop =
            Hop { to, reader, topic: Topic { kafka, name: topic }, partitions, retention, max_lag };
        self.push(format!("{name}{WRITER_SUFFIX}"), Kind::Hop(hop)).inputs = inputs;
        if let Some(store) = store {
            let letters = Kind::DeadLetters(DeadLetters { spout: reader, store });
            self.push(format!("{name}{READER_SUFFIX}.dead_letters"), letters);
        }
    }

    /// The sources of the stage that these inputs end.
    fn sources_above(&self, inputs: &[Input]) -> Vec<&Source> {
        let above: BTreeSet<_> = inputs.iter().flat_map(|it| self.stage_above(it.from)).collect();
        let source = |id| match &self.component(id).kind {
            Kind::Source(source) => Some(source),
            _ => None,
        };
        above.into_iter().filter_map(source).collect()
    }

    /// Where the first of the user's spouts upstream that has dead letters keeps them.
    fn first_letter_store(&self, inputs: &[Input]) -> Option<LetterStore> {
        let above = reach(inputs.iter().map(|input| input.from), |id| {
            self.component(id).inputs.iter().map(|input| input.from).collect()
        });
        self.components.iter().find_map(|component| match &component.kind {
            Kind::DeadLetters(it) if above.contains(&it.spout) => Some(it.store.clone()),
            _ => None,
        })
    }

    fn push(&mut self, name: String, kind: Kind) -> &mut Component {
        let first_task = TaskId(self.tasks().len() as u32 + 1);
        let (inputs, outputs, added_tasks) = Default::default();
        self.components.push_mut(Component {
            name,
            kind,
            first_task,
            parallelism: 1,
            added_tasks,
            inputs,
            outputs,
        })
    }
}

impl Input {
    fn spans_hosts(&self) -> bool {
        self.scope == Scope::Topology && self.grouping != Grouping::Shuffle
    }
}

/// These components, and all that `next` leads to from them.
fn reach(
    first: impl IntoIterator<Item = ComponentId>,
    next: impl Fn(ComponentId) -> Vec<ComponentId>,
) -> BTreeSet<ComponentId> {
    let (mut found, mut ahead) = (BTreeSet::new(), Vec::from_iter(first));
    while let Some(id) = ahead.pop() {
        if found.insert(id) {
            ahead.extend(next(id));
        }
    }
    found
}

/// Spouts can share a topic of dead letters but not a file, so `dead.jsonl` becomes `dead.BOLT.jsonl`.
fn own_store(mut store: LetterStore, bolt: &str) -> LetterStore {
    if let LetterStore::File(File::Path(path)) = &mut store
        && !path.starts_with("/dev")
    {
        let extension = path.extension().unwrap_or_default().to_owned();
        path.set_extension(topic_part(bolt));
        path.add_extension(extension);
    }
    store
}

/// A component's name as a topic may have it. One that must be changed gets a hash, so that it stays its own.
fn topic_part(name: &str) -> String {
    let kept: String =
        name.chars().filter(|&it| kafka::is_name_character(it)).take(NAME_IN_TOPIC).collect();
    if kept == name {
        kept
    } else {
        format!("{kept}-{:016x}", XxHash3_64::oneshot(name.as_bytes()))
    }
}
