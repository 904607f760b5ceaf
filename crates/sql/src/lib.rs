//! The SQL sink, for SQLite, PostgreSQL and MySQL.
//!
//! The database describes its [`table`], and a [`mapping`] matches each input's fields to the columns.
//!
//! Tuples are [`cast`] to [`rows`] in the host, so that every database is equally strict. A [`session`] then writes the
//! rows in bulk, either [`at_least_once`] or [`exactly_once`].

mod at_least_once;
mod cast;
mod commits;
mod condition;
mod connection;
mod dialect;
mod error;
mod exactly_once;
mod group;
mod mapping;
mod mysql;
mod postgres;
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

pub use error::{SqlError, SqlSinkError};
pub use sink::SqlSink;
