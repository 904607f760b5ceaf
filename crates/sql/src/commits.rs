//! The table in which a sink keeps its last txid. docs/sql.md gives its format.
//!
//! A journal that is kept in memory has nothing to do with the txids of other runs. But the answer to a `COMMIT` can be
//! lost, so its batches need a row too. Such a run has one of its own, which it deletes once it knows the answer.

use polybolt_config::TableName;
use polybolt_core::{Batch, Txid};

use crate::connection::Connection;
use crate::dialect::SqlDialect;
use crate::error::{ErrorClass, Result, SqlError};
use crate::session::SqlSession;
use crate::table::SqlTable;

const TABLE: &str = "polybolt_commits";
const VERSION: &str = "1";

/// One sink's row of the commits table.
pub struct Commits<'a> {
    table: TableName,
    /// The names of the topology and the sink.
    owner: [&'a str; 2],
    /// The last batch of a journal in memory that is known to be stored.
    confirmed: Txid,
}

impl<'a> Commits<'a> {
    /// The commits table is in the same schema as the sink's table, so that both are backed up and restored together.
    pub fn new(beside: &SqlTable, [topology, sink]: &'a [String; 2]) -> Self {
        let table = TableName { schema: beside.name.schema.clone(), name: TABLE.into() };
        Self { table, owner: [topology, sink], confirmed: 0 }
    }

    /// Creates the table if it is missing.
    pub fn create(&self, session: &mut dyn SqlSession) -> Result<()> {
        let columns = "topology VARCHAR(255) NOT NULL, sink VARCHAR(255) NOT NULL, \
             version INTEGER NOT NULL, journal_id VARCHAR(255) NOT NULL, txid BIGINT NOT NULL, \
             PRIMARY KEY (topology, sink)";
        session.create_table(&self.table, columns).map(drop)
    }

    /// Checks that the sink's row, if there is one, can be read.
    pub fn inspect(&self, session: &mut dyn SqlSession) -> Result<()> {
        if session.describe(&self.table)?.is_some() {
            self.read(session, self.owner, "")?;
        }
        Ok(())
    }

    /// Begins a transaction that stores the batch's txid, unless the batch is stored already.
    ///
    /// The row stays locked until the transaction ends. So if two hosts have the same batch, the later one sees the
    /// txid that the earlier one stored.
    pub fn claim(&self, session: &mut dyn SqlSession, batch: &Batch) -> Result<bool> {
        if !batch.is_durable && batch.txid <= self.confirmed {
            return Ok(false);
        }
        let dialect = session.dialect();
        let (table, txid) = (dialect.table(&self.table), batch.txid);
        let [id, topology, sink] = [1, 2, 3].map(|number| dialect.parameter(number));
        let name = self.topology_column(batch);
        session.begin()?;
        let lock = if dialect == SqlDialect::Sqlite { "" } else { "FOR UPDATE" };
        let row = self.read(session, [&name, self.owner[1]], lock)?;
        if batch.is_durable {
            self.compare(dialect, row.as_ref(), batch)?;
        }
        let statement = match row {
            Some((_, stored)) if stored >= txid => {
                session.run("ROLLBACK")?;
                return Ok(false);
            }
            Some(_) => format!(
                "UPDATE {table} SET journal_id = {id}, txid = {txid} \
                 WHERE topology = {topology} AND sink = {sink}"
            ),
            None => format!(
                "INSERT INTO {table} (version, txid, journal_id, topology, sink) \
                 VALUES ({VERSION}, {txid}, {id}, {topology}, {sink})"
            ),
        };
        match session.query(&statement, &[&batch.journal_id, &name, self.owner[1]]) {
            // Another host has made the row meanwhile.
            Err(error) if error.class() == ErrorClass::BadRow => {
                Err(SqlError::new(ErrorClass::Transient, error))
            }
            outcome => outcome.map(|_| true),
        }
    }

