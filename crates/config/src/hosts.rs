//! The keys that say how hosts share a topology: `cluster`, and an input's `scope`.

use std::time::Duration;

use polybolt_core::plan::{Retry, Scope};

use crate::checker::{Checker, Setting, Table};
use crate::component::Draft;
use crate::diagnostic::quote;
use crate::document::Shared;
use crate::limits::{MAX_COUNT, MAX_HOP_PARTITIONS};
use crate::stages::{READER_SUFFIX, WRITER_SUFFIX};
use crate::{Connector, Kafka, LetterStore, ReadFrom, SourceConfig, kafka, keys};

const PARTITIONS: usize = 32;
const RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_LAG: usize = 1_000_000;
/// It leaves room in a topic's name for a bolt's.
const MAX_PREFIX: usize = 128;

/// How keyed edges pass between hosts.
#[derive(Debug, Clone)]
pub struct Cluster {
    /// Where the internal topics are.
    pub kafka: Kafka,
    /// How many partitions each has.
    pub partitions: u32,
    /// The start of their names.
    pub topic_prefix: String,
    /// How long one that the host creates keeps its records.
    pub retention: Duration,
    /// How many records may wait in one before the stage that writes it waits too.
    pub max_lag: u64,
    /// For every later stage, in place of its first spout's.
    pub retry: Option<Retry>,
    /// Likewise.
    pub dead_letters: Option<LetterStore>,
}

impl Checker<'_> {
    pub(super) fn scope(&mut self, setting: Option<Setting<'_>>) -> Scope {
        let choices = [("topology", Scope::Topology), ("host", Scope::Host)];
        setting.and_then(|scope| self.choice(scope, &choices)).unwrap_or_default()
    }

    /// Reads `cluster`, and checks each component against it.
    pub(super) fn hosts(
        &mut self,
        top: &Table<'_>,
        shared: &Shared,
        drafts: &[Draft<'_>],
        in_batches: bool,
    ) -> Option<Cluster> {
        let table = self.switch(top, "cluster", &keys::CLUSTER)?;
        if in_batches {
            let message =
                "`cluster` cannot go with `exactly_once`, which runs on one host at a time";
            self.report.error(table.node.key_at, message, "remove one; other hosts then stand by");
        }
        drafts.iter().for_each(|draft| self.among_hosts(draft));
        let mut count = |key, most| table.get(key).and_then(|count| self.count(count, 1..=most));
        let (partitions, max_lag) =
            (count("partitions", MAX_HOP_PARTITIONS), count("max_lag", MAX_COUNT));
        let retention =
            table.get("retention").and_then(|it| self.duration(it, Duration::from_secs(1)));
        let prefix = table.get("topic_prefix").and_then(|prefix| self.topic_prefix(prefix));
        Some(Cluster {
            kafka: self.cluster(&table, &shared.kafka),
            partitions: partitions.unwrap_or(PARTITIONS) as u32,
            topic_prefix: prefix.unwrap_or_else(|| format!("{}-hop-", shared.name)),
            retention: retention.unwrap_or(RETENTION),
            max_lag: max_lag.unwrap_or(MAX_LAG) as u64,
            retry: table.get("retry").map(|retry| self.retry(retry)),
            dead_letters: table.get("dead_letters").and_then(|store| self.letters(store, shared)),
        })
    }

    fn topic_prefix(&mut self, setting: Setting<'_>) -> Option<String> {
        let fits =
            |text: &&str| text.len() <= MAX_PREFIX && text.chars().all(kafka::is_name_character);
        let prefix = self.text(setting)?;
        let wanted = format!("up to {MAX_PREFIX} ASCII letters, digits, `_`, `.` and `-`");
        self.or_report(Some(prefix).filter(fits), || setting.must_be(&wanted)).map(str::to_owned)
    }

    fn among_hosts(&mut self, draft: &Draft<'_>) {
        if let Some(suffix) =
            [READER_SUFFIX, WRITER_SUFFIX].iter().find(|it| draft.name.ends_with(*it))
        {
            let message =
                format!("under `cluster`, names that end in {} are the host's own", quote(suffix));
            self.report.error(draft.node.key_at, message, "choose another name");
        }
        if matches!(
            draft.connector,
            Some(Connector::Source(SourceConfig { from: ReadFrom::File(_), .. }))
        ) {
            let message = "under `cluster` every host would read this file, and no run would end";
            self.report.error(draft.place(&["file"]), message, "load the file into a topic");
        }
        for input in draft.inputs.iter().filter(|input| input.cannot_hop()) {
            self.report.error(
                input.from.node.at,
                "under `cluster`, `all`, `direct` and `partial_key` reach only this host's tasks",
                "add `scope: host` if that will do, or use `fields` or `global`",
            );
        }
    }
}
