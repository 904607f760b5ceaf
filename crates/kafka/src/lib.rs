//! Kafka as a spout, a sink and a store of dead letters; the journal; elections; and the broker of `--local`.
//!
//! [`Clients`] makes all of these for one run. `docs/kafka.md` has the behaviour.

mod background_close;
mod bookmarks;
mod certificates;
mod check;
mod clients;
mod election;
mod error;
mod error_text;
mod feed;
mod fingerprint;
mod groups;
mod health;
mod hop;
mod impatience;
mod journal;
mod local;
mod member;
mod native;
mod oauth;
mod offsets;
mod pacer;
mod partition_counts;
mod probe;
mod retry;
mod seek;
mod settings;
mod sink;
mod source;
mod starts;
mod survey;
#[cfg(test)]
mod tests;
mod transactions;
mod wait;
mod writer;

pub use check::{check_settings, probe_endpoint, probe_internal_topics};
pub use clients::{Clients, KafkaSink, KafkaSource};
pub use election::LeaderElection;
pub use error::{FeedError, JournalError, KafkaError, StateError, TokenError};
pub use journal::StoredState;
#[cfg(feature = "testing")]
pub use journal::reread_journal;
pub use oauth::registry_tokens;
pub use seek::{Moved, seek};
pub use transactions::JournalHandle;
