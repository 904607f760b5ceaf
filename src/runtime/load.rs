//! From a topology file to a plan.

use std::fs::File;
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};

use crate::topology::{self, MAX_FILE_BYTES, Outside, Plan, Severity};

/// Why there is no plan.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The file cannot be read.
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, #[source] io::Error),
    /// It has errors, which have been printed.
    #[error("{} is not a valid topology", .0.display())]
    Invalid(PathBuf),
}

/// Reads and checks a topology, and logs its errors and warnings.
pub fn load(file: &Path) -> Result<Plan, LoadError> {
    let unreadable = |error| LoadError::Unreadable(file.to_owned(), error);
    let text = Machine.file(file).map_err(unreadable)?;
    let mut folder = path::absolute(file).map_err(unreadable)?;
    folder.pop();
    let parsed = topology::parse(&text, &folder, &Machine);
    for diagnostic in &parsed.diagnostics {
        let shown = diagnostic.render(&file.to_string_lossy(), &text);
        match diagnostic.severity {
            Severity::Error => tracing::error!(bare = true, "{shown}"),
            Severity::Warning => tracing::warn!(bare = true, "{shown}"),
        }
    }
    parsed.plan.ok_or_else(|| LoadError::Invalid(file.to_owned()))
}

struct Machine;

impl Outside for Machine {
    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn file(&self, path: &Path) -> io::Result<String> {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > MAX_FILE_BYTES {
            return Err(io::Error::other(format!(
                "it is longer than the limit of {MAX_FILE_BYTES} bytes"
            )));
        }
        String::from_utf8(bytes)
            .map_err(|error| io::Error::other(format!("it is not UTF-8 text: {error}")))
    }
}
