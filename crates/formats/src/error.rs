use polybolt_connector::ThreadError;

use crate::registry::RegistryError;

/// Why records can be neither decoded nor encoded. The fault of a single record is not one of these.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum FormatError {
    #[error(transparent)]
    Registry(#[from] RegistryError),
    #[error(
        "the feed of {0:?} needs the format's `schema`: LinkedIn's registry does not say which id is the latest"
    )]
    FeedWithoutSchema(String),
    #[error("it is not a dead letter")]
    NotALetter,
    #[error(transparent)]
    Thread(#[from] ThreadError),
}

pub(crate) type Result<T, E = FormatError> = std::result::Result<T, E>;
