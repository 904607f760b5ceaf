//! The parts of a record that a Kafka or file spout's `outputs` and `where` name.

use polybolt_core::plan::{PathSegment, Pick};
use polybolt_formats::Formats;
use polybolt_formats::debezium::{CHANGE_FIELD, KEY_FIELD};

use crate::checker::{CheckedMap, Checker, Setting, collect_all};
use crate::diagnostic::{Location, quote};
use crate::limits::MAX_DEPTH;

const PARTS: &[(&str, Pick)] = &[
    ("value", Pick::Value(Vec::new())),
    ("key", Pick::Key),
    ("type", Pick::Type),
    ("key_type", Pick::KeyType),
    ("topic", Pick::Topic),
    ("partition", Pick::Partition),
    ("offset", Pick::Offset),
    ("timestamp", Pick::Timestamp),
    ("headers", Pick::Headers),
    ("header_list", Pick::HeaderList),
    ("attempt", Pick::Attempt),
    ("received_at", Pick::ReceivedAt),
];

impl Checker<'_> {
    /// The names of a source's fields, and what each holds.
    pub fn picks(
        &mut self,
        map: &CheckedMap<'_>,
        formats: &Formats,
    ) -> Option<(Vec<String>, Vec<Pick>)> {
        let Some(mut outputs) = map.get("outputs") else {
            let (names, value) =
                (vec![KEY_FIELD.into(), CHANGE_FIELD.into()], Pick::Value(Vec::new()));
            let default = match formats.debezium {
                true if formats.key.has_parts() => {
                    (names, vec![Pick::DecodedKey(Vec::new()), value])
                }
                true => (names, vec![Pick::Key, value]),
                false => (vec!["value".into()], vec![value]),
            };
            return (!map.explains_absence("outputs")).then_some(default);
        };
        if let Some([(stream, node)]) = outputs.node.entries()
            && stream == "default"
            && node.items().is_some()
        {
            outputs.node = node;
        }
        let wanted = outputs.each().flat_map(|item| match item.node.entries() {
            Some(renames) => renames.iter().map(|(name, node)| (Some(name), node)).collect(),
            None => vec![(None, item.node)],
        });
        let fields = collect_all(wanted.map(|(name, node)| {
            let text = self.or_report(node.text(), || {
                let error = Setting { node, ..outputs }.must_be("a list of picks");
                error.suggest("a Kafka or file spout has one stream: `[key, {uid: value.user.id}]`")
            })?;
            let pick = self.pick(text, node.at, formats)?;
            let name = name.cloned().unwrap_or_else(|| default_name(text, &pick));
            Some(((name, node.key_at), pick))
        }))?;
        if fields.is_empty() {
            self.report.error(outputs.node.at, "`outputs` is empty", "pick at least `value`");
        }
        let (named, picks) = fields.into_iter().unzip();
        let rename = "rename one, as in `{user_id: value.user.id}`";
        Some((self.field_names(named, outputs.node.key_at, rename)?, picks))
    }

    pub fn pick(&mut self, text: &str, at: Location, formats: &Formats) -> Option<Pick> {
        let (part, path) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
        let Some((_, pick)) = PARTS.iter().find(|(name, _)| *name == part) else {
            let message = format!("a record has no part {}", quote(part));
            let parts: Vec<&str> = PARTS.iter().map(|(name, _)| *name).collect();
            if formats.value.has_parts() && super::report::nearest(part, &parts).is_none() {
                let inside = quote(&format!("value.{text}"));
                self.report.error(at, message, format!("did you mean {inside}?"));
            } else {
                self.report.unknown(at, message, part, &parts);
            }
            return None;
        };
        let (format, setting) = if part.starts_with("key") {
            (&formats.key, "key_format")
        } else {
            (&formats.value, "format")
        };
        let (message, suggestion) = match steps(path) {
            _ if matches!(pick, Pick::Type | Pick::KeyType) && !format.has_types() => (
                format!("`{part}` needs a `{setting}` that is Avro or Protobuf"),
                format!("a field of that name is {}", quote(&format!("value.{text}"))),
            ),
            Some(steps) if steps.is_empty() && !(part == "key" && format.has_parts()) => {
                return Some(pick.clone());
            }
            _ if !matches!(part, "key" | "value") => {
                (format!("`{part}` has no parts to pick"), format!("pick all of `{part}`"))
            }
            _ if !format.has_parts() => (
                format!("{} needs a decoded {part}", quote(text)),
                format!("set the spout's `{setting}: json`"),
            ),
            Some(steps) => {
                if !self.within_limit(steps.len(), MAX_DEPTH, "steps in this pick", at) {
                    return None;
                }
                self.pick_in_schema(text, at, &steps, format);
                return Some(if part == "key" {
                    Pick::DecodedKey(steps)
                } else {
                    Pick::Value(steps)
                });
            }
            None => (
                format!("{} is not a path into the {part}", quote(text)),
                format!("write it like `{part}.user.id`, `{part}.tags[0]` or `{part}[\"a.b\"]`"),
            ),
        };
        self.report.error(at, message, suggestion);
        None
    }
}

/// A pick is named after the last key in its path.
fn default_name(text: &str, pick: &Pick) -> String {
    let (steps, part) = match pick {
        Pick::Value(steps) => (steps, "value"),
        Pick::DecodedKey(steps) => (steps, "key"),
        _ => return text.to_owned(),
    };
    steps.iter().rev().find_map(PathSegment::key).unwrap_or(part).to_owned()
}

fn steps(mut path: &str) -> Option<Vec<PathSegment>> {
    let mut steps = Vec::new();
    while !path.is_empty() {
        let (step, rest) = match path.strip_prefix('.') {
            Some(rest) => {
                let (key, rest) = rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len()));
                // A space or a comma here is a list that lost its brackets.
                let plain = !key.is_empty() && !key.contains([' ', ',']);
                (plain.then(|| PathSegment::Key(key.to_owned()))?, rest)
            }
            None => bracketed(path.strip_prefix('[')?)?,
        };
        steps.push(step);
        path = rest;
    }
    Some(steps)
}

/// Reads `0]`, `'key']` or `"key"]`, the last with JSON's escapes.
fn bracketed(path: &str) -> Option<(PathSegment, &str)> {
    if path.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(path).into_iter::<String>();
        let key = strings.next()?.ok()?;
        return Some((
            PathSegment::Key(key),
            path.get(strings.byte_offset()..)?.strip_prefix(']')?,
        ));
    }
    if let Some(quoted) = path.strip_prefix('\'') {
        let (key, rest) = quoted.split_once("']")?;
        return Some((PathSegment::Key(key.to_owned()), rest));
    }
    let (index, rest) = path.split_once(']')?;
    Some((PathSegment::Index(index.parse().ok()?), rest))
}
