//! The tuples that a sink has to send again, and the order in which they go. It does no I/O.
//!
//! They go oldest first, in rounds, with nothing else in flight. A broker refuses a whole batch for one bad record, so
//! each refusal halves the next round, until that record is alone.

use std::collections::{BTreeSet, HashMap};

use polybolt_core::TupleId;

pub struct Backlog {
    keeps_order: bool,
    /// Records that the producer has yet to report on.
    in_flight: usize,
    waiting: BTreeSet<TupleId>,
    /// Whether what is in flight is a round.
    is_resending: bool,
    /// The most tuples in the next round.
    round: usize,
    /// Whether the last round has had a bad record, so that the next is no larger.
    has_rejected: bool,
    /// By partition, the oldest tuple that has failed there since the producer was last idle.
    gaps: HashMap<i32, TupleId>,
}

impl Backlog {
    pub fn new(keeps_order: bool) -> Self {
        let (waiting, gaps) = Default::default();
        Self {
            keeps_order,
            in_flight: 0,
            waiting,
            is_resending: false,
            round: usize::MAX,
            has_rejected: false,
            gaps,
        }
    }

    /// Whether the producer holds no record.
    pub fn is_idle(&self) -> bool {
        self.in_flight == 0
    }

    /// How many records the producer holds.
    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    /// Whether new tuples may be sent.
    pub fn is_clear(&self) -> bool {
        self.waiting.is_empty() && !self.is_resending
    }

    /// The producer has taken this many records.
    pub fn sent(&mut self, count: usize) {
        self.in_flight += count;
    }

    /// The producer has reported on this many records.
    pub fn answered(&mut self, count: usize) {
        self.in_flight -= count;
    }

    /// Keeps a tuple that the producer did not take.
    pub fn put_back(&mut self, id: TupleId) {
        self.waiting.insert(id);
    }

    /// Keeps a tuple that was not written to its partition.
    pub fn failed(&mut self, id: TupleId, partition: i32) {
        self.waiting.insert(id);
        let oldest = self.gaps.entry(partition).or_insert(id);
        *oldest = id.min(*oldest);
    }

    /// A batch of this many records was refused, for one of them or for its size.
    pub fn narrow(&mut self, count: usize) {
        self.round = self.round.min(count / 2).max(1);
    }

    /// The broker has refused a record for good.
    pub fn rejected(&mut self) {
        self.has_rejected = true;
    }

    /// Whether a tuple that was written is done with. One that has overtaken a failed tuple is kept, and is written
    /// again behind it, so that a key's last record is its latest.
    #[inline]
    pub fn accepts(&mut self, id: TupleId, partition: i32) -> bool {
        let has_overtaken = self.keeps_order
            && !self.gaps.is_empty()
            && self.gaps.get(&partition).is_some_and(|&oldest| oldest < id);
        if has_overtaken {
            self.waiting.insert(id);
        }
        !has_overtaken
    }

    /// Begins a round if one is due, and returns how many tuples may be [taken](Self::pop) for it.
    pub fn begin_round(&mut self) -> Option<usize> {
        if !self.is_idle() || self.is_clear() {
            return None;
        }
        if self.waiting.is_empty() {
            self.round = usize::MAX;
        } else if self.is_resending && self.gaps.is_empty() && !self.has_rejected {
            self.round = self.round.saturating_mul(2);
        }
        self.gaps.clear();
        self.has_rejected = false;
        self.is_resending = !self.waiting.is_empty();
        self.is_resending.then_some(self.round)
    }

    pub fn pop(&mut self) -> Option<TupleId> {
        self.waiting.pop_first()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use fastrand::Rng;

    use super::*;

    const PARTITIONS: usize = 3;

    /// Writes tuples through a producer that cuts batches at random, and whose broker refuses some of them.
    ///
    /// Returns each partition's log, and the good tuples of each.
    fn write(seed: u64, is_gapless: bool) -> [[Vec<TupleId>; PARTITIONS]; 2] {
        let mut rng = Rng::with_seed(seed);
        let (count, room, bad_share) = (rng.u64(1..300), rng.usize(1..100), rng.f64().powi(4));
        let tuples =
            Vec::from_iter((0..count).map(|_| (rng.usize(..PARTITIONS), rng.f64() < bad_share)));
        let is_bad = |id: &TupleId| tuples[*id as usize].1;
        let mut queues: [VecDeque<TupleId>; PARTITIONS] = Default::default();
        let [mut logs, mut good]: [[Vec<TupleId>; PARTITIONS]; 2] = Default::default();
        let (mut backlog, mut next, mut answered) = (Backlog::new(true), 0, Vec::new());
        let mut has_stopped = false;
        for _ in 0..100_000 {
            has_stopped &= !backlog.is_idle();
            let round = backlog.begin_round().unwrap_or(0);
            let mut offered = Vec::from_iter((0..round).map_while(|_| backlog.pop()));
            if backlog.is_clear() {
                offered.extend(next..count.min(next + rng.u64(..40)));
                next += offered.len() as u64;
            }
            for id in offered {
                if has_stopped || backlog.in_flight == room {
                    backlog.put_back(id);
                } else {
                    queues[tuples[id as usize].0].push_back(id);
                    backlog.sent(1);
                }
            }

            let number = rng.usize(..PARTITIONS);
            let size = rng.usize(..=queues[number].len());
            let (batch, partition) = (Vec::from_iter(queues[number].drain(..size)), number as i32);
            backlog.answered(size);
            let is_refused = !has_stopped && batch.iter().any(is_bad);
            if is_refused && size == 1 {
                answered.push(batch[0]);
                backlog.rejected();
                has_stopped = is_gapless;
            } else if is_refused || has_stopped || (size > 0 && rng.u8(..10) == 0) {
                batch.iter().for_each(|&id| backlog.failed(id, partition));
                if is_refused {
                    backlog.narrow(size);
                }
                has_stopped = is_gapless;
            } else {
                logs[number].extend(&batch);
                answered.extend(batch.into_iter().filter(|&id| backlog.accepts(id, partition)));
            }
            if answered.len() as u64 >= count {
                break;
            }
        }
        answered.sort_unstable();
        assert_eq!(answered, Vec::from_iter(0..count), "seed {seed}: each is answered once");
        for id in (0..count).filter(|id| !is_bad(id)) {
            good[tuples[id as usize].0].push(id);
        }
        [logs, good]
    }

    #[test]
    fn behind_a_producer_that_stops_at_a_gap_each_tuple_lands_once_and_in_order() {
        for seed in 0..300 {
            let [logs, good] = write(seed, true);
            assert_eq!(logs, good, "seed {seed}");
        }
    }

    #[test]
    fn behind_one_that_goes_on_the_last_copies_are_in_order() {
        for seed in 0..300 {
            let [logs, good] = write(seed, false);
            let last_copies = logs.map(|log| {
                let mut seen = BTreeSet::new();
                let mut last = Vec::from_iter(log.into_iter().rev().filter(|&id| seen.insert(id)));
                last.reverse();
                last
            });
            assert_eq!(last_copies, good, "seed {seed}");
        }
    }
}
