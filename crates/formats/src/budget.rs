//! Limits on the work, output and nesting that one record may cause.

use polybolt_core::value::{MAX_DEPTH, ValueError};

use crate::mismatch::{MismatchKind, SchemaMismatch};

const BASE_BUDGET: usize = 256 << 10;
const BUDGET_PER_BYTE: usize = 256;
const MAX_BUDGET: usize = 64 << 20;

/// Limits what one record may cost. With a hostile schema, a few bytes can expand to any amount of work and output.
pub(super) struct WorkBudget {
    limit: usize,
    steps: usize,
    output_end: usize,
}

impl WorkBudget {
    pub fn new(input: &[u8], out: &[u8]) -> Self {
        let limit = MAX_BUDGET.min(BASE_BUDGET + BUDGET_PER_BYTE * input.len());
        Self { limit, steps: limit, output_end: out.len() + limit }
    }

    /// Counts steps of work, and fails if they or the output have passed the limit.
    #[inline]
    pub fn spend(&mut self, steps: usize, out: &[u8]) -> Result<(), SchemaMismatch> {
        self.steps = self.steps.saturating_sub(steps);
        if self.steps == 0 || out.len() > self.output_end {
            return Err(SchemaMismatch::new(MismatchKind::TooLarge(self.limit)));
        }
        Ok(())
    }
}

/// How many more levels of lists and maps may nest.
#[derive(Clone, Copy)]
pub(super) struct DepthBudget(usize);

impl DepthBudget {
    pub const ALL: Self = Self(MAX_DEPTH);

    #[inline]
    pub fn deeper(self) -> Result<Self, SchemaMismatch> {
        self.0.checked_sub(1).map(Self).ok_or_else(|| SchemaMismatch::new(ValueError::TooDeep))
    }
}
