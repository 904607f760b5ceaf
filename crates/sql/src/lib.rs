//! The SQL sink, for SQLite, PostgreSQL and MySQL.
//!
//! A database describes its [`table`]; each input's fields are matched to the columns ([`shape`]); tuples are [`cast`]
//! to [`rows`] in the host, so that every database is equally strict; and a [`session`] writes them in bulk.

mod batches;
mod cast;
mod commits;
mod condition;
mod error;
mod groups;
mod line;
mod mysql;
mod pace;
mod postgres;
mod rows;
mod session;
mod shape;
mod sink;
mod sqlite;
mod table;
#[cfg(test)]
mod tests;
mod tls;

pub use error::{SqlError, SqlSinkError};
pub use sink::SqlSink;
