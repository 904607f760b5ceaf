//! The topology file as a JSON Schema, for editors.
//!
//! It takes whatever the checker takes, and refuses what can be seen in one place: a key, a word or a number. How the
//! parts fit together is left to the checker. The tests ask the checker what it wants at every place, and fail unless
//! [`keys`] says the same.

mod keys;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value as Json, json};

/// What a value may be.
#[derive(Clone)]
enum Shape {
    Anything,
    Nil,
    /// Any scalar, since the checker reads `1.10` as text where text is wanted.
    Text,
    Flag,
    /// From 1 to this.
    Count(usize),
    Size,
    Duration,
    Word(&'static [&'static str]),
    /// A list, or one item that stands for it.
    List(Box<Shape>),
    /// A map whose keys are the user's own.
    Map(Box<Shape>),
    Table(Table),
    Any(Vec<Shape>),
}

#[derive(Clone)]
struct Table {
    keys: Vec<Key>,
    /// It must have exactly one key from each of these.
    needs: &'static [&'static [&'static str]],
    /// And at least one of these, if there are any.
    needs_some: &'static [&'static str],
}

/// A key's name, its value, and what an editor says of it.
type Key = (&'static str, Shape, &'static str);

/// A scalar with a `${…}` may become anything.
const SUBSTITUTION: &str = r"\$\{";

/// The schema, in draft 7, which editors know best.
pub fn json_schema() -> Json {
    let mut schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": concat!("A topology for polybolt ", env!("CARGO_PKG_VERSION")),
        "patternProperties": {"^x-": {"description": "Ignored: a place to keep YAML anchors."}},
    });
    extend(&mut schema, keys::topology().schema());
    schema
}

impl Shape {
    fn schema(&self) -> Json {
        match self {
            Self::Anything => json!({}),
            Self::Nil => json!({"type": "null"}),
            Self::Text => json!({"type": ["string", "number", "boolean"]}),
            Self::Flag => written(&["boolean", "string"], "[Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]"),
            Self::Count(most) => {
                let mut schema = written(&["integer", "string"], r"\+?[0-9_]+");
                extend(&mut schema, json!({"minimum": 1, "maximum": most}));
                schema
            }
            Self::Size => written(&["number", "string"], r"[0-9.]+\s*(([KkMmGg][Ii]?)?[Bb])?"),
            Self::Duration => json!({"anyOf": [
                written(&["string"], r"0|([0-9][0-9. ]*[a-zA-Zµ]+\s*)+"),
                {"const": 0},
            ]}),
            Self::Word(words) => {
                json!({"anyOf": [{"enum": words}, {"type": "string", "pattern": SUBSTITUTION}]})
            }
            Self::List(item) => {
                json!({"anyOf": [{"type": "array", "items": item.schema()}, item.schema()]})
            }
            Self::Map(value) => {
                json!({"type": "object", "additionalProperties": or_null(value.schema())})
            }
            Self::Table(table) => table.schema(),
            Self::Any(shapes) => json!({"anyOf": Vec::from_iter(shapes.iter().map(Self::schema))}),
        }
    }
}

impl Table {
    fn schema(&self) -> Json {
        let describe = |(name, shape, meaning): &Key| {
            let mut schema = json!({"description": meaning});
            extend(&mut schema, or_null(shape.schema()));
            ((*name).to_owned(), schema)
        };
        let valued = json!({"not": {"type": "null"}});
        let has = |key: &&str| json!({"required": [key], "properties": {*key: valued}});
        let among = |keys: &[&str]| Vec::from_iter(keys.iter().map(has));
        let mut needs = Vec::from_iter(self.needs.iter().map(|keys| json!({"oneOf": among(keys)})));
        if !self.needs_some.is_empty() {
            needs.push(json!({"anyOf": among(self.needs_some)}));
        }
        let mut schema = json!({
            "type": "object",
            "properties": Map::from_iter(self.keys.iter().map(describe)),
            "additionalProperties": false,
        });
        if !needs.is_empty() {
            extend(&mut schema, json!({"if": {"type": "object"}, "then": {"allOf": needs}}));
        }
        schema
    }
}

/// A scalar of these types, whose text has this pattern.
fn written(types: &[&str], pattern: &str) -> Json {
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
