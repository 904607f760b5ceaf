//! Why a change event cannot be applied.

use polybolt_config::TableName;

use crate::error::ErrorClass;

/// What is wrong with one event, whatever the table holds.
#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error("its `change` is not a change event with an `op` of r, c, u, d or t")]
    NoOp,
    #[error("its `change` has no `{0}`")]
    Lacks(&'static str),
    #[error(
        "its key is not a map of columns. Give the source's table a primary key, or name its key \
         in Debezium's `message.key.columns`"
    )]
    NoKey,
    #[error(
        "its key has the columns ({}), but the replica's has ({}). Name the same ones in `key`",
        found.join(", "),
        wanted.join(", ")
    )]
    OtherKey { found: Vec<String>, wanted: Vec<String> },
    #[error(
        "it adds a row without the value of `{0}`. Debezium does that when a key changes, but this \
         record lacks the header `__debezium.oldkey`"
    )]
    NoOldKey(String),
    #[error("it has no value for the column `{0}`, which is NOT NULL with no default")]
    NoValue(String),
    #[error("{0}")]
    Cast(String),
}

/// What is wrong with a replica, or with a change that does not fit its rows.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ReplicaError {
    #[error("the table {0} has no primary key, which a replica needs; add one, or set `key`")]
    NoKey(TableName),
    #[error(
        "the change leaves out a large value that is unchanged, but {0} has no row to take it from. \
         Take a snapshot of the source's table, and set REPLICA IDENTITY FULL on it"
    )]
    NoRow(TableName),
    #[error("{table} has version {version} for this replica, and this host knows only version 1")]
    Version { table: TableName, version: String },
    #[error("{table} has a damaged entry {entry:?}: {source}")]
    Damaged { table: TableName, entry: String, source: serde_json::Error },
}

impl ReplicaError {
    pub(crate) fn class(&self) -> ErrorClass {
        if matches!(self, Self::NoRow(_)) { ErrorClass::BadRow } else { ErrorClass::Fatal }
    }
}
