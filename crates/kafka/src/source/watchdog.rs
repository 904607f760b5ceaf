//! Tells a quiet topic from a broker that has gone.
//!
//! librdkafka reports a lost connection only once, and never its return. It takes a minute to notice a frozen broker.
//! So after an error, or when no records arrive, a thread requests the topics' metadata. Reading does not wait for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use polybolt_connector::{Events, spawn};
use polybolt_core::SourceEvent;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::end_poller::assigned_ends;
use crate::error::Result;
use crate::member::{GroupContext, Member};
use crate::offsets::partitions_of;
use crate::wait::Timeouts;

const PERIOD: Duration = Duration::from_secs(1);
/// The brokers are checked after this many periods with no records.
const QUIET_PERIODS: u32 = 3;
/// An answer that takes this long is an outage.
const ANSWER_WAIT: Duration = Duration::from_secs(3);

pub fn start(
    member: &Member,
    topics: Vec<String>,
    busy: Arc<AtomicBool>,
    events: Arc<Events<SourceEvent>>,
) -> Result<()> {
    let consumer = Arc::downgrade(&member.consumer);
    let watch = move || {
        let mut quiet = 0;
        let mut troubled = false;
        let mut timeouts = Timeouts::default();
        loop {
            thread::sleep(PERIOD);
            let Some(consumer) = consumer.upgrade() else { return };
            let context = consumer.context();
            quiet = if busy.swap(false, Ordering::Relaxed) { 0 } else { quiet + 1 };
            if !(context.health.take_new_failure() || troubled || quiet >= QUIET_PERIODS) {
                continue;
            }
            let keep_waiting = |waited| {
                let is_wanted = !context.is_leaving();
                if is_wanted && waited >= ANSWER_WAIT {
                    events.outage(&context.health.diagnose());
                }
                is_wanted
            };
            let request = |timeout| check_brokers(&consumer, &topics, timeout);
            let answer = timeouts.attempt(&context.health, request, keep_waiting);
            quiet = 0;
            troubled = answer.is_err();
            match answer {
                _ if context.is_leaving() => return,
                Ok(()) => {
                    timeouts = Timeouts::default();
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

fn check_brokers(
    consumer: &Arc<BaseConsumer<GroupContext>>,
    topics: &[String],
    timeout: Duration,
) -> Result<()> {
    let health = &consumer.context().health;
    for topic in topics {
        // The source's own thread serves the client.
        let partitions = partitions_of(consumer, Consumer::client, health, topic, timeout, || ())?;
        if let Some((number, _)) = partitions.iter().find(|(_, has_leader)| !has_leader) {
            let action = format!("read {topic} partition {number}");
            return Err(health.explain(&action, Code::LeaderNotAvailable));
        }
    }
    // Any broker answers for the topics, but only its leader for a partition.
    let explain = |code| health.explain("reach the leader of every partition", code);
    assigned_ends(consumer, timeout).map_err(explain)?;
    Ok(())
}
