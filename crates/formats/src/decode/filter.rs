//! The tests of a spout's `where`.

use jiter::{Jiter, Peek};
use polybolt_core::value::{Head, ValueError};
use regex::bytes::Regex;
use serde_json::Value as Json;

use crate::Predicate;

/// A value, as far as a test looks into it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Seen<'a> {
    Nil,
    Bool(bool),
    /// An integer, or a float with a whole value.
    Int(i128),
    Float(f64),
    Text(&'a [u8]),
    /// A record's whole value, in which a number or a bool is known by its spelling.
    Undecoded(&'a [u8]),
    Container,
}

impl<'a> Seen<'a> {
    /// A checked value.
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
        digits
            .parse()
            .map(Seen::Int)
            .unwrap_or_else(|_| Self::float(digits.parse().unwrap_or(f64::NAN)))
    }

    /// A whole number is the same however it is written.
    pub fn float(float: f64) -> Self {
        let whole = float.fract() == 0.0 && float.abs() <= u64::MAX as f64;
        if whole { Seen::Int(float as i128) } else { Seen::Float(float) }
    }
}

/// A [`Predicate`], made ready to run.
pub enum Check {
    OneOf {
        /// Sorted.
        texts: Vec<Vec<u8>>,
        /// The other scalars, each with its spelling.
        others: Vec<(Seen<'static>, String)>,
    },
    Exists(bool),
    Matches(Regex),
    Not(Box<Check>),
}

impl Check {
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
            let spelling = scalar.to_string();
            match scalar {
                Json::String(text) => texts.push(text.clone().into_bytes()),
                Json::Null => others.push((Seen::Nil, spelling)),
                Json::Bool(value) => others.push((Seen::Bool(*value), spelling)),
                Json::Number(_) => others.push((Seen::number(&spelling), spelling)),
                Json::Array(_) | Json::Object(_) => {}
            }
        }
        texts.sort_unstable();
        Self::OneOf { texts, others }
    }

    pub fn passes(&self, seen: Seen<'_>) -> bool {
        let has = |texts: &[Vec<u8>], text| texts.binary_search_by(|t| t[..].cmp(text)).is_ok();
        match (self, seen) {
            (Self::OneOf { texts, .. }, Seen::Text(text)) => has(texts, text),
            (Self::OneOf { texts, others }, Seen::Undecoded(raw)) => {
                let spells = |(kind, spelling): &(Seen<'_>, String)| {
                    *kind != Seen::Nil && spelling.as_bytes() == raw
                };
                has(texts, raw) || others.iter().any(spells)
            }
            (Self::OneOf { others, .. }, _) => others.iter().any(|(other, _)| *other == seen),
            (Self::Exists(wanted), _) => (seen != Seen::Nil) == *wanted,
            (Self::Matches(pattern), Seen::Text(text) | Seen::Undecoded(text)) => {
                pattern.is_match(text)
            }
            (Self::Matches(_), _) => false,
            (Self::Not(check), _) => !check.passes(seen),
        }
    }

    /// Tests a part of a valid JSON text, or its absence.
    pub fn passes_json(&self, part: Option<&[u8]>) -> Result<bool, ValueError> {
        let Some(part) = part else { return Ok(self.passes(Seen::Nil)) };
        let mut json = Jiter::new(part);
        Ok(self.passes(match json.peek()? {
            Peek::String => Seen::Text(json.known_str()?.as_bytes()),
            Peek::Null => Seen::Nil,
            Peek::True => Seen::Bool(true),
            Peek::False => Seen::Bool(false),
            Peek::Array | Peek::Object => Seen::Container,
            _ => Seen::number(str::from_utf8(part).unwrap_or_default()),
        }))
    }
}
