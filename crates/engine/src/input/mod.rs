//! Where tuples come from: the buffer of unfinished records, their offsets, and what follows a
//! failure.
//!
//! A Kafka or file spout has a buffer. So has an aggregator or a state, whose results are retried as
//! records are.

mod admission;
mod attribution;
mod breaker;
mod buffer;
mod detached;
mod hop_records;
mod key_queues;
mod letters;
mod odd;
mod orphans;
mod page;
mod pages;
mod partitions;
mod policy;
mod retrying;
mod sending;
mod source;
mod stamps;
mod view;
mod withdrawal;

pub use self::admission::{Admission, Admit, Supply};
pub use self::attribution::{Attribution, Rejection, attribute, withhold_trials};
pub use self::buffer::RecordBuffer;
pub use self::letters::{settings_upstream, tuple_hash, tuple_letter};
pub use self::page::{Page, Results};
pub use self::policy::{FailurePolicy, History, Verdict, number_in_batch};
pub use self::sending::PIECE;
pub use self::source::SourceState;
pub use self::view::OldestUnfinished;
