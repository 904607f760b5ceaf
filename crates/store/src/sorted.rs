//! Putting a batch's rows in the order of their keys.

use polybolt_core::state::Changes;

/// A key, and its value or nothing for a deletion.
pub type Row<'a> = (&'a [u8], &'a [u8]);

/// The last change of each key, in order.
pub fn sorted(changes: &Changes) -> impl Iterator<Item = Row<'_>> {
    // Most comparisons end at the keys' first bytes, and so need not follow a pointer.
    let keyed = changes.iter().map(|(key, value)| (head(key), key, value.unwrap_or_default()));
    let mut rows: Vec<_> = keyed.collect();
    // Keys lie in one buffer in the order written, so the highest address is the last change.
    rows.sort_unstable_by(|a, b| {
        a.0.cmp(&b.0).then_with(|| a.1.cmp(b.1)).then_with(|| b.1.as_ptr().cmp(&a.1.as_ptr()))
    });
    rows.dedup_by(|a, b| a.0 == b.0 && a.1 == b.1);
    rows.into_iter().map(|(_, key, value)| (key, value))
}

#[inline]
fn head(key: &[u8]) -> u128 {
    let (mut bytes, length) = ([0; 16], key.len().min(16));
    bytes[..length].copy_from_slice(&key[..length]);
    u128::from_be_bytes(bytes)
}
