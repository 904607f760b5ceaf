//! Values to and from Avro's binary encoding. `docs/formats.md` has the mapping.
//!
//! apache-avro parses schemas. Data goes straight between Avro and msgpack, with no tree in between.

mod binary;
mod dialect;
mod notes;
mod parsing;
mod reading;
mod resolving;
mod schema;
#[cfg(test)]
mod tests;
mod unions;
mod writing;

pub use binary::{read_long, write_long, write_sized};
pub use dialect::{check_syntax, whole_text};
pub use parsing::check_decimals;
pub use resolving::DatumReader;
pub use schema::Schema;
