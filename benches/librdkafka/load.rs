//! Fills a topic. The caller checks the end offsets.

use std::path::Path;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::{Outcome, Topic};

/// Writes one partition after another, so that batches are full however many partitions there are.
pub fn load(topic: &Topic, lines: &Path, cycles: usize) -> Outcome {
    let text = std::fs::read_to_string(lines)?;
    let producer: BaseProducer = ClientConfig::new()
        .set("bootstrap.servers", &topic.brokers)
        .set("batch.size", "262144")
        .set("linger.ms", "20")
        .set("queue.buffering.max.kbytes", "65536")
        .set("delivery.report.only.error", "true")
        .create()?;
    producer.client().fetch_metadata(Some(&topic.name), Duration::from_secs(30))?;
    let step = usize::try_from(topic.partitions)?;
    for (skipped, partition) in (0..topic.partitions).enumerate() {
        let share: Vec<&str> = text.lines().skip(skipped).step_by(step).collect();
        for line in share.iter().cycle().take(share.len() * cycles) {
            send(&producer, BaseRecord::to(&topic.name).partition(partition).payload(line))?;
        }
    }
    Ok(producer.flush(Duration::from_secs(120))?)
}

fn send(producer: &BaseProducer, mut record: BaseRecord<'_, (), str>) -> Outcome {
    while let Err((error, returned)) = producer.send(record) {
        if error != KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull) {
            return Err(error.into());
        }
        producer.poll(Duration::from_millis(2));
        record = returned;
    }
    Ok(())
}
