//! Values to and from JSON.

mod reading;
mod writing;

pub use reading::{parse, read};
pub use writing::{write, write_scalar, write_text};

/// What keys that start with `$` mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The protocol's forms `$bytes`, `$float` and `$map`, both ways: every value survives.
    Tagged,
    /// Users' own JSON. Reading gives no key a meaning; writing uses `$bytes` and `$float`, and never `$map`.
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
