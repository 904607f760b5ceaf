//! Tells a quiet topic from a broker that has gone.
//!
//! librdkafka reports a lost connection once and its return never, and a frozen broker not for a minute.
//! So a thread asks after the topics when there is bad news or no records, which holds up no reading.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use polybolt_connector::{Events, spawn};
use polybolt_core::SourceEvent;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::lookout::held_ends;
use crate::error::Result;
use crate::health::code_of;
use crate::member::{GroupContext, Member};
use crate::offsets::partitions_of;

const PERIOD: Duration = Duration::from_secs(1);
/// Periods with no records after which to ask.
const QUIET_PERIODS: u32 = 3;
const ANSWER_WAIT: Duration = Duration::from_secs(3);

pub fn start(
    member: &Member,
    topics: Vec<String>,
    busy: Arc<AtomicBool>,
    events: Arc<Events<SourceEvent>>,
) -> Result<()> {
    let consumer = Arc::downgrade(&member.consumer);
    let watch = move || {
        let (mut quiet, mut troubled) = (0, false);
        loop {
            thread::sleep(PERIOD);
            let Some(consumer) = consumer.upgrade() else { return };
            let context = consumer.context();
            quiet = if busy.swap(false, Ordering::Relaxed) { 0 } else { quiet + 1 };
            if !(context.health.take_news() || troubled || quiet >= QUIET_PERIODS) {
                continue;
            }
            let answer = ask(&consumer, &topics);
            (quiet, troubled) = (0, answer.is_err());
            match answer {
                _ if context.is_leaving() => return,
                Ok(()) => {
                    context.health.clear();
                    events.recovered();
                }
                Err(error) => events.outage(&error),
            }
        }
    };
    spawn("kafka watchdog", watch)?;
    Ok(())
}

fn ask(consumer: &BaseConsumer<GroupContext>, topics: &[String]) -> Result<()> {
    let health = &consumer.context().health;
    let wait = if health.knows_a_cause() { PERIOD } else { ANSWER_WAIT };
    for topic in topics {
        // The source's own thread serves the client.
        let partitions = partitions_of(consumer.client(), health, topic, wait, || ())?;
        if let Some((number, _)) = partitions.iter().find(|(_, has_leader)| !has_leader) {
            let action = format!("read {topic} partition {number}");
            return Err(health.explain(&action, Code::LeaderNotAvailable));
        }
    }
    // Any broker answers for the topics, but only its leader for a partition.
    let explain = |error| health.explain("reach the leader of every partition", code_of(&error));
    held_ends(consumer).map(drop).map_err(explain)
}
