//! The rows that are read by their keys. One that the local copy lacks yet is never dropped.
//!
//! There are two generations. What is used moves to the young one, and the old one is dropped whole.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use polybolt_core::Txid;
use smallvec::SmallVec;
use twox_hash::XxHash3_64;

/// A row of this size needs no allocation, and so no second wait for memory.
const INLINE_BYTES: usize = 24;

#[derive(Debug)]
struct Cached {
    hash: u32,
    key_bytes: u32,
    /// The key, and then the value, which is empty if the row is deleted.
    bytes: SmallVec<[u8; INLINE_BYTES]>,
}

impl Cached {
    #[inline]
    fn new(hash: u32, key: &[u8], value: &[u8]) -> Self {
        let mut bytes = SmallVec::from_elem(0, key.len() + value.len());
        bytes[..key.len()].copy_from_slice(key);
        bytes[key.len()..].copy_from_slice(value);
        Self { hash, key_bytes: key.len() as u32, bytes }
    }

    #[inline]
    fn parts(&self) -> (&[u8], &[u8]) {
        self.bytes.split_at(self.key_bytes as usize)
    }

    /// What it takes beside its slot.
    fn size(&self) -> usize {
        if self.bytes.spilled() { self.bytes.len().next_multiple_of(16) } else { 0 }
    }
}

#[derive(Debug, Default)]
struct Generation {
    rows: HashTable<Cached>,
    /// Those of the rows that are not inline.
    bytes: usize,
    /// The last batch that wrote to it.
    newest: Txid,
}

impl Generation {
    fn size(&self) -> usize {
        self.bytes + self.rows.allocation_size()
    }

    /// Its size once a table that is nearly full has doubled.
    fn next_size(&self) -> usize {
        let is_filling = self.rows.len() > self.rows.capacity() / 8 * 7;
        self.size() + if is_filling { self.rows.allocation_size() } else { 0 }
    }
}

#[derive(Debug, Default)]
pub struct Cache {
    young: Generation,
    old: Generation,
}

impl Cache {
    pub fn bytes(&self) -> usize {
        self.young.next_size() + self.old.size()
    }

    /// A row's value, which is empty if it is deleted.
    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<&[u8]> {
        let hash = spread(hash(key));
        let is_it = |row: &Cached| row.parts().0 == key;
        let row = self.young.rows.find(hash, is_it).or_else(|| self.old.rows.find(hash, is_it));
        row.map(|row| row.parts().1)
    }

    /// Keeps a row that the batch `txid` has written, or with 0 one that was only read.
    #[inline]
    pub fn put(&mut self, key: &[u8], value: &[u8], txid: Txid) {
        let (young, hash) = (&mut self.young, hash(key));
        young.newest = young.newest.max(txid);
        match young.rows.entry(spread(hash), |row| row.parts().0 == key, |row| spread(row.hash)) {
            Entry::Occupied(row) if row.get().parts().1.len() == value.len() => {
                row.into_mut().bytes[key.len()..].copy_from_slice(value)
            }
            Entry::Occupied(mut row) => {
                let old = std::mem::replace(row.get_mut(), Cached::new(hash, key, value));
                young.bytes = young.bytes + row.get().size() - old.size();
            }
            Entry::Vacant(place) => {
                young.bytes += place.insert(Cached::new(hash, key, value)).get().size()
            }
        }
    }

    /// Forgets a row. Call it only before the first [`trim`](Self::trim).
    pub fn remove(&mut self, key: &[u8]) {
        if let Ok(row) = self.young.rows.find_entry(spread(hash(key)), |row| row.parts().0 == key) {
            self.young.bytes -= row.remove().0.size();
        }
    }

    /// Reads the slots of the rows with this start and these ends. In so short a loop the waits for memory overlap.
    pub fn warm<'k>(&self, start: &[u8], ends: impl Iterator<Item = &'k [u8]>) {
        let mut key = start.to_vec();
        let hash_of = |end| {
            key.truncate(start.len());
            key.extend_from_slice(end);
            spread(hash(&key))
        };
        let hashes: SmallVec<[u64; 64]> = ends.map(hash_of).collect();
        let first = |hash| self.young.rows.iter_hash(hash).next().map_or(0, |row| row.hash);
        std::hint::black_box(hashes.into_iter().fold(0, |all, hash| all ^ first(hash)));
    }

    /// Drops what it can to fit in `most` bytes, given that the local copy has the batches up to `stored`.
    pub fn trim(&mut self, most: usize, stored: Txid) {
        while (self.young.next_size() > most / 2 || self.bytes() > most)
            && self.old.newest <= stored
        {
            self.old = std::mem::take(&mut self.young);
        }
    }
}

#[inline]
fn hash(key: &[u8]) -> u32 {
    XxHash3_64::oneshot(key) as u32
}

/// The table takes some bits from each end of a hash.
#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_stays_until_the_local_copy_has_it() {
        let mut cache = Cache::default();
        cache.put(b"a", &[1; 1000], 1);
        cache.trim(100, 0);
        cache.put(b"b", b"", 2);
        cache.trim(100, 0);
        assert_eq!([cache.get(b"a"), cache.get(b"b")], [Some(&[1; 1000][..]), Some(&[])]);

        cache.trim(100, 1);
        assert_eq!([cache.get(b"a"), cache.get(b"b")], [None, Some(&[][..])]);
    }
}
