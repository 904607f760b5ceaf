//! The columns of a window or a running total.

mod distinct;
mod ranking;
mod sum;

use polybolt_core::plan::{Aggregate, Component, InputField, Plan};
use polybolt_core::value::{self, Value, json, write};

use self::distinct::Distinct;
use self::ranking::Ranking;
use self::sum::{Addend, Sum};
use super::arrivals::Arrival;
use super::encoding::{NIL, Reader};
use super::rejection::{MAX_KEY_BYTES, Rejection};
use super::rows::{MEMBER, Rows};

/// An error quotes this much of a value.
const QUOTED_BYTES: usize = 60;

#[derive(Debug, Clone)]
enum Cell {
    Count(u64),
    Sum(Sum),
    Ranking(Ranking),
    Distinct(Distinct),
}

/// What a pane or a running total holds: a cell for each column.
#[derive(Debug, Clone)]
pub struct Accumulator(Vec<Cell>);

#[derive(Debug)]
pub struct Columns {
    aggregates: Vec<Aggregate>,
    names: Vec<String>,
    /// The names of each input's fields, for whole tuples.
    inputs: Vec<Vec<String>>,
}

impl Columns {
    pub fn new(plan: &Plan, bolt: &Component, aggregates: &[Aggregate]) -> Self {
        let fields = bolt.outputs.first().map_or(&[][..], |stream| &stream.fields);
        let inputs = bolt
            .inputs
            .iter()
            .map(|it| plan.component(it.from).outputs[it.stream.0].fields.clone());
        let names = fields[fields.len().saturating_sub(aggregates.len())..].to_vec();
        Self { aggregates: aggregates.to_vec(), names, inputs: inputs.collect() }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Reads what [`encode`](Self::encode) wrote. Nothing gives an empty accumulator.
    pub fn decode(&self, row: &[u8]) -> Accumulator {
        let mut parts = Reader::new(row);
        let cell = |aggregate: &Aggregate| match aggregate {
            Aggregate::Count(_) => Cell::Count(parts.uint()),
            Aggregate::Sum(_) | Aggregate::Mean(_) => Cell::Sum(Sum::read(parts.list())),
            Aggregate::Distinct(_) => Cell::Distinct(Distinct::new(parts.uint())),
            _ => Cell::Ranking(Ranking::read(parts.list())),
        };
        Accumulator(self.aggregates.iter().map(cell).collect())
    }

    /// Appends an accumulator, and writes the rows of its new distinct values.
    pub fn encode(
        rows: &mut Rows<'_>,
        pane: u64,
        accumulator: &mut Accumulator,
        out: &mut Vec<u8>,
    ) {
        write::list(out, accumulator.0.len());
        for (column, cell) in accumulator.0.iter_mut().enumerate() {
            match cell {
                Cell::Count(count) => write::uint(out, *count),
                Cell::Sum(sum) => sum.write(out),
                Cell::Ranking(ranking) => ranking.write(out),
                Cell::Distinct(distinct) => {
                    write::uint(out, distinct.save(rows, members(pane, column)))
                }
            }
        }
    }

    /// Deletes the rows of an accumulator's distinct values.
    pub fn forget(rows: &mut Rows<'_>, pane: u64, accumulator: &Accumulator) {
        for (column, cell) in accumulator.0.iter().enumerate() {
            if matches!(cell, Cell::Distinct(distinct) if distinct.has_rows()) {
                rows.remove_all(&members(pane, column));
            }
        }
    }

    /// Adds a tuple to every column, or else to none.
    #[inline]
    pub fn add(
        &self,
        rows: &mut Rows<'_>,
        pane: u64,
        accumulator: &mut Accumulator,
        tuple: Arrival<'_>,
    ) -> Result<(), Rejection> {
        self.check(rows, accumulator, tuple)?;
        for (column, (aggregate, cell)) in
            self.aggregates.iter().zip(&mut accumulator.0).enumerate()
        {
            match (cell, value_of(aggregate, tuple)) {
                (_, NIL) => {}
                (Cell::Count(count), _) => *count += 1,
                (Cell::Sum(sum), value) => Addend::of(value).into_iter().for_each(|it| sum.add(it)),
                (Cell::Distinct(distinct), value) => {
                    distinct.add(rows, members(pane, column), value)
                }
                (Cell::Ranking(ranking), value) => {
                    ranking.add(aggregate, value, tuple, |out| self.write_whole(tuple, out))
                }
            }
        }
        Ok(())
    }

    /// Appends each column's value, over these panes.
    pub fn write_result(
        &self,
        rows: &mut Rows<'_>,
        panes: &[(u64, &Accumulator)],
        out: &mut Vec<u8>,
    ) {
        for (column, aggregate) in self.aggregates.iter().enumerate() {
            let (mut count, mut sum) = (0, Sum::default());
            let (mut rankings, mut sets) = (Vec::new(), Vec::new());
            for (pane, accumulator) in panes {
                match &accumulator.0[column] {
                    Cell::Count(more) => count += more,
                    Cell::Sum(more) => sum.merge(more),
                    Cell::Ranking(ranking) => rankings.push(ranking),
                    Cell::Distinct(distinct) => sets.push((members(*pane, column), distinct)),
                }
            }
            match aggregate {
                Aggregate::Count(_) => write::uint(out, count),
                Aggregate::Sum(_) => sum.write_total(out),
                Aggregate::Mean(_) => sum.write_mean(out),
                Aggregate::Distinct(_) => write::uint(out, Distinct::count(rows, &sets)),
                _ => Ranking::write_result(aggregate, &rankings, out),
            }
        }
    }

    #[inline]
    fn check(
        &self,
        rows: &Rows<'_>,
        accumulator: &Accumulator,
        tuple: Arrival<'_>,
    ) -> Result<(), Rejection> {
        let mut bytes = 0;
        for (column, (aggregate, cell)) in self.aggregates.iter().zip(&accumulator.0).enumerate() {
            match (cell, value_of(aggregate, tuple)) {
                (Cell::Ranking(ranking), NIL) => bytes += ranking.bytes(),
                (_, NIL) | (Cell::Count(_), _) => {}
                (Cell::Sum(sum), value) => {
                    let addend = Addend::of(value)
                        .ok_or_else(|| self.wrong_type(column, value, "a finite number"))?;
                    if matches!(aggregate, Aggregate::Sum(_)) && sum.overflows_with(&addend) {
                        return Err(Rejection::Overflow(self.names[column].clone()));
                    }
                    bytes += sum::MAX_BYTES;
                }
                (Cell::Distinct(_), value) => {
                    Rejection::check_size("a distinct value", value.len(), MAX_KEY_BYTES)?
                }
                (Cell::Ranking(ranking), value) => {
                    ranking
                        .check(aggregate, value)
                        .map_err(|needs| self.wrong_type(column, value, needs))?;
                    let names =
                        || self.inputs[tuple.input].iter().map(|it| it.len() + 3).sum::<usize>();
                    let whole = if let Aggregate::Top(..) = aggregate {
                        tuple.tuple.len() + names()
                    } else {
                        0
                    };
                    bytes += ranking.bytes_with(aggregate, value.len() + whole);
                }
            }
        }
        Rejection::check_size("the aggregates of its key", bytes, rows.room())
    }

    #[cold]
    fn wrong_type(&self, column: usize, value: &[u8], needs: &'static str) -> Rejection {
        let mut text = Vec::new();
        json::write(value, &mut text);
        let quoted = polybolt_core::cut(&String::from_utf8_lossy(&text), QUOTED_BYTES);
        let value = format!("the {} {quoted}", Value::of(value).kind());
        Rejection::WrongType { column: self.names[column].clone(), value, needs }
    }

    fn write_whole(&self, tuple: Arrival<'_>, out: &mut Vec<u8>) {
        write_as_map(&self.inputs[tuple.input], tuple.tuple, out);
    }
}

pub fn write_as_map(names: &[String], tuple: &[u8], out: &mut Vec<u8>) {
    write::map(out, names.len());
    for (name, value) in names.iter().zip(value::fields(tuple).chain(std::iter::repeat(NIL))) {
        write::text(out, name);
        out.extend_from_slice(value);
    }
}

/// The value that a column takes from a tuple. A plain count takes the tuple, which is never nil.
#[inline]
fn value_of<'a>(aggregate: &Aggregate, tuple: Arrival<'a>) -> &'a [u8] {
    let field: &InputField = match aggregate {
        Aggregate::Count(None) => return tuple.tuple,
        Aggregate::Count(Some(field))
        | Aggregate::Sum(field)
        | Aggregate::Mean(field)
        | Aggregate::Min(field)
        | Aggregate::Max(field)
        | Aggregate::First(field)
        | Aggregate::Last(field)
        | Aggregate::Distinct(field)
        | Aggregate::Top(_, field)
        | Aggregate::Collect(_, field) => field,
    };
    value::fields(tuple.tuple).nth(field[tuple.input]).unwrap_or(NIL)
}

/// How the names of a column's distinct values begin.
fn members(pane: u64, column: usize) -> distinct::Prefix {
    let mut prefix = [MEMBER; 11];
    prefix[1..9].copy_from_slice(&pane.to_be_bytes());
    prefix[9..].copy_from_slice(&(column as u16).to_be_bytes());
    prefix
}
