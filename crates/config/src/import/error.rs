//! Why an import fails.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

#[derive(Debug, thiserror::Error)]
pub(super) enum ImportError {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    /// Diagnostics, rendered with their places.
    #[error("{0}")]
    Invalid(String),
    #[error("{} is not a properties file: {source}", path.display())]
    Properties { path: PathBuf, source: java_properties::PropertiesError },
    #[error("{} is not valid: {source}", path.display())]
    Json { path: PathBuf, source: serde_json::Error },
    #[error("{flag} does not apply to {kind}")]
    WrongFlag { flag: &'static str, kind: &'static str },
    #[error("{} is in no streamparse project: there is no config.json; for Flux, name the YAML file", .0.display())]
    NoProject(PathBuf),
    #[error("{} holds no topology", .0.display())]
    NoTopology(PathBuf),
    #[error("choose the {what} with {flag}; the project has: {}", choices.join(", "))]
    Choose { what: &'static str, flag: &'static str, choices: Vec<String> },
    #[error("cannot start {}: {source}; name a Python with --python", python.display())]
    NoPython { python: PathBuf, source: io::Error },
    #[error("loading {} failed ({status}); --python must name a Python that has streamparse and the project's packages", path.display())]
    Loading { path: PathBuf, status: ExitStatus },
}

impl ImportError {
    pub fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Read { path: path.to_owned(), source }
    }
}
