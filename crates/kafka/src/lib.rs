//! Kafka as a spout, a sink and a store of dead letters; the journal; elections; and the broker of `--local`.
//!
//! [`Clients`] makes all of these for one run. `docs/kafka.md` has the behaviour.

mod aside;
mod certificates;
mod check;
mod clients;
mod company;
mod error;
mod feed;
mod health;
mod hop;
mod journal;
mod leadership;
mod local;
mod member;
mod native;
mod oauth;
mod offsets;
mod patience;
mod probe;
mod seek;
mod settings;
mod sink;
mod source;
mod standby;
#[cfg(test)]
mod tests;
mod transactions;
mod writer;

pub use check::{check_settings, probe_endpoint, probe_internal_topics};
pub use clients::{Clients, KafkaSink, KafkaSource, seek};
pub use error::{FeedError, JournalError, KafkaError, TokenError};
pub use leadership::Candidacy;
pub use seek::Moved;
pub use transactions::JournalHandle;
