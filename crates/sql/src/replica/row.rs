//! Rows that own their cells, so that they can be merged and stored.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::rows::Datum;

/// Cells by the names of their columns.
pub type Row = BTreeMap<String, Stored>;

/// A cell that has been cast, or read from the table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stored {
    /// Debezium has left it out, since it is large and unchanged.
    Unavailable,
    Null,
    Int(i64),
    Uint(u64),
    /// JSON has no number for some floats.
    FloatBits(u64),
    Text(String),
    Bytes(#[serde(serialize_with = "to_base64", deserialize_with = "from_base64")] Vec<u8>),
}

impl Stored {
    pub fn datum(&self) -> Datum<'_> {
        match self {
            Self::Unavailable | Self::Null => Datum::Null,
            Self::Int(number) => Datum::Int(*number),
            Self::Uint(number) => Datum::Uint(*number),
            Self::FloatBits(bits) => Datum::Float(f64::from_bits(*bits)),
            Self::Text(text) => Datum::Text(text.as_bytes()),
            Self::Bytes(bytes) => Datum::Bytes(bytes),
        }
    }
}

impl From<Datum<'_>> for Stored {
    fn from(datum: Datum<'_>) -> Self {
        match datum {
            Datum::Null => Self::Null,
            Datum::Int(number) => Self::Int(number),
            Datum::Uint(number) => Self::Uint(number),
            Datum::Float(number) => Self::FloatBits(number.to_bits()),
            Datum::Text(text) => Self::Text(String::from_utf8_lossy(text).into_owned()),
            Datum::Bytes(bytes) => Self::Bytes(bytes.to_vec()),
        }
    }
}

/// The first column whose value is unavailable.
pub fn first_gap(row: &Row) -> Option<&String> {
    row.iter().find(|(_, cell)| **cell == Stored::Unavailable).map(|(name, _)| name)
}

/// Puts a later change over a row. What the change leaves out keeps its value.
pub fn overlay(row: &mut Row, later: Row) {
    for (name, cell) in later {
        if cell != Stored::Unavailable || !row.contains_key(&name) {
            row.insert(name, cell);
        }
    }
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
}
