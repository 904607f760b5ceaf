//! The buffers between a non-blocking pipe and the protocol.

use std::io::{ErrorKind, Read, Write};
use std::os::fd::AsFd;

use mio::unix::pipe::{Receiver, Sender};
use polybolt_subprocess::system;

const INITIAL_SIZE: usize = 4 << 10;
/// A buffer grows this far for speed, and further only while one long message needs it.
const WORKING_SIZE: usize = 512 << 10;

/// A child's output.
#[derive(Debug)]
pub struct Inbound {
    pipe: Receiver,
    buffer: Vec<u8>,
    filled: usize,
    /// Whether the pipe may hold more. Readiness is reported only when it changes, so it has to be remembered.
    pub readable: bool,
}

impl Inbound {
    /// Reads from `pipe`.
    pub fn new(pipe: Receiver) -> Self {
        Self { pipe, buffer: vec![0; INITIAL_SIZE], filled: 0, readable: false }
    }

    /// Reads once, and returns whether anything came.
    pub fn fill(&mut self) -> bool {
        if self.filled == self.buffer.len() {
            self.buffer.resize(self.filled * 2, 0);
        }
        let count = match self.pipe.read(&mut self.buffer[self.filled..]) {
            Ok(count) => count,
            Err(error) if error.kind() == ErrorKind::Interrupted => return self.fill(),
            Err(_) => 0,
        };
        self.filled += count;
        self.readable = self.filled == self.buffer.len();
        if self.readable && self.filled < WORKING_SIZE {
            self.buffer.resize(self.filled * 2, 0);
        }
        count > 0
    }

    /// The pipe, to be watched.
    pub fn pipe(&mut self) -> &mut Receiver {
        &mut self.pipe
    }

    /// What has been read and not consumed.
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.filled]
    }

    /// Drops the first `count` bytes.
    pub fn consume(&mut self, count: usize) {
        if count == 0 {
            return;
        }
        self.buffer.copy_within(count..self.filled, 0);
        self.filled -= count;
        if self.buffer.len() > 4 * WORKING_SIZE && self.filled < WORKING_SIZE {
            self.buffer.truncate(WORKING_SIZE);
            self.buffer.shrink_to_fit();
        }
    }
}

/// A child's input.
#[derive(Debug)]
pub struct Outbound {
    pipe: Option<Sender>,
    buffer: Vec<u8>,
    written: usize,
    closing: bool,
    /// Whether the pipe may take more.
    pub writable: bool,
}

impl Outbound {
    /// Writes to `pipe`.
    pub fn new(pipe: Sender) -> Self {
        Self { pipe: Some(pipe), buffer: Vec::new(), written: 0, closing: false, writable: true }
    }

    /// Where to append what is to be written.
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    /// Closes the pipe as soon as the buffer has been written.
    pub fn close(&mut self) {
        self.closing = true;
    }

    /// Whether the child has read all that it was given.
    pub fn is_drained(&self) -> bool {
        self.buffer.is_empty()
            && self.pipe.as_ref().is_some_and(|pipe| system::is_drained(pipe.as_fd()))
    }

    /// Writes what the pipe will take.
    ///
    /// If the child has closed its end, the bytes are dropped. The engine learns of that from its exit or from a timeout.
    pub fn flush(&mut self) {
        while let Some(pipe) =
            self.pipe.as_mut().filter(|_| self.writable && self.written < self.buffer.len())
        {
            match pipe.write(&self.buffer[self.written..]) {
                Ok(count) => self.written += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.writable = false,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(_) => self.pipe = None,
            }
        }
        if self.written == self.buffer.len() || self.pipe.is_none() {
            self.buffer.clear();
            self.buffer.shrink_to(4 * WORKING_SIZE);
            self.written = 0;
            if self.closing {
                self.pipe = None;
            }
        } else if self.written > self.buffer.len() / 2 {
            self.buffer.drain(..self.written);
            self.written = 0;
        }
    }
}
