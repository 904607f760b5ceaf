//! A repartition topic: creating it, writing to it, and reporting how far its readers lag.

use std::ffi::CString;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use polybolt_config::HopConfig;
use polybolt_connector::{Events, Sink, SinkHandle, Worker, spawn};
use polybolt_core::SinkEvent;
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::background_close::CloseInBackground;
use crate::error::{KafkaError, Result};
use crate::member::Member;
use crate::native::{ClientQueue, is_refusal_to_create, is_refusal_to_describe};
use crate::offsets::TopicPartition;
use crate::probe;
use crate::retry::{Patient, Waiter};
use crate::sink::{self, SinkContent, TopicSink};
use crate::wait::Timeouts;

const LAG_PERIOD: Duration = Duration::from_millis(500);

/// The writer of a repartition topic.
pub struct HopSink {
    pub hop: HopConfig,
}

impl Sink for HopSink {
    type Error = KafkaError;

    fn start(self, events: Arc<Events<SinkEvent>>) -> Result<SinkHandle> {
        let Self { hop } = self;
        let worker = Worker::spawn("kafka hop", move |inbox| {
            // Create the topic before the writer. Its first request could make a broker auto-create it with other
            // settings.
            let sink = TopicSink::new(hop.topic.clone(), SinkContent::Hop, events.clone());
            let written = prepare(&hop, &events).and_then(|()| sink::run(sink, &inbox));
            if let Err(error) = written {
                events.fail(&error);
            }
        })?;
        Ok(worker.into())
    }
}

/// Checks the topic, and returns its partitions.
///
/// A missing topic is created. With `validate_only` the broker is only asked whether it could be.
pub fn ensure(
    member: &Member,
    hop: &HopConfig,
    validate_only: bool,
    timeout: Duration,
) -> Result<Vec<TopicPartition>> {
    let topic = &hop.topic.name;
    match member.partitions(std::slice::from_ref(topic), timeout) {
        Ok(partitions) if partitions.len() == hop.partitions as usize => {
            return check_policy(member, topic, timeout).map(|()| partitions);
        }
        Ok(partitions) => {
            let (has, wanted) = (partitions.len(), hop.partitions);
            return Err(KafkaError::HopPartitions { topic: topic.clone(), has, wanted });
        }
        Err(KafkaError::MissingTopic { .. }) => {}
        Err(error) => return Err(error),
    }
    let retention = CString::new(hop.retention.as_millis().to_string()).unwrap_or_default();
    let settings = [
        (c"cleanup.policy", c"delete"),
        (c"retention.ms", &*retention),
        (c"retention.bytes", c"-1"),
    ];
    match ClientQueue::new(&member.consumer).create_topic(
        topic,
        hop.partitions as i32,
        &settings,
        validate_only,
        timeout,
    ) {
        Ok(()) if validate_only => Ok(Vec::new()),
        // This error makes the caller retry, and the retry finds the new topic.
        Ok(()) | Err(Code::TopicAlreadyExists) => {
            Err(member.explain(&format!("find the topic {topic}"), Code::LeaderNotAvailable))
        }
        Err(code) if is_refusal_to_create(code) => Err(KafkaError::HopUncreatable {
            topic: topic.clone(),
            partitions: hop.partitions,
            code,
        }),
        Err(code) => Err(member.explain(&format!("create the topic {topic}"), code)),
    }
}

/// Refuses a compacted topic. The check passes if the broker will not show the topic's settings.
fn check_policy(member: &Member, topic: &str, timeout: Duration) -> Result<()> {
    let settings = match ClientQueue::new(&member.consumer).describe_topic(topic, timeout) {
        Err(code) if !is_refusal_to_describe(code) => {
            return Err(member.explain(&format!("describe the topic {topic}"), code));
        }
        settings => settings.unwrap_or_default(),
    };
    match settings.get("cleanup.policy") {
        Some(policy) if policy.contains("compact") => {
            Err(KafkaError::HopCompacted(topic.to_owned()))
        }
        _ => Ok(()),
    }
}

/// Whether the topic is right, or could be made.
pub fn probe(hop: &HopConfig) -> Result<()> {
    let member = CloseInBackground::from(Member::new(&hop.topic.kafka, None)?);
    probe::retry_briefly(&member, |member, timeout| {
        ensure(member, hop, true, timeout)?;
        Ok(())
    })
}

/// Creates or checks the topic. Then reports its lag for as long as anything else holds `events`.
fn prepare(hop: &HopConfig, events: &Arc<Events<SinkEvent>>) -> Result<()> {
    let member = CloseInBackground::from(Member::new(&hop.topic.kafka, Some(&hop.topic.name))?);
    let partitions = Patient(events)
        .retry_request(member.health(), |timeout| ensure(&member, hop, false, timeout))?;
    let events = Arc::downgrade(events);
    let report_lag = move || {
        let mut timeouts = Timeouts::default();
        let is_wanted = |_| events.strong_count() > 0;
        while is_wanted(Duration::ZERO) {
            member.serve();
            let request = |timeout| lag(&member, &partitions, timeout);
            // The writer and the reader report outages.
            if let Ok(lag) = timeouts.attempt(member.health(), request, is_wanted)
                && let Some(events) = events.upgrade()
            {
                member.health().clear();
                events.send(SinkEvent::Lag(lag));
            }
            thread::sleep(LAG_PERIOD);
        }
    };
    spawn("kafka hop lag", report_lag)?;
    Ok(())
}

/// The records that no host has committed yet.
fn lag(member: &Member, partitions: &[TopicPartition], timeout: Duration) -> Result<u64> {
    let mut starts = member.committed(partitions, timeout)?;
    if starts.len() < partitions.len() {
        let mut earliest = member.earliest(partitions, timeout)?;
        earliest.append(&mut starts);
        starts = earliest;
    }
    let ends = member.latest(partitions, timeout)?;
    let behind = ends.iter().filter_map(|(tp, end)| u64::try_from(end - starts.get(tp)?).ok());
    Ok(behind.sum())
}
