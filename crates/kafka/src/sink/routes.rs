//! The topics that a sink's tuples have named, and whether each can be written to.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use polybolt_config::is_topic_name;

use crate::error::{KafkaError, TupleError};

/// There is a limit because the client never forgets a topic that it has written to.
const MAX_TOPICS: usize = 4096;
/// How long before a missing topic is looked for again.
const BLOCK_TIME: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Routes {
    open: HashSet<String>,
    blocked: HashMap<String, (Arc<KafkaError>, Instant)>,
}

impl Routes {
    /// The names that have to be looked up before they are [checked](Self::check).
    pub fn unknown_among<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
        self.blocked.retain(|_, (_, since)| since.elapsed() < BLOCK_TIME);
        let mut unknown = BTreeSet::new();
        for name in names.filter(|name| !self.open.contains(*name) && is_topic_name(name)) {
            let has_room = self.open.len() + unknown.len() < MAX_TOPICS;
            if has_room && !self.blocked.contains_key(name) && !unknown.contains(name) {
                unknown.insert(name.to_owned());
            }
        }
        unknown
    }

    pub fn open(&mut self, topic: String) {
        self.open.insert(topic);
    }

    pub fn block(&mut self, topic: String, error: KafkaError) {
        self.blocked.insert(topic, (Arc::new(error), Instant::now()));
    }

    /// Says why a topic cannot be written to.
    pub fn check(&self, topic: &str) -> Result<(), TupleError> {
        if self.open.contains(topic) {
            return Ok(());
        }
        Err(match self.blocked.get(topic) {
            Some((error, _)) => TupleError::BlockedTopic(error.clone()),
            None if is_topic_name(topic) => TupleError::TooManyTopics(MAX_TOPICS),
            None => TupleError::BadTopicName(format!("{topic:.300}")),
        })
    }
}
