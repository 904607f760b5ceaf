//! At least once: all that arrives during one transaction goes into the next.
//!
//! A database refuses a whole statement for one bad row. So a refused group is written again in halves, in order, and
//! only a row that is refused alone is rejected.

use std::collections::VecDeque;
use std::sync::mpsc::Receiver;
use std::{mem, thread};

use polybolt_connector::{Events, SinkCommand};
use polybolt_core::{Delivery, SinkEvent, TupleId, push_id};

use crate::error::{Cure, Result};
use crate::line::{Line, Target};
use crate::pace::Pace;
use crate::rows::{Row, Rows};
use crate::shape::Inputs;

/// A group takes no more deliveries past either size.
const GROUP_ROWS: usize = 16_384;
const GROUP_BYTES: usize = 4 << 20;

/// Writes deliveries until the engine has gone, or something fails for good.
pub fn run(mut line: Line<'_>, inbox: &mut Receiver<SinkCommand>) -> Result<()> {
    let (mut group, mut next) = (Group::default(), Group::default());
    let (mut pace, inputs) = (line.pace(), &line.job.inputs);
    while let Ok(first) = inbox.recv() {
        let mut target = line.target()?;
        group.fill(inputs, &target, std::iter::once(first).chain(inbox.try_iter()));
        // In a backlog the next group is cast meanwhile, so that the database need not wait for it.
        while group.is_full() {
            let next_target = line.target()?;
            thread::scope(|scope| {
                let (next, next_target, inbox) = (&mut next, &*next_target, &mut *inbox);
                scope.spawn(move || next.fill(inputs, next_target, inbox.try_iter()));
                group.write(&mut line, &mut pace, &target)
            })?;
            mem::swap(&mut group, &mut next);
            target = next_target;
        }
        group.write(&mut line, &mut pace, &target)?;
    }
    Ok(())
}

/// Tuples that wait for their answers.
#[derive(Default)]
pub struct Group {
    rows: Rows,
    /// Those that could not be cast, in order.
    misfits: VecDeque<(TupleId, String)>,
}

impl Group {
    fn is_full(&self) -> bool {
        self.rows.len() >= GROUP_ROWS || self.rows.size() >= GROUP_BYTES
    }

    fn fill(
        &mut self,
        inputs: &Inputs,
        target: &Target,
        orders: impl Iterator<Item = SinkCommand>,
    ) {
        for order in orders {
            if let SinkCommand::Write(delivery) = order {
                self.add(inputs, target, &delivery);
            }
            if self.is_full() {
                break;
            }
        }
    }

    fn write(&mut self, line: &mut Line<'_>, pace: &mut Pace<'_>, target: &Target) -> Result<()> {
        let events = line.events;
        self.settle(events, |rows| {
            line.persist(|session| {
                session.begin()?;
                pace.write(session, target, rows)?;
                session.run("COMMIT")
            })?;
            events.recovered();
            Ok(())
        })
    }

    pub fn add(&mut self, inputs: &Inputs, target: &Target, delivery: &Delivery) {
        let shape = inputs.shape_of(delivery.sender);
        for (id, tuple) in delivery.ids.clone().zip(delivery.tuples()) {
            if let Err(why) = self.rows.push(id, tuple, &target.shapes, shape) {
                self.misfits.push_back((id, why));
            }
        }
    }

    /// Answers every tuple, by whether `write` takes its row.
    ///
    /// Answers keep the tuples' order, or scattered bad records would look to the engine like an unbroken run of them.
    pub fn settle(
        &mut self,
        events: &Events<SinkEvent>,
        mut write: impl FnMut(&[Row<'_>]) -> Result<()>,
    ) -> Result<()> {
        let rows = self.rows.all();
        let mut pieces = Vec::from_iter(Some(&rows[..]).filter(|rows| !rows.is_empty()));
        while let Some(piece) = pieces.pop() {
            match (write(piece), piece) {
                (Ok(()), _) => accept(piece, &mut self.misfits, events),
                (Err(error), _) if error.cure() != Cure::DropRow => return Err(error),
                (Err(error), [row]) => {
                    reject_before(row.id, &mut self.misfits, events);
                    events.send(SinkEvent::Rejected(row.id, error.to_string()));
                }
                (Err(_), _) => {
                    let (first, second) = piece.split_at(piece.len() / 2);
                    pieces.extend([second, first]);
                }
            }
        }
        reject_before(TupleId::MAX, &mut self.misfits, events);
        self.rows.clear();
        Ok(())
    }
}

fn accept(
    mut rows: &[Row<'_>],
    misfits: &mut VecDeque<(TupleId, String)>,
    events: &Events<SinkEvent>,
) {
    while let Some(first) = rows.first() {
        reject_before(first.id, misfits, events);
        let next_misfit = misfits.front().map_or(TupleId::MAX, |(id, _)| *id);
        let count = rows.iter().take_while(|row| row.id < next_misfit).count();
        let mut ids = Vec::new();
        rows[..count].iter().for_each(|row| push_id(&mut ids, row.id));
        events.send(SinkEvent::Durable(ids));
        rows = &rows[count..];
    }
}

fn reject_before(
    end: TupleId,
    misfits: &mut VecDeque<(TupleId, String)>,
    events: &Events<SinkEvent>,
) {
    while let Some((id, why)) = misfits.pop_front_if(|(id, _)| *id < end) {
        events.send(SinkEvent::Rejected(id, why));
    }
}
