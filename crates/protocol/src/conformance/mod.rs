//! `polybolt conformance`: plays the host against an adapter, by the cases in `protocol/cases/`.
//!
//! The kit has its own plain implementation of the protocol, apart from [`wire`](crate::wire), because it must be
//! strict exactly where the host is lenient.

mod case;
mod classic;
mod conversation;
mod data;
mod expect;
mod framed;
mod greeting;
mod ledger;
mod link;
mod output;
mod process;
mod suite;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use self::process::Program;

/// The command line of `polybolt conformance`.
#[derive(Debug, clap::Args)]
pub struct Options {
    /// Test Storm's dialect alone, with no offer in the handshake
    #[arg(long)]
    classic: bool,
    /// Run only the cases whose names contain this text
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// How long the subject may be silent while an answer is due
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = patience)]
    timeout: Duration,
    /// The subject that protocol/conformance.md describes, with its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn patience(text: &str) -> Result<Duration, String> {
    let time = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let allowed = Duration::from_millis(100)..=Duration::from_secs(3600);
    allowed.contains(&time).then_some(time).ok_or_else(|| "it must be from 100ms to 1h".into())
}

/// Why the kit could not do its work, as opposed to a case failing.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("no case's name contains {0:?}; the names are:\n  {names}", names = .1.join("\n  "))]
    NoMatch(String, Vec<String>),
    #[error("cannot start {0:?}: {1}")]
    Start(OsString, #[source] io::Error),
    #[error("cannot write {0}: {1}")]
    Write(String, #[source] io::Error),
    #[error("the built-in cases in {0} are faulty: {1}")]
    Cases(String, String),
    #[error("cannot watch for signals: {0}")]
    Signals(#[source] io::Error),
    #[error("interrupted")]
    Interrupted,
}

/// Why one run of a case did not pass.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    Breach(String),
    #[error("{0}")]
    Hang(String),
    #[error(transparent)]
    Kit(#[from] Error),
}

impl From<String> for Failure {
    fn from(breach: String) -> Self {
        Self::Breach(breach)
    }
}

/// Runs the cases and prints the results. The status is 1 if a case failed, and 2 for bad usage.
pub fn run(options: Options) -> ExitCode {
    match test(&options) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(if matches!(error, Error::NoMatch(..) | Error::Start(..)) {
                2
            } else {
                1
            })
        }
    }
}

fn test(options: &Options) -> Result<bool, Error> {
    let cases = case::load()?;
    let runs = suite::select(&cases, options.classic, options.only.as_deref())?;

    // Subjects have their own process groups, so a signal does not reach them unless the kit lives to pass it on.
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&interrupted)).map_err(Error::Signals)?;
    }
    let program = Program { command: &options.command, patience: options.timeout, interrupted };
    let results = suite::run(&program, &runs, options.classic)?;

    let text = if options.json { output::json(&results) } else { output::text(&results) };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            return Err(Error::Write("the results".into(), error));
        }
        _ => {}
    }
    if let Some(path) = &options.junit {
        output::junit(&results, path)
            .map_err(|error| Error::Write(path.display().to_string(), error))?;
    }
    Ok(results.conforms())
}
