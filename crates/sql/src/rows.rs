//! Tuples, cast to rows. Their cells share one buffer, so that a row costs no allocation.

use std::ops::Range;

use polybolt_core::TupleId;
use polybolt_core::value::{Head, Value, fields, json};
use polybolt_formats::debezium::UNAVAILABLE;

use crate::cast::{self, CastError, Cell};
use crate::mapping::{Binding, ColumnRole, RowMapping, TableMapping};
use crate::replica::Change;
use crate::table::ColumnType;

const SHOWN_CHARACTERS: usize = 60;
const NIL: &[u8] = &[0xc0];

#[derive(Default)]
pub struct Rows {
    headers: Vec<RowHeader>,
    cells: Vec<Cell>,
    data: Vec<u8>,
    /// The size of the change events.
    change_bytes: usize,
}

struct RowHeader {
    id: TupleId,
    mapping: usize,
    deletes: bool,
    cells: Range<usize>,
    change: Option<Box<Change>>,
}

/// One row, with a cell for each binding of its mapping. In a row that deletes, all cells outside the key are NULL.
#[derive(Clone, Copy)]
pub struct SqlRow<'a> {
    pub id: TupleId,
    pub mapping: usize,
    pub deletes: bool,
    /// A change event, which has no cells here.
    pub change: Option<&'a Change>,
    cells: &'a [Cell],
    data: &'a [u8],
}

/// A [`Cell`] with its text or bytes borrowed from the buffer.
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
        TableMapping { table, mappings }: &TableMapping,
        mapping: usize,
    ) -> Result<(), String> {
        let RowMapping { bindings, delete_when, replica } = &mappings[mapping];
        if let Some(replica) = replica {
            let change = Change::read(tuple, table, &mappings[mapping], replica);
            let change = Box::new(change.map_err(|error| error.to_string())?);
            self.change_bytes += change.size();
            self.headers.push(RowHeader {
                id,
                mapping,
                deletes: false,
                cells: 0..0,
                change: Some(change),
            });
            return Ok(());
        }
        let deletes = delete_when.as_ref().is_some_and(|condition| condition.holds(tuple));
        let (first_cell, first_byte) = (self.cells.len(), self.data.len());
        let mut values = fields(tuple).enumerate();
        for binding in bindings {
            let value = values.find(|&(field, _)| field == binding.field).unwrap_or_default().1;
            let cell = match binding.role {
                ColumnRole::Add | ColumnRole::Replace if deletes => Ok(Cell::Null),
                ColumnRole::Replace if is_placeholder(value) && mappings[mapping].has_key() => {
                    Err(CastError::Unavailable)
                }
                _ => cell(binding, value, &mut self.data),
            };
            match cell {
                Ok(cell) => self.cells.push(cell),
                Err(error) => {
                    self.cells.truncate(first_cell);
                    self.data.truncate(first_byte);
                    return Err(refusal(binding, value, &error));
                }
            }
        }
        let cells = first_cell..self.cells.len();
        self.headers.push(RowHeader { id, mapping, deletes, cells, change: None });
        Ok(())
    }

    /// Adds a row that is cast already, and is no tuple's.
    pub fn push_cast<'a>(&mut self, deletes: bool, row: impl Iterator<Item = Datum<'a>>) {
        let first_cell = self.cells.len();
        for datum in row {
            let mut keep = |content: &[u8]| {
                self.data.extend_from_slice(content);
                self.data.len() - content.len()..self.data.len()
            };
            self.cells.push(match datum {
                Datum::Null => Cell::Null,
                Datum::Int(number) => Cell::Int(number),
                Datum::Uint(number) => Cell::Uint(number),
                Datum::Float(number) => Cell::Float(number),
                Datum::Text(text) => Cell::Text(keep(text)),
                Datum::Bytes(bytes) => Cell::Bytes(keep(bytes)),
            });
        }
        let cells = first_cell..self.cells.len();
        self.headers.push(RowHeader { id: 0, mapping: 0, deletes, cells, change: None });
    }

    pub fn len(&self) -> usize {
        self.headers.len()
    }

    pub fn size(&self) -> usize {
        self.data.len() + self.cells.len() * size_of::<u64>() + self.change_bytes
    }

    pub fn all(&self) -> Vec<SqlRow<'_>> {
        let rows = self.headers.iter().map(|header| {
            let (cells, data) = (&self.cells[header.cells.clone()], &self.data[..]);
            let change = header.change.as_deref();
            SqlRow {
                id: header.id,
                mapping: header.mapping,
                deletes: header.deletes,
                change,
                cells,
                data,
            }
        });
        rows.collect()
    }

    pub fn clear(&mut self) {
        self.headers.clear();
        self.cells.clear();
        self.data.clear();
        self.change_bytes = 0;
        self.data.shrink_to(8 << 20);
    }
}

/// Whether a value is Debezium's word for one that it has left out, as text or as bytes.
#[inline]
fn is_placeholder(value: &[u8]) -> bool {
    let word = UNAVAILABLE.as_bytes();
    value.ends_with(word)
        && matches!(Head::read(&mut &*value), Ok(Head::Text(all) | Head::Bytes(all)) if all == word)
}

pub fn cell(binding: &Binding, value: &[u8], data: &mut Vec<u8>) -> Result<Cell, CastError> {
    // One NaN would stay in a sum for ever, so it counts for nothing, as nil does.
    let is_nan = || matches!(Value::of(value), Value::Float(float) if float.is_nan());
    let value = if binding.role == ColumnRole::Add && is_nan() { NIL } else { value };
    let rules = cast::CastRules { epoch: binding.epoch, round: binding.round };
    match cast::cast(value, &binding.column.kind, rules, data)? {
        Cell::Null if binding.role == ColumnRole::Key => Err(CastError::NilKey),
        Cell::Null if !binding.nullable => Err(CastError::Nil),
        Cell::Text(_) | Cell::Bytes(_)
            if binding.role == ColumnRole::Add
                && matches!(binding.column.kind, ColumnType::Any { .. }) =>
        {
            Err(CastError::NotA("a number"))
        }
        cell => Ok(cell),
    }
}

pub fn refusal(binding: &Binding, value: &[u8], error: &dyn std::error::Error) -> String {
    let mut text = Vec::new();
    json::export(value, &mut text);
    let shown = excerpt(&String::from_utf8_lossy(&text), SHOWN_CHARACTERS);
    let column = &binding.column;
    format!("the column `{}` ({}) cannot hold {shown}: {error}", column.name, column.declared)
}

pub fn excerpt(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

impl<'a> SqlRow<'a> {
    #[inline]
    pub fn get(&self, binding: usize) -> Datum<'a> {
        self.cells[binding].datum(self.data)
    }

    pub fn iter(self) -> impl Iterator<Item = Datum<'a>> {
        self.cells.iter().map(|cell| cell.datum(self.data))
    }

    /// Its approximate size on the wire.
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
    pub fn datum<'a>(&self, data: &'a [u8]) -> Datum<'a> {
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
    pub fn write_text(self, out: &mut Vec<u8>) {
        const HEX: &[u8; 16] = b"0123456789abcdef";
        match self {
            Self::Null => out.extend_from_slice(b"NULL"),
            Self::Int(number) => json::write_scalar(number, out),
            Self::Uint(number) => json::write_scalar(number, out),
            Self::Float(number) => cast::write_float(number, out),
            Self::Text(text) => out.extend_from_slice(text),
            Self::Bytes(bytes) => {
                out.extend_from_slice(b"\\x");
                let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
                out.extend(digits.map(|digit| HEX[usize::from(digit)]));
            }
        }
    }
}
