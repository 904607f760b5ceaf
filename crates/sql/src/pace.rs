//! Statements are sized by the table's measured speed.
//!
//! Otherwise a table with slow triggers, which keeps up row by row, would never finish a backlog's first statement
//! within `timeout`.

use std::time::{Duration, Instant};

use crate::error::Result;
use crate::line::{Silence, Target};
use crate::rows::Row;
use crate::session::Session;

/// Well below the silence that counts as an outage.
const LONGEST_AIM: Duration = Duration::from_secs(2);

pub struct Pace<'a> {
    silence: &'a Silence,
    /// How long a statement should take at most.
    aim: Duration,
    most_rows: usize,
}

impl<'a> Pace<'a> {
    pub fn new(timeout: Duration, silence: &'a Silence) -> Self {
        Self { silence, aim: LONGEST_AIM.min(timeout / 4), most_rows: usize::MAX }
    }

    /// Writes rows, which may be of several shapes, in their order and within a transaction.
    pub fn write(
        &mut self,
        session: &mut dyn Session,
        target: &Target,
        rows: &[Row<'_>],
    ) -> Result<()> {
        for mut rest in rows.chunk_by(|one, other| one.shape == other.shape) {
            while let Some(first) = rest.first() {
                let (piece, later) = rest.split_at(rest.len().min(self.most_rows));
                let started = Instant::now();
                let outcome = session.write(&target.table, &target.shapes[first.shape], piece);
                self.learn(piece.len(), started.elapsed());
                outcome?;
                self.silence.begin();
                rest = later;
            }
        }
        Ok(())
    }

    fn learn(&mut self, rows: usize, took: Duration) {
        if took > self.aim {
            self.most_rows = ((rows as f64 * self.aim.div_duration_f64(took)) as usize).max(1);
        } else if took < self.aim / 2 {
            self.most_rows = self.most_rows.max(2 * rows);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statements_shrink_when_they_are_slow_and_grow_back() {
        let silence = Silence::default();
        let mut pace = Pace::new(Duration::from_secs(4), &silence);
        let steps = [
            (800, 4000, 200),
            (200, 900, 200),
            (3, 1, 200),
            (200, 1, 400),
            (2, 4000, 1),
            (1, 1, 2),
        ];
        for (rows, milliseconds, most_rows) in steps {
            pace.learn(rows, Duration::from_millis(milliseconds));
            assert_eq!(pace.most_rows, most_rows, "after {rows} rows in {milliseconds} ms");
        }
    }
}
