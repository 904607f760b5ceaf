//! The SQL sink, for SQLite, PostgreSQL and MySQL.
//!
//! The database describes its [`table`], and a [`mapping`] matches each input's fields to the columns.
//!
//! Tuples are [`cast`] to [`rows`] in the host, so that every database is equally strict. The [`writer`] then sends
//! them in bulk through a [`session`]. Under `exactly_once` they commit in [`batches`].
//!
//! Change events take the same way, and are applied by [`replica`].

mod batches;
mod cast;
mod commits;
mod condition;
mod connection;
mod dialect;
mod error;
mod group;
mod inbox;
mod mapping;
mod mysql;
mod postgres;
mod replica;
mod rows;
mod session;
mod sink;
mod sizer;
mod spec;
mod sqlite;
mod table;
#[cfg(test)]
mod tests;
mod tls;
mod watchdog;
mod writer;

pub use error::{SqlError, SqlSinkError};
pub use sink::SqlSink;
