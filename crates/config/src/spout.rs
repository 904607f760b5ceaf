//! The three kinds of spout.

use std::time::Duration;

use polybolt_core::plan::{Kind, PendingLimit, Retry, SourceSpec, SpoutSpec, Stream};
use polybolt_formats::Decoding;

use crate::checker::{CheckedMap, Checker, MILLISECOND, Setting};
use crate::draft::Draft;
use crate::formats::FormatUse;
use crate::inherited::Inherited;
use crate::limits::{MAX_COUNT, MAX_PENDING_BYTES};
use crate::{Connector, LetterStore, ReadFrom, SourceConfig, keys, storm};

impl Checker<'_> {
    pub fn spout(&mut self, draft: &mut Draft<'_>, inherited: &Inherited) {
        let map = self.checked_map(draft.node, draft.what(), &keys::SPOUT);
        match self.exclusive(&map) {
            Some(kind) if kind.key == "command" => self.command_spout(&map, draft, inherited),
            kind => self.source(&map, kind, draft, inherited),
        }
    }

    fn command_spout(
        &mut self,
        map: &CheckedMap<'_>,
        draft: &mut Draft<'_>,
        inherited: &Inherited,
    ) {
        let why = "a `command` spout reads, filters and retries its records itself";
        let source_keys = [keys::FORMATS.names(), keys::SOURCE.names()].concat();
        self.refuse_keys(map, &source_keys, "a Kafka or file spout", why);
        for setting in ["concurrency", "batch"].into_iter().filter_map(|key| map.get(key)) {
            let message = format!("`{}` has no effect on a spout", setting.key);
            self.report.warn(setting.node.key_at, message, "remove it");
        }
        let config = self.config(map.get("config"), &inherited.config);
        let pending = self.pending(map, config.max_pending);
        let mut process = self.process(map, &config, &inherited.name);
        process.conf.insert(storm::MAX_PENDING.into(), pending.count.into());
        let default = Stream { name: "default".into(), fields: vec!["value".into()] };
        self.refuse_auto(map);
        draft.parallelism = self.parallelism(map, &config);
        draft.outputs = self.streams(map, vec![default]);
        draft.kind = Some(Kind::Spout(SpoutSpec { process, pending }));
    }

    /// Reads a Kafka or file spout. If its `kind` is missing, the other keys are still read, to report their errors.
    fn source(
        &mut self,
        map: &CheckedMap<'_>,
        kind: Option<Setting<'_>>,
        draft: &mut Draft<'_>,
        inherited: &Inherited,
    ) {
        let reader = kind.and_then(|kind| {
            let why = "the host reads Kafka and files itself, with one task; set it on a bolt";
            self.refuse_keys(map, &keys::PROCESS.names(), "a `command` spout", why);
            match kind.key {
                "kafka" => self.subscription(kind, inherited, draft.name).map(ReadFrom::Kafka),
                _ => self.file(kind).map(ReadFrom::File),
            }
        });
        let reads_lines = kind.is_some_and(|kind| kind.key == "file");
        let formats = self
            .formats(map, if reads_lines { FormatUse::ReadLines } else { FormatUse::ReadTopics });
        let outputs = kind.and_then(|_| self.picks(map, &formats));
        let (fields, picks) = outputs.unzip();
        let conditions = self.conditions(map.get("where"), &formats);
        let event_time = self.event_time(map, &formats);
        let ordered = self.ordered(map);
        let carry = self.carry(map);
        let skip = map
            .get("on_decode_error")
            .and_then(|choice| self.choice(choice, &[("dead_letter", false), ("skip", true)]));
        let retry = map.get("retry").map(|retry| self.retry(retry)).unwrap_or_default();
        let pending = self.pending(map, inherited.config.max_pending);
        draft.dead_letters =
            map.get("dead_letters").and_then(|store| self.dead_letters(store, inherited));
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
            table: None,
            is_only_table: false,
        }));
        let decoding = Decoding {
            formats,
            conditions,
            skip_undecodable: skip.unwrap_or_default(),
            ..Decoding::default()
        };
        draft.connector = Some(Connector::Source(SourceConfig { from, decoding }));
    }

    fn pending(&mut self, map: &CheckedMap<'_>, storm_count: Option<usize>) -> PendingLimit {
        let count = map.get("max_pending").and_then(|count| self.count(count, 1..=MAX_COUNT));
        let bytes = map.get("max_pending_bytes").and_then(|s| self.size(s, MAX_PENDING_BYTES));
        let default = PendingLimit::default();
        PendingLimit {
            count: count.or(storm_count).unwrap_or(default.count),
            bytes: bytes.unwrap_or(default.bytes),
        }
    }

    pub fn retry(&mut self, setting: Setting<'_>) -> Retry {
        let map = self.nested_map(setting, &keys::RETRY);
        let [attempts, breaker] = ["attempts", "breaker"]
            .map(|key| map.get(key).and_then(|count| self.count(count, 1..=MAX_COUNT)));
        let [first, longest] = ["backoff", "max_backoff"]
            .map(|key| map.get(key).and_then(|span| self.duration(span, Duration::ZERO)));
        let breaker_timeout =
            map.get("breaker_timeout").and_then(|span| self.duration(span, MILLISECOND));
        let default = Retry::default();
        // If only one of the two is given, the default of the other moves so that they do not conflict.
        let backoff = first.unwrap_or(default.backoff.min(longest.unwrap_or(default.backoff)));
        let max_backoff = longest.unwrap_or(default.max_backoff.max(backoff));
        if let Some(setting) = map.get("backoff").filter(|_| backoff > max_backoff) {
            let message = "`backoff` is longer than `max_backoff`";
            self.report.error(setting.node.at, message, "it is the first wait, which then doubles");
        }
        Retry {
            attempts: attempts.map(|attempts| attempts as u32),
            backoff,
            max_backoff,
            breaker: breaker.unwrap_or(default.breaker),
            breaker_timeout: breaker_timeout.unwrap_or(default.breaker_timeout),
        }
    }

    pub fn dead_letters(
        &mut self,
        setting: Setting<'_>,
        inherited: &Inherited,
    ) -> Option<LetterStore> {
        let map = self.nested_map(setting, &keys::DEAD_LETTERS);
        let store = self.exclusive(&map)?;
        if store.key == "file" {
            return self.file(store).map(LetterStore::File);
        }
        let map = self.nested_map(store, &keys::DEAD_LETTER_TOPIC);
        self.topic(&map, inherited).map(LetterStore::Kafka)
    }
}
