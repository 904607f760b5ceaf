//! Polls the end offsets of the assigned partitions, on a thread of its own so that reading never waits for the answer.
//!
//! The ends that come with fetches would not do: fetching stops under back-pressure, just when lag matters.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use polybolt_connector::{ENDS_PERIOD, spawn};
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::error::Result;
use crate::health::code_of;
use crate::member::{GroupContext, Member};
use crate::offsets::{Offsets, read_list};
use crate::wait::{self, Timeouts};

/// Each answer unparks the calling thread. A failure is left for the watchdog to report.
pub fn start(member: &Member) -> Result<Receiver<Offsets>> {
    let (sender, answers) = mpsc::sync_channel(1);
    let (consumer, source) = (Arc::downgrade(&member.consumer), thread::current());
    spawn("kafka lookout", move || {
        let mut timeouts = Timeouts::default();
        loop {
            thread::sleep(ENDS_PERIOD);
            let consumer = consumer.upgrade().filter(|consumer| !consumer.context().is_leaving());
            let Some(consumer) = consumer else { return };
            let (context, request) =
                (consumer.context(), |timeout| assigned_ends(&consumer, timeout));
            let ends = timeouts.attempt(&context.health, request, |_| !context.is_leaving());
            if ends.is_ok_and(|ends| sender.try_send(ends).is_ok()) {
                source.unpark();
            }
        }
    })?;
    Ok(answers)
}

/// The last stable offset of each assigned partition.
pub fn assigned_ends(
    consumer: &Arc<BaseConsumer<GroupContext>>,
    timeout: Duration,
) -> Result<Offsets, Code> {
    let mut assigned = consumer.assignment().unwrap_or_default();
    if assigned.count() == 0 || assigned.set_all_offsets(Offset::End).is_err() {
        return Ok(Offsets::new());
    }
    // The list is dropped first, since it may refer to the client.
    let asked = (assigned, consumer.clone());
    let call = move || {
        let (assigned, consumer) = asked;
        let ends = consumer.offsets_for_times(assigned, timeout).and_then(|list| read_list(&list));
        ends.map_err(|error| code_of(&error))
    };
    // The source's own thread serves the client.
    wait::for_call(&consumer.context().health, timeout, || (), call)
}
