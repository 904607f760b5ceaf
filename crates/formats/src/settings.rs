//! The settings by which a spout turns records into tuples.

use polybolt_core::plan::{PathSegment, Pick};

use crate::format::Formats;

/// How a spout decodes and filters its records.
#[derive(Debug, Clone, Default)]
pub struct Decoding {
    /// How a record's key and value are encoded.
    pub formats: Formats,
    /// A record that fails any of these is skipped.
    pub conditions: Vec<Condition>,
    /// Whether a record that cannot be decoded is skipped, instead of becoming a dead letter.
    pub skip_undecodable: bool,
    /// A record whose key passes `conditions`, but whose value does not, deletes its row from the table of a join.
    pub deletes_misses: bool,
    /// Of each of these lists of paths, a value must have one. A sink would take a record without for a tombstone.
    pub required: Vec<Vec<Vec<PathSegment>>>,
}

/// One entry of a spout's `where`.
#[derive(Debug, Clone)]
pub struct Condition {
    /// What is tested. A test of the whole value sees the record's raw text, before decoding.
    pub pick: Pick,
    /// The test.
    pub test: Predicate,
}

/// A test of a value.
#[derive(Debug, Clone)]
pub enum Predicate {
    /// It equals one of these scalars, as keys are equal.
    OneOf(Vec<Literal>),
    /// It is there and not nil, or the opposite.
    Exists(bool),
    /// It is text (or bytes) in which the pattern is found.
    Matches(regex::bytes::Regex),
    /// It fails this test.
    Not(Box<Predicate>),
}

/// A scalar as the topology writes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Literal {
    /// `null`.
    Nil,
    /// `true` or `false`.
    Bool(bool),
    /// A number, with all of its digits.
    Number(String),
    /// Any text.
    Text(String),
}
