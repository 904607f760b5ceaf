//! The commands that work on a topology file.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use polybolt_config::{Start, Topology};
use polybolt_connector::RunOptions;
use polybolt_core::printable;

use super::arguments::MonitoringArgs;
use super::state::StateCommandError;
use super::summary_file;
use crate::observe::{self, Logger, PageToken, WebServer};
use crate::runtime::{self, ConnectorError, ControlError, LoadError, Monitoring, RunError};
use crate::scaffold::{self, ScaffoldError};

#[derive(Debug, thiserror::Error)]
pub(super) enum CommandError {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Connector(#[from] ConnectorError),
    #[error(transparent)]
    Control(#[from] ControlError),
    #[error(transparent)]
    Scaffold(#[from] ScaffoldError),
    #[error(transparent)]
    State(#[from] StateCommandError),
    #[error("cannot listen at {0}: {1}")]
    Listen(String, #[source] io::Error),
    #[error("cannot make the summary {}: {}", .0.display(), .1)]
    SummaryPath(PathBuf, #[source] io::Error),
    #[error("cannot write the summary {}: {}", .0.display(), .1)]
    Summary(PathBuf, #[source] io::Error),
    #[error("the topology has no Kafka spout named `{name}`; it has: {known}")]
    NoSuchSpout { name: String, known: String },
    #[error("{0}")]
    Failed(String),
}

impl CommandError {
    /// Whether the command line or the topology is at fault (exit 2). Any other error is a failure at run time (exit 1).
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Load(_) | Self::SummaryPath(..) | Self::NoSuchSpout { .. } => true,
            Self::Connector(error) | Self::Run(RunError::Connector(error)) => error.is_usage(),
            Self::Control(error) => matches!(error, ControlError::BadRequest(_)),
            Self::State(error) => error.is_usage(),
            Self::Scaffold(error) => matches!(error, ScaffoldError::AlreadyExists(_)),
            Self::Listen(..) | Self::Run(_) | Self::Summary(..) | Self::Failed(_) => false,
        }
    }
}

pub(super) fn new(options: &scaffold::NewOptions) -> Result<(), CommandError> {
    let steps = scaffold::create(options)?;
    print("The project is ready. To test its bolt and run its topology:\n");
    for step in steps {
        print(format!("  {}", printable(&step)));
    }
    Ok(())
}

pub(super) fn run(
    log: &Logger,
    file: &Path,
    options: RunOptions,
    summary: Option<&Path>,
    MonitoringArgs { listen, allow_host, watch, debug }: MonitoringArgs,
    page_token: Option<PageToken>,
) -> Result<(), CommandError> {
    let topology = runtime::load(file, debug.as_deref())?;
    // With `--local` one process runs everything, so the topology needs no repartition topics.
    let topology = Arc::new(if options.local { topology } else { topology.in_stages() });
    if let Some(path) = summary {
        // Report a bad path now, not after hours of work.
        summary_file::write(path, "")
            .map_err(|error| CommandError::SummaryPath(path.to_owned(), error))?;
    }
    let bind = |address: String| {
        WebServer::bind(&address, &allow_host, page_token)
            .map_err(|error| CommandError::Listen(address, error))
    };
    let progress = (log.is_interactive() && debug.is_none()).then(|| log.clone());
    let monitoring = Monitoring { web_server: listen.map(bind).transpose()?, watch, progress };
    let outcome = runtime::run(&topology, Some((options, monitoring)));
    log.show_progress(None);
    let outcome = outcome?;
    for line in observe::closing_lines(&topology.plan, &outcome.totals) {
        tracing::info!("{line}");
    }
    let written = match summary {
        Some(path) => {
            let json = observe::summary(&topology.plan, &outcome.totals, outcome.elapsed);
            summary_file::write(path, &format!("{json:#}\n"))
                .map_err(|error| CommandError::Summary(path.to_owned(), error))
        }
        None => Ok(()),
    };
    match outcome.failure {
        Some(why) => Err(CommandError::Failed(why)),
        None => written,
    }
}

/// Validates a topology. If it is valid, prints what `show` makes of it, or else "ok".
pub(super) fn check(
    file: &Path,
    start: bool,
    show: Option<fn(&Topology) -> String>,
) -> Result<(), CommandError> {
    let written = runtime::load(file, None)?;
    let topology = Arc::new(written.clone().in_stages());
    if log_errors(polybolt_kafka::check_settings(&topology)) > 0 {
        return Err(LoadError::Invalid(file.to_owned()).into());
    }
    if start {
        let failed = log_errors(runtime::probe(&topology))
            + log_errors(runtime::run(&topology, None)?.failure);
        if failed > 0 {
            return Err(CommandError::Failed(format!(
                "{} is valid, but would not start",
                file.display()
            )));
        }
    }
    print(show.map_or_else(|| format!("{}: ok", file.display()), |show| show(&written)));
    Ok(())
}

pub(super) fn seek(
    file: &Path,
    spout: &str,
    to: &Start,
    abandon: bool,
) -> Result<(), CommandError> {
    let topology = runtime::load(file, None)?.in_stages();
    let Some(found) = topology.subscriptions().find(|&(id, _)| topology.name_of(id) == spout)
    else {
        let names: Vec<_> = topology.subscriptions().map(|(id, _)| topology.name_of(id)).collect();
        let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        return Err(CommandError::NoSuchSpout { name: spout.to_owned(), known });
    };
    let lines =
        polybolt_kafka::seek(&topology, found, to, abandon).map_err(ConnectorError::from)?;
    for line in lines {
        print(line);
    }
    Ok(())
}

/// Logs each problem, and returns how many there were.
fn log_errors(problems: impl IntoIterator<Item = impl std::fmt::Display>) -> usize {
    let mut count = 0;
    for problem in problems {
        tracing::error!("{problem}");
        count += 1;
    }
    count
}

/// Prints a line. A closed standard output is ignored, since the command has done its work.
pub(super) fn print(line: impl std::fmt::Display) {
    writeln!(io::stdout(), "{line}").ok();
}
