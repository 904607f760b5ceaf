//! Statements are sized by the table's measured speed.
//!
//! Otherwise a table with slow triggers, which keeps up row by row, would never finish a backlog's first statement
//! within `timeout`.

use std::time::{Duration, Instant};

use crate::error::Result;
use crate::mapping::TableMapping;
use crate::rows::SqlRow;
use crate::session::SqlSession;
use crate::watchdog::Watchdog;

/// Well below the wait that the watchdog reports as an outage.
const MAX_STATEMENT_TIME: Duration = Duration::from_secs(2);

pub struct StatementSizer<'a> {
    watchdog: &'a Watchdog,
    /// How long a statement should take at most.
    budget: Duration,
    max_rows: usize,
}

impl<'a> StatementSizer<'a> {
    pub fn new(timeout: Duration, watchdog: &'a Watchdog) -> Self {
        Self { watchdog, budget: MAX_STATEMENT_TIME.min(timeout / 4), max_rows: usize::MAX }
    }

    /// Writes rows in order, within a transaction. They may have different mappings.
    pub fn write(
        &mut self,
        session: &mut dyn SqlSession,
        target: &TableMapping,
        rows: &[SqlRow<'_>],
    ) -> Result<()> {
        for mut rest in rows.chunk_by(|one, other| one.mapping == other.mapping) {
            while let Some(first) = rest.first() {
                let (piece, later) = rest.split_at(rest.len().min(self.max_rows));
                let started = Instant::now();
                let outcome = target.mappings[first.mapping].write(session, &target.table, piece);
                self.adjust(piece.len(), started.elapsed());
                outcome?;
                self.watchdog.arm();
                rest = later;
            }
        }
        Ok(())
    }

    fn adjust(&mut self, rows: usize, took: Duration) {
        if took > self.budget {
            self.max_rows = ((rows as f64 * self.budget.div_duration_f64(took)) as usize).max(1);
        } else if took < self.budget / 2 {
            self.max_rows = self.max_rows.max(2 * rows);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statements_shrink_when_they_are_slow_and_grow_back() {
        let watchdog = Watchdog::default();
        let mut sizer = StatementSizer::new(Duration::from_secs(4), &watchdog);
        let steps = [
            (800, 4000, 200),
            (200, 900, 200),
            (3, 1, 200),
            (200, 1, 400),
            (2, 4000, 1),
            (1, 1, 2),
        ];
        for (rows, milliseconds, max_rows) in steps {
            sizer.adjust(rows, Duration::from_millis(milliseconds));
            assert_eq!(sizer.max_rows, max_rows, "after {rows} rows in {milliseconds} ms");
        }
    }
}
