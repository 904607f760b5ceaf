//! The deliveries that a sink may yet have to send again.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::model::{Delivery, Sender, TupleId};

/// Each delivery by its first id, with the number of its tuples that have no answer.
#[derive(Default)]
pub struct Unanswered(BTreeMap<TupleId, (Delivery, u64)>);

impl Unanswered {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, delivery: Delivery) {
        let Range { start, end } = delivery.ids;
        if start < end {
            self.0.insert(start, (delivery, end - start));
        }
    }

    pub fn get(&self, id: TupleId) -> Option<(Sender, &[u8])> {
        let (first, (delivery, _)) = self.0.range(..=id).next_back()?;
        let mut index = usize::try_from(id - first).ok()?;
        for slice in &delivery.slices {
            if index < slice.range.len() {
                return Some((delivery.sender, slice.tuples.get(slice.range.start + index)));
            }
            index -= slice.range.len();
        }
        None
    }

    /// Lets go of the deliveries that these ids complete.
    pub fn answer(&mut self, mut ids: Range<TupleId>) {
        while !ids.is_empty()
            && let Some((&first, (delivery, left))) = self.0.range_mut(..=ids.start).next_back()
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
