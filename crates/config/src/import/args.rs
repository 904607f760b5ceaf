//! The command line of `polybolt import`.

use std::path::PathBuf;

/// What to import.
#[derive(Debug, Default, clap::Args)]
pub struct ImportArgs {
    /// A Flux file, a streamparse project's folder, or one of its topology files
    pub(super) path: PathBuf,
    /// Flux: the properties file that fills `${key}`
    #[arg(long, value_name = "FILE")]
    pub(super) filter: Option<PathBuf>,
    /// Flux: fill `${ENV-NAME}` now, instead of at each run
    #[arg(long)]
    pub(super) env_filter: bool,
    /// streamparse: the environment in config.json, if there are several
    #[arg(long, short, value_name = "NAME")]
    pub(super) env: Option<String>,
    /// streamparse: the topology, if there are several
    #[arg(long, short, value_name = "NAME")]
    pub(super) name: Option<String>,
    /// streamparse: the Python that has the project's packages [default: python3]
    #[arg(long, value_name = "PROGRAM")]
    pub(super) python: Option<PathBuf>,
}
