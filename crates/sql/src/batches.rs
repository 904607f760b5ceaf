//! The transaction of a batch under `exactly_once`, which holds its rows and its txid.

use std::rc::Rc;
use std::time::Duration;
use std::{mem, thread};

use polybolt_core::{Batch, SinkEvent, Txid};

use crate::commits::Commits;
use crate::connection::Connection;
use crate::error::{ErrorClass, Result, SqlError};
use crate::mapping::TableMapping;
use crate::rows::SqlRow;
use crate::sizer::StatementSizer;

/// The wait before an aborted batch is reported. It keeps a batch that fails again and again from spinning.
const ABORT_DELAY: Duration = Duration::from_millis(200);

#[derive(Default)]
enum SqlTransaction {
    #[default]
    NotBegun,
    Open(Rc<TableMapping>),
    /// The batch is in the table already.
    Stored,
    /// The transaction is lost, for this reason.
    Aborted(String),
}

pub struct Batches<'a> {
    commits: Commits<'a>,
    /// The batch that was begun last.
    batch: Batch,
    transaction: SqlTransaction,
    /// A batch that was refused in bulk, and is retried row by row. That may succeed, as when two keys swap a unique
    /// value.
    refused: Option<Txid>,
}

impl<'a> Batches<'a> {
    /// Creates the table of txids if it is missing.
    pub fn open(connection: &mut Connection<'_>, owner: &'a [String; 2]) -> Result<Self> {
        let commits = Commits::new(&connection.target()?.table, owner);
        connection.with_retries(|session| commits.create(session))?;
        let (batch, transaction) = Default::default();
        Ok(Self { commits, batch, transaction, refused: None })
    }

    /// The mapping that the open transaction writes by, if one is open.
    pub fn open_target(&self) -> Option<&Rc<TableMapping>> {
        if let SqlTransaction::Open(target) = &self.transaction { Some(target) } else { None }
    }

    pub fn begin(&mut self, connection: &mut Connection<'_>, batch: Batch) -> Result<()> {
        self.roll_back(connection);
        let target = connection.target()?;
        let is_new = connection.with_retries(|session| self.commits.claim(session, &batch))?;
        self.transaction =
            if is_new { SqlTransaction::Open(target) } else { SqlTransaction::Stored };
        self.batch = batch;
        Ok(())
    }

    /// Adds rows to the open transaction. If that is lost, the commit says so.
    pub fn write(
        &mut self,
        connection: &mut Connection<'_>,
        sizer: &mut StatementSizer<'_>,
        rows: &[SqlRow<'_>],
    ) -> Result<()> {
        let Some(target) = self.open_target() else { return Ok(()) };
        let at_once = if self.refused == Some(self.batch.txid) { 1 } else { rows.len().max(1) };
        let written = (rows.chunks(at_once))
            .try_for_each(|rows| connection.attempt(|session| sizer.write(session, target, rows)));
        if let Err(error) = written {
            self.transaction = SqlTransaction::Aborted(self.abort_reason(connection, error)?);
        }
        Ok(())
    }

    /// The error for a row that the table does not take. A journalled batch can lose no record.
    pub fn unwritable(&self, why: String) -> SqlError {
        SqlError::JournalledRow { txid: self.batch.txid, why }
    }

    pub fn commit(&mut self, connection: &mut Connection<'_>) -> Result<()> {
        let aborted = match mem::take(&mut self.transaction) {
            SqlTransaction::NotBegun => Some("no batch was begun".into()),
            SqlTransaction::Open(_) => match connection.attempt(|session| session.run("COMMIT")) {
                Ok(()) => None,
                Err(error) => Some(self.abort_reason(connection, error)?),
            },
            SqlTransaction::Stored => None,
            SqlTransaction::Aborted(why) => Some(why),
        };
        if aborted.is_none() {
            self.commits.confirm(connection, &self.batch);
            connection.events.recovered();
        }
        connection.events.send(aborted.map_or(SinkEvent::Committed, SinkEvent::Aborted));
        Ok(())
    }

    pub fn roll_back(&mut self, connection: &mut Connection<'_>) {
        if let SqlTransaction::Open(_) = mem::take(&mut self.transaction) {
            connection.disconnect();
        }
    }

    /// Returns the reason to abort with, if sending the batch again may help. Otherwise it returns an error that stops
    /// the run.
    fn abort_reason(&mut self, connection: &Connection<'_>, error: SqlError) -> Result<String> {
        let (txid, why) = (self.batch.txid, error.to_string());
        if connection.is_retriable(&error) {
            connection.report_outage(error);
            thread::sleep(ABORT_DELAY);
        } else if error.class() != ErrorClass::BadRow {
            return Err(error);
        } else if self.refused.replace(txid) == Some(txid) {
            return Err(self.unwritable(why));
        }
        Ok(why)
    }
}
