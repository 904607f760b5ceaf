//! A sink's `delete_when`. It has the same tests as a spout's `where`, applied to a tuple.

use polybolt_config::FieldTest;
use polybolt_core::plan::PathSegment;
use polybolt_core::value::{Value, fields};
use polybolt_formats::decode::{Check, Operand};

pub struct DeleteCondition(Vec<(Option<usize>, Vec<PathSegment>, Check)>);

impl DeleteCondition {
    /// For rows that all delete.
    pub const ALWAYS: Self = Self(Vec::new());

    /// Returns `None` if there are no tests. A field that is not among `names` counts as nil.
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
            check.passes(part.map_or(Operand::Nil, Operand::of))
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
