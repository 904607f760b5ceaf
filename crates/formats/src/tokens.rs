//! Tokens that a command prints, for brokers and registries.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use polybolt_core::Secret;

/// A command that prints a token and its expiry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TokenCommand {
    /// The program and its arguments; never empty.
    pub command: Vec<String>,
    /// Its working folder.
    pub cwd: PathBuf,
    /// How long one run may take.
    pub timeout: Duration,
}

/// What a registry is shown in place of a password.
pub struct BearerToken {
    /// The token itself.
    pub value: Secret,
    /// The `extensions` that were printed with it: names and values.
    pub extensions: Vec<(String, String)>,
}

/// Gives a token that is valid now. It may block.
pub type TokenSource =
    Arc<dyn Fn() -> Result<BearerToken, Box<dyn Error + Send + Sync>> + Send + Sync>;
