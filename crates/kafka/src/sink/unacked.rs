//! The deliveries that a sink may yet have to send again.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use polybolt_core::{Delivery, Sender, TupleId};

/// A delivery that waits this long while others are answered has a partition whose leader is out of reach.
const OVERDUE: Duration = Duration::from_secs(10);

/// Each delivery by its first id, with the number of its tuples that are unacked, and when it came.
#[derive(Default)]
pub struct UnackedDeliveries(BTreeMap<TupleId, (Delivery, u64, Instant)>);

impl UnackedDeliveries {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_overdue(&self) -> bool {
        self.0.values().next().is_some_and(|(.., since)| since.elapsed() >= OVERDUE)
    }

    pub fn add(&mut self, delivery: Delivery) {
        let Range { start, end } = delivery.ids;
        if start < end {
            self.0.insert(start, (delivery, end - start, Instant::now()));
        }
    }

    pub fn get(&self, id: TupleId) -> Option<(Sender, &[u8])> {
        let (first, (delivery, ..)) = self.0.range(..=id).next_back()?;
        let mut index = usize::try_from(id - first).ok()?;
        for slice in &delivery.slices {
            if index < slice.range.len() {
                return Some((delivery.sender, slice.tuples.get(slice.range.start + index)));
            }
            index -= slice.range.len();
        }
        None
    }

    /// Counts these tuples as acked or rejected, and drops the deliveries that they complete.
    pub fn answer(&mut self, mut ids: Range<TupleId>) {
        while !ids.is_empty()
            && let Some((&first, (delivery, left, _))) = self.0.range_mut(..=ids.start).next_back()
            && delivery.ids.contains(&ids.start)
        {
            let end = ids.end.min(delivery.ids.end);
            *left -= end - ids.start;
            ids.start = end;
            if *left == 0 {
                self.0.remove(&first);
            }
        }
    }
}
