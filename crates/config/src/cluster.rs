//! The keys that say how hosts share a topology: `cluster`, and an input's `scope`.

use std::time::Duration;

use polybolt_core::plan::Scope;

use crate::batching::Batching;
use crate::checker::{CheckedMap, Checker, Setting};
use crate::diagnostic::quote;
use crate::draft::Draft;
use crate::inherited::Inherited;
use crate::limits::{MAX_COUNT, MAX_HOP_PARTITIONS};
use crate::stages::{READER_SUFFIX, WRITER_SUFFIX};
use crate::topology::Cluster;
use crate::{Connector, ReadFrom, SourceConfig, kafka, keys};

const PARTITIONS: usize = 32;
const RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_LAG: usize = 1_000_000;
/// The longest `topic_prefix`. It leaves room for a bolt's name in the topic's name.
const MAX_PREFIX: usize = 128;

impl Checker<'_> {
    pub(super) fn scope(&mut self, setting: Option<Setting<'_>>) -> Scope {
        let choices = [("topology", Scope::Topology), ("host", Scope::Host)];
        setting.and_then(|scope| self.choice(scope, &choices)).unwrap_or_default()
    }

    /// Reads `cluster`, and checks each component against it.
    pub(super) fn cluster(
        &mut self,
        top: &CheckedMap<'_>,
        inherited: &Inherited,
        drafts: &[Draft<'_>],
        batching: Option<&Batching<'_>>,
    ) -> Option<Cluster> {
        let map = self.optional_feature(top, "cluster", &keys::CLUSTER)?;
        if let Some(batching) = batching {
            let message =
                "`cluster` cannot go with `exactly_once`, which runs on one host at a time";
            let suggestion = "remove `cluster`, so that other hosts stand by";
            self.report.add(batching.conflict(map.node.key_at, message, suggestion));
        }
        for draft in drafts {
            self.check_under_cluster(draft);
        }
        let mut count = |key, most| map.get(key).and_then(|count| self.count(count, 1..=most));
        let partitions = count("partitions", MAX_HOP_PARTITIONS);
        let max_lag = count("max_lag", MAX_COUNT);
        let retention =
            map.get("retention").and_then(|it| self.duration(it, Duration::from_secs(1)));
        let prefix = map.get("topic_prefix").and_then(|prefix| self.topic_prefix(prefix));
        Some(Cluster {
            kafka: self.kafka_cluster(&map, &inherited.kafka),
            partitions: partitions.unwrap_or(PARTITIONS) as u32,
            topic_prefix: prefix.unwrap_or_else(|| format!("{}-hop-", inherited.name)),
            retention: retention.unwrap_or(RETENTION),
            max_lag: max_lag.unwrap_or(MAX_LAG) as u64,
            retry: map.get("retry").map(|retry| self.retry(retry)),
            dead_letters: map
                .get("dead_letters")
                .and_then(|store| self.dead_letters(store, inherited)),
        })
    }

    fn topic_prefix(&mut self, setting: Setting<'_>) -> Option<String> {
        let fits =
            |text: &&str| text.len() <= MAX_PREFIX && text.chars().all(kafka::is_name_character);
        let prefix = self.text(setting)?;
        let wanted = format!("up to {MAX_PREFIX} ASCII letters, digits, `_`, `.` and `-`");
        self.or_report(Some(prefix).filter(fits), || setting.must_be(&wanted)).map(str::to_owned)
    }

    fn check_under_cluster(&mut self, draft: &Draft<'_>) {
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
