//! The topology file as a JSON Schema, for editors.
//!
//! It is made from the table in [`crate::keys`]. It accepts whatever the checker accepts, and refuses a wrong key, word
//! or number. Only the checker sees how the parts fit together.

use serde_json::{Map, Value as Json, json};

use crate::keys::{self, KeySpec, MapSpec, ValueType};

/// A scalar with a `${…}` may become anything.
const SUBSTITUTION: &str = r"\$\{";

/// The schema, in draft 7, which editors know best.
pub fn json_schema() -> Json {
    let mut schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": concat!("A topology for polybolt ", env!("CARGO_PKG_VERSION")),
        "patternProperties": {"^x-": {"description": "Ignored: a place to keep YAML anchors."}},
    });
    extend(&mut schema, map_schema(&keys::TOPOLOGY));
    schema
}

fn value_schema(value: ValueType) -> Json {
    use ValueType::*;
    match value {
        Anything => json!({}),
        Nil => json!({"type": "null"}),
        Text | Path => json!({"type": ["string", "number", "boolean"]}),
        // Among a command's words, `null` is text like any other.
        Command => value_schema(ListOf(&AnyOf(&[Text, Nil]))),
        Flag => scalar(&["boolean", "string"], "[Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]"),
        Count(most) => {
            let mut schema = scalar(&["integer", "string"], r"\+?[0-9_]+");
            extend(&mut schema, json!({"minimum": 1, "maximum": most}));
            schema
        }
        Size => scalar(&["number", "string"], r"[0-9.]+\s*(([KkMmGg][Ii]?)?[Bb])?"),
        Duration => json!({"anyOf": [
            scalar(&["string"], r"0|([0-9][0-9. ]*[a-zA-Zµ]+\s*)+"),
            {"const": 0},
        ]}),
        Word(words) => {
            json!({"anyOf": [{"enum": words}, {"type": "string", "pattern": SUBSTITUTION}]})
        }
        ListOf(item) => {
            let item = value_schema(*item);
            json!({"anyOf": [{"type": "array", "items": item}, item]})
        }
        MapOf(value) => {
            json!({"type": "object", "additionalProperties": or_null(value_schema(*value))})
        }
        Map(map) => map_schema(map),
        AnyOf(choices) => {
            json!({"anyOf": Vec::from_iter(choices.iter().copied().map(value_schema))})
        }
    }
}

fn map_schema(map: &MapSpec) -> Json {
    let property = |key: KeySpec| {
        let mut schema = json!({"description": key.summary()});
        extend(&mut schema, or_null(value_schema(key.value)));
        (key.name.to_owned(), schema)
    };
    let not_null = json!({"not": {"type": "null"}});
    let has = |key: &&str| json!({"required": [key], "properties": {*key: not_null}});
    let among = |keys: &[&str]| Vec::from_iter(keys.iter().map(has));
    let mut needs =
        Vec::from_iter(map.requirements().iter().map(|keys| json!({"oneOf": among(keys)})));
    if !map.needs_any.is_empty() {
        needs.push(json!({"anyOf": among(map.needs_any)}));
    }
    let mut schema = json!({
        "type": "object",
        "properties": Map::from_iter(map.keys().map(property)),
        "additionalProperties": false,
    });
    if !needs.is_empty() {
        extend(&mut schema, json!({"if": {"type": "object"}, "then": {"allOf": needs}}));
    }
    schema
}

/// A scalar of these types, whose text has this pattern.
fn scalar(types: &[&str], pattern: &str) -> Json {
    json!({"type": types, "pattern": format!(r"^\s*({pattern})\s*$|{SUBSTITUTION}")})
}

/// A key with no value counts as absent.
fn or_null(mut schema: Json) -> Json {
    if let Some(Json::Array(choices)) = schema.get_mut("anyOf") {
        choices.push(json!({"type": "null"}));
    }
    match schema.get_mut("type") {
        Some(Json::Array(types)) => types.push("null".into()),
        Some(only) => *only = json!([only.take(), "null"]),
        None => {}
    }
    schema
}

fn extend(schema: &mut Json, more: Json) {
    if let (Json::Object(schema), Json::Object(more)) = (schema, more) {
        schema.extend(more);
    }
}
