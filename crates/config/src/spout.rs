//! The three kinds of spout.

use std::time::Duration;

use polybolt_core::plan::{Kind, PendingLimit, Retry, SourceSpec, SpoutSpec, Stream};
use polybolt_formats::Decoding;

use crate::checker::{Checker, Setting, Table};
use crate::component::Draft;
use crate::diagnostic::quote;
use crate::document::Shared;
use crate::formats::Purpose;
use crate::limits::{MAX_COUNT, MAX_PENDING_BYTES};
use crate::{Connector, LetterStore, ReadFrom, SourceConfig, keys, storm};

impl Checker<'_> {
    pub fn spout(&mut self, draft: &mut Draft<'_>, shared: &Shared) {
        let table = self.table(draft.node, draft.what(), &keys::SPOUT);
        match self.exclusive(&table) {
            Some(kind) if kind.key == "command" => self.command_spout(&table, draft, shared),
            kind => self.source(&table, kind, draft, shared),
        }
    }

    fn command_spout(&mut self, table: &Table<'_>, draft: &mut Draft<'_>, shared: &Shared) {
        let why = "a `command` spout reads, filters and retries its records itself";
        let source_keys = [keys::FORMATS.names(), keys::SOURCE.names()].concat();
        self.misplaced(table, &source_keys, "a Kafka or file spout", why);
        for setting in ["concurrency", "batch"].into_iter().filter_map(|key| table.get(key)) {
            let message = format!("`{}` has no effect on a spout", setting.key);
            self.report.warn(setting.node.key_at, message, "remove it");
        }
        let config = self.config(table.get("config"), &shared.config);
        let pending = self.pending(table, config.max_pending);
        let mut process = self.process(table, &config, &shared.name);
        process.conf.insert(storm::MAX_PENDING.into(), pending.count.into());
        let default = Stream { name: "default".into(), fields: vec!["value".into()] };
        self.refuse_auto(table);
        draft.parallelism = self.parallelism(table, &config);
        draft.outputs = self.streams(table, vec![default]);
        draft.kind = Some(Kind::Spout(SpoutSpec { process, pending }));
    }

    /// With no `kind` the other keys are still read, for their errors.
    fn source(
        &mut self,
        table: &Table<'_>,
        kind: Option<Setting<'_>>,
        draft: &mut Draft<'_>,
        shared: &Shared,
    ) {
        let reader = kind.and_then(|kind| {
            let why = "the host reads Kafka and files itself, with one task; set it on a bolt";
            self.misplaced(table, &keys::PROCESS.names(), "a `command` spout", why);
            match kind.key {
                "kafka" => self.subscription(kind, shared, draft.name).map(ReadFrom::Kafka),
                _ => self.file(kind).map(ReadFrom::File),
            }
        });
        let reads_lines = kind.is_some_and(|kind| kind.key == "file");
        let formats =
            self.formats(table, if reads_lines { Purpose::ReadLines } else { Purpose::ReadTopics });
        let outputs = kind.and_then(|_| self.picks(table, &formats));
        let (fields, picks) = outputs.unzip();
        let conditions = self.conditions(table.get("where"), &formats);
        let event_time = self.event_time(table, &formats);
        let (ordered, carry) = (self.ordered(table), self.carry(table));
        let skip = table
            .get("on_decode_error")
            .and_then(|choice| self.choice(choice, &[("dead_letter", false), ("skip", true)]));
        let retry = table.get("retry").map(|retry| self.retry(retry)).unwrap_or_default();
        let pending = self.pending(table, shared.config.max_pending);
        draft.dead_letters =
            table.get("dead_letters").and_then(|store| self.letters(store, shared));
        draft.outputs = fields.map(|fields| vec![Stream { name: "default".into(), fields }]);
        let Some(from) = reader else { return };
        draft.kind = Some(Kind::Source(SourceSpec {
            kind: from.kind(),
            picks: picks.unwrap_or_default(),
            event_time,
            ordered,
            carry,
            retry,
            dead_letters: None,
            pending,
        }));
        let decoding = Decoding { formats, conditions, skip_undecodable: skip.unwrap_or_default() };
        draft.connector = Some(Connector::Source(SourceConfig { from, decoding }));
    }

    pub fn misplaced(&mut self, table: &Table<'_>, keys: &[&'static str], owner: &str, why: &str) {
        for setting in keys.iter().filter_map(|key| table.get(key)) {
            let message = format!("only {owner} takes {}", quote(setting.key));
            self.report.error(setting.node.key_at, message, why);
        }
    }

    fn pending(&mut self, table: &Table<'_>, storm_count: Option<usize>) -> PendingLimit {
        let count = table.get("max_pending").and_then(|count| self.count(count, 1..=MAX_COUNT));
        let bytes = table.get("max_pending_bytes").and_then(|s| self.size(s, MAX_PENDING_BYTES));
        let default = PendingLimit::default();
        PendingLimit {
            count: count.or(storm_count).unwrap_or(default.count),
            bytes: bytes.unwrap_or(default.bytes),
        }
    }

    pub fn retry(&mut self, setting: Setting<'_>) -> Retry {
        let table = self.inner(setting, &keys::RETRY);
        let [attempts, breaker] = ["attempts", "breaker"]
            .map(|key| table.get(key).and_then(|count| self.count(count, 1..=MAX_COUNT)));
        let [first, longest] = ["backoff", "max_backoff"]
            .map(|key| table.get(key).and_then(|span| self.duration(span, Duration::ZERO)));
        let default = Retry::default();
        // A default gives way to the one of the pair that is written.
        let backoff = first.unwrap_or(default.backoff.min(longest.unwrap_or(default.backoff)));
        let max_backoff = longest.unwrap_or(default.max_backoff.max(backoff));
        if let Some(setting) = table.get("backoff").filter(|_| backoff > max_backoff) {
            let message = "`backoff` is longer than `max_backoff`";
            self.report.error(setting.node.at, message, "it is the first wait, which then doubles");
        }
        Retry {
            attempts: attempts.map(|attempts| attempts as u32),
            backoff,
            max_backoff,
            breaker: breaker.unwrap_or(default.breaker),
        }
    }

    pub fn letters(&mut self, setting: Setting<'_>, shared: &Shared) -> Option<LetterStore> {
        let table = self.inner(setting, &keys::DEAD_LETTERS);
        let store = self.exclusive(&table)?;
        if store.key == "file" {
            return self.file(store).map(LetterStore::File);
        }
        let table = self.inner(store, &keys::DEAD_LETTER_TOPIC);
        self.topic(&table, shared).map(LetterStore::Kafka)
    }
}
