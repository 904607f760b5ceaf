//! The checker's only access to the machine that it runs on.

use std::path::Path;

use polybolt_core::plan::TimeZone;

use crate::{TokenCommand, TokenSource};

/// The variables and files that a topology may refer to, in `${…}` and in keys that name a file.
pub trait Environment {
    /// An environment variable.
    fn variable(&self, name: &str) -> Option<String>;

    /// A file's text, as [`read_text`](crate::read_text) decodes it. Reading may stop after one byte more than [`MAX_FILE_BYTES`](crate::MAX_FILE_BYTES).
    fn file(&self, path: &Path) -> std::io::Result<String>;

    /// A time zone, by its IANA name.
    fn time_zone(&self, name: &str) -> Option<TimeZone> {
        TimeZone::get(name).ok()
    }

    /// What runs a registry's token command, on a machine where the topology may run. It must not run it yet.
    fn tokens(&self, _command: TokenCommand) -> Option<TokenSource> {
        None
    }
}
