//! Values to and from Avro's binary encoding. `docs/formats.md` has the mapping.
//!
//! apache-avro parses schemas. Data goes straight between Avro and msgpack, with no tree in between.

mod binary;
mod parsing;
mod reading;
mod resolving;
mod schema;
#[cfg(test)]
mod tests;
mod writing;

pub use binary::{read_long, write_long};
pub use parsing::check_decimals;
pub use resolving::DatumReader;
pub use schema::Schema;
