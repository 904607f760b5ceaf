//! A sink's `sql`.

mod settings;
#[cfg(test)]
mod tests;
mod upstream;
mod url;

use std::time::Duration;

use polybolt_core::plan::{PathSegment, Pick, Stream};
use polybolt_formats::debezium::KEY_FIELD;
use polybolt_formats::{Format, Formats};

use crate::checker::{CheckedMap, Checker, Setting, collect_all};
use crate::diagnostic::{Diagnostic, quote};
use crate::draft::Draft;
use crate::{Connector, SinkConfig, keys};

pub use settings::*;

const CASTS: &[(&str, Epoch)] = &[
    ("epoch_ms", Epoch::Milliseconds),
    ("epoch_us", Epoch::Microseconds),
    ("epoch_ns", Epoch::Nanoseconds),
    ("epoch_days", Epoch::Days),
    ("epoch_s", Epoch::Seconds),
];
const DECIMALS: &[(&str, DecimalText)] =
    &[("base64", DecimalText::Base64), ("text", DecimalText::Digits)];
const TIMEOUT: Duration = Duration::from_secs(30);

impl Checker<'_> {
    pub fn sql_sink(&mut self, setting: Setting<'_>) -> Option<SinkConfig> {
        let map = self.nested_map(setting, &keys::SQL);
        let database = self.required(&map, "url").and_then(|url| self.database(url));
        let name = self.table_name(&map);
        let key = self.columns(map.get("key"), &[]);
        let add = self.columns(map.get("add"), &key);
        let round = self.columns(map.get("round"), &key);
        let casts = self.entries(map.get("cast")).into_iter();
        let casts =
            collect_all(casts.map(|cast| Some((cast.key.to_owned(), self.choice(cast, CASTS)?))));
        let delete_when = self.delete_when(map.get("delete_when"));
        let decimals = map.get("decimals").and_then(|setting| self.choice(setting, DECIMALS));
        let timeout = map.get("timeout").and_then(|s| self.duration(s, Duration::from_secs(1)));

        let keyless = map.get("key").is_none_or(|key| key.each().len() == 0);
        for dependent in ["add", "delete_when"].into_iter().filter_map(|word| map.get(word)) {
            if keyless && !map.explains_absence("key") {
                let message = format!("`{}` needs `key`", dependent.key);
                self.report.error(
                    dependent.node.key_at,
                    message,
                    "name the columns of a unique key",
                );
            }
        }
        Some(SinkConfig::Sql(Box::new(SqlConfig {
            database: database?,
            table: name?,
            key,
            add,
            casts: casts?,
            round,
            delete_when,
            is_replica: false,
            decimals,
            timeout: timeout.unwrap_or(TIMEOUT),
        })))
    }

    fn database(&mut self, setting: Setting<'_>) -> Option<Database> {
        let parsed = url::parse(self.text(setting)?, self.folder);
        let error = |why| Diagnostic::error(setting.node.at, format!("`url` {why}"));
        self.ok_or_report(parsed, error)
    }

    fn table_name(&mut self, map: &CheckedMap<'_>) -> Option<TableName> {
        let setting = self.required(map, "table")?;
        let whole = self.text(setting)?;
        let (schema, name) = match (map.get("schema"), whole.split_once('.')) {
            (Some(schema), _) => (Some(self.text(schema)?), whole),
            (None, Some((schema, name))) => (Some(schema), name),
            (None, None) => (None, whole),
        };
        let name = TableName { schema: schema.map(str::to_owned), name: name.to_owned() };
        self.or_report(Some(name).filter(|n| schema != Some("") && !n.name.is_empty()), || {
            let error = setting.must_be("`TABLE` or `SCHEMA.TABLE`");
            error.suggest("beside `schema`, a dot is part of the table's name")
        })
    }

    /// Names that each come once, and are not in `key`.
    fn columns(&mut self, setting: Option<Setting<'_>>, key: &[String]) -> Vec<String> {
        let mut names = Vec::new();
        for item in setting.into_iter().flat_map(Setting::each) {
            let Some(name) = self.text(item).map(str::to_owned) else { continue };
            if names.contains(&name) || key.contains(&name) {
                let list = if key.contains(&name) { "key" } else { item.key };
                let message = format!("{} is in `{list}` already", quote(&name));
                self.report.error(item.node.at, message, "remove it here");
            } else {
                names.push(name);
            }
        }
        names
    }

    fn delete_when(&mut self, setting: Option<Setting<'_>>) -> Vec<FieldTest> {
        if let Some(empty) = setting.filter(|s| s.node.entries().is_some_and(<[_]>::is_empty)) {
            let suggestion = "give it a test, as in `{op: d}`, or remove it";
            self.report.error(empty.node.at, "`delete_when` is empty", suggestion);
        }
        let mut found = Vec::new();
        for entry in self.entries(setting) {
            // The tuple is tested as a JSON object would be.
            let pick = match entry.key.find(['.', '[']) {
                None => Some(Pick::Value(vec![PathSegment::Key(entry.key.to_owned())])),
                Some(at) => {
                    let path = format!("value{}{}", if at == 0 { "" } else { "." }, entry.key);
                    self.pick(
                        &path,
                        entry.node.key_at,
                        &Formats { value: Format::Json, ..Formats::default() },
                    )
                }
            };
            let Some(pick @ Pick::Value(steps)) = &pick else { continue };
            let [PathSegment::Key(field), path @ ..] = &steps[..] else {
                let message = format!("{} does not start with a field", quote(entry.key));
                self.report.error(entry.node.key_at, message, "write it like `op` or `after.id`");
                continue;
            };
            let tests = self.tests(entry, pick).unwrap_or_default().into_iter();
            found.extend(tests.map(|test| FieldTest {
                field: field.clone(),
                path: path.into(),
                test,
            }));
        }
        found
    }

    /// Checks each SQL sink against the rest of the topology.
    pub fn sql_sinks(&mut self, drafts: &mut [Draft<'_>]) {
        for index in 0..drafts.len() {
            let sink = &drafts[index];
            let Some(Connector::Sink(SinkConfig::Sql(sql))) = &sink.connector else { continue };
            // An input that cannot be found is reported with the graph.
            let streams = sink.inputs.iter().map(|declared| {
                let from =
                    drafts.iter().find(|draft| Some(draft.name) == declared.from.node.text())?;
                let name = declared.stream.map_or(Some("default"), |stream| stream.node.text())?;
                Some((from, from.outputs.as_ref()?.iter().find(|stream| stream.name == name)?))
            });
            let Some(streams) = collect_all(streams).filter(|it| !it.is_empty()) else { continue };
            let spouts = upstream::upstream_of(drafts, index);
            let is_replica = streams.iter().any(|(_, stream)| upstream::has_changes(stream))
                && spouts.iter().any(|&at| upstream::reads_debezium(&drafts[at]));
            match is_replica {
                true => self.replica(sink, sql, &streams),
                false => self.named_fields(sink, sql, &streams),
            }
            let delete_when = sql.delete_when.clone();
            for spout in spouts {
                upstream::require_tested_parts(&mut drafts[spout], &delete_when);
            }
            if let Some(Connector::Sink(SinkConfig::Sql(sql))) = &mut drafts[index].connector {
                sql.is_replica = is_replica;
            }
        }
    }

    /// Every stream must have keys and change events, which alone say what becomes of a row.
    fn replica(&mut self, sink: &Draft<'_>, sql: &SqlConfig, streams: &[(&Draft<'_>, &Stream)]) {
        for (from, stream) in streams {
            if !upstream::has_changes(stream) || !stream.fields.iter().any(|it| it == KEY_FIELD) {
                let message = format!(
                    "{} applies change events, so {} must give it the fields `key` and `change`",
                    sink.what(),
                    from.what()
                );
                self.report.error(sink.place(&["inputs"]), message, "pass both on from the spout");
            }
        }
        let given = [("add", sql.add.is_empty()), ("delete_when", sql.delete_when.is_empty())];
        for (key, _) in given.into_iter().filter(|(_, is_empty)| !is_empty) {
            let message = format!("a sink that applies change events takes no `{key}`");
            self.report.error(sink.place(&["sql", key]), message, "remove it");
        }
    }

    /// Every stream must have all of the key, and at least one must have each other field that is named.
    fn named_fields(
        &mut self,
        sink: &Draft<'_>,
        sql: &SqlConfig,
        streams: &[(&Draft<'_>, &Stream)],
    ) {
        if sql.decimals.is_some() {
            let message = "`decimals` is for a sink that applies Debezium's change events";
            self.report.error(sink.place(&["sql", "decimals"]), message, "remove it");
        }
        let key = sink.node.get("sql").and_then(|sql| sql.get("key"));
        let key = key.into_iter().flat_map(|node| Setting { key: "key", node }.each());
        for column in key.filter(|column| column.node.text().is_some_and(|name| !name.is_empty())) {
            for (from, stream) in streams {
                self.field(column, from, stream);
            }
        }
        let mut known: Vec<&str> =
            streams.iter().flat_map(|(_, stream)| &stream.fields).map(String::as_str).collect();
        known.sort_unstable();
        known.dedup();
        let named = (sql.add.iter().map(|field| ("add", field)))
            .chain(sql.round.iter().map(|field| ("round", field)))
            .chain(sql.casts.iter().map(|(field, _)| ("cast", field)))
            .chain(sql.delete_when.iter().map(|test| ("delete_when", &test.field)));
        for (key, field) in named.filter(|(_, field)| !known.contains(&field.as_str())) {
            let message = format!("no input of {} has a field {}", sink.what(), quote(field));
            self.report.unknown(sink.place(&["sql", key, field]), message, field, &known);
        }
    }
}
