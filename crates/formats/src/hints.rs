//! What a writer is told beside the value.

use polybolt_core::value::canonical;
use twox_hash::XxHash3_64;

/// What a writer is told beside the value.
#[derive(Debug, Clone, Copy, Default)]
pub struct Hints<'a> {
    /// Keys of the outermost map that the schema need not have.
    pub optional_keys: &'a [String],
    /// The branch of the outermost union, or the message.
    pub type_name: Option<&'a str>,
    /// The [notes](polybolt_core::notes) on this side of the record that the value stems from, as msgpack. They may be
    /// empty.
    pub notes: &'a [u8],
}

/// A hash that equal values share, whichever bolts they have passed. Notes store it, so it never changes.
pub(crate) fn digest(value: &[u8]) -> u64 {
    let mut form = Vec::with_capacity(value.len());
    canonical(value, &mut form);
    XxHash3_64::oneshot(&form)
}
