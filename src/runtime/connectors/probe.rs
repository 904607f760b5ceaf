//! `check --start`: trying a topology's connectors without running them.

use std::panic::resume_unwind;
use std::thread;

use polybolt_config::{Connector, Endpoint, SinkConfig, Topology};
use polybolt_core::ComponentId;
use polybolt_formats::{probe_reading, probe_writing};
use polybolt_kafka::{probe_endpoint, probe_internal_topics};
use polybolt_sql::SqlSink;

use super::error::ConnectorError;

/// Tries every broker, topic, registry, file and table of the topology, all at once, and changes nothing.
pub fn probe(topology: &Topology) -> Vec<ConnectorError> {
    // A repartition topic need not exist yet.
    let is_hop = |id| topology.plan.hops().any(|(writer, hop)| id == writer || id == hop.reader);
    let endpoints = topology.endpoints().filter(|&(id, _)| !is_hop(id));
    let under_way: Vec<_> =
        endpoints.map(|(id, endpoint)| (id, start(topology, id, endpoint))).collect();

    let mut errors = probe_tables(topology);
    errors.extend(probe_internal_topics(topology).into_iter().map(ConnectorError::from));
    for (id, failures) in under_way {
        let mut failures: Vec<_> = failures.collect();
        failures.sort_by_cached_key(ToString::to_string);
        failures.dedup_by_key(|error| error.to_string());
        errors.extend(failures.into_iter().map(|error| error.within(topology.name_of(id))));
    }
    errors
}

/// Tries one component. Its brokers are tried in the background, and the iterator waits for them.
fn start(
    topology: &Topology,
    id: ComponentId,
    endpoint: Endpoint<'_>,
) -> impl Iterator<Item = ConnectorError> + use<> {
    let kafka = probe_endpoint(endpoint).map(ConnectorError::from);
    let file = polybolt_files::probe(endpoint).err().map(ConnectorError::from);
    let registries = match &topology.connectors[&id] {
        Connector::Source(source) => probe_reading(&source.decoding.formats),
        Connector::Sink(SinkConfig::Kafka { topic, record }) => {
            probe_writing(&record.formats, topic.own_name())
        }
        _ => Vec::new(),
    };
    registries.into_iter().map(ConnectorError::from).chain(file).chain(kafka)
}

fn probe_tables(topology: &Topology) -> Vec<ConnectorError> {
    thread::scope(|scope| {
        let start = |(&id, connector): (&ComponentId, &Connector)| {
            let Connector::Sink(SinkConfig::Sql(config)) = connector else { return None };
            let sink = SqlSink::new(&topology.plan, id, config);
            let named = move |error| ConnectorError::Sql(error).within(topology.name_of(id));
            Some(scope.spawn(move || sink.probe().err().map(named)))
        };
        let threads: Vec<_> = topology.connectors.iter().filter_map(start).collect();
        let outcomes = threads.into_iter().map(|thread| thread.join());
        outcomes.filter_map(|ended| ended.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}
