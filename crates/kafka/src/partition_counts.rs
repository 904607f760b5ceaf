//! The partitions of the topics that a producer writes to, which it must name to pause them.
//!
//! librdkafka knows them and does not tell. A thread asks the broker, at a topic's first use and again when needed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use polybolt_connector::{Worker, lock};
use rdkafka::TopicPartitionList;
use rdkafka::producer::{BaseProducer, Producer, ProducerContext};

use crate::error::Result;

/// A count is good for this long, and a request for one may take as long.
const LIFE: Duration = Duration::from_secs(30);

struct Count {
    partitions: i32,
    asked_at: Instant,
}

pub struct PartitionCounts {
    counts: Arc<Mutex<BTreeMap<String, Count>>>,
    asker: Worker<String>,
}

impl PartitionCounts {
    pub fn start<C: ProducerContext + 'static>(producer: &Arc<BaseProducer<C>>) -> Result<Self> {
        let counts = Arc::new(Mutex::new(BTreeMap::<String, Count>::new()));
        let (producer, shared) = (Arc::downgrade(producer), counts.clone());
        let asker = Worker::<String>::spawn("kafka partitions", move |topics| {
            for topic in topics {
                let Some(producer) = producer.upgrade() else { return };
                // The sink reports outages.
                if let Ok(metadata) = producer.client().fetch_metadata(Some(&topic), LIFE)
                    && let [found] = metadata.topics()
                    && let Some(count) = lock(&shared).get_mut(&topic)
                {
                    count.partitions = found.partitions().len() as i32;
                }
            }
        })?;
        Ok(Self { counts, asker })
    }

    pub fn add(&self, topic: &str) {
        let mut counts = lock(&self.counts);
        if !topic.is_empty() && !counts.contains_key(topic) {
            counts.insert(topic.to_owned(), Count { partitions: 0, asked_at: Instant::now() });
            self.asker.post(topic.to_owned());
        }
    }

    /// Every partition that is known by now.
    pub fn list(&self) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (topic, count) in lock(&self.counts).iter_mut() {
            list.add_partition_range(topic, 0, count.partitions - 1);
            if count.asked_at.elapsed() >= LIFE {
                count.asked_at = Instant::now();
                self.asker.post(topic.clone());
            }
        }
        list
    }
}
