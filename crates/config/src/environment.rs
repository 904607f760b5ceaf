//! The checker's only access to the machine that it runs on.

use std::path::Path;

/// The variables and files that a topology may refer to, in `${…}` and in keys that name a file.
pub trait Environment {
    /// An environment variable.
    fn variable(&self, name: &str) -> Option<String>;

    /// A file's text, as [`read_text`](crate::read_text) decodes it. Reading may stop after one byte more than [`MAX_FILE_BYTES`](crate::MAX_FILE_BYTES).
    fn file(&self, path: &Path) -> std::io::Result<String>;
}
