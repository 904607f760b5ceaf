//! `delete_when`: the tests of a spout's `where`, over a tuple.

use polybolt_config::FieldTest;
use polybolt_core::plan::PathSegment;
use polybolt_core::value::{Value, fields};
use polybolt_formats::decode::{Check, Seen};

pub struct Condition(Vec<(Option<usize>, Vec<PathSegment>, Check)>);

impl Condition {
    /// A field that is not among `names` is nil.
    pub fn new(tests: &[FieldTest], names: &[String]) -> Option<Self> {
        let ready = |FieldTest { field, path, test }: &FieldTest| {
            (names.iter().position(|name| name == field), path.clone(), Check::new(test))
        };
        (!tests.is_empty()).then(|| Self(tests.iter().map(ready).collect()))
    }

    pub fn holds(&self, tuple: &[u8]) -> bool {
        self.0.iter().all(|(field, path, check)| {
            let whole = field.and_then(|field| fields(tuple).nth(field));
            let part = whole.and_then(|whole| path.iter().try_fold(whole, descend));
            check.passes(part.map_or(Seen::Nil, |part| seen(&Value::of(part))))
        })
    }
}

fn descend<'a>(value: &'a [u8], step: &PathSegment) -> Option<&'a [u8]> {
    match (Value::of(value), step) {
        (Value::Map(mut entries), PathSegment::Key(key)) => {
            Some(entries.find(|(name, _)| name == key)?.1)
        }
        (Value::List(mut items), PathSegment::Index(index)) => items.nth(*index),
        _ => None,
    }
}

fn seen<'a>(value: &Value<'a>) -> Seen<'a> {
    match *value {
        Value::Nil => Seen::Nil,
        Value::Bool(flag) => Seen::Bool(flag),
        Value::Int(number) => Seen::Int(number),
        Value::Float(float) => Seen::float(float),
        Value::Text(text) => Seen::Text(text.as_bytes()),
        Value::Bytes(bytes) => Seen::Text(bytes),
        Value::List(_) | Value::Map(_) => Seen::Container,
    }
}
