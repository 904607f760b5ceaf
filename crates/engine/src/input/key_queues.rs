//! The per-key queues of `ordered: key`: which keys are taken, and the records that wait for each.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasherDefault, Hasher};
use std::hint::black_box;

use polybolt_core::RecordKey;

/// Marks the end of a queue, or an empty one.
const END: u32 = u32::MAX;

/// Keys are hashes already.
#[derive(Debug, Default)]
struct IdentityHasher(u64);

impl Hasher for IdentityHasher {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.try_into().map_or(0, u64::from_ne_bytes);
    }
}

#[derive(Debug)]
struct KeyQueue {
    /// One for the record that has the key, and one for each of its orphaned trees.
    holds: u32,
    first: u32,
    last: u32,
}

/// The queues are linked lists of records, which go by their indexes in `DetachedRecords`.
#[derive(Debug, Default)]
pub struct KeyQueues {
    queues: HashMap<RecordKey, KeyQueue, BuildHasherDefault<IdentityHasher>>,
    /// By record: the next one in its queue.
    next: Vec<u32>,
    /// Records that have been given their keys, and are yet to be sent.
    freed: VecDeque<(usize, RecordKey)>,
    waiting: usize,
}

impl KeyQueues {
    /// How many records are queued or freed.
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    pub fn has_freed(&self) -> bool {
        !self.freed.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.queues.is_empty()
    }

    /// Loads these keys' queues into the CPU cache. In this tight loop the cache misses overlap,
    /// where `take` and `release` would stall on each in turn.
    #[inline]
    pub fn prefetch(&self, keys: impl Iterator<Item = RecordKey>) {
        black_box(
            keys.filter_map(|key| self.queues.get(&key)).fold(0, |sum, queue| sum ^ queue.first),
        );
    }

    /// Takes the key if it is free, and returns whether it was.
    #[inline]
    pub fn take(&mut self, key: RecordKey) -> bool {
        let Entry::Vacant(free) = self.queues.entry(key) else { return false };
        free.insert(KeyQueue { holds: 1, first: END, last: END });
        true
    }

    /// Queues a record for a key that is taken.
    pub fn wait(&mut self, key: RecordKey, record: usize) {
        if let Some(queue) = self.queues.get_mut(&key) {
            queue.append(record, &mut self.next);
            self.waiting += 1;
        }
    }

    /// Adds a hold to a key that is taken.
    pub fn hold(&mut self, key: RecordKey) {
        if let Some(queue) = self.queues.get_mut(&key) {
            queue.holds += 1;
        }
    }

    /// Ends a hold. After the last, the key goes to the next record in its queue.
    #[inline]
    pub fn release(&mut self, key: RecordKey) {
        let Entry::Occupied(mut entry) = self.queues.entry(key) else { return };
        let queue = entry.get_mut();
        if queue.holds > 1 {
            queue.holds -= 1;
        } else if queue.first == END {
            entry.remove();
        } else {
            self.freed.push_back((queue.first as usize, key));
            queue.first = self.next[queue.first as usize];
        }
    }

    pub fn next_freed(&self) -> Option<usize> {
        self.freed.front().map(|&(record, _)| record)
    }

    /// The next record to send, which has its key from now on.
    pub fn pop_freed(&mut self) -> Option<(usize, RecordKey)> {
        let next = self.freed.pop_front()?;
        self.waiting -= 1;
        Some(next)
    }

    /// Removes the waiting records for which `should_remove` is true.
    pub fn remove_where(&mut self, mut should_remove: impl FnMut(usize) -> bool) {
        for queue in self.queues.values_mut() {
            let mut record = std::mem::replace(&mut queue.first, END);
            while record != END {
                let behind = self.next[record as usize];
                if should_remove(record as usize) {
                    self.waiting -= 1;
                } else {
                    queue.append(record as usize, &mut self.next);
                }
                record = behind;
            }
        }
        for (record, key) in std::mem::take(&mut self.freed) {
            if should_remove(record) {
                self.waiting -= 1;
                self.release(key);
            } else {
                self.freed.push_back((record, key));
            }
        }
    }
}

impl KeyQueue {
    fn append(&mut self, record: usize, next: &mut Vec<u32>) {
        next.resize(next.len().max(record + 1), END);
        next[record] = END;
        match self.first {
            END => self.first = record as u32,
            _ => next[self.last as usize] = record as u32,
        }
        self.last = record as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: RecordKey = RecordKey::MIN;

    fn queue_of(records: &[usize]) -> KeyQueues {
        let mut queues = KeyQueues::default();
        assert!(queues.take(KEY) && !queues.take(KEY));
        records.iter().for_each(|&record| queues.wait(KEY, record));
        queues
    }

    fn turns(queues: &mut KeyQueues) -> Vec<usize> {
        let next = || {
            queues.release(KEY);
            queues.pop_freed().map(|(record, _)| record)
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn a_key_goes_to_each_record_in_turn_and_is_then_forgotten() {
        let mut queues = queue_of(&[7, 2, 9]);
        assert!(queues.take(RecordKey::MAX));
        assert_eq!(turns(&mut queues), [7, 2, 9]);
        assert_eq!((queues.waiting(), queues.queues.len()), (0, 1));
    }

    #[test]
    fn a_key_stays_taken_until_its_last_hold_ends() {
        let mut queues = queue_of(&[1]);
        queues.hold(KEY);
        queues.release(KEY);
        assert!(!queues.has_freed());
        assert_eq!(turns(&mut queues), [1]);
    }

    #[test]
    fn dismissed_records_leave_the_others_in_order() {
        let mut queues = queue_of(&[1, 2, 3, 4, 5]);
        queues.release(KEY);
        queues.remove_where(|record| record % 2 == 1);
        assert_eq!((queues.waiting(), queues.pop_freed()), (2, Some((2, KEY))));
        assert_eq!(turns(&mut queues), [4]);
    }
}
