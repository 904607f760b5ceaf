//! A bolt's `aggregate`.

use polybolt_core::plan::{Aggregate, InputField};

use crate::checker::{CheckedMap, Checker, Setting, collect_all};
use crate::diagnostic::Diagnostic;
use crate::keys;
use crate::limits::{MAX_FIELDS, MAX_KEPT_VALUES};

/// Makes an aggregate of its field, and of the number of values that it keeps.
type Maker = fn(InputField, usize) -> Aggregate;

/// One entry of `aggregate`.
pub(super) struct AggregateDraft<'n> {
    /// Its key is the name of the field that it gives.
    pub entry: Setting<'n>,
    /// The field that it reads. Only a bare `count` has none.
    pub field: Option<Setting<'n>>,
    maker: Maker,
    kept: usize,
}

impl AggregateDraft<'_> {
    pub fn with_field(&self, field: InputField) -> Aggregate {
        (self.maker)(field, self.kept)
    }
}

impl Checker<'_> {
    pub(super) fn aggregates<'n>(
        &mut self,
        setting: Setting<'n>,
    ) -> Option<Vec<AggregateDraft<'n>>> {
        let example = "write it like `{clicks: count, cents: {sum: cents}}`";
        let entries = self.or_report(setting.node.entries().filter(|it| !it.is_empty()), || {
            match setting.node.entries() {
                Some(_) => Diagnostic::error(setting.node.at, "`aggregate` is empty"),
                None => setting.must_be("a map"),
            }
            .suggest(example)
        })?;
        if !self.within_limit(entries.len(), MAX_FIELDS, "aggregates", setting.node.key_at) {
            return None;
        }
        collect_all(entries.iter().map(|(key, node)| self.aggregate(Setting { key, node })))
    }

    fn aggregate<'n>(&mut self, entry: Setting<'n>) -> Option<AggregateDraft<'n>> {
        if entry.node.entries().is_none() {
            return self.bare_count(entry);
        }
        let map = self.nested_map(entry, &keys::AGGREGATE);
        let kind = self.exclusive(&map)?;
        let names_only_field = kind.key == "collect" && kind.node.entries().is_none();
        if !names_only_field {
            self.refuse_keys(&map, &["limit"], "`collect: FIELD`", "remove it");
        }
        let (field, kept) = match kind.key {
            "top" => {
                let top = self.nested_map(kind, &keys::TOP);
                (self.required(&top, "by"), self.kept_values(&top, "n"))
            }
            "collect" if names_only_field => (Some(kind), self.limit_beside(&map, kind)),
            "collect" => {
                let collect = self.nested_map(kind, &keys::COLLECT);
                (self.required(&collect, "field"), self.kept_values(&collect, "limit"))
            }
            _ => (Some(kind), Some(0)),
        };
        self.text(field?)?;
        Some(AggregateDraft { entry, field, maker: maker(kind.key), kept: kept? })
    }

    fn bare_count<'n>(&mut self, entry: Setting<'n>) -> Option<AggregateDraft<'n>> {
        let word = entry.node.text().unwrap_or_default();
        if word != "count" && keys::AGGREGATE.exclusive_names().contains(&word) {
            let written = if word == "top" { "{n: 10, by: FIELD}" } else { "FIELD" };
            let message = format!("the aggregate `{word}` needs its field");
            self.report.error(entry.node.at, message, format!("write `{{{word}: {written}}}`"));
            return None;
        }
        self.choice(entry, &[("count", ())])?;
        Some(AggregateDraft { entry, field: None, maker: |_, _| Aggregate::Count(None), kept: 0 })
    }

    fn kept_values(&mut self, map: &CheckedMap<'_>, key: &'static str) -> Option<usize> {
        let setting = self.required(map, key)?;
        self.count(setting, 1..=MAX_KEPT_VALUES)
    }

    fn limit_beside(&mut self, map: &CheckedMap<'_>, collect: Setting<'_>) -> Option<usize> {
        if map.get("limit").is_none() && !map.explains_absence("limit") {
            let message = "`collect` needs a `limit`, so that one key cannot grow without end";
            let suggestion = "write `{collect: {field: FIELD, limit: 100}}`";
            self.report.error(collect.node.key_at, message, suggestion);
        }
        self.count(map.get("limit")?, 1..=MAX_KEPT_VALUES)
    }
}

fn maker(word: &str) -> Maker {
    match word {
        "count" => |field, _| Aggregate::Count(Some(field)),
        "sum" => |field, _| Aggregate::Sum(field),
        "mean" => |field, _| Aggregate::Mean(field),
        "min" => |field, _| Aggregate::Min(field),
        "max" => |field, _| Aggregate::Max(field),
        "first" => |field, _| Aggregate::First(field),
        "last" => |field, _| Aggregate::Last(field),
        "distinct" => |field, _| Aggregate::Distinct(field),
        "top" => |field, n| Aggregate::Top(n, field),
        _ => |field, limit| Aggregate::Collect(limit, field),
    }
}
