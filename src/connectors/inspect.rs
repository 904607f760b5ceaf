//! Checking a plan's connectors without running them.

use std::sync::mpsc;

use rdkafka::types::RDKafkaType;

use super::error::{ConnectorError, Result, failed_to};
use super::kafka::{self, settings};
use super::{Endpoint, batches, endpoints, file, formats};
use crate::topology::{File, Kafka, Plan};

/// What librdkafka refuses among the plan's Kafka properties. Nothing is connected to.
pub fn check_settings(plan: &Plan) -> Vec<ConnectorError> {
    check_settings_as(plan, Kafka::clone)
}

/// [`check_settings`], with the settings that `adapt` makes of each component's.
pub(super) fn check_settings_as(
    plan: &Plan,
    adapt: impl Fn(&Kafka) -> Kafka,
) -> Vec<ConnectorError> {
    let check = |endpoint| {
        let (config, kind) = match endpoint {
            Endpoint::ReadsTopics(spout) => {
                (settings::consumer(&adapt(&spout.kafka), None), RDKafkaType::RD_KAFKA_CONSUMER)
            }
            Endpoint::WritesTopic(topic) => {
                (settings::producer(&adapt(&topic.kafka)), RDKafkaType::RD_KAFKA_PRODUCER)
            }
            Endpoint::ReadsFile(_) | Endpoint::WritesFile(_) => return Ok(()),
        };
        settings::check(config, kind, &plan.secrets)
    };
    let failures = endpoints(plan).filter_map(|(id, endpoint)| Some((id, check(endpoint).err()?)));
    let mut errors: Vec<_> =
        failures.map(|(id, error)| error.within(&plan.component(id).name)).collect();
    if errors.is_empty() {
        errors.extend(batches::check_settings(plan, &adapt));
    }
    errors
}

/// Tries every broker, topic, registry, file and table of the plan, all at once, and changes nothing.
pub fn probe(plan: &Plan) -> Vec<ConnectorError> {
    let start = |(id, endpoint)| {
        let (sender, failures) = mpsc::channel();
        let refusal = start_trials(endpoint, &plan.secrets, &sender).err();
        let component = plan.component(id);
        (
            &component.name,
            refusal.into_iter().chain(formats::probe(&component.kind)).chain(failures),
        )
    };
    // An internal topic need not exist yet.
    let is_hop = |id| plan.hops().any(|(writer, hop)| id == writer || id == hop.reader);
    let trials: Vec<_> = endpoints(plan).filter(|&(id, _)| !is_hop(id)).map(start).collect();
    let mut errors = super::sql::probe(plan);
    errors.extend(plan.hops().filter_map(|(id, hop)| {
        Some(kafka::hop::probe(hop, &plan.secrets).err()?.within(&plan.component(id).name))
    }));
    errors.extend(batches::probe(plan));
    for (name, failures) in trials {
        let mut failures: Vec<_> = failures.collect();
        failures.sort_by_cached_key(ToString::to_string);
        failures.dedup_by_key(|error| error.to_string());
        errors.extend(failures.into_iter().map(|error| error.within(name)));
    }
    errors
}

fn start_trials(
    endpoint: Endpoint<'_>,
    secrets: &[String],
    failures: &mpsc::Sender<ConnectorError>,
) -> Result<()> {
    match endpoint {
        Endpoint::ReadsTopics(spout) => {
            kafka::probe::start(&spout.kafka, &spout.topics, Some(&spout.group), secrets, failures)
        }
        Endpoint::WritesTopic(topic) => {
            let topics = Vec::from_iter(topic.own_name().map(str::to_owned));
            kafka::probe::start(&topic.kafka, &topics, None, secrets, failures)
        }
        Endpoint::ReadsFile(File::Path(path)) => {
            file::check_readable(path).map_err(failed_to("read", path.display()))
        }
        Endpoint::WritesFile(File::Path(path)) => {
            file::check_writable(path).map_err(failed_to("write", path.display()))
        }
        Endpoint::ReadsFile(File::Standard) | Endpoint::WritesFile(File::Standard) => Ok(()),
    }
}
