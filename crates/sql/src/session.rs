//! What the sink needs of a database.

use std::time::Duration;

use polybolt_config::TableName;

use crate::dialect::SqlDialect;
use crate::error::{ErrorClass, Result, SqlError};
use crate::mapping::RowMapping;
use crate::replica::Stored;
use crate::rows::SqlRow;
use crate::table::SqlTable;

/// The longest wait for a connection, unless the sink's `timeout` is shorter.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The host's timeout is this much longer than the server's, since the server's error is more informative.
pub const GRACE: Duration = Duration::from_secs(1);

/// One connection. After an error that waiting may cure, it is dropped.
pub trait SqlSession {
    fn dialect(&self) -> SqlDialect;

    /// Runs statements that have no parameters.
    fn run(&mut self, sql: &str) -> Result<()>;

    /// Runs one such statement, and returns how many rows it has changed.
    fn run_counting(&mut self, sql: &str) -> Result<usize>;

    /// Runs one statement. Its parameters and its columns are all text, and NULL is empty.
    fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<Vec<String>>>;

    /// Reads a table's definition, if the table exists. No transaction may be open.
    fn describe(&mut self, name: &TableName) -> Result<Option<SqlTable>>;

    fn begin(&mut self) -> Result<()>;

    /// Applies rows in order, within a transaction. With no rows, it only checks that the statements are allowed.
    fn write(&mut self, table: &SqlTable, mapping: &RowMapping, rows: &[SqlRow<'_>]) -> Result<()>;

    /// Updates rows that have different keys, and returns how many were there.
    fn update(
        &mut self,
        table: &SqlTable,
        mapping: &RowMapping,
        rows: &[SqlRow<'_>],
    ) -> Result<usize>;

    /// Reads the row that has the key of `key`, in cells that can be written back.
    fn read(
        &mut self,
        table: &SqlTable,
        mapping: &RowMapping,
        key: SqlRow<'_>,
    ) -> Result<Option<Vec<Stored>>>;

    /// Has the database check each row on its own, and stores none. It runs outside any transaction.
    fn validate(
        &mut self,
        table: &SqlTable,
        mapping: &RowMapping,
        rows: &[SqlRow<'_>],
    ) -> Result<()>;
}

impl dyn SqlSession + '_ {
    /// Creates a table of the sink's own if it is missing, and says whether it did. It looks first, so that an existing
    /// table needs no right to create tables.
    pub fn create_table(&mut self, name: &TableName, columns: &str) -> Result<bool> {
        if self.describe(name)?.is_some() {
            return Ok(false);
        }
        let dialect = self.dialect();
        let options = match dialect {
            SqlDialect::Mysql => "ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
            _ => "",
        };
        let table = dialect.table(name);
        match self.run(&format!("CREATE TABLE IF NOT EXISTS {table} ({columns}) {options}")) {
            // In PostgreSQL, the slower of two sinks that make it at once fails.
            Err(_) if matches!(self.describe(name), Ok(Some(_))) => Ok(false),
            Err(SqlError::Database { class, message }) => {
                Err(SqlError::new(class, format!("cannot create {name}: {message}")))
            }
            other => other.map(|()| true),
        }
    }

    /// [`SqlSession::query`], for a known number of columns.
    pub fn select<const N: usize>(
        &mut self,
        sql: &str,
        parameters: &[&str],
    ) -> Result<Vec<[String; N]>> {
        let rows = self.query(sql, parameters)?.into_iter().map(<[String; N]>::try_from);
        let odd = |_| SqlError::new(ErrorClass::Fatal, "a query gave the wrong number of columns");
        rows.collect::<Result<_, _>>().map_err(odd)
    }
}
