//! The table in which a sink keeps its last txid. docs/sql.md gives its format.

use polybolt_config::TableName;
use polybolt_core::{Batch, Txid};

use crate::error::{Cure, Result, SqlError};
use crate::session::{Dialect, Session};
use crate::table::Table;

const TABLE: &str = "polybolt_commits";
const VERSION: &str = "1";

/// One sink's row of it.
pub struct Commits<'a> {
    table: TableName,
    /// The names of the topology and the sink.
    owner: [&'a str; 2],
}

impl<'a> Commits<'a> {
    /// It lies beside the table that it speaks for, so that they are backed up and restored together.
    pub fn new(beside: &Table, [topology, sink]: &'a [String; 2]) -> Self {
        let table = TableName { schema: beside.name.schema.clone(), name: TABLE.into() };
        Self { table, owner: [topology, sink] }
    }

    /// Makes the table unless it is there, in which case no right to make tables is needed.
    pub fn create(&self, session: &mut dyn Session) -> Result<()> {
        if session.describe(&self.table)?.is_some() {
            return Ok(());
        }
        let dialect = session.dialect();
        let options = match dialect {
            Dialect::Mysql => "ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
            _ => "",
        };
        let created = session.run(&format!(
            "CREATE TABLE IF NOT EXISTS {} (topology VARCHAR(255) NOT NULL, sink VARCHAR(255) NOT NULL, \
             version INTEGER NOT NULL, journal_id VARCHAR(255) NOT NULL, txid BIGINT NOT NULL, \
             PRIMARY KEY (topology, sink)) {options}",
            dialect.table(&self.table)
        ));
        match created {
            // In PostgreSQL, the slower of two sinks that make it at once fails.
            Err(_) if matches!(session.describe(&self.table), Ok(Some(_))) => Ok(()),
            Err(SqlError::Database { cure, message }) => {
                Err(SqlError::of(cure, format!("cannot create {}: {message}", self.table)))
            }
            other => other,
        }
    }

    /// Checks that the sink's row, if there is one, can be read.
    pub fn inspect(&self, session: &mut dyn Session) -> Result<()> {
        match session.describe(&self.table)? {
            Some(_) => self.read(session, "").map(drop),
            None => Ok(()),
        }
    }

    /// Begins a transaction that stores the batch's txid, unless the batch is stored already.
    ///
    /// The row stays locked to the end. So of two hosts with one batch, the later sees the earlier's txid.
    pub fn claim(&self, session: &mut dyn Session, batch: &Batch) -> Result<bool> {
        let dialect = session.dialect();
        let (table, txid) = (dialect.table(&self.table), batch.txid);
        let [id, topology, sink] = [1, 2, 3].map(|number| dialect.parameter(number));
        session.begin()?;
        let lock = if dialect == Dialect::Sqlite { "" } else { "FOR UPDATE" };
        let statement = match self.read(session, lock)? {
            Some((stored, txid)) if stored != *batch.journal_id => {
                let (ours, forget) = (batch.journal_id.to_string(), self.forget(dialect));
                return Err(SqlError::OtherJournal { stored, txid, ours, forget });
            }
            Some((_, stored)) if stored >= txid => return session.run("ROLLBACK").map(|()| false),
            Some(_) => format!(
                "UPDATE {table} SET journal_id = {id}, txid = {txid} \
                 WHERE topology = {topology} AND sink = {sink}"
            ),
            None => format!(
                "INSERT INTO {table} (version, txid, journal_id, topology, sink) \
                 VALUES ({VERSION}, {txid}, {id}, {topology}, {sink})"
            ),
        };
        match session.query(&statement, &[&batch.journal_id, self.owner[0], self.owner[1]]) {
            // Another host has made the row meanwhile.
            Err(error) if error.cure() == Cure::DropRow => Err(SqlError::of(Cure::Wait, error)),
            outcome => outcome.map(|_| true),
        }
    }

    /// The stored journal id and txid.
    fn read(&self, session: &mut dyn Session, lock: &str) -> Result<Option<(String, Txid)>> {
        let dialect = session.dialect();
        let text = if dialect == Dialect::Mysql { "CHAR" } else { "TEXT" };
        let query = format!(
            "SELECT CAST(version AS {text}), journal_id, CAST(txid AS {text}) FROM {} \
             WHERE topology = {} AND sink = {} {lock}",
            dialect.table(&self.table),
            dialect.parameter(1),
            dialect.parameter(2),
        );
        let table = self.table.clone();
        match session.select::<3>(&query, &self.owner)?.pop() {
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

    /// The statement that a user runs to start afresh.
    fn forget(&self, dialect: Dialect) -> String {
        let backslash = if dialect == Dialect::Mysql { r"\\" } else { r"\" };
        let [topology, sink] =
            self.owner.map(|name| name.replace('\'', "''").replace('\\', backslash));
        let table = dialect.table(&self.table);
        format!("DELETE FROM {table} WHERE topology = '{topology}' AND sink = '{sink}'")
    }
}
