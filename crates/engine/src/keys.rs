//! From the hash of a key to its key group, and so to its task or shard. Both are fixed by
//! `protocol/values.md`.

/// A bolt that is not a state has this many key groups.
pub const KEY_GROUPS: u32 = 4096;

/// The key group of a hash, among `groups`. A state's key groups are its shards.
#[inline]
pub fn key_group(hash: u64, groups: u32) -> u32 {
    (hash % u64::from(groups)) as u32
}

/// The index of the task that owns a key group.
#[inline]
pub fn owner(group: u32, tasks: usize) -> usize {
    (group % tasks as u32) as usize
}
