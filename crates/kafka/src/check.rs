//! Checking a topology's use of Kafka without running it.

use std::sync::mpsc;

use polybolt_config::{Connector, Endpoint, Kafka, Topology};
use rdkafka::types::RDKafkaType::{RD_KAFKA_CONSUMER, RD_KAFKA_PRODUCER};

use crate::error::KafkaError;
use crate::transactions::JOURNAL_NAME;
use crate::{hop, journal, probe, settings};

/// What librdkafka refuses among the topology's Kafka properties. Nothing is connected to.
pub fn check_settings(topology: &Topology) -> Vec<KafkaError> {
    check_settings_as(topology, Kafka::clone)
}

/// Like [`check_settings`], but passes each component's settings through `adapt` first.
pub(crate) fn check_settings_as(
    topology: &Topology,
    adapt: impl Fn(&Kafka) -> Kafka,
) -> Vec<KafkaError> {
    let refusal = |(id, endpoint)| {
        let (config, kind) = match endpoint {
            Endpoint::ReadsTopics(spout) => {
                (settings::consumer(&adapt(&spout.kafka), None), RD_KAFKA_CONSUMER)
            }
            Endpoint::WritesTopic(topic) => {
                (settings::producer(&adapt(&topic.kafka)), RD_KAFKA_PRODUCER)
            }
            Endpoint::ReadsFile(_) | Endpoint::WritesFile(_) => return None,
        };
        let error = settings::check(config, kind).err()?;
        Some(error.within(topology.name_of(id)))
    };
    let mut errors: Vec<_> = topology.endpoints().filter_map(refusal).collect();
    if errors.is_empty() && topology.plan.exactly_once.is_some() {
        errors.extend(check_transactional(topology, &adapt));
    }
    errors
}

/// Checks the properties again for a transactional producer, which refuses some more, such as `acks: 1`.
fn check_transactional(topology: &Topology, adapt: impl Fn(&Kafka) -> Kafka) -> Option<KafkaError> {
    let plan = &topology.plan;
    let written = topology.endpoints().filter_map(|(_, endpoint)| match endpoint {
        Endpoint::WritesTopic(topic) => Some(topic),
        _ => None,
    });
    let refusal = topology.journal.iter().chain(written).find_map(|topic| {
        let own = [("transactional.id", &*plan.name), ("enable.idempotence", "true")];
        let config = settings::producer(&settings::overridden(&adapt(&topic.kafka), own));
        settings::check(config, RD_KAFKA_PRODUCER).err()
    });
    refusal.map(|error| error.within("exactly_once"))
}

/// Tries a component's brokers and topics in the background. The iterator waits for the errors.
pub fn probe_endpoint(endpoint: Endpoint<'_>) -> impl Iterator<Item = KafkaError> + use<> {
    let (sender, failures) = mpsc::channel();
    let started = match endpoint {
        Endpoint::ReadsTopics(spout) => {
            probe::start(&spout.kafka, &spout.topics, Some(&spout.group), &sender)
        }
        Endpoint::WritesTopic(topic) => {
            let topics = Vec::from_iter(topic.own_name().map(str::to_owned));
            probe::start(&topic.kafka, &topics, None, &sender)
        }
        Endpoint::ReadsFile(_) | Endpoint::WritesFile(_) => Ok(()),
    };
    started.err().into_iter().chain(failures)
}

/// Checks that the repartition topics, the journal's topic and the state topic are right, or could be created.
pub fn probe_internal_topics(topology: &Topology) -> Vec<KafkaError> {
    let hops = topology.connectors.iter().filter_map(|(&id, connector)| {
        let Connector::Hop(config) = connector else { return None };
        Some(hop::probe(config).err()?.within(topology.name_of(id)))
    });
    let journal = topology
        .journal
        .iter()
        .filter_map(|topic| Some(journal::probe(topic, topology).err()?.within(JOURNAL_NAME)));
    hops.chain(journal).collect()
}
