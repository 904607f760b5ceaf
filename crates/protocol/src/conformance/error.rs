//! Errors of the kit, and failures of cases.

use std::ffi::OsString;
use std::io;

/// An error of the kit itself, as opposed to a failed case.
#[derive(Debug, thiserror::Error)]
pub enum KitError {
    #[error("no case's name contains {0:?}; the names are:\n  {names}", names = .1.join("\n  "))]
    NoMatch(String, Vec<String>),
    #[error("cannot start {0:?}: {1}")]
    Start(OsString, #[source] io::Error),
    #[error("cannot write {0}: {1}")]
    Write(String, #[source] io::Error),
    #[error("the built-in cases in {0} are faulty: {1}")]
    Cases(String, String),
    #[error("cannot watch for signals: {0}")]
    Signals(#[source] io::Error),
    #[error("interrupted")]
    Interrupted,
}

/// Why one run of a case did not pass.
#[derive(Debug, thiserror::Error)]
pub enum CaseFailure {
    #[error("{0}")]
    Violation(String),
    #[error("{0}")]
    Timeout(String),
    #[error(transparent)]
    Kit(#[from] KitError),
}

impl From<String> for CaseFailure {
    fn from(violation: String) -> Self {
        Self::Violation(violation)
    }
}
