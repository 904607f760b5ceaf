//! Settings that are each valid, but cannot work together.

use std::collections::{BTreeSet, HashMap};
use std::path::{Component as PathPart, Path, PathBuf};

use polybolt_core::plan::Kind;

use crate::checker::Checker;
use crate::diagnostic::quote;
use crate::draft::{ComponentType, Draft};
use crate::graph::Upstreams;
use crate::{
    Connector, FileOrStdio, LetterStore, ReadFrom, SinkConfig, SourceConfig, Subscription, Topic,
};

impl Checker<'_> {
    pub fn conflicts(&mut self, drafts: &[Draft<'_>], upstreams: &Upstreams, order: &[usize]) {
        self.shared_files(drafts);
        self.shared_groups(drafts);
        let mut upstream = vec![BTreeSet::new(); drafts.len()];
        for &index in order {
            let draft = &drafts[index];
            let feeding: BTreeSet<usize> = upstreams[index].iter().map(|&(from, _)| from).collect();
            let mut spouts: BTreeSet<usize> =
                feeding.iter().flat_map(|&from| &upstream[from]).copied().collect();
            if draft.component_type == ComponentType::Spout {
                spouts.insert(index);
            }
            let drafts: Vec<&Draft<'_>> = spouts.iter().map(|&spout| &drafts[spout]).collect();
            self.unfillable_batch(draft, &drafts);
            self.loop_through_kafka(draft, &drafts);
            upstream[index] = spouts;
        }
    }

    fn shared_files(&mut self, drafts: &[Draft<'_>]) {
        let mut users: HashMap<PathBuf, &Draft<'_>> = HashMap::new();
        let mut standard_input = None;
        for draft in drafts {
            match &draft.connector {
                Some(Connector::Source(SourceConfig {
                    from: ReadFrom::File(FileOrStdio::Path(path)),
                    ..
                })) => {
                    users.insert(normalized(path), draft);
                }
                Some(Connector::Source(SourceConfig {
                    from: ReadFrom::File(FileOrStdio::Standard),
                    ..
                })) => {
                    if let Some(first) = standard_input.replace(draft) {
                        let message = format!("{} already reads standard input", first.what());
                        let suggestion = "let several bolts read one spout";
                        self.report.error(draft.place(&["file", "path"]), message, suggestion);
                    }
                }
                _ => {}
            }
        }
        for draft in drafts {
            let (path, at) = match (&draft.connector, &draft.dead_letters) {
                (Some(Connector::Sink(SinkConfig::File(FileOrStdio::Path(path)))), _) => {
                    (normalized(path), draft.place(&["file", "path"]))
                }
                (_, Some(LetterStore::File(FileOrStdio::Path(path)))) => {
                    (normalized(path), draft.place(&["dead_letters", "file", "path"]))
                }
                _ => continue,
            };
            if path != Path::new("/dev/null")
                && let Some(other) = users.insert(path, draft)
            {
                let message = format!("this file is already used by {}", other.what());
                self.report.error(at, message, "write to a file of its own");
            }
        }
    }

    fn shared_groups(&mut self, drafts: &[Draft<'_>]) {
        let mut readers = HashMap::new();
        for draft in drafts {
            let Some(Subscription { kafka, group, topics, .. }) = subscription(draft) else {
                continue;
            };
            for topic in topics {
                if let Some(other) = readers.insert((&kafka.brokers, group, topic), draft) {
                    let (other, topic) = (other.what(), quote(topic));
                    let message = format!(
                        "{other} reads {topic} in the same group, so each would get only a part"
                    );
                    let suggestion = "give each spout its own `group`";
                    self.report.error(draft.place(&["kafka", "group"]), message, suggestion);
                }
            }
        }
    }

    fn unfillable_batch(&mut self, draft: &Draft<'_>, spouts: &[&Draft<'_>]) {
        let Some(Kind::Bolt(bolt)) = &draft.kind else { return };
        let bounds = spouts.iter().map(|spout| match spout.kind.as_ref()? {
            Kind::Source(source) => Some(source.pending.count),
            Kind::Spout(process) => Some(process.pending.count * spout.parallelism),
            _ => None,
        });
        if let (Some(size), Some(pending)) =
            (bolt.process.batch_size, bounds.sum::<Option<usize>>())
            && (1..size).contains(&pending)
        {
            let message = format!(
                "a batch of {size} may never fill: `max_pending` upstream allows {pending} records at once"
            );
            let suggestion = "raise `max_pending`, or lower `size`";
            self.report.warn(draft.place(&["batch", "size"]), message, suggestion);
        }
    }

    fn loop_through_kafka(&mut self, draft: &Draft<'_>, spouts: &[&Draft<'_>]) {
        let reader = |topic: &Topic| {
            spouts.iter().find(|spout| {
                subscription(spout).is_some_and(|read| {
                    read.kafka.brokers == topic.kafka.brokers && read.topics.contains(&topic.name)
                })
            })
        };
        if let Some(LetterStore::Kafka(topic)) = &draft.dead_letters
            && reader(topic).is_some()
        {
            let message = format!("{} would read its own dead letters", draft.what());
            let at = draft.place(&["dead_letters", "kafka", "topic"]);
            self.report.error(at, message, "give them a topic of their own");
        }
        if let Some(Connector::Sink(SinkConfig::Kafka { topic, .. })) = &draft.connector
            && let Some(spout) = reader(topic)
        {
            let message =
                format!("{} reads this topic, so records may go round for ever", spout.what());
            let suggestion = "write to another topic, unless a bolt or `where` ends the loop";
            self.report.warn(draft.place(&["kafka", "topic"]), message, suggestion);
        }
    }
}

fn subscription<'d>(draft: &'d Draft<'_>) -> Option<&'d Subscription> {
    match &draft.connector {
        Some(Connector::Source(SourceConfig { from: ReadFrom::Kafka(subscription), .. })) => {
            Some(subscription)
        }
        _ => None,
    }
}

/// The path with `..` resolved by its text alone.
fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        if part != PathPart::ParentDir || !normal.pop() {
            normal.push(part);
        }
    }
    normal
}
