use std::io;
use std::time::Duration;

use polybolt_core::ExitCause;

/// Why a command gave no token.
#[derive(Debug, thiserror::Error)]
#[error("the token command `{program}` {fault}{}{stderr}", if stderr.is_empty() { "" } else { ": " })]
pub struct TokenError {
    pub(crate) program: String,
    #[source]
    pub(crate) fault: TokenFault,
    /// The end of its standard error.
    pub(crate) stderr: String,
}

#[derive(Debug, thiserror::Error)]
pub enum TokenFault {
    #[error("cannot be run: {0}")]
    NotRun(#[source] io::Error),
    #[error("{0}")]
    Failed(ExitCause),
    #[error("did not finish in {0:?} (oauth.timeout)")]
    TimedOut(Duration),
    #[error("printed more than {} KiB", .0 >> 10)]
    TooLong(usize),
    #[error(transparent)]
    Output(BadOutput),
}

/// What is wrong with a command's output. It never quotes the output.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum BadOutput {
    #[error(r#"printed no JSON object like {{"token": "…", "expires_at": EPOCH_MILLISECONDS}}"#)]
    NotAnObject,
    #[error("printed no `token`")]
    NoToken,
    #[error("printed a token that is empty, or is not all visible ASCII")]
    Malformed,
    #[error("printed no expiry: add `expires_at` (epoch milliseconds) or `expires_in` (seconds)")]
    NoExpiry,
    #[error("printed an `{0}` that is not {1}")]
    BadExpiry(&'static str, &'static str),
    #[error("printed a token that has expired already, reading its `{0}` as {1}")]
    Expired(&'static str, &'static str),
    #[error("printed `extensions` that are not a map from letters to visible ASCII")]
    BadExtensions,
}
