//! A record as its source holds it, before decoding.

use polybolt_core::value::{Head, write};

/// A Kafka record, a line, or either as a dead letter kept it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Record<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub offset: i64,
    pub timestamp_ms: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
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
    pub fn push(out: &mut Vec<u8>, name: &str, value: Option<&[u8]>) {
        write::text(out, name);
        put_bytes(out, value);
    }

    /// The first header, and those after it.
    pub fn split_first(self) -> Option<(&'a str, Option<&'a [u8]>, Self)> {
        let mut rest = self.0;
        Some((take_text(&mut rest)?, take_bytes(&mut rest)?, Self(rest)))
    }

    pub fn iter(mut self) -> impl Iterator<Item = (&'a str, Option<&'a [u8]>)> {
        std::iter::from_fn(move || {
            let (name, value, rest) = self.split_first()?;
            self = rest;
            Some((name, value))
        })
    }

    /// Each tail of the list, longest first.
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
pub fn put_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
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
