//! Looking inside checked bytes without copying them.

use super::{Head, skip};

/// A checked value, opened one level.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub enum Value<'a> {
    Nil,
    Bool(bool),
    /// From -2^63 to 2^64-1.
    Int(i128),
    Float(f64),
    /// The text of a JSON number.
    Decimal(&'a str),
    Text(&'a str),
    Bytes(&'a [u8]),
    List(Items<'a>),
    Map(Entries<'a>),
}

impl<'a> Value<'a> {
    /// The value at the front of `checked`.
    #[inline]
    pub fn of(checked: &'a [u8]) -> Self {
        let mut rest = checked;
        match Head::read(&mut rest) {
            Ok(Head::Nil | Head::Ext) | Err(_) => Self::Nil,
            Ok(Head::Bool(value)) => Self::Bool(value),
            Ok(Head::Uint(value)) => Self::Int(value.into()),
            Ok(Head::Negative(value)) => Self::Int(value.into()),
            Ok(Head::Float(value)) => Self::Float(value),
            Ok(Head::Decimal(text)) => Self::Decimal(as_str(text)),
            Ok(Head::Text(text)) => Self::Text(as_str(text)),
            Ok(Head::Bytes(bytes)) => Self::Bytes(bytes),
            Ok(Head::List(_)) => Self::List(fields(checked)),
            Ok(Head::Map(_)) => Self::Map(Entries(fields(checked))),
        }
    }

    /// What it is, in the protocol's word.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Bool(_) => "bool",
            Self::Int(_) => "integer",
            Self::Float(_) => "float",
            Self::Decimal(_) => "decimal",
            Self::Text(_) => "text",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
        }
    }
}

/// The encoded values of a tuple or list. Of a map, its keys and values in turn.
#[inline]
pub fn fields(mut tuple: &[u8]) -> Items<'_> {
    let count = Head::read(&mut tuple).map_or(0, Head::children);
    Items { rest: tuple, left: count.min(tuple.len() as u64) as usize }
}

/// The encoded values of a list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Items<'a> {
    rest: &'a [u8],
    left: usize,
}

impl<'a> Iterator for Items<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.left = self.left.checked_sub(1)?;
        let after = skip(self.rest).map_or(0, <[u8]>::len);
        let (item, rest) = self.rest.split_at(self.rest.len() - after);
        self.rest = rest;
        Some(item)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Items<'_> {}

/// The keys of a map, each with its encoded value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entries<'a>(Items<'a>);

impl<'a> Iterator for Entries<'a> {
    type Item = (&'a str, &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let key = if let Value::Text(key) = Value::of(self.0.next()?) { key } else { "" };
        Some((key, self.0.next()?))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.left / 2, Some(self.0.left / 2))
    }
}

impl ExactSizeIterator for Entries<'_> {}

#[inline]
pub(super) fn as_str(checked: &[u8]) -> &str {
    simdutf8::basic::from_utf8(checked).unwrap_or_default()
}
