//! An internal topic: making sure of it, and watching how far its readers are behind.

use std::ffi::CString;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use polybolt_config::HopConfig;
use polybolt_connector::{Events, Sink, SinkHandle, Worker, spawn};
use polybolt_core::SinkEvent;
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::aside::Aside;
use crate::error::{KafkaError, Result};
use crate::member::Member;
use crate::native::{Queue, is_refusal_to_create};
use crate::offsets::Place;
use crate::patience::persist;
use crate::probe;
use crate::sink::{self, Content};
use crate::writer::Writer;

const LAG_PERIOD: Duration = Duration::from_millis(500);
const LAG_WAIT: Duration = Duration::from_secs(3);

/// The writer of a repartition topic.
pub struct HopSink {
    pub hop: HopConfig,
}

impl Sink for HopSink {
    type Error = KafkaError;

    fn start(self, events: Arc<Events<SinkEvent>>) -> Result<SinkHandle> {
        let Self { hop } = self;
        let worker = Worker::spawn("kafka hop", move |inbox| {
            // The writer comes second, or its first request could make a broker create the topic its own way.
            let written = prepare(&hop, &events)
                .and_then(|()| Writer::new(&hop.topic))
                .and_then(|writer| sink::run(writer, Content::Hop, &inbox, &events));
            if let Err(error) = written {
                events.fail(&error);
            }
        })?;
        Ok(worker.into())
    }
}

/// Checks the topic's partitions. One that is missing is created, or with `trial` only found to be creatable.
pub fn ensure(
    member: &Member,
    hop: &HopConfig,
    trial: bool,
    timeout: Duration,
) -> Result<Vec<Place>> {
    let topic = &hop.topic.name;
    match member.places(std::slice::from_ref(topic), timeout) {
        Ok(places) if places.len() == hop.partitions as usize => {
            return check_policy(member, topic, timeout).map(|()| places);
        }
        Ok(places) => {
            let (topic, has, wanted) = (topic.clone(), places.len(), hop.partitions);
            return Err(KafkaError::HopPartitions { topic, has, wanted });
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
    match Queue::new(&member.consumer).create_topic(
        topic,
        hop.partitions as i32,
        &settings,
        trial,
        timeout,
    ) {
        Ok(()) if trial => Ok(Vec::new()),
        // Asking again finds it.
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

/// A broker that will not show the topic's settings is trusted.
fn check_policy(member: &Member, topic: &str, timeout: Duration) -> Result<()> {
    let settings = Queue::new(&member.consumer).describe_topic(topic, timeout).unwrap_or_default();
    match settings.get("cleanup.policy") {
        Some(policy) if policy.contains("compact") => {
            Err(KafkaError::HopCompacted(topic.to_owned()))
        }
        _ => Ok(()),
    }
}

/// Whether the topic is right, or could be made.
pub fn probe(hop: &HopConfig) -> Result<()> {
    let member = Aside::from(Member::new(&hop.topic.kafka, None)?);
    probe::patiently(&member, |member, timeout| ensure(member, hop, true, timeout).map(drop))
}

/// Makes sure of the topic, and then keeps reporting its lag for as long as anything else holds `events`.
fn prepare(hop: &HopConfig, events: &Arc<Events<SinkEvent>>) -> Result<()> {
    let member = Aside::from(Member::new(&hop.topic.kafka, Some(&hop.topic.name))?);
    let go_on = |outage: Option<&KafkaError>| {
        outage.inspect(|error| events.outage(error));
        true
    };
    let places = persist(member.health(), |timeout| ensure(&member, hop, false, timeout), go_on)?;
    let events = Arc::downgrade(events);
    let watch = move || {
        while let Some(events) = events.upgrade() {
            member.serve();
            // The writer and the reader report outages.
            if let Ok(lag) = lag(&member, &places) {
                events.send(SinkEvent::Lag(lag));
            }
            drop(events);
            thread::sleep(LAG_PERIOD);
        }
    };
    spawn("kafka hop lag", watch)?;
    Ok(())
}

/// The records that no host has committed yet.
fn lag(member: &Member, places: &[Place]) -> Result<u64> {
    let mut starts = member.committed(places, LAG_WAIT)?;
    if starts.len() < places.len() {
        let mut earliest = member.earliest(places, LAG_WAIT)?;
        earliest.append(&mut starts);
        starts = earliest;
    }
    let ends = member.latest(places, LAG_WAIT)?;
    let behind =
        ends.iter().filter_map(|(place, end)| u64::try_from(end - starts.get(place)?).ok());
    Ok(behind.sum())
}
