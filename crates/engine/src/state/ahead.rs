//! The head rows of a batch's keys that are not in memory. Another thread reads them while the first keys are worked on.

use std::fmt;
use std::sync::Arc;

use polybolt_core::state::{Ahead, Store};
use polybolt_core::value::Tuples;

/// Fewer are not worth a thread.
const LEAST_ROWS: usize = 256;

#[derive(Default)]
pub struct RowsAhead {
    pages: Option<Ahead>,
    page: Tuples,
    /// The index in that of the next row's key.
    next: usize,
}

impl RowsAhead {
    /// The rows must be taken in this order.
    pub fn start(store: &Arc<dyn Store>, keys: Tuples) -> Self {
        let pages = (keys.len() >= LEAST_ROWS).then(|| Arc::clone(store).read_ahead(keys));
        Self { pages, ..Self::default() }
    }

    /// Appends a row's value if it is the next of these, and returns whether it is.
    #[inline]
    pub fn take(&mut self, key: &[u8], out: &mut Vec<u8>) -> bool {
        while self.next == self.page.len() {
            let Some(page) = self.pages.as_mut().and_then(Iterator::next) else { return false };
            (self.page, self.next) = (page, 0);
        }
        let is_next = self.page.get(self.next) == key;
        if is_next {
            out.extend_from_slice(self.page.get(self.next + 1));
            self.next += 2;
        }
        is_next
    }
}

impl fmt::Debug for RowsAhead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("rows that are read ahead")
    }
}
