//! The value model. Inside the host a tuple is always one checked msgpack array, and stays bytes.
//!
//! Bytes from outside go through [`check`] or [`json::read`] once. Everything else here expects checked bytes;
//! given others it gives a meaningless answer, but does not panic.

pub mod avro;
mod check;
mod error;
mod head;
pub mod json;
mod key;
mod misfit;
mod numbers;
pub mod protobuf;
#[cfg(test)]
pub(crate) mod samples;
mod selection;
#[cfg(test)]
mod tests;
mod tuples;
mod view;
pub mod write;

pub use check::{MAX_DEPTH, check, is_utf8, skip};
pub use error::ValueError;
pub use head::Head;
pub use key::{canonical, key_hash};
pub use misfit::{Misfit, SchemaError};
pub use selection::Selection;
pub use tuples::Tuples;
pub use view::{Entries, Items, Value, fields};
