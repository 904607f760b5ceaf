//! A histogram that is cheap to record into, to clone, and to subtract from a later state of itself.
//!
//! A value's bucket comes straight from its bits: the sign, the exponent and the top of the
//! mantissa. Counts are kept in chunks, which are allocated on first use. So an observation costs
//! two array look-ups, and a clone copies only the ranges that have been seen.

use std::cmp::Ordering;

/// Each power of two is split into 128 buckets. So a value is known to 0.8%, and whole numbers up
/// to 256 exactly.
const KEPT_BITS: u32 = 7;
const DROPPED_BITS: u32 = 52 - KEPT_BITS;
const CHUNK_BUCKETS: usize = 1 << KEPT_BITS;
/// Magnitudes outside these share the outermost buckets, which bounds the number of buckets.
const SMALLEST: f64 = 1e-9;
const LARGEST: f64 = 1e15;
/// Subtracted from a magnitude's kept bits, so that the smallest magnitude is one bucket from zero.
const BIAS: u64 = (SMALLEST.to_bits() >> DROPPED_BITS) - 1;
/// The bucket of zero. Negative values have the buckets below it.
const ZERO: usize = (LARGEST.to_bits().div_ceil(1 << DROPPED_BITS) - BIAS) as usize;

/// Observations since the run began. Times are in seconds.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Histogram {
    /// Only chunks that hold an observation exist, so equal distributions compare equal.
    chunks: Vec<Option<Box<[u64; CHUNK_BUCKETS]>>>,
    /// How many there were.
    pub count: u64,
    /// Their exact sum.
    pub sum: f64,
}

impl Histogram {
    /// Adds `times` observations of a finite value.
    #[inline]
    pub fn record(&mut self, value: f64, times: u64) {
        if times > 0 {
            self.add(bucket_of(value), times);
            self.sum += value * times as f64;
        }
    }

    /// The upper bound and the count of each bucket that is not empty, rising.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        self.counts().map(|(bucket, count)| (bound_of(bucket), count))
    }

    /// How many observations were at most `bound`, to within a bucket.
    pub fn count_up_to(&self, bound: f64) -> u64 {
        let last = bucket_of(bound);
        self.counts().take_while(|&(bucket, _)| bucket <= last).map(|(_, count)| count).sum()
    }

    /// The mean, if there was any observation.
    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }

    /// The value that `share` of the observations do not exceed, if there was any.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let wanted = (share * self.count as f64).ceil() as u64;
        let mut seen = 0;
        for (bucket, count) in self.counts() {
            seen += count;
            if seen >= wanted {
                return Some(bound_of(bucket));
            }
        }
        None
    }

    /// What was observed after `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let mut added = Self { sum: self.sum - earlier.sum, ..Self::default() };
        for (bucket, count) in self.counts() {
            let before = earlier.count_in(bucket);
            if count > before {
                added.add(bucket, count - before);
            }
        }
        added
    }

    #[inline]
    fn add(&mut self, bucket: usize, times: u64) {
        let chunk = match self.chunks.get_mut(bucket / CHUNK_BUCKETS) {
            Some(Some(chunk)) => chunk.as_mut(),
            _ => self.allocate(bucket / CHUNK_BUCKETS),
        };
        chunk[bucket % CHUNK_BUCKETS] += times;
        self.count += times;
    }

    #[cold]
    fn allocate(&mut self, chunk: usize) -> &mut [u64; CHUNK_BUCKETS] {
        if self.chunks.len() <= chunk {
            self.chunks.resize(chunk + 1, None);
        }
        self.chunks[chunk].insert(Box::new([0; CHUNK_BUCKETS]))
    }

    fn count_in(&self, bucket: usize) -> u64 {
        match self.chunks.get(bucket / CHUNK_BUCKETS) {
            Some(Some(chunk)) => chunk[bucket % CHUNK_BUCKETS],
            _ => 0,
        }
    }

    /// Each bucket that is not empty with its count, rising.
    fn counts(&self) -> impl Iterator<Item = (usize, u64)> {
        let chunks = self.chunks.iter().enumerate();
        chunks
            .filter_map(|(index, chunk)| Some((index * CHUNK_BUCKETS, chunk.as_deref()?)))
            .flat_map(|(first, chunk)| (first..).zip(chunk.iter().copied()))
            .filter(|&(_, count)| count > 0)
    }
}

