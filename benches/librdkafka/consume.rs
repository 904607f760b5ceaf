//! Batch consume on assigned partitions: no group, no commit and no copy of a record.
#![allow(unsafe_code, reason = "the crate has no safe batch consume")]

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;
use std::{ptr, slice};

use rdkafka::bindings as c;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::{Outcome, Topic};

const BATCH: usize = 1024;
const WAIT_MS: i32 = 20;
const MARK_EVERY: Duration = Duration::from_millis(20);

/// Keeps the count and checksum of programs/logic.py's relay.
pub fn relay(topic: &Topic, start: i64, marks: &Path) -> Outcome {
    let reader = Reader::new(topic, start)?;
    let mut file = File::create(marks.join(format!("{}.marks", std::process::id())))?;
    let (mut count, mut checksum, mut marked, mut due) = (0_usize, 0, 0, Duration::ZERO);
    loop {
        reader.batch(|value| {
            count += 1;
            checksum += value.len() + value.last().map_or(0, |&byte| usize::from(byte));
        })?;
        let now = monotonic();
        if count > marked && now >= due {
            file.write_all(format!("{} {count} {checksum}\n", now.as_nanos()).as_bytes())?;
            (marked, due) = (count, now + MARK_EVERY);
        }
    }
}

pub fn sum(topic: &Topic, count: u64) -> Outcome {
    let reader = Reader::new(topic, 0)?;
    let (mut seen, mut sum) = (0, 0);
    while seen < count {
        reader.batch(|value| {
            seen += 1;
            sum += value.iter().map(|&byte| u64::from(byte)).sum::<u64>();
        })?;
    }
    println!("{sum}");
    Ok(())
}

/// The clock that every process of a benchmark shares, which `Instant` keeps opaque.
fn monotonic() -> Duration {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a valid place to write to.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut now) };
    Duration::from_secs(now.tv_sec.unsigned_abs())
        + Duration::from_nanos(now.tv_nsec.unsigned_abs())
}

struct Reader {
    queue: *mut c::rd_kafka_queue_t,
    _consumer: BaseConsumer,
}

impl Reader {
    fn new(topic: &Topic, start: i64) -> Outcome<Self> {
        let consumer: BaseConsumer = ClientConfig::new()
            .set("bootstrap.servers", &topic.brokers)
            .set("group.id", "unused")
            .set("enable.auto.commit", "false")
            .set("enable.auto.offset.store", "false")
            // One fetch is in flight at a time, so the next must never wait for the queue.
            .set("queued.min.messages", "1000000")
            .set("fetch.queue.backoff.ms", "2")
            .set("fetch.wait.max.ms", "50")
            .set("log_level", "0")
            .create()?;
        consumer.fetch_metadata(Some(&topic.name), Duration::from_secs(30))?;
        let mut assignment = TopicPartitionList::new();
        for partition in 0..topic.partitions {
            assignment.add_partition_offset(&topic.name, partition, Offset::Offset(start))?;
        }
        consumer.assign(&assignment)?;
        // SAFETY: the client is alive, and has a consumer queue because it has a group id.
        let queue = unsafe { c::rd_kafka_queue_get_consumer(consumer.client().native_ptr()) };
        Ok(Self { queue, _consumer: consumer })
    }

    fn batch(&self, mut handle: impl FnMut(&[u8])) -> Outcome {
        let mut messages = [ptr::null_mut(); BATCH];
        // SAFETY: the queue is alive, only this thread reads it, and the array holds BATCH entries.
        let taken = unsafe {
            c::rd_kafka_consume_batch_queue(self.queue, WAIT_MS, messages.as_mut_ptr(), BATCH)
        };
        let mut outcome = Ok(());
        for &pointer in &messages[..usize::try_from(taken)?] {
            // SAFETY: each message taken, and its payload, is ours until we destroy it.
            unsafe {
                let message = &*pointer;
                if message.err != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
                    outcome = Err(format!("consuming failed: {:?}", message.err).into());
                } else if message.payload.is_null() {
                    handle(&[]);
                } else {
                    handle(slice::from_raw_parts(message.payload.cast(), message.len));
                }
                c::rd_kafka_message_destroy(pointer);
            }
        }
        outcome
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // SAFETY: this is the last use of the queue, and the consumer is dropped after it.
        unsafe { c::rd_kafka_queue_destroy(self.queue) };
    }
}
