//! The command line.

mod arguments;
mod commands;
mod help;
mod steering;

use std::process::ExitCode;

use clap::FromArgMatches;
use polybolt_config::Topology;
use polybolt_connector::RunOptions;

use self::arguments::{Arguments, Command, Oversight};
use crate::observe::Log;

/// Does what the process's arguments say.
pub fn main() -> ExitCode {
    // Started by librdkafka instead, OpenSSL would free itself at exit, under threads that still use it.
    openssl::init();
    let arguments = Arguments::from_arg_matches(&help::command_line().get_matches());
    let Arguments { command, log_level, log_format } =
        arguments.unwrap_or_else(|error| error.exit());
    let log = Log::start(log_level, log_format);
    let result = match command {
        Command::Run { file, local, feed, until_end, summary, oversight } => commands::run(
            &log,
            &file,
            RunOptions { until_end, local, feeds: feed, redrive: false },
            summary.as_deref(),
            oversight,
        ),
        Command::Redrive { file, summary } => {
            let options =
                RunOptions { until_end: true, local: false, feeds: Vec::new(), redrive: true };
            commands::run(&log, &file, options, summary.as_deref(), Oversight::default())
        }
        Command::Steering(command) => steering::run(command).map_err(Into::into),
        Command::Check { file, start, graph, plan } => {
            let show: fn(&Topology) -> String =
                if graph { polybolt_config::mermaid } else { Topology::listing };
            commands::check(&file, start, (graph || plan).then_some(show))
        }
        Command::Seek { file, spout, to, abandon_batches } => {
            commands::seek(&file, &spout, &to, abandon_batches)
        }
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
    let status = result.map_or_else(
        |error| {
            tracing::error!("{error}");
            ExitCode::from(if error.is_usage() { 2 } else { 1 })
        },
        |()| ExitCode::SUCCESS,
    );
    log.flush();
    status
}
