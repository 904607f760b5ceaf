//! Trying a cluster without changing anything in it.

use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use polybolt_config::Kafka;
use polybolt_connector::spawn;

use crate::error::{KafkaError, Result};
use crate::member::Member;
use crate::patience::persist;

/// How long a trial goes on when it is known what is wrong.
const PATIENCE: Duration = Duration::from_millis(2500);
/// And when the broker is only silent, as a busy one is during its first handshakes.
const PATIENCE_WITH_SILENCE: Duration = Duration::from_secs(10);

/// Tries each bootstrap address and each topic, all at once, and sends what fails.
///
/// A topic's trial also reaches the leaders of its partitions and the group's coordinator, at the addresses
/// that the cluster advertises. The trials are over when every clone of `failures` has been dropped.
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
        try_with(Member::new(&kafka, group)?, failures, move |member, timeout| {
            let places = member.places(&topic, timeout)?;
            member.latest(&places, timeout)?;
            if has_group { member.committed(&places, timeout).map(drop) } else { Ok(()) }
        })?;
    }
    if topics.is_empty() {
        return try_with(Member::new(&kafka, None)?, failures, Member::reach);
    }
    // A client settles for the first address that answers.
    let addresses = kafka.brokers.split(',').map(str::trim).filter(|address| !address.is_empty());
    for address in addresses.filter(|&address| address != kafka.brokers) {
        let one = Kafka { brokers: address.to_owned(), ..kafka.clone() };
        let topics = topics.to_vec();
        try_with(Member::new(&one, None)?, failures, move |member, timeout| {
            match member.places(&topics, timeout) {
                Err(KafkaError::MissingTopic { .. }) | Ok(_) => Ok(()),
                Err(error) => Err(error),
            }
        })?;
    }
    Ok(())
}

/// Repeats a trial for a few seconds, or until it passes.
pub(super) fn patiently(
    member: &Member,
    trial: impl Fn(&Member, Duration) -> Result<()>,
) -> Result<()> {
    member.health().await_token_command();
    let began = Instant::now();
    let patience =
        || if member.health().knows_a_cause() { PATIENCE } else { PATIENCE_WITH_SILENCE };
    persist(member.health(), |timeout| trial(member, timeout), |_| began.elapsed() < patience())
}

fn try_with(
    member: Member,
    failures: &Sender<KafkaError>,
    trial: impl Fn(&Member, Duration) -> Result<()> + Send + 'static,
) -> Result<()> {
    let failures = failures.clone();
    let run = move || {
        if let Err(error) = patiently(&member, trial) {
            // The caller listens until every sender has gone.
            let _ = failures.send(error);
        }
        // Before the consumer, whose closing can take as long as an outage lasts.
        drop(failures);
    };
    spawn("kafka probe", run)?;
    Ok(())
}
