//! The commands that inspect or control a running topology. The doc comments on flags are the text of `--help`.

use std::io::{self, IsTerminal, Write};
use std::thread;
use std::time::Duration;

use clap::{Args, Subcommand, value_parser};
use polybolt_core::plan::MAX_TASKS;
use polybolt_core::printable_but;

use crate::runtime::{ControlError, Request, RunningHost, running_hosts};

const WATCH_PERIOD: Duration = Duration::from_secs(1);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

#[derive(Subcommand)]
pub(super) enum ControlSubcommand {
    /// Show what a running topology is doing, and what holds it back
    Status {
        #[command(flatten)]
        target: HostSelector,
        /// Show it anew every second, until the topology ends
        #[arg(long)]
        watch: bool,
        /// Print one JSON object a host, each on a line
        #[arg(long)]
        json: bool,
    },
    /// Print samples of what a spout or bolt emits, as JSON lines
    Tap {
        #[command(flatten)]
        target: HostSelector,
        /// The spout or bolt
        component: String,
        /// Its stream, if not the default or the only one
        #[arg(long)]
        stream: Option<String>,
        /// Stop after this many tuples
        #[arg(long, short = 'n', value_parser = value_parser!(u64).range(1..))]
        count: Option<u64>,
        /// The most tuples to print in a second
        #[arg(long, default_value = "10", value_parser = value_parser!(u32).range(1..=1000))]
        rate: u32,
    },
    /// Stop bringing in records; those under way are finished
    Pause {
        #[command(flatten)]
        targets: MultiHostSelector,
        /// One spout, instead of all
        spout: Option<String>,
    },
    /// Go on after a pause
    Resume {
        #[command(flatten)]
        targets: MultiHostSelector,
        /// One spout, instead of all
        spout: Option<String>,
    },
    /// Change the number of a bolt's tasks, until the host ends
    Scale {
        #[command(flatten)]
        targets: MultiHostSelector,
        /// The bolt
        bolt: String,
        /// How many tasks it is to have
        #[arg(value_parser = value_parser!(u32).range(1..=MAX_TASKS as i64))]
        count: u32,
    },
    /// Replace a bolt's processes one by one, keeping an old one until its successor is ready
    Restart {
        #[command(flatten)]
        targets: MultiHostSelector,
        /// The bolt
        bolt: String,
    },
}

#[derive(Args)]
pub(super) struct HostSelector {
    /// The topology's name
    name: String,
    /// One of several hosts on this machine, by its process id
    #[arg(long, value_name = "PID")]
    host: Option<String>,
}

#[derive(Args)]
pub(super) struct MultiHostSelector {
    #[command(flatten)]
    target: HostSelector,
    /// Each of its hosts on this machine, in turn
    #[arg(long, conflicts_with = "host")]
    all: bool,
}

pub(super) fn run(command: ControlSubcommand) -> Result<(), ControlError> {
    let (MultiHostSelector { target, all }, request) = match command {
        ControlSubcommand::Status { target, watch, json } => return status(&target, watch, json),
        ControlSubcommand::Tap { target, component, stream, count, rate } => (
            MultiHostSelector { target, all: false },
            Request::Tap { component, stream, count, per_second: rate },
        ),
        ControlSubcommand::Pause { targets, spout } => (targets, Request::Pause { spout }),
        ControlSubcommand::Resume { targets, spout } => (targets, Request::Resume { spout }),
        ControlSubcommand::Scale { targets, bolt, count } => {
            (targets, Request::Scale { bolt, count })
        }
        ControlSubcommand::Restart { targets, bolt } => (targets, Request::Restart { bolt }),
    };
    let hosts = target.hosts()?;
    if hosts.len() > 1 && !all {
        let or_all =
            if matches!(request, Request::Tap { .. }) { "" } else { ", or all with --all" };
        let name = &target.name;
        let ids = ids(&hosts);
        return Err(ControlError::BadRequest(format!(
            "{name} has several hosts here ({ids}): choose one with --host{or_all}"
        )));
    }
    for host in &hosts {
        host.request(&request, |line| print("", line))?;
    }
    Ok(())
}

fn status(target: &HostSelector, watch: bool, json: bool) -> Result<(), ControlError> {
    let mut hosts = target.hosts()?;
    let clears_screen = watch && !json && io::stdout().is_terminal();
    loop {
        let mut reports = Vec::new();
        let mut outcome = Ok(());
        for host in &hosts {
            outcome = outcome.and(host.request(&Request::Status { json }, |report| {
                reports.push(report.to_owned());
                true
            }));
        }
        let text = reports.join(if json { "\n" } else { "\n\n\n" })
            + if watch && !json { "\n" } else { "" };
        let is_stdout_open =
            reports.is_empty() || print(if clears_screen { CLEAR_SCREEN } else { "" }, &text);
        if !watch || !is_stdout_open {
            return outcome;
        }
        thread::sleep(WATCH_PERIOD);
        let Ok(still_running) = target.hosts() else { return Ok(()) };
        if let Err(error) = outcome {
            tracing::warn!("{error}");
        }
        hosts = still_running;
    }
}

impl HostSelector {
    fn hosts(&self) -> Result<Vec<RunningHost>, ControlError> {
        let all = running_hosts(&self.name)?;
        let Some(id) = &self.host else { return Ok(all) };
        let chosen: Vec<_> = all.iter().filter(|host| host.has_id(id)).cloned().collect();
        if chosen.is_empty() {
            return Err(ControlError::BadRequest(format!(
                "{} has no host {id} here; it has: {}",
                self.name,
                ids(&all)
            )));
        }
        Ok(chosen)
    }
}

fn ids(hosts: &[RunningHost]) -> String {
    Vec::from_iter(hosts.iter().map(|host| host.id.as_str())).join(", ")
}

/// Prints `text` with its control characters escaped, and returns whether standard output is still open.
fn print(before: &str, text: &str) -> bool {
    writeln!(io::stdout(), "{before}{}", printable_but(text, &['\n'])).is_ok()
}
