use polybolt_files::FileError;
use polybolt_formats::registry::RegistryError;
use polybolt_kafka::KafkaError;
use polybolt_sql::SqlSinkError;

/// Why a source or a sink cannot start.
#[derive(Debug, thiserror::Error)]
pub enum ConnectorError {
    /// An error, with the name of the component that has it.
    #[error("{component}: {error}")]
    In { component: String, error: Box<ConnectorError> },

    #[error("--feed needs --local")]
    FeedWithoutLocal,
    #[error(
        "--until-end cannot go with `cluster`: no host knows when the others have finished writing to a later stage"
    )]
    EndWithCluster,
    #[error("there is nothing to redrive: no spout has dead_letters")]
    NoDeadLetters,
    #[error("dead letters that go to standard output cannot be redriven")]
    LettersOnStdout,

    #[error(transparent)]
    Kafka(#[from] KafkaError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Sql(#[from] SqlSinkError),
    #[error(transparent)]
    Registry(#[from] RegistryError),
}

impl ConnectorError {
    /// Whether the command line or the topology is at fault (exit 2), and not the world (exit 1).
    pub fn is_usage(&self) -> bool {
        match self {
            Self::In { error, .. } => error.is_usage(),
            Self::Kafka(error) => error.is_usage(),
            Self::FeedWithoutLocal
            | Self::EndWithCluster
            | Self::NoDeadLetters
            | Self::LettersOnStdout => true,
            Self::File(_) | Self::Sql(_) | Self::Registry(_) => false,
        }
    }

    pub(super) fn within(self, component: &str) -> Self {
        Self::In { component: component.to_owned(), error: Box::new(self) }
    }
}
