//! What the sink needs of a database.

use std::time::Duration;

use polybolt_config::TableName;

use crate::dialect::SqlDialect;
use crate::error::{ErrorClass, Result, SqlError};
use crate::mapping::RowMapping;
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

    /// Runs one statement. Its parameters and its columns are all text, and NULL is empty.
    fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<Vec<String>>>;

    /// Reads a table's definition, if the table exists. No transaction may be open.
    fn describe(&mut self, name: &TableName) -> Result<Option<SqlTable>>;

    fn begin(&mut self) -> Result<()>;

    /// Applies rows in order, within a transaction. With no rows, it only checks that the statements are allowed.
    fn write(&mut self, table: &SqlTable, mapping: &RowMapping, rows: &[SqlRow<'_>]) -> Result<()>;

    /// Has the database check each row on its own, and stores none. It runs outside any transaction.
    fn validate(
        &mut self,
        table: &SqlTable,
        mapping: &RowMapping,
        rows: &[SqlRow<'_>],
    ) -> Result<()>;
}

impl dyn SqlSession + '_ {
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
