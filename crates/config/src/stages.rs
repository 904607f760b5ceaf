//! Cutting a plan into stages, for `cluster`.
//!
//! Each bolt or sink with keyed inputs gets one internal topic for them all, so that equal keys of a join meet on one host.
//! A hop writes that topic, and a source of the next stage reads it. Both come after the user's components, so those keep their ids.

use std::collections::BTreeSet;
use std::sync::Arc;

use polybolt_core::plan::{
    Component, DeadLetters, Grouping, Hop, Input, Kind, Ordered, Scope, SourceKind, SourceSpec,
    Stream,
};
use polybolt_core::{ComponentId, TaskId};
use polybolt_formats::{Decoding, Format, Formats};
use twox_hash::XxHash3_64;

use crate::{
    Cluster, Connector, FileOrStdio, HopConfig, LetterStore, ReadFrom, SourceConfig, Start,
    Subscription, Topic, Topology, kafka, order,
};

pub(super) const READER_SUFFIX: &str = ".hop";
pub(super) const WRITER_SUFFIX: &str = ".hop_writer";
/// How much of a bolt's name fits in a topic's name, beside the longest prefix and a hash.
const NAME_IN_TOPIC: usize = 96;
/// Every host must choose the same partition for a key, and an ack must mean that the record is safe.
const FIXED_PROPERTIES: [(&str, &str); 3] =
    [("partitioner", "murmur2_random"), ("acks", "all"), ("enable.idempotence", "true")];

impl Topology {
    /// The topology that each host of a cluster runs. Without `cluster`, it is unchanged.
    pub fn in_stages(mut self) -> Self {
        let Some(cluster) = self.cluster.clone() else { return self };
        let toward_keyed_sinks = order::toward_keyed_sinks(&self.plan);
        for to in (0..self.plan.components.len()).map(ComponentId) {
            let inputs = Arc::make_mut(&mut self.plan).components[to.0].inputs.iter_mut();
            let keyed: Vec<Input> = (inputs.filter(|input| input.spans_hosts()))
                .map(|input| std::mem::replace(input, Input { scope: Scope::Hop, ..input.clone() }))
                .collect();
            if !keyed.is_empty() {
                self.add_hop(&cluster, to, keyed, toward_keyed_sinks.contains(&to));
            }
        }
        self
    }

    fn add_hop(
        &mut self,
        cluster: &Cluster,
        to: ComponentId,
        inputs: Vec<Input>,
        keeps_order: bool,
    ) {
        let name = self.plan.component(to).name.clone();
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
        let mut source = SourceSpec::new(SourceKind::Kafka);
        let above = self.sources_above(&inputs);
        if let Some(first) = above.first() {
            source.retry = first.retry;
            source.pending = first.pending;
        }
        // After a hop, `ordered` goes by the grouping's key. A join needs several tuples of one key at once, so ordering
        // would stall it.
        let may_join = matches!(self.plan.component(to).kind, Kind::Bolt(_))
            && !matches!(inputs[..], [Input { grouping: Grouping::Fields(_), .. }]);
        if !may_join && above.iter().any(|it| it.ordered == Ordered::Key) {
            source.ordered = Ordered::Key;
        } else if keeps_order && self.is_fed_in_order(&inputs) {
            source.ordered = Ordered::AtSinks;
        }
        source.retry = cluster.retry.unwrap_or(source.retry);
        let reader = ComponentId(self.plan.components.len());
        let store = cluster
            .dead_letters
            .clone()
            .or_else(|| self.first_letter_store(&inputs))
            .map(|store| own_store(store, &name));
        source.dead_letters = store.is_some().then_some(ComponentId(reader.0 + 2));
        let stream = Stream { name: "default".into(), fields: vec!["value".into()] };
        let formats = Formats { key: Format::Bytes, value: Format::Bytes, debezium: false };
        let decoding = Decoding { formats, ..Decoding::default() };
        let config =
            Connector::Source(SourceConfig { from: ReadFrom::Kafka(subscription), decoding });
        self.push(format!("{name}{READER_SUFFIX}"), Kind::Source(source), config)
            .outputs
            .push(stream);

        kafka.properties.extend(FIXED_PROPERTIES.map(|(name, value)| (name.into(), value.into())));
        if !kafka.properties.contains_key("compression.codec") {
            kafka.properties.entry("compression.type".into()).or_insert("lz4".into());
        }
        let Cluster { partitions, retention, max_lag, .. } = *cluster;
        let hop = Hop { to, reader, topic: topic.clone(), max_lag };
        let config = HopConfig { topic: Topic { kafka, name: topic }, partitions, retention };
        let writer =
            self.push(format!("{name}{WRITER_SUFFIX}"), Kind::Hop(hop), Connector::Hop(config));
        (writer.inputs, writer.keeps_order) = (inputs, keeps_order);
        if let Some(store) = store {
            let letters = Kind::DeadLetters(DeadLetters { spout: reader, store: store.kind() });
            self.push(
                format!("{name}{READER_SUFFIX}.dead_letters"),
                letters,
                Connector::DeadLetters(store),
            );
        }
    }

    /// The sources of the stage that these inputs end.
    fn sources_above(&self, inputs: &[Input]) -> Vec<&SourceSpec> {
        let above: BTreeSet<_> =
            inputs.iter().flat_map(|it| self.plan.stage_above(it.from)).collect();
        let source = |id| match &self.plan.component(id).kind {
            Kind::Source(source) => Some(source),
            _ => None,
        };
        above.into_iter().filter_map(source).collect()
    }

    /// Whether any of the user's spouts upstream keeps order.
    fn is_fed_in_order(&self, inputs: &[Input]) -> bool {
        let above = self.plan.upstream_of(inputs.iter().map(|input| input.from));
        let mut spouts = above.into_iter().filter_map(|id| self.source(id));
        spouts.any(|(spout, _)| spout.ordered != Ordered::None)
    }

    /// Where the first of the user's spouts upstream that has dead letters keeps them.
    fn first_letter_store(&self, inputs: &[Input]) -> Option<LetterStore> {
        let above = self.plan.upstream_of(inputs.iter().map(|input| input.from));
        above.into_iter().find_map(|id| self.letter_store(id)).cloned()
    }

    fn push(&mut self, name: String, kind: Kind, connector: Connector) -> &mut Component {
        let plan = Arc::make_mut(&mut self.plan);
        self.connectors.insert(ComponentId(plan.components.len()), connector);
        let first_task = TaskId(plan.tasks().len() as u32 + 1);
        plan.components.push_mut(Component { first_task, ..Component::new(name, kind) })
    }
}

/// Spouts can share a topic of dead letters but not a file, so `dead.jsonl` becomes `dead.BOLT.jsonl`.
fn own_store(mut store: LetterStore, bolt: &str) -> LetterStore {
    if let LetterStore::File(FileOrStdio::Path(path)) = &mut store
        && !path.starts_with("/dev")
    {
        let extension = path.extension().unwrap_or_default().to_owned();
        path.set_extension(topic_part(bolt));
        path.add_extension(extension);
    }
    store
}

/// A component's name, made valid for a topic. If that changes it, a hash is added to keep it unique.
fn topic_part(name: &str) -> String {
    let kept: String =
        name.chars().filter(|&it| kafka::is_name_character(it)).take(NAME_IN_TOPIC).collect();
    if kept == name {
        kept
    } else {
        format!("{kept}-{:016x}", XxHash3_64::oneshot(name.as_bytes()))
    }
}
