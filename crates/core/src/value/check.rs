//! Holding msgpack to the value model, and finding where a value ends.

use twox_hash::XxHash3_64;

use super::error::excerpt;
use super::{Head, ValueError, decimal, fields};

/// How deep lists and maps may nest inside one value.
pub const MAX_DEPTH: usize = 64;
const SHORT_TEXT_BYTES: usize = 512;

/// Checks the value at the front of `input`, and returns what follows it.
#[inline(always)]
pub fn check(input: &[u8]) -> Result<&[u8], ValueError> {
    check_within(input, MAX_DEPTH)
}

/// What follows the msgpack at the front of `input`, which need not be a value.
#[inline]
pub fn skip(mut input: &[u8]) -> Result<&[u8], ValueError> {
    let mut pending = 1u64;
    while pending > 0 {
        pending = (pending - 1).saturating_add(Head::read(&mut input)?.children());
    }
    Ok(input)
}

#[inline(always)]
fn check_within(input: &[u8], levels: usize) -> Result<&[u8], ValueError> {
    let mut rest = input;
    match Head::read(&mut rest)? {
        Head::Text(text) if !is_utf8(text) => Err(ValueError::NotUtf8),
        Head::Decimal(text) if !decimal::is_valid(text) => Err(ValueError::BadDecimal),
        Head::Ext => Err(ValueError::Ext),
        Head::List(_) | Head::Map(_) if levels == 0 => Err(ValueError::TooDeep),
        Head::List(count) => check_list(rest, count, levels - 1),
        Head::Map(count) => check_map(input, rest, count, levels - 1),
        _ => Ok(rest),
    }
}

fn check_list(items: &[u8], count: usize, levels: usize) -> Result<&[u8], ValueError> {
    (0..count).try_fold(items, |rest, _| check_within(rest, levels))
}

fn check_map<'a>(
    map: &[u8],
    mut rest: &'a [u8],
    count: usize,
    levels: usize,
) -> Result<&'a [u8], ValueError> {
    let mut keys = Keys::default();
    for _ in 0..count {
        match Head::read(&mut rest)? {
            Head::Text(key) if is_utf8(key) => keys.note(key),
            Head::Text(_) => return Err(ValueError::NotUtf8),
            _ => return Err(ValueError::KeyNotText),
        }
        rest = check_within(rest, levels)?;
    }
    keys.check_unique(map).map(|()| rest)
}

/// Whether bytes are text. Setting up the vectorised check costs more than a short ASCII text does.
#[inline(always)]
pub fn is_utf8(text: &[u8]) -> bool {
    text.len() < SHORT_TEXT_BYTES && is_ascii(text) || simdutf8::basic::from_utf8(text).is_ok()
}

/// Faster than the standard library's, which checks the tail a byte at a time. Here the last chunk overlaps instead.
#[inline(always)]
fn is_ascii(text: &[u8]) -> bool {
    let Some(&last) = text.last_chunk() else { return text.is_ascii() };
    let mut seen = u64::from_ne_bytes(last);
    for &chunk in text.as_chunks().0 {
        seen |= u64::from_ne_bytes(chunk);
    }
    seen & u64::from_ne_bytes([0x80; 8]) == 0
}

/// Checks that a map has no key twice. An ordinary map needs no allocation.
#[derive(Default)]
pub struct Keys {
    hashes: [u32; 32],
    count: usize,
    /// Two hashes were equal, or there were too many, so the keys themselves must be compared.
    doubtful: bool,
}

impl Keys {
    /// Notes the next key of the map.
    #[inline]
    pub fn note(&mut self, key: &[u8]) {
        if self.doubtful {
            return;
        }
        let hash = XxHash3_64::oneshot(key) as u32;
        self.doubtful =
            self.count == self.hashes.len() || self.hashes[..self.count].contains(&hash);
        if !self.doubtful {
            self.hashes[self.count] = hash;
            self.count += 1;
        }
    }

    /// Fails if a key came twice. `map` starts with the map whose keys were noted.
    pub fn check_unique(&self, map: &[u8]) -> Result<(), ValueError> {
        if !self.doubtful {
            return Ok(());
        }
        let mut keys: Vec<_> = fields(map).step_by(2).map(text_of).collect();
        keys.sort_unstable();
        match keys.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(ValueError::DuplicateKey(excerpt(pair[0]))),
            None => Ok(()),
        }
    }
}

fn text_of(mut key: &[u8]) -> &[u8] {
    if let Ok(Head::Text(text)) = Head::read(&mut key) { text } else { &[] }
}