    /// Notes that the batch is stored.
    pub fn confirm(&mut self, connection: &mut Connection<'_>, batch: &Batch) {
        if batch.is_durable {
            return;
        }
        self.confirmed = self.confirmed.max(batch.txid);
        let key = [&self.topology_column(batch), self.owner[1]];
        // A row that stays does no harm, and the next batch tries again.
        let _ = connection.attempt(|session| {
            let dialect = session.dialect();
            let [topology, sink] = [1, 2].map(|number| dialect.parameter(number));
            let table = dialect.table(&self.table);
            session.begin()?;
            session.query(
                &format!("DELETE FROM {table} WHERE topology = {topology} AND sink = {sink}"),
                &key,
            )?;
            session.run("COMMIT")
        });
    }

    /// No topology has a `/` in its name, so the row of a journal in memory is no other's.
    fn topology_column(&self, batch: &Batch) -> String {
        let name = self.owner[0];
        if batch.is_durable { name.into() } else { format!("{name}/{}", batch.journal_id) }
    }

    /// Fails unless the database has all that the batch's journal has committed to it.
    fn compare(
        &self,
        dialect: SqlDialect,
        row: Option<&(String, Txid)>,
        batch: &Batch,
    ) -> Result<()> {
        let accept = || self.accepting_statement(dialect, row.is_some(), batch);
        let (stored, last_written) = (row.map(|&(_, txid)| txid), batch.last_written);
        match row {
            Some((journal_id, txid)) if **journal_id != *batch.journal_id => {
                let (stored, ours) = (journal_id.clone(), batch.journal_id.to_string());
                Err(SqlError::OtherJournal { stored, txid: *txid, ours, accept: accept() })
            }
            _ if stored.unwrap_or(0) < last_written => {
                let table = self.table.clone();
                Err(SqlError::BehindJournal { table, stored, last_written, accept: accept() })
            }
            _ => Ok(()),
        }
    }

    /// The stored journal id and txid.
    fn read(
        &self,
        session: &mut dyn SqlSession,
        key: [&str; 2],
        lock: &str,
    ) -> Result<Option<(String, Txid)>> {
        let dialect = session.dialect();
        let text = if dialect == SqlDialect::Mysql { "CHAR" } else { "TEXT" };
        let query = format!(
            "SELECT CAST(version AS {text}), journal_id, CAST(txid AS {text}) FROM {} \
             WHERE topology = {} AND sink = {} {lock}",
            dialect.table(&self.table),
            dialect.parameter(1),
            dialect.parameter(2),
        );
        let table = self.table.clone();
        match session.select::<3>(&query, &key)?.pop() {
            None => Ok(None),
            Some([version, ..]) if version != VERSION => {
                Err(SqlError::CommitsVersion { table, version })
            }
            Some([_, journal_id, txid]) => match txid.parse() {
                Ok(txid) => Ok(Some((journal_id, txid))),
                Err(_) => Err(SqlError::CommitsDamaged { table, txid }),
            },
        }
    }

    /// The statement that a user runs to go on with the table as it is.
    fn accepting_statement(&self, dialect: SqlDialect, has_row: bool, batch: &Batch) -> String {
        let backslash = if dialect == SqlDialect::Mysql { r"\\" } else { r"\" };
        let [topology, sink, id] = [self.owner[0], self.owner[1], &batch.journal_id]
            .map(|text| text.replace('\'', "''").replace('\\', backslash));
        let (table, txid) = (dialect.table(&self.table), batch.last_written);
        let row = format!("WHERE topology = '{topology}' AND sink = '{sink}'");
        match (has_row, txid) {
            (true, 0) => format!("DELETE FROM {table} {row}"),
            (true, _) => format!("UPDATE {table} SET journal_id = '{id}', txid = {txid} {row}"),
            (false, _) => format!(
                "INSERT INTO {table} (topology, sink, version, journal_id, txid) \
                 VALUES ('{topology}', '{sink}', {VERSION}, '{id}', {txid})"
            ),
        }
    }
}
