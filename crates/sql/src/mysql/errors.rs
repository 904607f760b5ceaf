//! Classifies MySQL's and MariaDB's errors.

use std::io;

use mysql::{DriverError, Error, MySqlError};

use crate::error::{ErrorClass, SqlError};

/// "Subquery returns more than 1 row": the upsert's guard has fired.
const CLASH: u16 = 1242;
/// Bad rows that the SQLSTATE does not mark as such: sizes, character sets, missing values, views, partitions,
/// checks, shapes, and the expressions of generated columns and indexes.
const BAD_ROW: &[u16] = &[
    1118, 1265, 1267, 1270, 1271, 1300, 1364, 1366, 1369, 1411, 1526, 3643, 3751, 3819, 3854, 3988,
];
/// No access, an account that is locked or has expired, and TLS that is demanded.
const REFUSED: &[u16] = &[1044, 1130, 1820, 1862, 3118, 3159, 4151];
/// Disk, memory, limits on connections, locks, a read-only replica, timeouts and kills.
const TRANSIENT: &[u16] = &[
    1021, 1030, 1037, 1038, 1040, 1041, 1114, 1129, 1135, 1180, 1203, 1205, 1206, 1226, 1290, 1317,
    1412, 1461, 1615, 1792, 1836, 1927, 1969, 3024, 4031,
];

impl From<Error> for SqlError {
    fn from(error: Error) -> Self {
        match error {
            Error::MySqlError(error) if error.code == CLASH => Self::new(
                ErrorClass::BadRow,
                "a row with another key has its value in a unique index",
            ),
            Error::MySqlError(error) => Self::new(classify(&error), error.message),
            Error::IoError(error) => broken(&error),
            Error::CodecError(error) => broken(&error),
            Error::TlsError(error) if error.to_string().contains("certificate") => {
                Self::new(ErrorClass::Auth, error)
            }
            Error::TlsError(error) => Self::new(ErrorClass::Transient, error),
            Error::DriverError(DriverError::TlsNotSupported) => {
                Self::new(ErrorClass::Auth, "the server does not support TLS")
            }
            Error::DriverError(
                error @ (DriverError::UnknownAuthPlugin(_)
                | DriverError::OldMysqlPasswordDisabled
                | DriverError::CleartextPluginDisabled),
            ) => Self::new(ErrorClass::Auth, error),
            Error::DriverError(error) => Self::new(ErrorClass::Transient, error),
            other => Self::new(ErrorClass::Fatal, other),
        }
    }
}

/// A broken connection. The system describes a socket's timeout as "try again", which would mislead, so that is
/// reworded.
fn broken(error: &dyn ToString) -> SqlError {
    let timed_out = io::Error::from_raw_os_error(libc::EAGAIN).to_string();
    let message = error.to_string().replace(&timed_out, "no answer within the sink's `timeout`");
    SqlError::new(ErrorClass::Transient, message)
}

fn classify(MySqlError { state, code, .. }: &MySqlError) -> ErrorClass {
    match state.get(..2).unwrap_or_default() {
        _ if BAD_ROW.contains(code) => ErrorClass::BadRow,
        _ if REFUSED.contains(code) => ErrorClass::Auth,
        _ if TRANSIENT.contains(code) => ErrorClass::Transient,
        // Bad data, constraints, and a trigger's SIGNAL.
        "22" | "23" | "45" => ErrorClass::BadRow,
        "28" => ErrorClass::Auth,
        // The connection, and a deadlock.
        "08" | "40" => ErrorClass::Transient,
        _ => ErrorClass::Fatal,
    }
}
