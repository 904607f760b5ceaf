//! A child's standard error, as lines of bounded length, with the last of them kept for a post-mortem.

use std::collections::VecDeque;

use mio::unix::pipe::Receiver;
use polybolt_core::cut;

use super::buffers::Inbound;

/// A longer line is passed on in pieces.
const MAX_LINE_BYTES: usize = 16 << 10;
const TAIL_LINES: usize = 20;
const TAIL_LINE_BYTES: usize = 400;

/// Reads a child's standard error.
#[derive(Debug)]
pub struct Stderr {
    /// The pipe.
    pub inbound: Inbound,
    tail: VecDeque<String>,
}

impl Stderr {
    /// Reads from `pipe`.
    pub fn new(pipe: Receiver) -> Self {
        Self { inbound: Inbound::new(pipe), tail: VecDeque::new() }
    }

    /// Passes on each whole line that has been read. With `at_end`, passes on an unfinished one too.
    pub fn take_lines(&mut self, at_end: bool, mut each: impl FnMut(&str)) {
        let mut rest = self.inbound.bytes();
        while !rest.is_empty() {
            let piece = &rest[..rest.len().min(MAX_LINE_BYTES)];
            let length = match memchr::memchr(b'\n', piece) {
                Some(newline) => newline + 1,
                None if at_end || piece.len() == MAX_LINE_BYTES => piece.len(),
                None => break,
            };
            let line = String::from_utf8_lossy(piece[..length].trim_ascii_end());
            rest = &rest[length..];
            if !line.is_empty() {
                each(&line);
                self.tail.push_back(cut(&line, TAIL_LINE_BYTES));
                self.tail.drain(..self.tail.len().saturating_sub(TAIL_LINES));
            }
        }
        self.inbound.consume(self.inbound.bytes().len() - rest.len());
    }

    /// The last lines.
    pub fn tail(&mut self) -> String {
        self.tail.make_contiguous().join("\n")
    }
}
