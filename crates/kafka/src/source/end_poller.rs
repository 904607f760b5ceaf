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
use rdkafka::error::KafkaResult;

use crate::error::Result;
use crate::member::{GroupContext, Member};
use crate::offsets::{Offsets, read_list};

const ANSWER_WAIT: Duration = Duration::from_secs(3);

/// Each answer unparks the calling thread. A failure is left for the watchdog to report.
pub fn start(member: &Member) -> Result<Receiver<Offsets>> {
    let (sender, answers) = mpsc::sync_channel(1);
    let (consumer, source) = (Arc::downgrade(&member.consumer), thread::current());
    spawn("kafka lookout", move || {
        loop {
            thread::sleep(ENDS_PERIOD);
            let consumer = consumer.upgrade().filter(|consumer| !consumer.context().is_leaving());
            let Some(consumer) = consumer else { return };
            if assigned_ends(&consumer).is_ok_and(|ends| sender.try_send(ends).is_ok()) {
                source.unpark();
            }
        }
    })?;
    Ok(answers)
}

/// The last stable offset of each assigned partition.
pub fn assigned_ends(consumer: &BaseConsumer<GroupContext>) -> KafkaResult<Offsets> {
    let mut assigned = consumer.assignment().unwrap_or_default();
    if assigned.count() == 0 || assigned.set_all_offsets(Offset::End).is_err() {
        return Ok(Offsets::new());
    }
    read_list(&consumer.offsets_for_times(assigned, ANSWER_WAIT)?)
}
