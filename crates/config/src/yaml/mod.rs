//! A YAML document as a tree in which every value knows its place, with aliases and merge keys resolved.

mod build;
mod json;

use std::ops::Range;

pub(super) use build::build;

use crate::diagnostic::{Diagnostic, Location, quote};
use crate::report::DiagnosticList;

/// Reads one document. An empty one is a null.
pub fn load(text: &str) -> Result<Node, Vec<Diagnostic>> {
    let mut report = DiagnosticList::default();
    let root = build(text, &mut report);
    root.filter(|_| !report.has_errors()).ok_or_else(|| report.finish(text, &[]))
}

/// A value and where it is written.
#[derive(Debug, Clone)]
pub struct Node {
    /// Where the value starts.
    pub at: Location,
    /// Where its key is; outside a map, the same as `at`.
    pub key_at: Location,
    /// Its content, with aliases already expanded.
    pub value: YamlValue,
}

/// The shapes of a value.
#[derive(Debug, Clone)]
pub enum YamlValue {
    /// Text, a number, a boolean or null.
    Scalar(Scalar),
    /// A sequence.
    List(Vec<Node>),
    /// A mapping in the file's order, with no key twice.
    Map(Vec<(String, Node)>),
}

/// A scalar, kept as text so that `1.10` is still `1.10` where text is wanted.
#[derive(Debug, Clone)]
pub struct Scalar {
    /// Its text, with quotes and escapes resolved.
    pub text: String,
    /// How its type is found.
    pub style: Style,
    pub(super) template: Option<Box<Template>>,
}

/// How a scalar's type is found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// It is inferred from the text.
    Plain,
    /// It is text, being quoted, substituted or tagged `!!str`.
    Text,
    /// It is inferred from the text and must not be a string: it is tagged `!!int`, `!!float`, `!!bool` or `!!null`.
    Tagged,
}

/// What a scalar was before substitution.
#[derive(Debug, Clone)]
pub(super) struct Template {
    pub written: String,
    /// The parts of the new text that were substituted in.
    pub inserted: Vec<Range<usize>>,
}

impl Node {
    pub(super) fn of_text(text: String, style: Style, at: Location) -> Self {
        Self { at, key_at: at, value: YamlValue::Scalar(Scalar { text, style, template: None }) }
    }

    /// Whether `part` is in any of its scalars.
    pub(super) fn holds(&self, part: &str) -> bool {
        match &self.value {
            YamlValue::Scalar(scalar) => scalar.text.contains(part),
            YamlValue::List(items) => items.iter().any(|item| item.holds(part)),
            YamlValue::Map(entries) => entries.iter().any(|(_, value)| value.holds(part)),
        }
    }

    /// Whether it is `null`, `~` or nothing at all.
    pub fn is_null(&self) -> bool {
        self.scalar().is_some_and(|scalar| {
            scalar.style != Style::Text
                && matches!(scalar.text.as_str(), "" | "~" | "null" | "Null" | "NULL")
        })
    }

    /// The scalar, if it is one.
    pub fn scalar(&self) -> Option<&Scalar> {
        match &self.value {
            YamlValue::Scalar(scalar) => Some(scalar),
            YamlValue::List(_) | YamlValue::Map(_) => None,
        }
    }

    /// The text of a scalar that is not null.
    pub fn text(&self) -> Option<&str> {
        self.scalar().filter(|_| !self.is_null()).map(|scalar| scalar.text.as_str())
    }

    /// The items of a list.
    pub fn items(&self) -> Option<&[Node]> {
        match &self.value {
            YamlValue::List(items) => Some(items),
            YamlValue::Scalar(_) | YamlValue::Map(_) => None,
        }
    }

    /// The items of a list; any other value stands for a list of itself.
    pub fn one_or_many(&self) -> &[Node] {
        self.items().unwrap_or(std::slice::from_ref(self))
    }

    /// The entries of a map.
    pub fn entries(&self) -> Option<&[(String, Node)]> {
        match &self.value {
            YamlValue::Map(entries) => Some(entries),
            YamlValue::Scalar(_) | YamlValue::List(_) => None,
        }
    }

    /// A map's value for `key`, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let (_, value) = self.entries()?.iter().find(|(name, _)| name == key)?;
        Some(value).filter(|value| !value.is_null())
    }

    /// The value as an error message shows it. A substituted value may be secret, so its template is shown instead.
    pub fn shown(&self) -> String {
        match &self.value {
            YamlValue::Scalar(Scalar { template: Some(template), .. }) => {
                format!("the value of {}", quote(&template.written))
            }
            YamlValue::Scalar(_) if self.is_null() => "nothing".into(),
            YamlValue::Scalar(scalar) if scalar.text.is_empty() => "empty text".into(),
            YamlValue::Scalar(scalar) => quote(&scalar.text),
            YamlValue::List(_) => "a list".into(),
            YamlValue::Map(_) => "a map".into(),
        }
    }
}
