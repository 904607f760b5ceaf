//! What can go wrong with a database, and how the sink reacts to it.

use polybolt_config::{Database, TableName};
use polybolt_connector::ThreadError;
use polybolt_core::Txid;

use crate::replica::ReplicaError;

/// The kind of a failure, which decides what the sink does next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorClass {
    /// Waiting and connecting again may cure it.
    Transient,
    /// The statement would succeed without one of its rows.
    BadRow,
    /// The credentials or certificates were refused. After start-up this is retried, since they may be in mid-rotation.
    Auth,
    /// The host can do nothing about it.
    Fatal,
}

/// What went wrong with a database or its table. No text in it holds a secret.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum SqlError {
    /// What the database or its client said.
    #[error("{message}")]
    Database { class: ErrorClass, message: String },
    #[error("no answer for {0} s")]
    NoAnswer(u64),
    #[error("cannot set up TLS with {path}: {why}")]
    Tls { path: String, why: String },

    #[error("there is no table {0}; create it first")]
    NoTable(TableName),
    #[error(
        "the table {table} has no column for the field `{field}`; its columns are: {}",
        columns.join(", ")
    )]
    NoColumn { table: TableName, field: String, columns: Vec<String> },
    #[error("the column `{column}` of {table} {fault}")]
    Column { table: TableName, column: String, fault: String },
    #[error(
        "the table {table} has no primary key or unique index on exactly ({}), as `key` needs",
        key.join(", ")
    )]
    NoUniqueKey { table: TableName, key: Vec<String> },
    #[error("none of the fields from `{0}` is a column")]
    NoFields(String),
    #[error("the table {table} has no transactions, being {engine}; convert it to InnoDB")]
    NoTransactions { table: TableName, engine: String },
    #[error(transparent)]
    Replica(#[from] ReplicaError),

    #[error("{table} has version {version} for this sink, and this host knows only version 1")]
    CommitsVersion { table: TableName, version: String },
    #[error("{table} has a txid for this sink that is not a number: {txid:?}")]
    CommitsDamaged { table: TableName, txid: String },
    #[error(
        "the rows so far came from the journal {stored} (up to batch {txid}), and this run has the \
         journal {ours}, so it cannot tell what is stored already. Use the same Kafka cluster and \
         `exactly_once.topic` as before. Or, to accept that records may be written again, run: {accept}"
    )]
    OtherJournal { stored: String, txid: Txid, ours: String, accept: String },
    #[error(
        "the database is behind the journal: batch {last_written} was committed here, but {table} has \
         {} for this sink. It was restored from a backup, or is another database. Point `url` at the \
         database that has batch {last_written}, or restore it that far. Or, to go on without the rows \
         that are missing, run: {accept}",
        stored.map_or("no batch".into(), |txid| format!("only batch {txid}"))
    )]
    BehindJournal { table: TableName, stored: Option<Txid>, last_written: Txid, accept: String },
    #[error(
        "batch {txid} has a row that cannot be written: {why}. The batch is journalled and can lose \
         no record: change the table or its rows so that it takes this one, and start again"
    )]
    JournalledRow { txid: Txid, why: String },
}

impl SqlError {
    pub(super) fn new(class: ErrorClass, message: impl ToString) -> Self {
        Self::Database { class, message: message.to_string() }
    }

    pub(super) fn class(&self) -> ErrorClass {
        match self {
            Self::Database { class, .. } => *class,
            Self::NoAnswer(_) => ErrorClass::Transient,
            Self::Tls { .. } => ErrorClass::Auth,
            Self::Replica(error) => error.class(),
            _ => ErrorClass::Fatal,
        }
    }

    pub(super) fn at(self, database: &Database) -> SqlSinkError {
        SqlSinkError::Database { database: database.to_string(), error: Box::new(self) }
    }
}

/// What went wrong with a SQL sink.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum SqlSinkError {
    #[error("{database}: {error}")]
    Database {
        database: String,
        #[source]
        error: Box<SqlError>,
    },
    #[error(transparent)]
    Thread(#[from] ThreadError),
}

pub type Result<T, E = SqlError> = std::result::Result<T, E>;