/// Rounds a value up to its bucket. The bits of positive floats sort as the floats do.
#[inline]
fn bucket_of(value: f64) -> usize {
    let bits = value.abs().clamp(SMALLEST, LARGEST).to_bits();
    if value > 0.0 {
        ZERO + (bits.div_ceil(1 << DROPPED_BITS) - BIAS) as usize
    } else if value < 0.0 {
        ZERO - ((bits >> DROPPED_BITS) - BIAS) as usize
    } else {
        ZERO
    }
}

/// The largest value in a bucket.
fn bound_of(bucket: usize) -> f64 {
    let magnitude = f64::from_bits((bucket.abs_diff(ZERO) as u64 + BIAS) << DROPPED_BITS);
    match bucket.cmp(&ZERO) {
        Ordering::Less => -magnitude,
        Ordering::Equal => 0.0,
        Ordering::Greater => magnitude,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: impl IntoIterator<Item = f64>) -> Histogram {
        let mut histogram = Histogram::default();
        for value in values {
            histogram.record(value, 1);
        }
        histogram
    }

    #[test]
    fn a_value_is_known_to_one_percent_at_any_size_and_sign() {
        for value in [-1234.5, -0.003, 0.0, 2e-7, 0.05, 1.0, 77.0, 3.3e12] {
            let bound = of([value]).quantile(0.5).unwrap();
            assert!(bound >= value && bound - value <= value.abs() * 0.01, "{value}: {bound}");
        }
    }

    #[test]
    fn quantiles_and_counts_of_small_whole_numbers_are_exact() {
        let all = of((1..=100).map(f64::from));
        assert_eq!((all.quantile(0.5), all.quantile(0.99)), (Some(50.0), Some(99.0)));
        assert_eq!((all.count_up_to(10.0), all.mean()), (10, Some(50.5)));
        assert_eq!(Histogram::default().quantile(0.5), None);
    }

    #[test]
    fn an_earlier_state_can_be_subtracted() {
        assert_eq!(of([1.0, 2.0, 2.0, 8.0]).since(&of([1.0, 2.0])), of([2.0, 8.0]));
    }

    #[test]
    fn every_value_across_a_power_of_two_is_known_to_one_percent() {
        for value in (1000..2100).map(|micros| f64::from(micros) / 1e6) {
            let bound = of([value]).quantile(0.5).unwrap();
            assert!((value..=value * 1.01).contains(&bound), "{value}: {bound}");
        }
    }

    #[test]
    fn buckets_rise_through_both_signs() {
        let all = of([3.0, -2.0, 0.0, 3.0, -64.0]);
        assert_eq!(all.buckets().collect::<Vec<_>>(), [(-64.0, 1), (-2.0, 1), (0.0, 1), (3.0, 2)]);
        assert_eq!([-100.0, -2.0, 0.0, 1e6].map(|bound| all.count_up_to(bound)), [0, 2, 3, 5]);
    }

    #[test]
    fn extreme_values_share_the_outermost_buckets() {
        let extreme = of([f64::MIN, -1e-300, 1e-300, f64::MAX]);
        assert!(extreme.buckets().eq(of([-LARGEST, -SMALLEST, SMALLEST, LARGEST]).buckets()));
        assert_eq!(extreme.buckets().count(), 4);
    }

    #[test]
    fn subtracting_everything_leaves_an_empty_histogram() {
        let all = of([-1.0, 0.0, 5e9]);
        assert_eq!(all.since(&all), Histogram::default());
    }
}
