//! The commands and their flags. The doc comments here are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use polybolt_config::Start;
use polybolt_subprocess::GUARD_COMMAND;
use tracing::level_filters::LevelFilter;

use super::control::ControlSubcommand;
use super::state::StateSubcommand;
use crate::observe::LogFormat;

/// Runs Storm-style topologies over Kafka, with bolts in any language.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 finished or stopped by a signal, 1 failed while running, 2 bad usage or topology."
)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// The least that is logged: error, warn, info, debug or trace
    #[arg(long, global = true, default_value = "info", value_name = "LEVEL")]
    pub log_level: LevelFilter,
    /// How the log is written
    #[arg(long, global = true, default_value = "text", value_name = "FORMAT")]
    pub log_format: LogFormat,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Start a project: a bolt, its test, a topology and sample data
    New(crate::scaffold::NewOptions),
    /// Run a topology, until its spouts end or a signal comes
    Run {
        /// The topology: YAML, or a Python, Ruby or C# program
        file: PathBuf,
        /// Send all Kafka connections to a broker inside this process
        #[arg(long)]
        local: bool,
        /// Stream a file's lines into a topic of the local broker; the run ends when all feeds are done
        #[arg(long, value_name = "TOPIC=FILE", requires = "local", value_parser = parse_feed)]
        feed: Vec<(String, PathBuf)>,
        /// End Kafka spouts at the last stable offsets seen at start, and commit those
        #[arg(long)]
        until_end: bool,
        /// Take that end for the last: close every window, fire the timers, and finish the journal for good
        #[arg(long, requires = "until_end")]
        flush: bool,
        /// Write the totals as JSON on exit
        #[arg(long, value_name = "FILE")]
        summary: Option<PathBuf>,
        #[command(flatten)]
        monitoring: MonitoringArgs,
    },
    /// Report every error in a topology
    Check {
        /// The topology: YAML, or a Python, Ruby or C# program
        file: PathBuf,
        /// Also start each component and try every connection
        #[arg(long)]
        start: bool,
        /// Print the topology as a Mermaid flowchart
        #[arg(long)]
        graph: bool,
        /// Print every setting in force, to read or compare; the layout may change
        #[arg(long, conflicts_with = "graph")]
        plan: bool,
    },
    #[command(flatten)]
    Control(ControlSubcommand),
    /// Send dead letters through the topology again
    Redrive {
        /// The topology: YAML, or a Python, Ruby or C# program
        file: PathBuf,
        /// Write the totals as JSON on exit
        #[arg(long, value_name = "FILE")]
        summary: Option<PathBuf>,
    },
    /// Move the offsets of a stopped topology's Kafka spout
    Seek {
        /// The topology: YAML, or a Python, Ruby or C# program
        file: PathBuf,
        /// The spout's name
        spout: String,
        /// earliest, latest, or a time such as 2026-01-31T08:00:00Z
        #[arg(long, value_name = "PLACE", value_parser = parse_start)]
        to: Start,
        /// Under exactly_once, give up the spout's records in unfinished batches
        #[arg(long)]
        abandon_batches: bool,
    },
    /// Read or move the state that the host keeps for a bolt
    #[command(subcommand)]
    State(StateSubcommand),
    /// Test an adapter against the protocol
    Conformance(polybolt_protocol::conformance::ConformanceArgs),
    /// Print a Flux file or a streamparse project as a polybolt topology
    Import(polybolt_config::import::ImportArgs),
    /// Print the JSON Schema of a topology file, for editors
    Schema,
    /// Print the script that completes commands and flags in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    #[command(name = GUARD_COMMAND, hide = true)]
    Guard,
}

#[derive(Args, Default)]
pub(super) struct MonitoringArgs {
    /// Serve the page, /metrics, /healthz and /readyz at HOST:PORT; a port alone is on 127.0.0.1. Beyond loopback, the page needs POLYBOLT_PAGE_TOKEN
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    pub listen: Option<String>,
    /// Also show the page under this host name
    #[arg(long, value_name = "NAME", requires = "listen")]
    pub allow_host: Vec<String>,
    /// Restart a bolt when its files change
    #[arg(long)]
    pub watch: bool,
    /// Let a bolt stop in a debugger: one task, on this terminal, with its timeouts off
    #[arg(long, value_name = "BOLT")]
    pub debug: Option<String>,
}

fn parse_address(text: &str) -> Result<String, &'static str> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("127.0.0.1", text));
    let port: u16 = port.parse().map_err(|_| "write HOST:PORT, such as 127.0.0.1:9090")?;
    if host.is_empty() {
        return Err("name the host: 127.0.0.1 for this machine alone, or 0.0.0.0 for the network");
    }
    Ok(format!("{host}:{port}"))
}

fn parse_feed(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (topic, file) = text
        .split_once('=')
        .filter(|(topic, file)| !topic.is_empty() && !file.is_empty())
        .ok_or("write TOPIC=FILE")?;
    Ok((topic.to_owned(), file.into()))
}

fn parse_start(text: &str) -> Result<Start, String> {
    match text {
        "earliest" => Ok(Start::Earliest),
        "latest" => Ok(Start::Latest),
        time => {
            polybolt_config::parse_time(time).map(Start::Time).map_err(|error| error.to_string())
        }
    }
}
