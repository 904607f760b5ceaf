//! How far a partition has run ahead of the slowest. It is measured in records, which is what the open windows hold.

use std::collections::VecDeque;

/// A partition waits once it has given this many records beyond the slowest one's time, until half are left.
const MAX_LEAD: u64 = 50_000;
const RECORDS_PER_SAMPLE: u64 = 1024;

#[derive(Debug, Default)]
pub struct Lead {
    records: u64,
    /// The records that are not ahead.
    behind: u64,
    /// Its highest time after so many records.
    samples: VecDeque<(i64, u64)>,
    is_held: bool,
}

impl Lead {
    pub fn add(&mut self, records: usize, highest: i64) {
        self.records += records as u64;
        let sampled = self.samples.back().map_or(self.behind, |sample| sample.1);
        if self.records - sampled >= RECORDS_PER_SAMPLE {
            self.samples.push_back((highest, self.records));
        }
    }

    /// Returns whether it is to wait for a partition that has reached `slowest`.
    pub fn review(&mut self, slowest: i64) -> bool {
        while let Some((_, records)) = self.samples.pop_front_if(|sample| sample.0 <= slowest) {
            self.behind = records;
        }
        let most = if self.is_held { MAX_LEAD / 2 } else { MAX_LEAD };
        self.is_held = self.records - self.behind > most;
        self.is_held
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_waits_until_the_slowest_has_made_up_half_its_lead() {
        let mut lead = Lead::default();
        (1..=30).for_each(|time| lead.add(2000, time));

        assert_eq!(
            [0, 10, 18, 18, 30].map(|it| lead.review(it)),
            [true, true, false, false, false]
        );
    }
}
