use std::fmt::Display;
use std::io::{self, ErrorKind};

use polybolt_connector::ThreadError;
use polybolt_formats::FormatError;
use polybolt_formats::letters::BadLetter;

/// What went wrong with a file.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum FileError {
    #[error("cannot {action} {path}: {source}")]
    Io { action: &'static str, path: String, source: io::Error },
    #[error("{path} line {line} is longer than the limit of {limit} bytes (max_frame_bytes)")]
    LongLine { path: String, line: i64, limit: usize },
    #[error(transparent)]
    BadLetter(#[from] BadLetter),
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(transparent)]
    Thread(#[from] ThreadError),
}

impl FileError {
    /// Whether waiting may cure it.
    pub(crate) fn is_outage(&self) -> bool {
        let Self::Io { source, .. } = self else { return false };
        matches!(
            source.kind(),
            ErrorKind::StorageFull
                | ErrorKind::QuotaExceeded
                | ErrorKind::FileTooLarge
                | ErrorKind::WouldBlock
        )
    }
}

/// Makes an error of a file operation, for `map_err`.
pub(crate) fn failed_to(
    action: &'static str,
    path: impl Display,
) -> impl FnOnce(io::Error) -> FileError {
    move |source| FileError::Io { action, path: path.to_string(), source }
}

pub(crate) type Result<T, E = FileError> = std::result::Result<T, E>;
