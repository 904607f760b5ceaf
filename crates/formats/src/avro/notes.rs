//! Notes on the branches that a record's unions had, where their plain values could be of another.
//!
//! They are a list of `[digest, place, branch]`. A value that reaches a sink unchanged is found by its digest, wherever
//! a bolt has put it. Only equal values of different branches need their places.

use std::collections::HashMap;

use polybolt_core::value::{Value, fields, write};
use twox_hash::XxHash3_64;

use super::binary::{each_item, take_choice, take_sized};
use super::reading::ReadState;
use super::resolving::{DatumReader, FieldOp, Op, OpId};
use crate::budget::DepthBudget;
use crate::hints::digest;
use crate::mismatch::SchemaMismatch;

type Result = std::result::Result<(), SchemaMismatch>;

/// A hash of the path to a part of a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Place(u64);

impl Place {
    /// Stands for every place. All that is under it is anywhere too, which costs no hashing.
    const ANYWHERE: Self = Self(0);
    const ROOT: Self = Self(1);

    fn step(self, step: impl FnOnce(u64) -> u64) -> Self {
        if self == Self::ANYWHERE { self } else { Self(step(self.0)) }
    }

    pub fn key(self, key: &str) -> Self {
        self.step(|seed| XxHash3_64::oneshot_with_seed(seed, key.as_bytes()))
    }

    /// The whole list is a part of its items' places, since their indexes mean nothing once it has changed.
    pub fn list(self, list: &[u8]) -> Self {
        self.step(|seed| XxHash3_64::oneshot_with_seed(seed, &digest(list).to_le_bytes()))
    }

    pub fn item(self, index: usize) -> Self {
        self.step(|seed| XxHash3_64::oneshot_with_seed(seed, &(index as u64).to_le_bytes()))
    }
}

/// A record's notes, as a writer looks them up.
#[derive(Default)]
pub(super) struct Branches<'a>(HashMap<(u64, Place), &'a str>);

impl<'a> Branches<'a> {
    pub fn of(notes: &'a [u8]) -> Self {
        let Value::List(notes) = Value::of(notes) else { return Self::default() };
        let note = |note| {
            let mut parts = fields(note).map(Value::of);
            match (parts.next()?, parts.next()?, parts.next()?) {
                (Value::Int(digest), Value::Int(place), Value::Text(branch)) => {
                    Some(((digest as u64, Place(place as u64)), branch))
                }
                _ => None,
            }
        };
        Self(notes.filter_map(note).collect())
    }

    /// The place of the whole value.
    pub fn root(&self) -> Place {
        let needs_places = self.0.keys().any(|(_, place)| *place != Place::ANYWHERE);
        if needs_places { Place::ROOT } else { Place::ANYWHERE }
    }

    /// The branch that this value had.
    pub fn find(&self, value: &[u8], place: Place) -> Option<&'a str> {
        if self.0.is_empty() {
            return None;
        }
        let digest = digest(value);
        self.0.get(&(digest, Place::ANYWHERE)).or_else(|| self.0.get(&(digest, place))).copied()
    }
}

impl DatumReader {
    /// The name of a datum's type, or of its branch if that is a union.
    pub fn type_name(&self, mut datum: &[u8]) -> &str {
        let op = match &self.ops[0] {
            Op::Union(branches) => take_choice(&mut datum, branches).map_or(0, |op| *op),
            _ => 0,
        };
        &self.targets[op].name
    }

    /// Appends the notes on a datum that was read as `value`, unless it needs none.
    ///
    /// This is a second pass, so that only a relay of such unions pays for it.
    pub fn note(&self, mut datum: &[u8], value: &[u8], out: &mut Vec<u8>) -> Result {
        let mut found = Vec::new();
        if Value::of(value) == Value::Nil {
            // A sink would take it for a tombstone.
            found.push((digest(value), Place::ROOT, "null"));
        } else if self.has_lookalikes {
            let mut scratch = Vec::new();
            let state = ReadState::new(self, datum, &mut scratch);
            let mut walk = Walk { reader: self, state, found };
            walk.value(0, &mut datum, value, Place::ROOT)?;
            found = walk.found;
        }
        if found.is_empty() {
            return Ok(());
        }
        found.sort_unstable();
        let (list, mut count) = (write::Open::new(out), 0);
        for equal in found.chunk_by(|one, other| one.0 == other.0) {
            let (digest, _, first) = equal[0];
            let agreed = [(digest, Place::ANYWHERE, first)];
            let agree = equal.iter().all(|(.., branch)| *branch == first);
            for &(digest, place, branch) in if agree { &agreed[..] } else { equal } {
                write::list(out, 3);
                write::uint(out, digest);
                write::uint(out, place.0);
                write::text(out, branch);
                count += 1;
            }
        }
        list.close_list(out, count);
        Ok(())
    }
}

/// Goes through a datum and its value in step. The first pass has checked their depth.
struct Walk<'r, 's> {
    reader: &'r DatumReader,
    state: ReadState<'s>,
    found: Vec<(u64, Place, &'r str)>,
}

impl Walk<'_, '_> {
    fn value(&mut self, op: OpId, input: &mut &[u8], value: &[u8], place: Place) -> Result {
        let (reader, depth) = (self.reader, DepthBudget::ALL);
        if reader.targets[op].has_lookalike {
            self.found.push((digest(value), place, &reader.targets[op].name));
        }
        let mut parts = fields(value);
        let mut next = || parts.next().unwrap_or_default();
        let mut entry = |this: &mut Self, op, input: &mut &[u8]| {
            let key = if let Value::Text(key) = Value::of(next()) { key } else { "" };
            this.value(op, input, next(), place.key(key))
        };
        match &reader.ops[op] {
            Op::Union(branches) => self.value(*take_choice(input, branches)?, input, value, place),
            Op::Record(_, steps) => steps.iter().try_for_each(|step| match step {
                FieldOp::Skip(kind) => self.state.skip(*kind, input, depth),
                FieldOp::Read(_, op) => entry(self, *op, input),
                FieldOp::Default(_, op, encoded) => entry(self, *op, &mut encoded.as_slice()),
                FieldOp::Missing(_) => Ok(()),
            }),
            Op::Array(item) => {
                let (list, mut items) = (place.list(value), fields(value));
                let each = |input: &mut &[u8], index| {
                    self.value(*item, input, items.next().unwrap_or_default(), list.item(index))
                };
                each_item(input, each).map(drop)
            }
            Op::Map(op) => {
                let each = |input: &mut &[u8], _| {
                    take_sized(input)?;
                    entry(self, *op, input)
                };
                each_item(input, each).map(drop)
            }
            Op::SomeOfMap(wanted, other) => {
                let each = |input: &mut &[u8], _| {
                    let key = take_sized(input)?;
                    match wanted.iter().find(|(name, _)| name.as_bytes() == key) {
                        Some(&(_, op)) => entry(self, op, input),
                        None => self.state.skip(*other, input, depth),
                    }
                };
                each_item(input, each).map(drop)
            }
            _ => self.state.value(op, input, depth),
        }
    }
}
