//! Schemas as Java's Avro takes them, made into the strict form that other parsers need.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value as Json};

use crate::mismatch::SchemaError;

const PRIMITIVES: [&str; 8] =
    ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];
/// The keys under which a schema nests other schemas.
pub(super) const INNER_KEYS: [&str; 4] = ["type", "items", "values", "fields"];
/// As deep as one text can nest.
const MOST_LEVELS: usize = 128;

/// One text for a schema whose types are spread over `imports`. A plain schema's own text is kept, since a registry may
/// know it by that.
pub fn whole_text(text: &str, imports: &[String]) -> Result<String, SchemaError> {
    if imports.is_empty() && serde_json::from_str::<Json>(text).is_ok() {
        return Ok(text.to_owned());
    }
    let texts = [text].into_iter().chain(imports.iter().map(String::as_str));
    let documents = texts.map(document).collect::<Result<Vec<_>, _>>()?;
    Ok(Linker::new(&documents).link(&documents[0], "", 0)?.to_string())
}

/// Checks that a text is JSON, but for its comments.
pub fn check_syntax(text: &str) -> Result<(), SchemaError> {
    document(text).map(drop)
}

/// The schemas in strict form. Each type is defined where it is first used.
pub(super) fn strict(texts: &[&str]) -> Result<Vec<Json>, SchemaError> {
    let documents = texts.iter().copied().map(document).collect::<Result<Vec<_>, _>>()?;
    let mut linker = Linker::new(&documents);
    documents.iter().map(|document| linker.link(document, "", 0)).collect()
}

/// Parses JSON that may have comments. They become spaces, so that an error has its true line and column.
fn document(text: &str) -> Result<Json, SchemaError> {
    let mut bytes = text.as_bytes().to_vec();
    let (mut at, mut in_string) = (0, false);
    while at < bytes.len() {
        let comment_end = match &bytes[at..] {
            [b'"', ..] => {
                in_string = !in_string;
                None
            }
            [b'\\', ..] if in_string => {
                at += 1;
                None
            }
            [b'/', b'/', ..] if !in_string => Some("\n"),
            [b'/', b'*', ..] if !in_string => Some("*/"),
            _ => None,
        };
        let Some(end) = comment_end else {
            at += 1;
            continue;
        };
        let after = text[at + 2..].find(end).map_or(text.len(), |it| at + 2 + it + end.len());
        bytes[at..after].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        at = after;
    }
    Ok(serde_json::from_slice(&bytes)?)
}

struct Linker<'a> {
    /// The first definition of each full name.
    definitions: HashMap<String, &'a Json>,
    written: HashSet<String>,
}

impl<'a> Linker<'a> {
    fn new(documents: &'a [Json]) -> Self {
        let mut linker = Self { definitions: HashMap::new(), written: HashSet::new() };
        documents.iter().for_each(|document| linker.gather(document, ""));
        linker
    }

    fn gather(&mut self, schema: &'a Json, space: &str) {
        match schema {
            Json::Array(inner) => inner.iter().for_each(|inner| self.gather(inner, space)),
            Json::Object(keys) => {
                let name = defined_name(keys, space);
                if let Some(name) = &name {
                    self.definitions.entry(name.clone()).or_insert(schema);
                }
                let space = name.as_deref().map_or(space, |name| split(name).0);
                for inner in INNER_KEYS.iter().filter_map(|key| keys.get(*key)) {
                    self.gather(inner, space);
                }
            }
            _ => {}
        }
    }

    fn link(&mut self, schema: &Json, space: &str, level: usize) -> Result<Json, SchemaError> {
        if level > MOST_LEVELS {
            return Err(SchemaError::TooDeep(MOST_LEVELS));
        }
        match schema {
            Json::String(name) if !PRIMITIVES.contains(&name.as_str()) => {
                self.reference(name, space, level)
            }
            Json::Array(branches) => {
                branches.iter().map(|branch| self.link(branch, space, level + 1)).collect()
            }
            Json::Object(keys) => match defined_name(keys, space) {
                // Two files may each have a copy of a type that they share.
                Some(name) if self.written.contains(&name) && self.definitions[&name] == schema => {
                    Ok(spelled(&name, space))
                }
                name => self.object(keys, name, space, level + 1),
            },
            other => Ok(other.clone()),
        }
    }

