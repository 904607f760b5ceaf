//! A spout's two latencies: from a record's receipt to its last ack, and from its timestamp.

use std::time::Duration;

use polybolt_core::{Histogram, Quantiles, SpoutSnapshot, Time, Totals};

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
            complete_latency: self.complete.seconds.clone(),
            end_to_end_latency: self.end_to_end.seconds.clone(),
            ..SpoutSnapshot::default()
        }
    }
}

/// Neighbouring records mostly share a latency, so a run of equal values is recorded once.
#[derive(Debug, Default)]
struct Distribution {
    seconds: Histogram,
    /// The value and the length of the run that is not yet in the histogram.
    micros: u64,
    repeats: u64,
}

impl Distribution {
    #[inline]
    fn record(&mut self, micros: u64) {
        if micros != self.micros {
            self.flush();
            self.micros = micros;
        }
        self.repeats += 1;
    }

    fn flush(&mut self) {
        self.seconds.record(self.micros as f64 / 1e6, self.repeats);
        self.repeats = 0;
    }

    fn quantiles(&mut self) -> Quantiles {
        self.flush();
        let at = |share| {
            let seconds = self.seconds.quantile(share).unwrap_or(0.0);
            Duration::from_micros((seconds * 1e6) as u64)
        };
        Quantiles { p50: at(0.5), p99: at(0.99) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_within_one_percent_and_never_below() {
        assert_eq!(Distribution::default().quantiles().p99, Duration::ZERO);
        for micros in [0, 1, 77, 1025, 15_625, 333_333, 86_400_000_001] {
            let mut latency = Distribution::default();
            latency.record(micros);
            latency.record(micros);
            let p50 = latency.quantiles().p50.as_micros() as u64;
            assert!((micros..=micros + micros / 100).contains(&p50), "{micros}: {p50}");
            assert_eq!(latency.seconds.count, 2);
        }
    }
}
