//! One way to walk a message in either codec, so that each dialect is decoded by one piece of code.

mod json;
mod msgpack;

use std::borrow::Cow;
use std::fmt;

pub(super) use json::{JsonReader, start_of_last_object};
pub(super) use msgpack::MsgpackReader;

use polybolt_core::TupleId;

use super::run::TupleRun;
use super::{MessageError, Quote};

/// Greater than every id that the protocol allows. Larger ids are clamped to it, so sums of ids cannot overflow.
pub(super) const ID_LIMIT: TupleId = 1 << 53;

/// The type of the next value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    Nil,
    List,
    Map,
    Scalar,
}

/// A part of a message that is not inside a tuple.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) enum WireScalar<'a> {
    #[default]
    Nil,
    Bool(bool),
    Uint(u64),
    /// Any other number.
    Float(f64),
    /// Bad UTF-8 is replaced: a garbled trace is better than none.
    Text(Cow<'a, str>),
    /// Anything else, as it was written.
    Other(&'a [u8]),
}

impl WireScalar<'_> {
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Accepts whole floats too, as some languages cannot write `3.0` as `3`.
    #[inline]
    pub fn as_uint(&self) -> Option<u64> {
        match *self {
            Self::Uint(value) => Some(value),
            Self::Float(value) if value >= 0.0 && value.fract() == 0.0 => Some(value as u64),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Uint(value) => Some(value as f64),
            Self::Float(value) => Some(value),
            _ => None,
        }
    }

    /// Text unchanged, and any other value as it is displayed.
    pub fn into_string(self) -> String {
        if let Self::Text(text) = self { text.into_owned() } else { self.to_string() }
    }
}

impl fmt::Display for WireScalar<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Uint(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Text(text) => Quote::of(text.as_bytes()).fmt(f),
            Self::Other(bytes) => Quote::of(bytes).fmt(f),
        }
    }
}

/// A cursor in one complete message. A `key` argument names the place for an error.
pub(super) trait MessageReader<'a>: Sized {
    fn new(message: &'a [u8]) -> Self;

    /// The unread bytes, without surrounding whitespace in JSON.
    fn rest(&self) -> &'a [u8];

    fn peek(&mut self) -> Result<Next, MessageError>;

    fn scalar(&mut self) -> Result<WireScalar<'a>, MessageError>;

    /// Skips the next value, and returns its raw bytes.
    fn raw(&mut self) -> Result<&'a [u8], MessageError>;

    /// Calls `item` to read each item of the list that was peeked at.
    fn items(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<(), MessageError>,
    ) -> Result<(), MessageError>;

    /// Calls `entry` to read the value of each key of the map that was peeked at.
    fn entries(
        &mut self,
        entry: impl FnMut(&mut Self, &str) -> Result<(), MessageError>,
    ) -> Result<(), MessageError>;

    /// Adds one tuple to `run`. A bad tuple is recorded there, and does not fail the message.
    fn tuple(&mut self, run: &mut TupleRun) -> Result<(), MessageError>;

    /// Adds each tuple of the list that was peeked at, and a step for each nil.
    fn tuples(&mut self, run: &mut TupleRun) -> Result<(), MessageError> {
        self.items(|reader| match reader.peek()? {
            Next::Nil => {
                reader.skip()?;
                run.step();
                Ok(())
            }
            _ => reader.tuple(run),
        })
    }

    /// As [`tuples`](Self::tuples), where each item is the only value of a tuple.
    fn values(&mut self, _: &mut TupleRun) -> Result<(), MessageError> {
        Err(MessageError::Shape { key: "values", expected: "only in msgpack" })
    }

    /// Reads the message's top-level map.
    fn message(
        &mut self,
        entry: impl FnMut(&mut Self, &str) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        if self.peek()? != Next::Map {
            return Err(MessageError::NotMap);
        }
        self.present_entries(entry)
    }

    /// Like `entries`, but a key that holds nil counts as left out.
    fn present_entries(
        &mut self,
        mut entry: impl FnMut(&mut Self, &str) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        self.entries(|reader, key| match reader.peek()? {
            Next::Nil => reader.skip(),
            _ => entry(reader, key),
        })
    }

    fn skip(&mut self) -> Result<(), MessageError> {
        self.raw()?;
        Ok(())
    }

    fn expect(
        &mut self,
        next: Next,
        key: &'static str,
        expected: &'static str,
    ) -> Result<(), MessageError> {
        if self.peek()? == next { Ok(()) } else { Err(MessageError::Shape { key, expected }) }
    }

    fn list(
        &mut self,
        key: &'static str,
        item: impl FnMut(&mut Self) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        self.expect(Next::List, key, "a list")?;
        self.items(item)
    }

    /// Reads one map of the list `key`.
    fn record(
        &mut self,
        key: &'static str,
        entry: impl FnMut(&mut Self, &str) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        self.expect(Next::Map, key, "a list of maps")?;
        self.present_entries(entry)
    }

    #[inline]
    fn id(&mut self, key: &'static str) -> Result<TupleId, MessageError> {
        match self.scalar()?.as_uint() {
            Some(id) => Ok(id.min(ID_LIMIT)),
            None => Err(MessageError::Shape { key, expected: "given in integers from 0 up" }),
        }
    }

    fn number(&mut self, key: &'static str) -> Result<f64, MessageError> {
        self.scalar()?.as_float().ok_or(MessageError::Shape { key, expected: "given in numbers" })
    }

    fn flag(&mut self, key: &'static str) -> Result<bool, MessageError> {
        match self.scalar()? {
            WireScalar::Bool(value) => Ok(value),
            _ => Err(MessageError::Shape { key, expected: "true or false" }),
        }
    }

    fn text(&mut self, key: &'static str) -> Result<Cow<'a, str>, MessageError> {
        match self.scalar()? {
            WireScalar::Text(text) => Ok(text),
            _ => Err(MessageError::Shape { key, expected: "text" }),
        }
    }
}

/// Like `String::from_utf8_lossy`, but faster for valid text, which is the usual case.
fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}
