//! Tuples, cast to rows. Their cells share one buffer, so that a row costs no allocation.

use std::ops::Range;

use polybolt_core::TupleId;
use polybolt_core::value::fields;
use polybolt_core::value::json::{self, Mode};

use crate::cast::{self, Cell, Misfit};
use crate::shape::{Role, Shape, Slot};
use crate::table::Kind;

const SHOWN_CHARACTERS: usize = 60;

#[derive(Default)]
pub struct Rows {
    heads: Vec<Head>,
    cells: Vec<Cell>,
    data: Vec<u8>,
}

struct Head {
    id: TupleId,
    shape: usize,
    deletes: bool,
    cells: Range<usize>,
}

/// It has a cell for each slot of its shape. If it deletes, all but the key's are NULL.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub id: TupleId,
    pub shape: usize,
    pub deletes: bool,
    cells: &'a [Cell],
    data: &'a [u8],
}

/// A cell, with its content at hand.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Datum<'a> {
    Null,
    Int(i64),
    /// Above `i64::MAX`.
    Uint(u64),
    Float(f64),
    /// UTF-8.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
}

impl Rows {
    /// Adds a tuple's row, or says why it has none.
    pub fn push(
        &mut self,
        id: TupleId,
        tuple: &[u8],
        shapes: &[Shape],
        shape: usize,
    ) -> Result<(), String> {
        let Shape { slots, delete_when } = &shapes[shape];
        let deletes = delete_when.as_ref().is_some_and(|condition| condition.holds(tuple));
        let (first_cell, first_byte) = (self.cells.len(), self.data.len());
        let mut values = fields(tuple).enumerate();
        for slot in slots {
            let value = values.find(|&(field, _)| field == slot.field).unwrap_or_default().1;
            let cell = match slot.role {
                Role::Add | Role::Replace if deletes => Ok(Cell::Null),
                _ => cell(slot, value, &mut self.data),
            };
            match cell {
                Ok(cell) => self.cells.push(cell),
                Err(misfit) => {
                    self.cells.truncate(first_cell);
                    self.data.truncate(first_byte);
                    return Err(refusal(slot, value, &misfit));
                }
            }
        }
        self.heads.push(Head { id, shape, deletes, cells: first_cell..self.cells.len() });
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn size(&self) -> usize {
        self.data.len() + self.cells.len() * size_of::<u64>()
    }

    pub fn all(&self) -> Vec<Row<'_>> {
        let row = |head: &Head| {
            let (cells, data) = (&self.cells[head.cells.clone()], &self.data[..]);
            Row { id: head.id, shape: head.shape, deletes: head.deletes, cells, data }
        };
        self.heads.iter().map(row).collect()
    }

    pub fn clear(&mut self) {
        self.heads.clear();
        self.cells.clear();
        self.data.clear();
        self.data.shrink_to(8 << 20);
    }
}

fn cell(slot: &Slot, value: &[u8], data: &mut Vec<u8>) -> Result<Cell, Misfit> {
    let rules = cast::Rules { epoch: slot.epoch, round: slot.round };
    match cast::cast(value, &slot.column.kind, rules, data)? {
        Cell::Null if slot.role == Role::Key => Err(Misfit::NilKey),
        Cell::Null if !slot.nullable => Err(Misfit::Nil),
        Cell::Text(_) | Cell::Bytes(_)
            if slot.role == Role::Add && matches!(slot.column.kind, Kind::Any { .. }) =>
        {
            Err(Misfit::NotA("a number"))
        }
        cell => Ok(cell),
    }
}

fn refusal(slot: &Slot, value: &[u8], misfit: &Misfit) -> String {
    let mut spelling = Vec::new();
    json::write(value, Mode::Plain, &mut spelling);
    let shown = excerpt(&String::from_utf8_lossy(&spelling), SHOWN_CHARACTERS);
    let column = &slot.column;
    format!("the column `{}` ({}) cannot hold {shown}: {misfit}", column.name, column.declared)
}

pub fn excerpt(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

impl<'a> Row<'a> {
    #[inline]
    pub fn get(&self, slot: usize) -> Datum<'a> {
        self.cells[slot].open(self.data)
    }

    pub fn iter(self) -> impl Iterator<Item = Datum<'a>> {
        self.cells.iter().map(|cell| cell.open(self.data))
    }

    /// About what it takes on the wire.
    pub fn size(self) -> usize {
        let size = |datum| match datum {
            Datum::Text(content) | Datum::Bytes(content) => content.len() + 12,
            _ => 12,
        };
        self.iter().map(size).sum()
    }
}

impl Cell {
    #[inline]
    pub fn open<'a>(&self, data: &'a [u8]) -> Datum<'a> {
        match self {
            Self::Null => Datum::Null,
            Self::Int(number) => Datum::Int(*number),
            Self::Uint(number) => Datum::Uint(*number),
            Self::Float(number) => Datum::Float(*number),
            Self::Text(span) => Datum::Text(&data[span.clone()]),
            Self::Bytes(span) => Datum::Bytes(&data[span.clone()]),
        }
    }
}

impl Datum<'_> {
    /// Appends it in PostgreSQL's text form.
    #[inline]
    pub fn spell(self, out: &mut Vec<u8>) {
        const HEX: &[u8; 16] = b"0123456789abcdef";
        match self {
            Self::Null => out.extend_from_slice(b"NULL"),
            Self::Int(number) => json::write_scalar(number, out),
            Self::Uint(number) => json::write_scalar(number, out),
            Self::Float(number) => cast::spell_float(number, out),
            Self::Text(text) => out.extend_from_slice(text),
            Self::Bytes(bytes) => {
                out.extend_from_slice(b"\\x");
                let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
                out.extend(digits.map(|digit| HEX[usize::from(digit)]));
            }
        }
    }
}
