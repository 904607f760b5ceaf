//! Values to and from JSON.

mod reading;
mod writing;

pub use reading::{parse, read};
pub use writing::{export, write, write_scalar, write_text};

/// Whose JSON it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The protocol's, with the forms `$bytes`, `$float` and `$map`: every value survives.
    Tagged,
    /// Another system's. No key has a meaning, and the last value of a repeated key counts.
    Plain,
}

#[derive(Clone, Copy)]
enum Tag {
    Bytes,
    Float,
    Map,
}

impl Tag {
    fn of(key: &[u8]) -> Option<Self> {
        match key {
            b"$bytes" => Some(Self::Bytes),
            b"$float" => Some(Self::Float),
            b"$map" => Some(Self::Map),
            _ => None,
        }
    }
}
