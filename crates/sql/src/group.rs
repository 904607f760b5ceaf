//! Rows that are written together, and the search for the bad ones among them.
//!
//! A database refuses a whole statement for one bad row. So a refused group is written again in halves, in order, and
//! only a row that is refused alone is rejected.

use std::collections::VecDeque;

use polybolt_connector::Events;
use polybolt_core::{Delivery, SinkEvent, TupleId, push_id};

use crate::error::{ErrorClass, Result};
use crate::inbox::Inbox;
use crate::mapping::{Inputs, TableMapping};
use crate::rows::{Rows, SqlRow};

/// A group takes no more deliveries past either size.
const GROUP_ROWS: usize = 16_384;
const GROUP_BYTES: usize = 4 << 20;

/// Tuples that have yet to be reported as durable or rejected.
#[derive(Default)]
pub struct Group {
    rows: Rows,
    /// The tuples that could not be cast, in order, each with the reason.
    cast_errors: VecDeque<(TupleId, String)>,
}

impl Group {
    pub fn is_full(&self) -> bool {
        self.rows.len() >= GROUP_ROWS || self.rows.size() >= GROUP_BYTES
    }

    /// Adds the deliveries that are waiting, until it is full.
    pub fn fill(&mut self, inputs: &Inputs, target: &TableMapping, inbox: &mut Inbox) {
        while !self.is_full()
            && let Some(delivery) = inbox.waiting_delivery()
        {
            self.add(inputs, target, &delivery);
        }
    }

    pub fn first_cast_error(&self) -> Option<&str> {
        self.cast_errors.front().map(|(_, why)| why.as_str())
    }

    pub fn add(&mut self, inputs: &Inputs, target: &TableMapping, delivery: &Delivery) {
        let mapping = inputs.mapping_of(delivery.sender);
        for (id, tuple) in delivery.ids.clone().zip(delivery.tuples()) {
            if let Err(why) = self.rows.push(id, tuple, target, mapping) {
                self.cast_errors.push_back((id, why));
            }
        }
    }

    /// Writes the rows with `write`, and reports each tuple as durable or rejected.
    ///
    /// Reports keep the tuples' order. Otherwise the engine would take scattered bad records for an unbroken run of
    /// them.
    pub fn write_and_report(
        &mut self,
        events: &Events<SinkEvent>,
        mut write: impl FnMut(&[SqlRow<'_>]) -> Result<()>,
    ) -> Result<()> {
        let rows = self.rows.all();
        let mut pieces = if rows.is_empty() { Vec::new() } else { vec![&rows[..]] };
        while let Some(piece) = pieces.pop() {
            match (write(piece), piece) {
                (Ok(()), _) => accept(piece, &mut self.cast_errors, events),
                (Err(error), _) if error.class() != ErrorClass::BadRow => return Err(error),
                (Err(error), [row]) => {
                    reject_before(row.id, &mut self.cast_errors, events);
                    events.send(SinkEvent::Rejected(row.id, error.to_string()));
                }
                (Err(_), _) => {
                    let (first, second) = piece.split_at(piece.len() / 2);
                    pieces.extend([second, first]);
                }
            }
        }
        reject_before(TupleId::MAX, &mut self.cast_errors, events);
        self.rows.clear();
        Ok(())
    }
}

fn accept(
    mut rows: &[SqlRow<'_>],
    cast_errors: &mut VecDeque<(TupleId, String)>,
    events: &Events<SinkEvent>,
) {
    while let Some(first) = rows.first() {
        reject_before(first.id, cast_errors, events);
        let next_failed = cast_errors.front().map_or(TupleId::MAX, |(id, _)| *id);
        let count = rows.iter().take_while(|row| row.id < next_failed).count();
        let mut ids = Vec::new();
        for row in &rows[..count] {
            push_id(&mut ids, row.id);
        }
        events.send(SinkEvent::Durable(ids));
        rows = &rows[count..];
    }
}

fn reject_before(
    end: TupleId,
    cast_errors: &mut VecDeque<(TupleId, String)>,
    events: &Events<SinkEvent>,
) {
    while let Some((id, why)) = cast_errors.pop_front_if(|(id, _)| *id < end) {
        events.send(SinkEvent::Rejected(id, why));
    }
}
