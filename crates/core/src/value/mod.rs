//! The value model. Inside the host a tuple is always one checked msgpack array, and stays bytes.
//!
//! Bytes from outside go through [`check`] or [`json::read`] once. Everything else here expects checked bytes;
//! given others it gives a meaningless answer, but does not panic.

mod check;
pub mod decimal;
mod error;
mod head;
pub mod json;
mod key;
#[cfg(any(test, feature = "testing"))]
pub mod samples;
#[cfg(test)]
mod tests;
mod tuples;
mod view;
pub mod write;

pub use check::{Keys, MAX_DEPTH, check, is_utf8, skip};
pub use error::{ValueError, excerpt};
pub use head::Head;
pub use key::{canonical, exact, key_hash};
pub use tuples::Tuples;
pub use view::{Entries, Items, Value, fields};
