//! What the sink needs of a database, and the SQL that differs between them.

use std::time::Duration;

use polybolt_config::{Database, TableName};

use crate::error::{Cure, Result, SqlError};
use crate::mysql::Mysql;
use crate::postgres::Postgres;
use crate::rows::Row;
use crate::shape::Shape;
use crate::sqlite::Sqlite;
use crate::table::Table;

/// The longest wait for a connection, unless the sink's `timeout` is shorter.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The host waits this much longer than the server is told to, since the server's error says more.
pub const GRACE: Duration = Duration::from_secs(1);

/// One connection. After an error that waiting may cure, it is dropped.
pub trait Session {
    fn dialect(&self) -> Dialect;

    /// Runs statements that have no parameters.
    fn run(&mut self, sql: &str) -> Result<()>;

    /// Runs one statement. Its parameters and its columns are all text, and NULL is empty.
    fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<Vec<String>>>;

    /// No transaction may be open.
    fn describe(&mut self, name: &TableName) -> Result<Option<Table>>;

    fn begin(&mut self) -> Result<()>;

    /// Applies rows in their order, within a transaction. With no rows, it shows that the statements are allowed.
    fn write(&mut self, table: &Table, shape: &Shape, rows: &[Row<'_>]) -> Result<()>;

    /// Has the database judge each row by itself, outside any transaction, and writes none.
    fn trial(&mut self, table: &Table, shape: &Shape, rows: &[Row<'_>]) -> Result<()>;
}

impl dyn Session + '_ {
    /// [`Session::query`], for a known number of columns.
    pub fn select<const N: usize>(
        &mut self,
        sql: &str,
        parameters: &[&str],
    ) -> Result<Vec<[String; N]>> {
        let rows = self.query(sql, parameters)?.into_iter().map(<[String; N]>::try_from);
        let odd = |_| SqlError::of(Cure::None, "a query gave the wrong number of columns");
        rows.collect::<Result<_, _>>().map_err(odd)
    }
}

/// `fenced` says that another host may be waiting for this one's transactions.
pub fn connect(database: &Database, timeout: Duration, fenced: bool) -> Result<Box<dyn Session>> {
    Ok(match database {
        Database::Sqlite(path) => Box::new(Sqlite::open(path, timeout)?),
        Database::Postgres(server) => Box::new(Postgres::connect(server, timeout, fenced)?),
        Database::Mysql(server) => Box::new(Mysql::connect(server, timeout, fenced)?),
    })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
    Mysql,
}

impl Dialect {
    pub fn quote(self, name: &str) -> String {
        match self {
            Self::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
            // SQLite reads a name in double quotes as text if no column has it.
            Self::Mysql | Self::Sqlite => format!("`{}`", name.replace('`', "``")),
        }
    }

    pub fn table(self, table: &TableName) -> String {
        list(table.schema.iter().chain([&table.name]).map(|part| self.quote(part)), ".")
    }

    /// The mark of a statement's parameter, counted from 1. Each is used once, in order.
    pub fn parameter(self, number: usize) -> String {
        if self == Self::Postgres { format!("${number}") } else { "?".into() }
    }
}

pub fn list(items: impl Iterator<Item = String>, separator: &str) -> String {
    items.collect::<Vec<_>>().join(separator)
}

/// What `add` stores. As in SQL's `sum`, NULL counts for nothing.
pub fn sum(old: &str, new: &str) -> String {
    format!("COALESCE({old} + {new}, {old}, {new})")
}
