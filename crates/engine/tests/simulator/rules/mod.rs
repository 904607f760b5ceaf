//! The rules that every run must keep. They see only what the engine's surroundings see.

mod batches;
mod breaker;
mod letters;
mod order;
mod pace;
mod sequential;
mod tasks;
mod writes;

use std::time::Duration;

pub use self::batches::{Batches, Store};
pub use self::breaker::Streaks;
pub use self::letters::{Letter, Letters};
pub use self::order::check_share;
pub use self::pace::Pace;
pub use self::sequential::End;
pub use self::tasks::Tasks;
pub use self::writes::Writes;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    NoPanic,
    /// The engine keeps to its conversations with children, sources, sinks and the journal.
    Conversations,
    /// A host fails only if a process died while it was closing.
    RunSucceeds,
    /// Something is finished in every long while, so a finite run ends.
    NoStall,
    /// The engine does not ask to be woken again and again for nothing.
    NoSpin,
    MemoryIsBounded,
    /// A host that ends by itself has committed everything, and keeps no tuple, file or request.
    NothingIsLeft,

    /// A commit passes only records that are skipped, dead letters or wholly written.
    CommitsOnlyFinished,
    /// All that is written is something that the sequential run gives.
    NothingForeign,
    /// Each store and sink gets just what the sequential run gives for the batch.
    ExactResults,
    /// A dead letter is written once for each record or tuple that a batch goes without.
    LettersOnce,
    /// Only what always fails is a dead letter.
    OnlyBadIsGivenUp,
    /// What is not rejected is given up after `attempts`, and has really failed that often.
    AttemptsAreCounted,

    /// Within one assignment, a keyed sink or a hop gets each source key's tuples in order.
    KeyOrder,
    /// Through all crashes and rebalances, the last writes of a key's tuples are in order.
    LastWriteWins,
    /// An aggregator or a state gets its share in order.
    ShareOrder,

    /// Batches are journalled and committed in turn, and cover the input with no gap.
    BatchesInTurn,
    /// A replay gives each store the same tuples in the same order.
    ReplaysAgree,
    /// A store is told the last batch that gave it tuples.
    LastWritten,

    /// A host that does not lead sends no tuples and no ticks.
    OnlyLeaderSends,
    /// The breaker opens only after `retry.breaker` different records have failed in a row.
    BreakerNeedsCause,
    /// A key of a `fields` grouping is never with two living processes of a host.
    KeyInOneProcess,
    /// A tuple carries its own record's origin.
    Origins,
    RateLimit,
}

/// The rules that a run has broken, each with its first breach.
#[derive(Debug, Default)]
pub struct Verdict {
    pub now: Duration,
    pub broken: Vec<(Rule, String)>,
}

impl Verdict {
    pub fn broke(&mut self, rule: Rule, how: impl FnOnce() -> String) {
        if !self.has(rule) {
            self.broken.push((rule, format!("at {:?}, {}", self.now, how())));
        }
    }

    pub fn require(&mut self, holds: bool, rule: Rule, how: impl FnOnce() -> String) {
        if !holds {
            self.broke(rule, how);
        }
    }

    pub fn has(&self, rule: Rule) -> bool {
        self.broken.iter().any(|(broken, _)| *broken == rule)
    }
}
