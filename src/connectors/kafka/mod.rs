//! Kafka as a spout, a sink and a store of dead letters, and the broker of `--local`. `docs/kafka.md` has the behaviour.

mod aside;
mod certificates;
pub mod company;
mod feed;
mod health;
pub mod hop;
pub mod journal;
mod local;
mod member;
mod native;
mod oauth;
mod offsets;
mod patience;
pub mod probe;
mod seek;
pub mod settings;
pub mod sink;
pub mod source;
pub mod standby;
#[cfg(test)]
mod tests;
mod writer;

pub use local::LocalBroker;
pub use member::Member;
pub use oauth::TokenError;
pub use seek::{Moved, seek};
pub use writer::Writer;
