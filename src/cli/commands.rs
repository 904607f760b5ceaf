//! The commands that work on a topology file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use polybolt_config::{Start, Topology};
use polybolt_connector::RunOptions;
use polybolt_core::printable;

use super::arguments::Oversight;
use crate::observe::{self, Log, Site};
use crate::runtime::{self, ConnectorError, ControlError, LoadError, Monitoring, RunError};
use crate::scaffold::{self, ScaffoldError};

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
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
    /// Whether the user must change the command or the topology, rather than something went wrong on the way.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Load(_) | Self::SummaryPath(..) | Self::NoSuchSpout { .. } => true,
            Self::Connector(error) | Self::Run(RunError::Connector(error)) => error.is_usage(),
            Self::Control(error) => matches!(error, ControlError::Misused(_)),
            Self::Scaffold(error) => matches!(error, ScaffoldError::Taken(_)),
            Self::Listen(..) | Self::Run(_) | Self::Summary(..) | Self::Failed(_) => false,
        }
    }
}

pub fn new(options: &scaffold::Options) -> Result<(), CommandError> {
    let steps = scaffold::create(options)?;
    print("The project is ready. To test its bolt and run its topology:\n");
    steps.iter().for_each(|step| print(format!("  {}", printable(step))));
    Ok(())
}

pub fn run(
    log: &Log,
    file: &Path,
    options: RunOptions,
    summary: Option<&Path>,
    Oversight { listen, allow_host, watch, debug }: Oversight,
) -> Result<(), CommandError> {
    let topology = runtime::load(file, debug.as_deref())?;
    // One process holds the local broker and all that use it, so nothing need hop.
    let topology = Arc::new(if options.local { topology } else { topology.in_stages() });
    if let Some(path) = summary {
        // A bad path should be heard of now, not after hours of work.
        File::create(path).map_err(|error| CommandError::SummaryPath(path.to_owned(), error))?;
    }
    let bind = |address: String| {
        Site::bind(&address, &allow_host).map_err(|error| CommandError::Listen(address, error))
    };
    let progress = (log.is_watched() && debug.is_none()).then(|| log.clone());
    let monitoring = Monitoring { site: listen.map(bind).transpose()?, watch, progress };
    let outcome = runtime::run(&topology, Some((options, monitoring)));
    log.show(None);
    let outcome = outcome?;
    observe::closing_lines(&topology.plan, &outcome.totals)
        .for_each(|line| tracing::info!("{line}"));
    let written = summary.map_or(Ok(()), |path| {
        let json = observe::summary(&topology.plan, &outcome.totals, outcome.elapsed);
        fs::write(path, format!("{json:#}\n"))
            .map_err(|error| CommandError::Summary(path.to_owned(), error))
    });
    outcome.failure.map_or(written, |why| Err(CommandError::Failed(why)))
}

/// `show` gives what is printed in place of "ok".
pub fn check(
    file: &Path,
    start: bool,
    show: Option<fn(&Topology) -> String>,
) -> Result<(), CommandError> {
    let written = runtime::load(file, None)?;
    let topology = Arc::new(written.clone().in_stages());
    if report(polybolt_kafka::check_settings(&topology)) > 0 {
        return Err(LoadError::Invalid(file.to_owned()).into());
    }
    if start {
        let failed =
            report(runtime::probe(&topology)) + report(runtime::run(&topology, None)?.failure);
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

pub fn seek(file: &Path, spout: &str, to: &Start, abandon: bool) -> Result<(), CommandError> {
    let topology = runtime::load(file, None)?.in_stages();
    let Some(found) = topology.subscriptions().find(|&(id, _)| topology.name_of(id) == spout)
    else {
        let names: Vec<_> = topology.subscriptions().map(|(id, _)| topology.name_of(id)).collect();
        let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        return Err(CommandError::NoSuchSpout { name: spout.to_owned(), known });
    };
    polybolt_kafka::seek(&topology, found, to, abandon)
        .map_err(ConnectorError::from)?
        .iter()
        .for_each(print);
    Ok(())
}

fn report(problems: impl IntoIterator<Item = impl std::fmt::Display>) -> usize {
    problems.into_iter().inspect(|problem| tracing::error!("{problem}")).count()
}

/// The work is done whether or not anyone still reads the output.
pub fn print(line: impl std::fmt::Display) {
    writeln!(io::stdout(), "{line}").ok();
}
