//! Finds where classic messages end. Each byte is scanned once, however the input is split into reads.

use memchr::memchr2;
use polybolt_core::plan::Codec;
use polybolt_core::value::{Head, ValueError};

use crate::wire::{MessageError, Quote, WireError};

/// What the input starts with.
pub(in crate::wire) enum Piece<'a> {
    /// In JSON, all before the line `end`, any printed text included.
    Message(&'a [u8]),
    /// Text that cannot be part of a message.
    Printed(&'a [u8]),
}

#[derive(Debug)]
pub(in crate::wire) struct Splitter {
    pub codec: Codec,
    limit: usize,
    /// How much of the unfinished piece has been looked at.
    scanned: usize,
    /// JSON: where the unfinished line starts.
    line_start: usize,
    /// msgpack: how many values the unfinished message still needs.
    pending: u64,
}

type Split<'a> = Result<Option<(Piece<'a>, usize)>, WireError>;

impl Splitter {
    /// Room for the line `end` after a message of the largest size.
    const END_BYTES: usize = "\r\nend\r\n".len();

    pub fn new(codec: Codec, limit: usize) -> Self {
        Self { codec, limit, scanned: 0, line_start: 0, pending: 0 }
    }

    /// The first piece of `input` and the bytes that it takes up, once it is whole.
    /// During the handshake, printed lines are returned at once, as a message may never follow them.
    pub fn split<'a>(&mut self, input: &'a [u8], in_handshake: bool) -> Split<'a> {
        let piece = match self.codec {
            Codec::Json => self.split_json(input, in_handshake)?,
            Codec::Msgpack => self.split_msgpack(input)?,
        };
        let length = match piece {
            Some((Piece::Message(bytes) | Piece::Printed(bytes), _)) => {
                *self = Self::new(self.codec, self.limit);
                bytes.len()
            }
            None => input.len().saturating_sub(Self::END_BYTES),
        };
        if length > self.limit {
            return Err(WireError::TooLong { length, limit: self.limit, bytes: Quote::of(input) });
        }
        Ok(piece)
    }

    fn split_json<'a>(&mut self, input: &'a [u8], in_handshake: bool) -> Split<'a> {
        // These bytes start a small msgpack map, and never start a UTF-8 character.
        if in_handshake && matches!(input.first(), Some(0x81..=0x8f)) {
            return Err(WireError::SpeaksMsgpack);
        }
        while let Some(found) = input.get(self.scanned..).and_then(|new| memchr2(b'\n', b'\r', new))
        {
            let (before, line) = input[..self.scanned + found].split_at(self.line_start);
            self.scanned += found + 1;
            self.line_start = self.scanned;
            if line.trim_ascii() == b"end" {
                return Ok(Some((Piece::Message(before.trim_ascii()), self.scanned)));
            }
            if before.is_empty() && (line.is_empty() || in_handshake && !line.contains(&b'{')) {
                return Ok(Some((Piece::Printed(line), self.scanned)));
            }
        }
        self.scanned = input.len();
        Ok(None)
    }

    fn split_msgpack<'a>(&mut self, input: &'a [u8]) -> Split<'a> {
        if self.pending == 0 {
            if self.scanned > 0 || !starts_map(input) {
                return self.split_printed(input);
            }
            self.pending = 1;
        }
        while self.pending > 0 {
            let mut rest = input.get(self.scanned..).unwrap_or_default();
            match Head::read(&mut rest) {
                Ok(head) => self.pending = (self.pending - 1).saturating_add(head.children()),
                Err(ValueError::Truncated) => return Ok(None),
                Err(cause) => return Err(MessageError::Msgpack(cause).of(input)),
            }
            self.scanned = input.len() - rest.len();
        }
        Ok(Some((Piece::Message(&input[..self.scanned]), self.scanned)))
    }

    /// Text among msgpack, up to the end of its line or the next message.
    fn split_printed<'a>(&mut self, input: &'a [u8]) -> Split<'a> {
        loop {
            let (text, rest) = input.split_at(self.scanned.min(input.len()));
            if starts_map(rest) {
                return Ok(Some((Piece::Printed(text), text.len())));
            }
            let width = match rest.first() {
                None => return Ok(None),
                Some(b'\n') => return Ok(Some((Piece::Printed(text), text.len() + 1))),
                Some(b'\t' | b'\r' | 0x1b | b' '..=b'~') => 1,
                Some(lead @ 0xc2..=0xf4) => lead.leading_ones() as usize,
                Some(_) => return Err(MessageError::NotMap.of(input)),
            };
            match rest.get(..width).map(str::from_utf8) {
                None => return Ok(None),
                Some(Ok(_)) => self.scanned += width,
                Some(Err(_)) => return Err(MessageError::NotMap.of(input)),
            }
        }
    }
}

/// Whether `input` starts with a msgpack map. UTF-8 text never does.
fn starts_map(input: &[u8]) -> bool {
    matches!(input, [0x80..=0x8f, ..] | [0xde | 0xdf, 0, ..])
}
