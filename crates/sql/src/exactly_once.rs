//! Exactly once: a batch's rows and its txid go into one transaction.

use std::rc::Rc;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::Duration;

use polybolt_connector::SinkCommand;
use polybolt_core::{Batch, Delivery, SinkEvent, SinkStep, Txid};

use crate::commits::Commits;
use crate::connection::Connection;
use crate::error::{ErrorClass, Result, SqlError};
use crate::group::Group;
use crate::mapping::TableMapping;
use crate::rows::Rows;
use crate::sizer::StatementSizer;

/// The wait before an aborted batch is reported. It keeps a batch that fails again and again from spinning.
const ABORT_DELAY: Duration = Duration::from_millis(200);

enum SqlTransaction {
    Open(Txid, Rc<TableMapping>),
    /// The batch is in the table already.
    Stored,
    /// No transaction is open. This is why.
    Aborted(String),
}

struct BatchSink<'a> {
    connection: Connection<'a>,
    /// A second connection for checks, since they also come while a transaction is open.
    check_connection: Connection<'a>,
    sizer: StatementSizer<'a>,
    commits: Commits<'a>,
    transaction: SqlTransaction,
    /// A batch that was refused in bulk, and is retried row by row. That may succeed, as when two keys swap a unique
    /// value.
    refused: Option<Txid>,
    rows: Rows,
    checked: Group,
}

/// Follows the engine's steps until it has gone, or something fails for good.
pub fn run<'a>(
    mut connection: Connection<'a>,
    owner: &'a [String; 2],
    inbox: &Receiver<SinkCommand>,
) -> Result<()> {
    let commits = Commits::new(&connection.target()?.table, owner);
    connection.with_retries(|session| commits.create(session))?;
    let mut sink = BatchSink {
        check_connection: connection.duplicate(),
        sizer: StatementSizer::new(connection.spec.config.timeout, connection.watchdog),
        connection,
        commits,
        transaction: no_transaction(),
        refused: None,
        rows: Rows::default(),
        checked: Group::default(),
    };
    for command in inbox {
        match command {
            SinkCommand::Write(delivery) => sink.write(delivery)?,
            SinkCommand::Step(SinkStep::Check(delivery)) => sink.check(&delivery)?,
            SinkCommand::Step(SinkStep::Begin(batch)) => sink.begin(&batch)?,
            SinkCommand::Step(SinkStep::Commit) => sink.commit()?,
            SinkCommand::Step(SinkStep::Rollback) => sink.roll_back(),
        }
    }
    Ok(())
}

fn no_transaction() -> SqlTransaction {
    SqlTransaction::Aborted("no batch was begun".into())
}

impl BatchSink<'_> {
    fn check(&mut self, delivery: &Delivery) -> Result<()> {
        let target = match &self.transaction {
            SqlTransaction::Open(_, target) => Rc::clone(target),
            _ => self.connection.target()?,
        };
        let table = &target.table;
        let mapping = &target.mappings[self.connection.spec.inputs.mapping_of(delivery.sender)];
        self.checked.add(&self.connection.spec.inputs, &target, delivery);
        self.checked.write_and_report(self.connection.events, |rows| {
            if mapping.needs_validation(table) {
                self.check_connection.with_retries(|session| session.validate(table, mapping, rows))
            } else {
                Ok(())
            }
        })
    }

    fn begin(&mut self, batch: &Batch) -> Result<()> {
        self.roll_back();
        let target = self.connection.target()?;
        let is_new = self.connection.with_retries(|session| self.commits.claim(session, batch))?;
        self.transaction =
            if is_new { SqlTransaction::Open(batch.txid, target) } else { SqlTransaction::Stored };
        Ok(())
    }

    fn write(&mut self, delivery: Delivery) -> Result<()> {
        if let SqlTransaction::Open(txid, target) = &self.transaction {
            let txid = *txid;
            let mapping = self.connection.spec.inputs.mapping_of(delivery.sender);
            self.rows.clear();
            for (id, tuple) in delivery.ids.clone().zip(delivery.tuples()) {
                let cast = self.rows.push(id, tuple, &target.mappings, mapping);
                cast.map_err(|why| SqlError::JournalledRow { txid, why })?;
            }
            let rows = self.rows.all();
            let at_once = if self.refused == Some(txid) { 1 } else { rows.len().max(1) };
            let written = rows.chunks(at_once).try_for_each(|rows| {
                self.connection.attempt(|session| self.sizer.write(session, target, rows))
            });
            if let Err(error) = written {
                self.transaction = SqlTransaction::Aborted(self.abort_reason(txid, error)?);
            }
        }
        self.connection.events.send(SinkEvent::Durable(vec![delivery.ids]));
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        let aborted = match std::mem::replace(&mut self.transaction, no_transaction()) {
            SqlTransaction::Open(txid, _) => {
                match self.connection.attempt(|session| session.run("COMMIT")) {
                    Ok(()) => None,
                    Err(error) => Some(self.abort_reason(txid, error)?),
                }
            }
            SqlTransaction::Stored => None,
            SqlTransaction::Aborted(why) => Some(why),
        };
        if aborted.is_none() {
            self.connection.events.recovered();
        }
        self.connection.events.send(aborted.map_or(SinkEvent::Committed, SinkEvent::Aborted));
        Ok(())
    }

    fn roll_back(&mut self) {
        if let SqlTransaction::Open(..) = std::mem::replace(&mut self.transaction, no_transaction())
        {
            self.connection.disconnect();
        }
    }

    /// Returns the reason to abort with, if sending the batch again may help. Otherwise it returns an error that stops
    /// the run.
    fn abort_reason(&mut self, txid: Txid, error: SqlError) -> Result<String> {
        let why = error.to_string();
        if self.connection.is_retriable(&error) {
            self.connection.report_outage(error);
            thread::sleep(ABORT_DELAY);
        } else if error.class() != ErrorClass::BadRow {
            return Err(error);
        } else if self.refused.replace(txid) == Some(txid) {
            return Err(SqlError::JournalledRow { txid, why });
        }
        Ok(why)
    }
}
