//! A distribution that can be copied, and subtracted from a later state of itself.

use std::collections::BTreeMap;

/// A bucket spans 1/64 of a power of two, so a value is known to 1.6%, and whole numbers up to 128 exactly.
const DROPPED_BITS: u32 = 52 - 6;
/// Magnitudes outside these share the outermost buckets, which bounds the number of buckets.
const SMALLEST: f64 = 1e-9;
const LARGEST: f64 = 1e15;

/// Observations since the run began. Times are in seconds.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Histogram {
    buckets: BTreeMap<i32, u64>,
    /// How many there were.
    pub count: u64,
    /// Their exact sum.
    pub sum: f64,
}

impl Histogram {
    /// Adds `times` observations of a finite value.
    pub fn record(&mut self, value: f64, times: u64) {
        if times > 0 {
            *self.buckets.entry(bucket_of(value)).or_default() += times;
            self.count += times;
            self.sum += value * times as f64;
        }
    }

    /// The upper bound and the count of each bucket that is not empty, rising.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        self.buckets.iter().map(|(&bucket, &count)| (bound_of(bucket), count))
    }

    /// How many observations were at most `bound`, to within a bucket.
    pub fn count_up_to(&self, bound: f64) -> u64 {
        self.buckets.range(..=bucket_of(bound)).map(|(_, count)| count).sum()
    }

    /// The mean, if there was any observation.
    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }

    /// The value that `share` of the observations do not exceed, if there was any.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let (wanted, mut seen) = ((share * self.count as f64).ceil() as u64, 0);
        self.buckets().find_map(|(bound, count)| {
            seen += count;
            (seen >= wanted).then_some(bound)
        })
    }

    /// What was observed after `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let added = self.buckets.iter().filter_map(|(&bucket, &count)| {
            let added = count.saturating_sub(earlier.buckets.get(&bucket).copied().unwrap_or(0));
            (added > 0).then_some((bucket, added))
        });
        let buckets: BTreeMap<_, _> = added.collect();
        Self { count: buckets.values().sum(), sum: self.sum - earlier.sum, buckets }
    }
}

/// The bits of floats of one sign are in the order of their magnitudes.
fn bucket_of(value: f64) -> i32 {
    let bits = value.abs().clamp(SMALLEST, LARGEST).to_bits();
    if value > 0.0 {
        bits.div_ceil(1 << DROPPED_BITS) as i32
    } else if value < 0.0 {
        -((bits >> DROPPED_BITS) as i32)
    } else {
        0
    }
}

fn bound_of(bucket: i32) -> f64 {
    f64::from_bits(u64::from(bucket.unsigned_abs()) << DROPPED_BITS).copysign(bucket.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: impl IntoIterator<Item = f64>) -> Histogram {
        let mut histogram = Histogram::default();
        values.into_iter().for_each(|value| histogram.record(value, 1));
        histogram
    }

    #[test]
    fn a_value_is_known_to_two_percent_at_any_size_and_sign() {
        for value in [-1234.5, -0.003, 0.0, 2e-7, 0.05, 1.0, 77.0, 3.3e12] {
            let bound = of([value]).quantile(0.5).unwrap();
            assert!(bound >= value && bound - value <= value.abs() * 0.02, "{value}: {bound}");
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
}
