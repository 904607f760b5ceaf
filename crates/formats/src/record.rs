//! A record as its source holds it, before decoding.

use polybolt_core::value::{Head, write};

/// A Kafka record or a line of a file, either fresh or restored from a dead letter.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Record<'a> {
    /// The Kafka topic, or the file's name.
    pub topic: &'a str,
    /// The Kafka partition, or 0 for a file.
    pub partition: i32,
    /// The Kafka offset, or the line's number counted from 0.
    pub offset: i64,
    /// In epoch milliseconds. For a line, it is the time of reading.
    pub timestamp_ms: i64,
    /// `None` if the key is null.
    pub key: Option<&'a [u8]>,
    /// `None` for a tombstone.
    pub value: Option<&'a [u8]>,
    /// May be left empty if nothing reads them.
    pub headers: Headers<'a>,
}

impl<'a> Record<'a> {
    /// Appends the form that travels through the engine as [`Records::raws`](polybolt_core::Records::raws).
    pub fn pack(&self, out: &mut Vec<u8>) {
        write::text(out, self.topic);
        write::int(out, self.partition.into());
        write::int(out, self.offset);
        write::int(out, self.timestamp_ms);
        put_bytes(out, self.key);
        put_bytes(out, self.value);
        out.extend_from_slice(self.headers.0);
    }

    /// Reads what [`pack`](Self::pack) wrote.
    pub fn unpack(mut raw: &'a [u8]) -> Option<Self> {
        Some(Self {
            topic: take_text(&mut raw)?,
            partition: take_int(&mut raw)?.try_into().ok()?,
            offset: take_int(&mut raw)?,
            timestamp_ms: take_int(&mut raw)?,
            key: take_bytes(&mut raw)?,
            value: take_bytes(&mut raw)?,
            headers: Headers(raw),
        })
    }

    /// The size of its content.
    pub fn size(&self) -> usize {
        self.key.map_or(0, <[u8]>::len) + self.value.map_or(0, <[u8]>::len) + self.headers.0.len()
    }
}

/// Names and values in their order, repeats included, as [`Headers::push`] wrote them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Headers<'a>(pub &'a [u8]);

impl<'a> Headers<'a> {
    /// Appends one header to an encoded list.
    pub fn push(out: &mut Vec<u8>, name: &str, value: Option<&[u8]>) {
        write::text(out, name);
        put_bytes(out, value);
    }

    /// The first header, and those after it.
    pub fn split_first(self) -> Option<(&'a str, Option<&'a [u8]>, Self)> {
        let mut rest = self.0;
        Some((take_text(&mut rest)?, take_bytes(&mut rest)?, Self(rest)))
    }

    /// Each header's name and value, in order.
    pub fn iter(mut self) -> impl Iterator<Item = (&'a str, Option<&'a [u8]>)> {
        std::iter::from_fn(move || {
            let (name, value, rest) = self.split_first()?;
            self = rest;
            Some((name, value))
        })
    }

    /// Each non-empty suffix of the list, longest first.
    pub fn tails(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |tail| Some(tail.split_first()?.2))
            .filter(|tail| !tail.0.is_empty())
    }

    /// The name of the first header.
    pub fn first_name(self) -> Option<&'a str> {
        take_text(&mut &*self.0)
    }
}

/// Appends bytes, or nil.
#[inline]
pub(crate) fn put_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    match bytes {
        Some(bytes) => write::bytes(out, bytes),
        None => write::nil(out),
    }
}

fn take_text<'a>(input: &mut &'a [u8]) -> Option<&'a str> {
    if let Ok(Head::Text(text)) = Head::read(input) { str::from_utf8(text).ok() } else { None }
}

fn take_int(input: &mut &[u8]) -> Option<i64> {
    match Head::read(input) {
        Ok(Head::Uint(number)) => number.try_into().ok(),
        Ok(Head::Negative(number)) => Some(number),
        _ => None,
    }
}

fn take_bytes<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match Head::read(input) {
        Ok(Head::Bytes(bytes)) => Some(Some(bytes)),
        Ok(Head::Nil) => Some(None),
        _ => None,
    }
}
