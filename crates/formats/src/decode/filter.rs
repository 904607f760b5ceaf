//! The tests of a spout's `where`.

use jiter::{Jiter, Peek};
use polybolt_core::value::{Head, ValueError};
use regex::bytes::Regex;
use serde_json::Value as Json;

use crate::Predicate;

/// A value, reduced to what a [`Check`] can look at.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operand<'a> {
    /// Nil, or a part that is absent.
    Nil,
    /// True or false.
    Bool(bool),
    /// An integer, or a float with a whole value.
    Int(i128),
    /// Any other float.
    Float(f64),
    /// Text or bytes.
    Text(&'a [u8]),
    /// A record's whole value, before decoding. It equals a number or a bool if it is written the same way.
    Undecoded(&'a [u8]),
    /// A list or a map, whose content no test looks at.
    Container,
}

impl<'a> Operand<'a> {
    /// The operand for a value in valid msgpack.
    pub fn of(mut packed: &'a [u8]) -> Self {
        match Head::read(&mut packed) {
            Ok(Head::Bool(flag)) => Self::Bool(flag),
            Ok(Head::Uint(number)) => Self::Int(number.into()),
            Ok(Head::Negative(number)) => Self::Int(number.into()),
            Ok(Head::Float(number)) => Self::float(number),
            Ok(Head::Text(text) | Head::Bytes(text)) => Self::Text(text),
            Ok(Head::List(_) | Head::Map(_)) => Self::Container,
            Ok(Head::Nil | Head::Ext) | Err(_) => Self::Nil,
        }
    }

    fn number(digits: &str) -> Self {
        match digits.parse() {
            Ok(integer) => Self::Int(integer),
            Err(_) => Self::float(digits.parse().unwrap_or(f64::NAN)),
        }
    }

    /// A float as an operand. A whole one becomes an integer, so that `1.0` equals `1`.
    pub fn float(float: f64) -> Self {
        let whole = float.fract() == 0.0 && float.abs() <= u64::MAX as f64;
        if whole { Operand::Int(float as i128) } else { Operand::Float(float) }
    }
}

/// A [`Predicate`], made ready to run.
pub enum Check {
    /// The value equals one of these scalars.
    OneOf {
        /// The texts, sorted.
        texts: Vec<Vec<u8>>,
        /// The other scalars, each with its JSON text.
        others: Vec<(Operand<'static>, String)>,
    },
    /// The value is present and not nil, or the opposite.
    Exists(bool),
    /// The value is text in which the pattern is found.
    Matches(Regex),
    /// The value fails this check.
    Not(Box<Check>),
}

impl Check {
    /// Compiles a predicate.
    pub fn new(test: &Predicate) -> Self {
        match test {
            Predicate::OneOf(scalars) => Self::one_of(scalars),
            Predicate::Exists(wanted) => Self::Exists(*wanted),
            Predicate::Matches(pattern) => Self::Matches(pattern.clone()),
            Predicate::Not(test) => Self::Not(Box::new(Self::new(test))),
        }
    }

    fn one_of(scalars: &[Json]) -> Self {
        let (mut texts, mut others) = (Vec::new(), Vec::new());
        for scalar in scalars {
            let json_text = scalar.to_string();
            match scalar {
                Json::String(text) => texts.push(text.clone().into_bytes()),
                Json::Null => others.push((Operand::Nil, json_text)),
                Json::Bool(value) => others.push((Operand::Bool(*value), json_text)),
                Json::Number(_) => others.push((Operand::number(&json_text), json_text)),
                Json::Array(_) | Json::Object(_) => {}
            }
        }
        texts.sort_unstable();
        Self::OneOf { texts, others }
    }

    /// Whether the value satisfies the predicate.
    pub fn passes(&self, operand: Operand<'_>) -> bool {
        let has = |texts: &[Vec<u8>], text| texts.binary_search_by(|t| t[..].cmp(text)).is_ok();
        match (self, operand) {
            (Self::OneOf { texts, .. }, Operand::Text(text)) => has(texts, text),
            (Self::OneOf { texts, others }, Operand::Undecoded(raw)) => {
                let is_written_as = |(kind, json_text): &(Operand<'_>, String)| {
                    *kind != Operand::Nil && json_text.as_bytes() == raw
                };
                has(texts, raw) || others.iter().any(is_written_as)
            }
            (Self::OneOf { others, .. }, _) => others.iter().any(|(other, _)| *other == operand),
            (Self::Exists(wanted), _) => (operand != Operand::Nil) == *wanted,
            (Self::Matches(pattern), Operand::Text(text) | Operand::Undecoded(text)) => {
                pattern.is_match(text)
            }
            (Self::Matches(_), _) => false,
            (Self::Not(check), _) => !check.passes(operand),
        }
    }

    /// Tests a part of a valid JSON text, or its absence.
    pub fn passes_json(&self, part: Option<&[u8]>) -> Result<bool, ValueError> {
        let Some(part) = part else { return Ok(self.passes(Operand::Nil)) };
        let mut json = Jiter::new(part);
        Ok(self.passes(match json.peek()? {
            Peek::String => Operand::Text(json.known_str()?.as_bytes()),
            Peek::Null => Operand::Nil,
            Peek::True => Operand::Bool(true),
            Peek::False => Operand::Bool(false),
            Peek::Array | Peek::Object => Operand::Container,
            _ => Operand::number(str::from_utf8(part).unwrap_or_default()),
        }))
    }
}
