use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use polybolt_connector::ThreadError;

/// What went wrong with the local copy.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum CopyError {
    #[error("there is no home folder for the local copy of the state: set `state_dir`")]
    NoHome,
    #[error(
        "cannot keep the local copy of the state in {}: {source}. `state_dir` chooses another folder",
        folder.display()
    )]
    Disk { folder: PathBuf, source: io::Error },
    #[error("the local copy of the state in {} was deleted", folder.display())]
    Deleted { folder: PathBuf, source: io::Error },
    #[error("the local copy of the state in {} is damaged, and will not be used again: {source}", folder.display())]
    Damaged { folder: PathBuf, source: lsm_tree::Error },
    #[error(transparent)]
    Thread(#[from] ThreadError),
}

impl CopyError {
    pub(crate) fn of(folder: &Path, error: impl Into<lsm_tree::Error>) -> Self {
        let folder = folder.to_owned();
        match error.into() {
            lsm_tree::Error::Io(source) if source.kind() == ErrorKind::NotFound => {
                Self::Deleted { folder, source }
            }
            // The others are what a decoder makes of bad bytes.
            lsm_tree::Error::Io(source) if source.raw_os_error().is_some() => {
                Self::Disk { folder, source }
            }
            source => Self::Damaged { folder, source },
        }
    }

    /// Whether only this copy is lost, so that a new one may work.
    pub fn is_loss(&self) -> bool {
        matches!(self, Self::Deleted { .. } | Self::Damaged { .. })
    }
}

pub(crate) type Result<T, E = CopyError> = std::result::Result<T, E>;
