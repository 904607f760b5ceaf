//! Sizes a consumer's fetches by what they decompress to.
//!
//! A broker limits a fetch by its compressed size, and librdkafka decompresses all of it at once, without telling that
//! size. So fetches start small. While the brokers have more than they send, each fetch is a full one, and the largest
//! backlog in the queue shows how much larger a fetch may be.

use std::time::{Duration, Instant};

use polybolt_config::Kafka;

use super::assignment::Assignment;
use crate::native::{Backlogs, PrefetchLimits};
use crate::offsets::{Offsets, TopicPartition};
use crate::settings;

/// A broker sends at least one batch, however small the fetch.
const FIRST_BYTES: u64 = 16 << 10;
const MOST_GROWTH: u64 = 4;
/// The first two backlogs after a change may have been fetched before it.
const BACKLOGS_PER_STEP: u32 = 3;
/// How long fetches stay small for a partition that has yet to show how it compresses. Its leader may be away.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct FetchSize {
    /// What the properties allow.
    most: PrefetchLimits,
    /// What the queue holds when full, counting keys, headers and librdkafka's overhead.
    queue_bytes: u64,
    limits: PrefetchLimits,
    /// The size of a fetch when this step began.
    step_bytes: u64,
    /// End offsets from before this step, of the partitions that have not reached them.
    ends: Offsets,
    next_ends: Option<Offsets>,
    /// The start of each partition that has given no record, and how long to wait for them.
    unread: Offsets,
    deadline: Option<Instant>,
}

impl FetchSize {
    pub fn new(kafka: &Kafka) -> Self {
        let (most, value_bytes) = settings::prefetch(kafka);
        Self {
            most,
            queue_bytes: 2 * value_bytes,
            limits: most,
            step_bytes: most.fetch_bytes,
            ends: Offsets::new(),
            next_ends: None,
            unread: Offsets::new(),
            deadline: None,
        }
    }

    /// The limits for the first fetch from these partitions, of which nothing is known.
    pub fn restart(&mut self, starts: &Offsets) -> PrefetchLimits {
        if !starts.is_empty() {
            self.step_bytes = FIRST_BYTES.min(self.most.fetch_bytes);
            self.limits = PrefetchLimits { fetch_bytes: self.step_bytes, queued_records: 1 };
            self.unread.extend(starts.clone());
            self.ends.clear();
            self.next_ends = None;
            self.deadline = None;
        }
        self.limits
    }

    pub fn note_ends(&mut self, ends: &Offsets) {
        self.next_ends = Some(ends.clone());
    }

    /// Returns new limits if the backlogs call for them, and clears those that it has used.
    ///
    /// `queued` is the number of records that have been fetched and not read.
    pub fn adjust(
        &mut self,
        backlogs: &mut Backlogs,
        assignment: &Assignment,
        queued: usize,
    ) -> Option<PrefetchLimits> {
        let before = self.limits;
        // librdkafka counts only the bytes of values, so large keys and headers need a limit by number.
        if let Some(records) = self.queue_bytes.checked_div(backlogs.record_bytes) {
            self.limits.queued_records = records.min(self.most.queued_records).max(1);
        }
        // A full queue, and a fetch of small records on top of it.
        let budget = self.queue_bytes + 4 * self.most.fetch_bytes;
        let fitting = self.step_bytes.saturating_mul(budget) / backlogs.largest_bytes.max(1);
        let is_step_over = backlogs.count >= BACKLOGS_PER_STEP;
        if fitting < self.limits.fetch_bytes {
            self.limits.fetch_bytes = fitting.max(1);
        } else if is_step_over && self.may_grow(assignment, queued) {
            let most = self.most.fetch_bytes.min(self.step_bytes * MOST_GROWTH);
            self.limits.fetch_bytes = fitting.min(most);
        }
        if is_step_over {
            (backlogs.count, backlogs.largest_bytes) = (0, 0);
            self.step_bytes = self.limits.fetch_bytes;
        }
        if is_step_over || self.ends.is_empty() {
            self.ends = self.next_ends.take().unwrap_or_else(|| std::mem::take(&mut self.ends));
        }
        (self.limits != before).then_some(self.limits)
    }

