//! The table of every key that a topology may have.
//!
//! The checker's lists of known keys and the JSON Schema are read from it. The tables in docs/ and the keys of the
//! Python, Ruby and C# builders are generated from it, and committed.
//!
//! To add a key:
//!
//! 1. Add its row to a group in `top_level.rs`, `components.rs`, `state.rs`, `connectors.rs` or `formats.rs`.
//! 2. Read it in the checker. A test fails if the checker wants another type, word or limit than the row gives.
//! 3. Run `make keys`, which rewrites the generated files. A test fails until then.

// rustfmt would spread each row over six lines.
#[rustfmt::skip]
mod components;
#[rustfmt::skip]
mod connectors;
#[rustfmt::skip]
mod formats;
#[rustfmt::skip]
mod state;
#[rustfmt::skip]
mod top_level;

#[cfg(test)]
mod generate;
mod spec;
#[cfg(test)]
mod tests;

pub(crate) use components::*;
pub(crate) use connectors::*;
pub(crate) use formats::*;
pub(crate) use spec::{KeySpec, MapSpec, ValueType};
pub(crate) use state::*;
pub(crate) use top_level::*;
