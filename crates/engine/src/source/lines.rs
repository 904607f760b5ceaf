//! `ordered: key`: which keys are taken, and the records that wait in line for each.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasherDefault, Hasher};
use std::hint::black_box;

use polybolt_core::RecordKey;

/// The end of a line.
const NOBODY: u32 = u32::MAX;

/// Keys are hashes already.
#[derive(Debug, Default)]
struct AsItIs(u64);

impl Hasher for AsItIs {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.try_into().map_or(0, u64::from_ne_bytes);
    }
}

#[derive(Debug)]
struct Line {
    /// One for the record that has the key, and one for each failed try of it that still has tuples about.
    holds: u32,
    first: u32,
    last: u32,
}

/// Records are named by their numbers among the stragglers.
#[derive(Debug, Default)]
pub struct Lines {
    lines: HashMap<RecordKey, Line, BuildHasherDefault<AsItIs>>,
    /// Who is behind each waiting record.
    next: Vec<u32>,
    /// Records that have been given their keys, and are yet to be sent.
    freed: VecDeque<(usize, RecordKey)>,
    waiting: usize,
}

impl Lines {
    /// How many records are in line or freed.
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    pub fn has_freed(&self) -> bool {
        !self.freed.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Brings the lines of these keys into the cache. Here the misses overlap; in `take` and `release` each stalls alone.
    #[inline]
    pub fn warm(&self, keys: impl Iterator<Item = RecordKey>) {
        black_box(
            keys.filter_map(|key| self.lines.get(&key)).fold(0, |sum, line| sum ^ line.first),
        );
    }

    /// Takes the key if it is free. If not, `record` is put in line, and the answer is no.
    #[inline]
    pub fn take(&mut self, key: RecordKey, record: impl FnOnce() -> usize) -> bool {
        match self.lines.entry(key) {
            Entry::Vacant(free) => {
                free.insert(Line { holds: 1, first: NOBODY, last: NOBODY });
                true
            }
            Entry::Occupied(mut taken) => {
                taken.get_mut().append(record(), &mut self.next);
                self.waiting += 1;
                false
            }
        }
    }

    /// Adds a hold to a key that is taken.
    pub fn hold(&mut self, key: RecordKey) {
        if let Some(line) = self.lines.get_mut(&key) {
            line.holds += 1;
        }
    }

    /// Ends a hold. After the last, the key goes to the next in line.
    #[inline]
    pub fn release(&mut self, key: RecordKey) {
        let Entry::Occupied(mut entry) = self.lines.entry(key) else { return };
        let line = entry.get_mut();
        if line.holds > 1 {
            line.holds -= 1;
        } else if line.first == NOBODY {
            entry.remove();
        } else {
            self.freed.push_back((line.first as usize, key));
            line.first = self.next[line.first as usize];
        }
    }

    /// The next record to send, which has its key from now on.
    pub fn pop_freed(&mut self) -> Option<(usize, RecordKey)> {
        let next = self.freed.pop_front()?;
        self.waiting -= 1;
        Some(next)
    }

    /// Forgets the waiting records for which `leaves` holds.
    pub fn dismiss(&mut self, mut leaves: impl FnMut(usize) -> bool) {
        for line in self.lines.values_mut() {
            let mut record = std::mem::replace(&mut line.first, NOBODY);
            while record != NOBODY {
                let behind = self.next[record as usize];
                if leaves(record as usize) {
                    self.waiting -= 1;
                } else {
                    line.append(record as usize, &mut self.next);
                }
                record = behind;
            }
        }
        for (record, key) in std::mem::take(&mut self.freed) {
            if leaves(record) {
                self.waiting -= 1;
                self.release(key);
            } else {
                self.freed.push_back((record, key));
            }
        }
    }
}

impl Line {
    fn append(&mut self, record: usize, next: &mut Vec<u32>) {
        next.resize(next.len().max(record + 1), NOBODY);
        next[record] = NOBODY;
        match self.first {
            NOBODY => self.first = record as u32,
            _ => next[self.last as usize] = record as u32,
        }
        self.last = record as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: RecordKey = RecordKey::MIN;

    fn line_of(records: &[usize]) -> Lines {
        let mut lines = Lines::default();
        assert!(lines.take(KEY, || unreachable!()));
        assert!(records.iter().all(|&record| !lines.take(KEY, || record)));
        lines
    }

    fn turns(lines: &mut Lines) -> Vec<usize> {
        let next = || {
            lines.release(KEY);
            lines.pop_freed().map(|(record, _)| record)
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn a_key_goes_to_each_record_in_turn_and_is_then_forgotten() {
        let mut lines = line_of(&[7, 2, 9]);
        assert!(lines.take(RecordKey::MAX, || unreachable!()));
        assert_eq!(turns(&mut lines), [7, 2, 9]);
        assert_eq!((lines.waiting(), lines.lines.len()), (0, 1));
    }

    #[test]
    fn a_key_stays_taken_until_its_last_hold_ends() {
        let mut lines = line_of(&[1]);
        lines.hold(KEY);
        lines.release(KEY);
        assert!(!lines.has_freed());
        assert_eq!(turns(&mut lines), [1]);
    }

    #[test]
    fn dismissed_records_leave_the_others_in_order() {
        let mut lines = line_of(&[1, 2, 3, 4, 5]);
        lines.release(KEY);
        lines.dismiss(|record| record % 2 == 1);
        assert_eq!((lines.waiting(), lines.pop_freed()), (2, Some((2, KEY))));
        assert_eq!(turns(&mut lines), [4]);
    }
}