    fn reference(&mut self, name: &str, space: &str, level: usize) -> Result<Json, SchemaError> {
        // Java looks in the enclosing namespace, and then among the types that have none.
        let own = full_name(name, space);
        let found = self.definitions.get_key_value(&own).or(self.definitions.get_key_value(name));
        match found.map(|(name, definition)| (name.clone(), definition.as_object())) {
            Some((name, Some(keys))) if !self.written.contains(&name) => {
                self.object(keys, Some(name), space, level + 1)
            }
            Some((name, _)) => Ok(spelled(&name, space)),
            None => Err(SchemaError::Undefined(own)),
        }
    }

    /// A type that is written as an object. It has a `name` if it defines one.
    fn object(
        &mut self,
        keys: &Map<String, Json>,
        name: Option<String>,
        space: &str,
        level: usize,
    ) -> Result<Json, SchemaError> {
        let mut strict = attributes(keys);
        if let Some(name) = &name {
            self.written.insert(name.clone());
            strict.insert("namespace".into(), split(name).0.into());
            strict.insert("name".into(), split(name).1.into());
        }
        let space = name.as_deref().map_or(space, |name| split(name).0);
        let inner_key = match keys.get("type").and_then(Json::as_str) {
            Some("record" | "error") => {
                strict.insert("type".into(), "record".into());
                "fields"
            }
            Some("array") => "items",
            Some("map") => "values",
            Some("enum" | "fixed") => "",
            _ => "type",
        };
        let inner = match (inner_key, keys.get(inner_key)) {
            ("fields", Some(Json::Array(fields))) => {
                fields.iter().map(|field| self.field(field, space, level + 1)).collect()
            }
            (_, Some(inner)) => self.link(inner, space, level),
            (_, None) => return Ok(strict.into()),
        };
        strict.insert(inner_key.into(), inner?);
        Ok(strict.into())
    }

    fn field(&mut self, field: &Json, space: &str, level: usize) -> Result<Json, SchemaError> {
        let Json::Object(keys) = field else { return Ok(field.clone()) };
        let mut strict = attributes(keys);
        if let Some(kind) = keys.get("type") {
            strict.insert("type".into(), self.link(kind, space, level + 1)?);
        }
        Ok(strict.into())
    }
}

/// An object without the types inside it, and without what Java passes over for being of the wrong kind.
fn attributes(keys: &Map<String, Json>) -> Map<String, Json> {
    let is_kept = |(key, value): &(&String, &Json)| match key.as_str() {
        "doc" | "namespace" | "logicalType" | "order" => value.is_string(),
        "aliases" => !value.is_null(),
        "default" if keys.get("type").is_some_and(|kind| kind == "enum") => !value.is_null(),
        key => value.is_string() || !INNER_KEYS.contains(&key),
    };
    keys.iter().filter(is_kept).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// The full name of the type that an object defines, if it defines one.
fn defined_name(keys: &Map<String, Json>, space: &str) -> Option<String> {
    let text = |key| keys.get(key).and_then(Json::as_str);
    let name = text("name")
        .filter(|_| matches!(text("type"), Some("record" | "error" | "enum" | "fixed")))?;
    Some(full_name(name, text("namespace").unwrap_or(space)))
}

fn full_name(name: &str, space: &str) -> String {
    if name.contains('.') || space.is_empty() {
        name.trim_start_matches('.').to_owned()
    } else {
        format!("{space}.{name}")
    }
}

/// The namespace and the short name.
fn split(full_name: &str) -> (&str, &str) {
    full_name.rsplit_once('.').unwrap_or(("", full_name))
}

/// How to refer to a type from inside a namespace. A leading dot says that it has none.
fn spelled(full_name: &str, space: &str) -> Json {
    let needs_dot = !space.is_empty() && !full_name.contains('.');
    format!("{}{full_name}", if needs_dot { "." } else { "" }).into()
}
