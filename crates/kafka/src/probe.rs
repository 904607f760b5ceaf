//! Tests the connection to a cluster without changing anything in it.

use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use polybolt_config::Kafka;
use polybolt_connector::spawn;

use crate::error::{KafkaError, Result};
use crate::member::Member;
use crate::retry::retry_request;

/// How long a probe is retried once the cause of its failure is known.
const TIME_LIMIT: Duration = Duration::from_secs(3);
/// How long it is retried if the broker is only silent, as a busy one is during its first handshakes.
const TIME_LIMIT_IF_SILENT: Duration = Duration::from_secs(15);

/// Probes each bootstrap address and each topic, all at once, and sends the failures.
///
/// A topic's probe also reaches its partitions' leaders and the group's coordinator, at the addresses that the cluster
/// advertises. The probes are over when every clone of `failures` has been dropped.
pub fn start(
    kafka: &Kafka,
    topics: &[String],
    group: Option<&str>,
    failures: &Sender<KafkaError>,
) -> Result<()> {
    let mut kafka = kafka.clone();
    kafka.properties.insert("allow.auto.create.topics".to_owned(), "false".to_owned());
    for topic in topics {
        let (topic, has_group) = ([topic.clone()], group.is_some());
        spawn_probe(Member::new(&kafka, group)?, failures, move |member, timeout| {
            let partitions = member.partitions(&topic, timeout)?;
            member.latest(&partitions, timeout)?;
            if has_group {
                member.committed(&partitions, timeout)?;
            }
            Ok(())
        })?;
    }
    if topics.is_empty() {
        return spawn_probe(Member::new(&kafka, None)?, failures, Member::reach);
    }
    // A client uses the first address that answers, so each address needs a client of its own.
    let addresses = kafka.brokers.split(',').map(str::trim).filter(|address| !address.is_empty());
    for address in addresses.filter(|&address| address != kafka.brokers) {
        let one = Kafka { brokers: address.to_owned(), ..kafka.clone() };
        let topics = topics.to_vec();
        spawn_probe(Member::new(&one, None)?, failures, move |member, timeout| {
            match member.partitions(&topics, timeout) {
                Err(KafkaError::MissingTopic { .. }) | Ok(_) => Ok(()),
                Err(error) => Err(error),
            }
        })?;
    }
    Ok(())
}

/// Retries `attempt` for a few seconds, or until it succeeds.
pub(super) fn retry_briefly(
    member: &Member,
    attempt: impl Fn(&Member, Duration) -> Result<()>,
) -> Result<()> {
    member.health().await_token_command();
    let began = Instant::now();
    let time_limit =
        || if member.health().knows_a_cause() { TIME_LIMIT } else { TIME_LIMIT_IF_SILENT };
    retry_request(
        member.health(),
        |timeout| attempt(member, timeout),
        |_| began.elapsed() < time_limit(),
    )
}

fn spawn_probe(
    member: Member,
    failures: &Sender<KafkaError>,
    attempt: impl Fn(&Member, Duration) -> Result<()> + Send + 'static,
) -> Result<()> {
    let failures = failures.clone();
    let run = move || {
        if let Err(error) = retry_briefly(&member, attempt) {
            // The caller listens until every sender has gone.
            let _ = failures.send(error);
        }
        // Drop this before the consumer, whose closing can take as long as an outage lasts.
        drop(failures);
    };
    spawn("kafka probe", run)?;
    Ok(())
}
