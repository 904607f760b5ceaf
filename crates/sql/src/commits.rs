//! The table in which a sink keeps its last txid. docs/sql.md gives its format.

use polybolt_config::TableName;
use polybolt_core::{Batch, Txid};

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
}

impl<'a> Commits<'a> {
    /// The commits table is in the same schema as the sink's table, so that both are backed up and restored together.
    pub fn new(beside: &SqlTable, [topology, sink]: &'a [String; 2]) -> Self {
        let table = TableName { schema: beside.name.schema.clone(), name: TABLE.into() };
        Self { table, owner: [topology, sink] }
    }

    /// Creates the table if it is missing. It looks first, so that an existing table needs no right to create tables.
    pub fn create(&self, session: &mut dyn SqlSession) -> Result<()> {
        if session.describe(&self.table)?.is_some() {
            return Ok(());
        }
        let dialect = session.dialect();
        let options = match dialect {
            SqlDialect::Mysql => "ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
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
            Err(SqlError::Database { class, message }) => {
                Err(SqlError::new(class, format!("cannot create {}: {message}", self.table)))
            }
            other => other,
        }
    }

    /// Checks that the sink's row, if there is one, can be read.
    pub fn inspect(&self, session: &mut dyn SqlSession) -> Result<()> {
        if session.describe(&self.table)?.is_some() {
            self.read(session, "")?;
        }
        Ok(())
    }

    /// Begins a transaction that stores the batch's txid, unless the batch is stored already.
    ///
    /// The row stays locked until the transaction ends. So if two hosts have the same batch, the later one sees the
    /// txid that the earlier one stored.
    pub fn claim(&self, session: &mut dyn SqlSession, batch: &Batch) -> Result<bool> {
        let dialect = session.dialect();
        let (table, txid) = (dialect.table(&self.table), batch.txid);
        let [id, topology, sink] = [1, 2, 3].map(|number| dialect.parameter(number));
        session.begin()?;
        let lock = if dialect == SqlDialect::Sqlite { "" } else { "FOR UPDATE" };
        let statement = match self.read(session, lock)? {
            Some((stored, txid)) if stored != *batch.journal_id => {
                let (ours, forget) = (batch.journal_id.to_string(), self.reset_statement(dialect));
                return Err(SqlError::OtherJournal { stored, txid, ours, forget });
            }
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
        match session.query(&statement, &[&batch.journal_id, self.owner[0], self.owner[1]]) {
            // Another host has made the row meanwhile.
            Err(error) if error.class() == ErrorClass::BadRow => {
                Err(SqlError::new(ErrorClass::Transient, error))
            }
            outcome => outcome.map(|_| true),
        }
    }

    /// The stored journal id and txid.
    fn read(&self, session: &mut dyn SqlSession, lock: &str) -> Result<Option<(String, Txid)>> {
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
    fn reset_statement(&self, dialect: SqlDialect) -> String {
        let backslash = if dialect == SqlDialect::Mysql { r"\\" } else { r"\" };
        let [topology, sink] =
            self.owner.map(|name| name.replace('\'', "''").replace('\\', backslash));
        let table = dialect.table(&self.table);
        format!("DELETE FROM {table} WHERE topology = '{topology}' AND sink = '{sink}'")
    }
}