    /// Whether this step's fetches were full, and so say how well the partitions compress.
    fn may_grow(&mut self, assignment: &Assignment, queued: usize) -> bool {
        if self.limits.fetch_bytes >= self.most.fetch_bytes {
            return false;
        }
        let next = |(topic, number): &TopicPartition| {
            assignment.find(topic, *number).map(|index| assignment.partitions()[index].next)
        };
        let mut lag = 0;
        self.ends.retain(|tp, end| {
            let behind = next(tp).map_or(0, |next| (*end - next).max(0));
            lag += behind as u64;
            behind > 0
        });
        if lag <= queued as u64 {
            return false;
        }
        self.unread.retain(|tp, start| next(tp) == Some(*start) && self.ends.contains_key(tp));
        let now = Instant::now();
        self.unread.is_empty() || now >= *self.deadline.get_or_insert(now + PATIENCE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// A source with one fetch in its queue at a time.
    struct Model {
        size: FetchSize,
        assignment: Assignment,
        backlogs: Backlogs,
    }

    impl Model {
        fn new(partitions: i32, end: i64) -> Self {
            let at = |offset| (0..partitions).map(|n| (("t".to_owned(), n), offset)).collect();
            let (mut size, mut assignment) =
                (FetchSize::new(&Kafka::default()), Assignment::default());
            size.restart(&at(0));
            size.note_ends(&at(end));
            for number in 0..partitions {
                assignment.add(("t".to_owned(), number), 0.into(), None);
            }
            Self { size, assignment, backlogs: Backlogs::default() }
        }

        /// Reads `count` fetches from the first partition, and returns the size of each when decompressed.
        fn read(&mut self, count: usize, ratio: u64) -> Vec<u64> {
            let fetch = |_| {
                let bytes = self.size.limits.fetch_bytes * ratio;
                self.backlogs.count += 1;
                self.backlogs.largest_bytes = self.backlogs.largest_bytes.max(bytes);
                self.assignment.reach(0, self.assignment.partitions()[0].next + 1);
                self.size.adjust(&mut self.backlogs, &self.assignment, 0);
                bytes
            };
            (0..count).map(fetch).collect()
        }
    }

    #[test]
    fn an_ordinary_topic_soon_has_fetches_of_the_full_size() {
        for ratio in [1, 10] {
            assert_eq!(Model::new(1, 1000).read(13, ratio)[12], 4 * MIB * ratio);
        }
    }

    #[test]
    fn fetches_settle_at_the_budget_whatever_the_ratio() {
        for ratio in [20, 300, 3700] {
            let sizes = Model::new(1, 1000).read(50, ratio);

            assert!(sizes.iter().all(|&bytes| bytes < 64 * MIB), "{ratio}: {sizes:?}");
            assert!(sizes[49] > 47 * MIB, "{ratio}: {sizes:?}");
        }
    }

    #[test]
    fn the_next_fetch_is_smaller_when_the_ratio_rises() {
        let mut model = Model::new(1, 1000);
        model.read(30, 1);

        assert!(model.read(2, 100)[1] <= 48 * MIB);
    }

    #[test]
    fn a_source_that_keeps_up_learns_nothing_from_fetches_that_were_not_full() {
        assert_eq!(Model::new(1, 1).read(50, 1)[49], FIRST_BYTES);
    }

    #[test]
    fn fetches_grow_once_every_partition_has_been_sampled() {
        let mut model = Model::new(2, 1000);
        model.size.deadline = Some(Instant::now() + 1000 * PATIENCE);
        assert_eq!(model.read(30, 1)[29], FIRST_BYTES);

        model.assignment.reach(1, 1);

        assert_eq!(model.read(30, 1)[29], 4 * MIB);
    }
}
