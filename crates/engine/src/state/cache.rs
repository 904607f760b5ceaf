//! The rows that are read by their keys. One that the local copy lacks yet is never dropped.
//!
//! There are two generations. What is used moves to the young one, and the old one is dropped whole.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use polybolt_core::Txid;
use twox_hash::XxHash3_64;

/// A slot in a half-full table, and the allocator's rounding.
const ROW_OVERHEAD: usize = 64;

#[derive(Debug)]
struct Cached {
    hash: u32,
    key_bytes: u32,
    /// The key, and then the value, which is empty if the row is deleted.
    bytes: Box<[u8]>,
}

impl Cached {
    #[inline]
    fn parts(&self) -> (&[u8], &[u8]) {
        self.bytes.split_at(self.key_bytes as usize)
    }
}

#[derive(Debug, Default)]
struct Generation {
    rows: HashTable<Cached>,
    bytes: usize,
    /// The last batch that wrote to it.
    newest: Txid,
}

#[derive(Debug, Default)]
pub struct Cache {
    young: Generation,
    old: Generation,
}

impl Cache {
    pub fn bytes(&self) -> usize {
        self.young.bytes + self.old.bytes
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
        let new =
            || Cached { hash, key_bytes: key.len() as u32, bytes: [key, value].concat().into() };
        match young.rows.entry(spread(hash), |row| row.parts().0 == key, |row| spread(row.hash)) {
            Entry::Occupied(row) if row.get().parts().1.len() == value.len() => {
                row.into_mut().bytes[key.len()..].copy_from_slice(value)
            }
            Entry::Occupied(row) => {
                young.bytes = young.bytes + value.len() - row.get().parts().1.len();
                *row.into_mut() = new();
            }
            Entry::Vacant(place) => {
                young.bytes += key.len() + value.len() + ROW_OVERHEAD;
                place.insert(new());
            }
        }
    }

    /// Drops what it can to fit in `most` bytes, given that the local copy has the batches up to `stored`.
    pub fn trim(&mut self, most: usize, stored: Txid) {
        while (self.young.bytes > most / 2 || self.bytes() > most) && self.old.newest <= stored {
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
