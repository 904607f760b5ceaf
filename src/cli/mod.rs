//! The command line.

mod arguments;
mod commands;
mod control;
mod help;
mod state;
mod summary_file;

use std::process::ExitCode;

use clap::FromArgMatches;
use polybolt_config::Topology;
use polybolt_connector::RunOptions;

use self::arguments::{Arguments, Command, MonitoringArgs};
use crate::observe::{Logger, PageToken};

/// Does what the process's arguments say.
pub fn main(page_token: Option<PageToken>) -> ExitCode {
    // If librdkafka initialised OpenSSL first, OpenSSL would free itself at exit while threads still use it.
    openssl::init();
    let arguments = Arguments::from_arg_matches(&help::command_line().get_matches());
    let Arguments { command, log_level, log_format } =
        arguments.unwrap_or_else(|error| error.exit());
    let log = Logger::start(log_level, log_format);
    let result = match command {
        Command::Run { file, local, feed, until_end, flush, summary, monitoring } => commands::run(
            &log,
            &file,
            RunOptions { until_end, flush, local, feeds: feed, redrive: false },
            summary.as_deref(),
            monitoring,
            page_token,
        ),
        Command::Redrive { file, summary } => {
            let options = RunOptions { until_end: true, redrive: true, ..RunOptions::default() };
            commands::run(&log, &file, options, summary.as_deref(), MonitoringArgs::default(), None)
        }
        Command::Control(command) => control::run(command).map_err(Into::into),
        Command::Check { file, start, graph, plan } => {
            let show: fn(&Topology) -> String =
                if graph { polybolt_config::mermaid } else { Topology::listing };
            commands::check(&file, start, (graph || plan).then_some(show))
        }
        Command::Seek { file, spout, to, abandon_batches } => {
            commands::seek(&file, &spout, &to, abandon_batches)
        }
        Command::State(command) => state::run(command).map_err(Into::into),
        Command::Conformance(options) => return polybolt_protocol::conformance::run(options),
        Command::Import(options) => return polybolt_config::import::run(options),
        Command::New(options) => commands::new(&options),
        Command::Schema => {
            commands::print(format!("{:#}", polybolt_config::json_schema()));
            Ok(())
        }
        Command::Completions { shell } => {
            commands::print(help::completions(shell));
            Ok(())
        }
        Command::Guard => {
            polybolt_subprocess::run_guard();
            Ok(())
        }
    };
    let status = match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::from(if error.is_usage() { 2 } else { 1 })
        }
    };
    log.flush();
    status
}
