//! The topics that a sink's tuples have named, and whether each can be written to.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use polybolt_config::is_topic_name;

/// The client keeps each topic that it has written to for good.
const MOST_TOPICS: usize = 4096;
/// How long before a missing topic is looked for again.
const BAR: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Routes {
    open: HashSet<String>,
    barred: HashMap<String, (String, Instant)>,
}

impl Routes {
    /// The names that have to be looked up before they are [checked](Self::check).
    pub fn unknown_among<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
        self.barred.retain(|_, (_, since)| since.elapsed() < BAR);
        let mut unknown = BTreeSet::new();
        for name in names.filter(|name| !self.open.contains(*name) && is_topic_name(name)) {
            let has_room = self.open.len() + unknown.len() < MOST_TOPICS;
            if has_room && !self.barred.contains_key(name) && !unknown.contains(name) {
                unknown.insert(name.to_owned());
            }
        }
        unknown
    }

    pub fn open(&mut self, topic: String) {
        self.open.insert(topic);
    }

    pub fn bar(&mut self, topic: String, why: String) {
        self.barred.insert(topic, (why, Instant::now()));
    }

    /// Says why a topic cannot be written to.
    pub fn check(&self, topic: &str) -> Result<(), String> {
        if self.open.contains(topic) {
            return Ok(());
        }
        Err(match self.barred.get(topic) {
            Some((why, _)) => why.clone(),
            None if is_topic_name(topic) => {
                format!("a sink writes to at most {MOST_TOPICS} topics")
            }
            None => format!("{:?} is not the name of a topic", format!("{topic:.300}")),
        })
    }
}
