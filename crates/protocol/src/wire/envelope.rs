//! The host composes every message as msgpack, and transcodes it for a JSON peer.

use polybolt_core::plan::Codec;
use polybolt_core::value::json;
use polybolt_core::value::write;
use serde::Serialize;

use super::decimals;

/// Writes messages in one codec.
#[derive(Debug)]
pub(super) struct MessageEncoder {
    pub codec: Codec,
    /// Whether the peer reads a decimal in msgpack. In JSON any peer gets its digits.
    takes_decimals: bool,
    scratch: Vec<u8>,
}

impl MessageEncoder {
    /// After a large tuple, the scratch buffer shrinks back to this size.
    const KEPT_BYTES: usize = 256 << 10;

    pub fn new(codec: Codec, takes_decimals: bool) -> Self {
        Self { codec, takes_decimals, scratch: Vec::new() }
    }

    /// Appends the msgpack that `compose` writes, in this codec.
    pub fn bare(&mut self, out: &mut Vec<u8>, compose: impl FnOnce(&mut Vec<u8>)) {
        if self.codec == Codec::Msgpack {
            let start = out.len();
            compose(out);
            if !self.takes_decimals {
                decimals::replace(out, start);
            }
            return;
        }
        compose(&mut self.scratch);
        json::write(&self.scratch, out);
        self.scratch.clear();
        self.scratch.shrink_to(Self::KEPT_BYTES);
    }

    /// Appends a frame: the body's length, then the body.
    pub fn frame(&mut self, out: &mut Vec<u8>, compose: impl FnOnce(&mut Vec<u8>)) {
        let start = out.len();
        out.extend_from_slice(&[0; 4]);
        self.bare(out, compose);
        let length = (out.len() - start - 4) as u32;
        out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }

    /// Appends a classic message: the body, then the line `end` if it is JSON.
    pub fn message(&mut self, out: &mut Vec<u8>, compose: impl FnOnce(&mut Vec<u8>)) {
        self.bare(out, compose);
        if self.codec == Codec::Json {
            out.extend_from_slice(END);
        }
    }
}

/// What follows a message in JSON.
pub(super) const END: &[u8] = b"\nend\n";

/// Appends a message that carries none of the user's tuples, with structs as maps.
///
/// Messages with tuples are written by hand: they are the hot path, and their tuples are msgpack already.
pub(super) fn serialize(out: &mut Vec<u8>, message: &impl Serialize) {
    let written = rmp_serde::encode::write_named(out, message);
    debug_assert!(written.is_ok(), "writing plain data to a Vec cannot fail");
}

pub(super) fn text_entry(out: &mut Vec<u8>, key: &str, value: &str) {
    write::text(out, key);
    write::text(out, value);
}

pub(super) fn uint_entry(out: &mut Vec<u8>, key: &str, value: u64) {
    write::text(out, key);
    write::uint(out, value);
}
