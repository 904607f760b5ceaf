//! The parts of rows: msgpack in their values, and bytes that sort in their keys.

use polybolt_core::value::{self, Head, write};

pub const NIL: &[u8] = &[0xc0];

/// Reads a row's values in turn. Past its end it gives nils, so a row may leave out its last values.
#[derive(Debug, Clone, Copy)]
pub struct Reader<'a> {
    rest: &'a [u8],
    left: usize,
}

impl<'a> Reader<'a> {
    /// Opens a list. Anything else counts as an empty one.
    #[inline]
    pub fn new(mut list: &'a [u8]) -> Self {
        let left = if let Ok(Head::List(count)) = Head::read(&mut list) { count } else { 0 };
        Self { rest: list, left: left.min(list.len()) }
    }

    pub fn len(&self) -> usize {
        self.left
    }

    #[inline]
    pub fn raw(&mut self) -> &'a [u8] {
        self.next().unwrap_or(NIL)
    }

    pub fn list(&mut self) -> Self {
        Self::new(self.raw())
    }

    #[inline]
    pub fn int(&mut self) -> Option<i64> {
        match Head::read(&mut self.raw()) {
            Ok(Head::Uint(number)) => number.try_into().ok(),
            Ok(Head::Negative(number)) => Some(number),
            _ => None,
        }
    }

    /// A whole number from 0 up, or else 0.
    #[inline]
    pub fn uint(&mut self) -> u64 {
        if let Ok(Head::Uint(number)) = Head::read(&mut self.raw()) { number } else { 0 }
    }

    pub fn text(&mut self) -> Option<&'a str> {
        if let Ok(Head::Text(text)) = Head::read(&mut self.raw()) {
            str::from_utf8(text).ok()
        } else {
            None
        }
    }

    pub fn bytes(&mut self) -> &'a [u8] {
        if let Ok(Head::Bytes(bytes)) = Head::read(&mut self.raw()) { bytes } else { &[] }
    }

    /// All that is left, end to end.
    pub fn rest(self) -> &'a [u8] {
        self.rest
    }
}

impl<'a> Iterator for Reader<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.left = self.left.checked_sub(1)?;
        let after = value::skip(self.rest).ok()?.len();
        self.rest.split_off(..self.rest.len() - after)
    }
}

#[inline]
pub fn write_time(out: &mut Vec<u8>, time: Option<i64>) {
    match time {
        Some(time) => write::int(out, time),
        None => write::nil(out),
    }
}

/// Bytes that sort as the times do.
#[inline]
pub fn sortable(time: i64) -> [u8; 8] {
    (time ^ i64::MIN).to_be_bytes()
}

/// The time that these bytes begin with.
#[inline]
pub fn time_of(sortable: &[u8]) -> i64 {
    sortable.first_chunk().map_or(0, |&bytes| i64::from_be_bytes(bytes) ^ i64::MIN)
}

/// The first key past all that begin with `prefix`.
pub fn after(prefix: &[u8]) -> Vec<u8> {
    let mut key = prefix.to_vec();
    while key.pop_if(|byte| *byte == u8::MAX).is_some() {}
    key.last_mut().into_iter().for_each(|byte| *byte += 1);
    key
}
