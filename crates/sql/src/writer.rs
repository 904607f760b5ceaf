//! The sink's loop. All that arrives while one group of rows is written goes into the next.
//!
//! A group is a transaction of its own, or under `exactly_once` a part of its batch's. Either way it is finished, with
//! all its retries, before the next is begun. So rows take effect in the order in which they arrived.

use std::rc::Rc;
use std::{mem, thread};

use polybolt_connector::SinkCommand;
use polybolt_core::{Delivery, SinkEvent, SinkStep};

use crate::batches::Batches;
use crate::connection::Connection;
use crate::error::Result;
use crate::group::Group;
use crate::inbox::Inbox;
use crate::mapping::TableMapping;
use crate::replica;
use crate::sizer::StatementSizer;

pub struct Writer<'a> {
    connection: Connection<'a>,
    /// A second connection for checks, since they also come while a transaction is open.
    check_connection: Connection<'a>,
    sizer: StatementSizer<'a>,
    /// Set under `exactly_once`.
    batches: Option<Batches<'a>>,
}

impl<'a> Writer<'a> {
    /// Waits until the database answers, and checks the table.
    pub fn open(mut connection: Connection<'a>) -> Result<Self> {
        let spec = connection.spec;
        let target = connection.target()?;
        if spec.config.is_replica {
            connection.with_retries(|session| replica::create_table(session, &target.table))?;
        }
        connection.events.recovered();
        let batches = spec.owner.as_ref().map(|owner| Batches::open(&mut connection, owner));
        Ok(Self {
            batches: batches.transpose()?,
            check_connection: connection.duplicate(),
            sizer: StatementSizer::new(spec.config.timeout, connection.watchdog),
            connection,
        })
    }

    /// Obeys the engine until it has gone, or something fails for good.
    pub fn run(mut self, inbox: &mut Inbox) -> Result<()> {
        let (mut group, mut next) = (Group::default(), Group::default());
        while let Some(command) = inbox.wait() {
            match command {
                SinkCommand::Write(first) => self.write(first, inbox, &mut group, &mut next)?,
                SinkCommand::Step(step) => self.step(step, &mut group)?,
            }
        }
        Ok(())
    }

    fn step(&mut self, step: SinkStep, group: &mut Group) -> Result<()> {
        match (step, &mut self.batches) {
            (SinkStep::Check(delivery), _) => self.check(&delivery, group)?,
            (SinkStep::Begin(batch), Some(batches)) => {
                batches.begin(&mut self.connection, batch)?
            }
            (SinkStep::Commit, Some(batches)) => batches.commit(&mut self.connection)?,
            (SinkStep::Rollback, Some(batches)) => batches.roll_back(&mut self.connection),
            (_, None) => {}
        }
        Ok(())
    }

    /// The table's mapping, which stays the same while a batch's transaction is open.
    fn target(&mut self) -> Result<Rc<TableMapping>> {
        match self.batches.as_ref().and_then(Batches::open_target) {
            Some(target) => Ok(Rc::clone(target)),
            None => self.connection.target(),
        }
    }

    /// Answers each tuple as a write would, and stores none.
    fn check(&mut self, delivery: &Delivery, group: &mut Group) -> Result<()> {
        let (target, inputs) = (self.target()?, &self.connection.spec.inputs);
        let (table, mapping) =
            (&target.table, &target.mappings[inputs.mapping_of(delivery.sender)]);
        group.add(inputs, &target, delivery);
        group.write_and_report(self.connection.events, |rows| {
            if mapping.needs_validation(table) {
                self.check_connection.with_retries(|session| mapping.validate(session, table, rows))
            } else {
                Ok(())
            }
        })
    }

    /// Writes a delivery and those that wait behind it.
    fn write(
        &mut self,
        first: Delivery,
        inbox: &mut Inbox,
        group: &mut Group,
        next: &mut Group,
    ) -> Result<()> {
        // The batch is stored already, or will be sent again.
        if self.batches.as_ref().is_some_and(|batches| batches.open_target().is_none()) {
            self.connection.events.send(SinkEvent::Durable(vec![first.ids]));
            return Ok(());
        }
        let (mut target, inputs) = (self.target()?, &self.connection.spec.inputs);
        group.add(inputs, &target, &first);
        group.fill(inputs, &target, inbox);
        // In a backlog the next group is cast meanwhile, so that the database need not wait for it.
        while group.is_full() {
            let next_target = self.target()?;
            thread::scope(|scope| {
                let (next, next_target, inbox) = (&mut *next, &*next_target, &mut *inbox);
                scope.spawn(move || next.fill(inputs, next_target, inbox));
                self.write_group(group, &target)
            })?;
            mem::swap(group, next);
            target = next_target;
        }
        self.write_group(group, &target)
    }

    fn write_group(&mut self, group: &mut Group, target: &TableMapping) -> Result<()> {
        let Self { connection, sizer, batches, .. } = self;
        if let Some((batches, why)) = batches.as_ref().zip(group.first_cast_error()) {
            return Err(batches.unwritable(why.to_owned()));
        }
        group.write_and_report(connection.events, |rows| match batches {
            Some(batches) => batches.write(connection, sizer, rows),
            None => {
                connection.with_retries(|session| {
                    session.begin()?;
                    sizer.write(session, target, rows)?;
                    session.run("COMMIT")
                })?;
                connection.events.recovered();
                Ok(())
            }
        })
    }
}
