//! `polybolt conformance`: plays the host against an adapter, by the cases in `protocol/cases/`.
//!
//! The kit has its own simple implementation of the protocol, separate from [`wire`](crate::wire), because it must be
//! strict exactly where the host is lenient. The program under test is called the subject.

mod case;
mod classic;
mod connection;
mod conversation;
mod data;
mod error;
mod expect;
mod framed;
mod handshake;
mod output;
mod process;
mod state;
mod subject;
mod suite;
mod turns;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use self::error::KitError;
use self::process::SubjectCommand;

/// The command line of `polybolt conformance`.
#[derive(Debug, clap::Args)]
pub struct ConformanceArgs {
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
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = parse_timeout)]
    timeout: Duration,
    /// The subject that protocol/conformance.md describes, with its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    let time = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let allowed = Duration::from_millis(100)..=Duration::from_secs(3600);
    if allowed.contains(&time) { Ok(time) } else { Err("it must be from 100ms to 1h".into()) }
}

/// Runs the cases and prints the results. The status is 1 if a case failed, and 2 for bad usage.
pub fn run(options: ConformanceArgs) -> ExitCode {
    match run_suite(&options) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            match error {
                KitError::NoMatch(..) | KitError::Start(..) => ExitCode::from(2),
                _ => ExitCode::FAILURE,
            }
        }
    }
}

/// Returns whether the subject conforms.
fn run_suite(options: &ConformanceArgs) -> Result<bool, KitError> {
    let cases = case::load()?;
    let runs = suite::select(&cases, options.classic, options.only.as_deref())?;

    // Subjects run in their own process groups, so the kit must outlive a signal in order to kill them.
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&interrupted)).map_err(KitError::Signals)?;
    }
    let program =
        SubjectCommand { command: &options.command, timeout: options.timeout, interrupted };
    let results = suite::run(&program, &runs, options.classic)?;

    let text = if options.json { output::json(&results) } else { output::text(&results) };
    if let Err(error) = io::stdout().write_all(text.as_bytes())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        return Err(KitError::Write("the results".into(), error));
    }
    if let Some(path) = &options.junit {
        output::junit(&results, path)
            .map_err(|error| KitError::Write(path.display().to_string(), error))?;
    }
    Ok(results.conforms())
}
