//! A spout's two latencies.

use std::time::Duration;

use hdrhistogram::Histogram;
use polybolt_core::{Quantiles, SpoutSnapshot, Time, Totals};

#[derive(Debug, Default)]
pub struct Latencies {
    complete: Distribution,
    end_to_end: Distribution,
}

impl Latencies {
    #[inline]
    pub fn record(&mut self, now: Time, received_at: Time, timestamp_ms: i64) {
        self.complete.record(now.0.saturating_sub(received_at.0));
        self.end_to_end.record(
            now.0.saturating_sub(u64::try_from(timestamp_ms).unwrap_or(0).saturating_mul(1000)),
        );
    }

    pub fn publish(&mut self, totals: &mut Totals) {
        totals.complete_latency = self.complete.quantiles();
        totals.end_to_end_latency = self.end_to_end.quantiles();
    }

    /// As of the last [`publish`](Self::publish).
    pub fn snapshot(&self) -> SpoutSnapshot {
        SpoutSnapshot {
            complete_latency: self.complete.in_seconds(),
            end_to_end_latency: self.end_to_end.in_seconds(),
            ..SpoutSnapshot::default()
        }
    }
}

/// Microseconds. Neighbouring records mostly share a latency, so equal values are counted first and recorded once.
#[derive(Debug)]
struct Distribution {
    histogram: Option<Histogram<u64>>,
    value: u64,
    repeats: u64,
    sum: f64,
}

impl Default for Distribution {
    fn default() -> Self {
        Self { histogram: Histogram::new_with_max(1 << 52, 2).ok(), value: 0, repeats: 0, sum: 0.0 }
    }
}

impl Distribution {
    #[inline]
    fn record(&mut self, micros: u64) {
        if micros != self.value {
            self.settle();
            self.value = micros;
        }
        self.repeats += 1;
    }

    fn settle(&mut self) {
        if let Some(histogram) = self.histogram.as_mut().filter(|_| self.repeats > 0) {
            histogram.saturating_record_n(self.value, self.repeats);
            self.sum += self.value as f64 * self.repeats as f64;
        }
        self.repeats = 0;
    }

    fn in_seconds(&self) -> polybolt_core::Histogram {
        let mut seconds = polybolt_core::Histogram::default();
        for bucket in self.histogram.iter().flat_map(Histogram::iter_recorded) {
            seconds.record(bucket.value_iterated_to() as f64 / 1e6, bucket.count_at_value());
        }
        seconds.sum = self.sum / 1e6;
        seconds
    }

    fn quantiles(&mut self) -> Quantiles {
        self.settle();
        let at = |quantile| {
            Duration::from_micros(
                self.histogram.as_ref().map_or(0, |all| all.value_at_quantile(quantile)),
            )
        };
        Quantiles { p50: at(0.5), p99: at(0.99) }
    }
}
