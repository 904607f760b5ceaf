//! Classifies PostgreSQL's errors.

use std::error::Error as _;

use tokio_postgres::error::DbError;

use crate::error::{ErrorClass, SqlError};
use crate::rows::excerpt;

/// The server quotes values, which may be of any length.
const SHOWN_CHARACTERS: usize = 300;
/// The client tells its own errors apart only by their words.
const REFUSALS: &[&str] = &[
    "certificate",
    "does not support TLS",
    "authentication",
    "invalid configuration",
    "alert protocol version",
    "alert handshake failure",
    "alert unknown ca",
    "unsupported protocol",
    "no protocols available",
];
/// PgBouncer gives all its errors the code of a broken connection, also those that it passes on from a login.
const POOLER_REFUSALS: &[&str] = &[
    "authentication failed",
    "auth failed",
    "no such user",
    "no such database",
    "does not exist",
    "login rejected",
    "permission denied",
    "not permitted to log in",
    "pg_hba.conf",
    "SSL required",
    "unsupported startup parameter",
];

impl From<tokio_postgres::Error> for SqlError {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(error) = error.as_db_error() {
            let mut message = excerpt(error.message(), SHOWN_CHARACTERS);
            if let Some(detail) = error.detail() {
                message += &format!(" ({})", excerpt(detail, SHOWN_CHARACTERS));
            }
            return Self::new(classify(error), message);
        }
        let message = error.source().map_or(error.to_string(), |cause| format!("{error}: {cause}"));
        let class = match message.as_str() {
            said if REFUSALS.iter().any(|words| said.contains(words)) => ErrorClass::Auth,
            said if said.starts_with("invalid connection string") => ErrorClass::Fatal,
            said if said.starts_with("error deserializing") => ErrorClass::Fatal,
            _ => ErrorClass::Transient,
        };
        Self::new(class, message)
    }
}

fn classify(error: &DbError) -> ErrorClass {
    let code = error.code().code();
    match (code.get(..2).unwrap_or_default(), code) {
        // Two rows with one key, bad data, constraints, views' conditions, limits, and a trigger's RAISE.
        ("21" | "22" | "23" | "44" | "54" | "P0", _) => ErrorClass::BadRow,
        // Types such as tsvector call a bad value a syntax error. The statements themselves passed the dry run.
        (_, "42601") if error.position().is_none() => ErrorClass::BadRow,
        // Before PostgreSQL 16, `hstore` calls one an internal error.
        (_, "XX000") if error.file() == Some("hstore_io.c") => ErrorClass::BadRow,
        // A policy of row-level security.
        (_, "42501") if error.routine() == Some("ExecWithCheckOptions") => ErrorClass::BadRow,
        (_, "08P01") if POOLER_REFUSALS.iter().any(|words| error.message().contains(words)) => {
            ErrorClass::Auth
        }
        ("28", _) => ErrorClass::Auth,
        // The connection, a deadlock, resources, an operator or a timeout, and the system.
        ("08" | "40" | "53" | "57" | "58", _) => ErrorClass::Transient,
        // A standby that may be promoted, an idle transaction, and locks.
        (_, "25006" | "25P03" | "25P04" | "55P03" | "55006") => ErrorClass::Transient,
        _ => ErrorClass::Fatal,
    }
}
