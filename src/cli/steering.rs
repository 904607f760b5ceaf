//! The commands that look at a running topology, or steer it.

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
pub enum Steering {
    /// Show what a running topology is doing, and what holds it back
    Status {
        #[command(flatten)]
        target: Target,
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
        target: Target,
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
        targets: Targets,
        /// One spout, instead of all
        spout: Option<String>,
    },
    /// Go on after a pause
    Resume {
        #[command(flatten)]
        targets: Targets,
        /// One spout, instead of all
        spout: Option<String>,
    },
    /// Change the number of a bolt's tasks, until the host ends
    Scale {
        #[command(flatten)]
        targets: Targets,
        /// The bolt
        bolt: String,
        /// How many tasks it is to have
        #[arg(value_parser = value_parser!(u32).range(1..=MAX_TASKS as i64))]
        count: u32,
    },
    /// Replace a bolt's processes one by one, keeping an old one until its successor is ready
    Restart {
        #[command(flatten)]
        targets: Targets,
        /// The bolt
        bolt: String,
    },
}

#[derive(Args)]
pub struct Target {
    /// The topology's name
    name: String,
    /// One of several hosts on this machine, by its process id
    #[arg(long, value_name = "PID")]
    host: Option<String>,
}

#[derive(Args)]
pub struct Targets {
    #[command(flatten)]
    target: Target,
    /// Each of its hosts on this machine, in turn
    #[arg(long, conflicts_with = "host")]
    all: bool,
}

pub fn run(command: Steering) -> Result<(), ControlError> {
    let (Targets { target, all }, request) = match command {
        Steering::Status { target, watch, json } => return status(&target, watch, json),
        Steering::Tap { target, component, stream, count, rate } => (
            Targets { target, all: false },
            Request::Tap { component, stream, count, per_second: rate },
        ),
        Steering::Pause { targets, spout } => (targets, Request::Pause { spout }),
        Steering::Resume { targets, spout } => (targets, Request::Resume { spout }),
        Steering::Scale { targets, bolt, count } => (targets, Request::Scale { bolt, count }),
        Steering::Restart { targets, bolt } => (targets, Request::Restart { bolt }),
    };
    let hosts = target.hosts()?;
    if hosts.len() > 1 && !all {
        let or_all =
            if matches!(request, Request::Tap { .. }) { "" } else { ", or all with --all" };
        let (name, ids) = (&target.name, ids(&hosts));
        return Err(ControlError::Misused(format!(
            "{name} has several hosts here ({ids}): choose one with --host{or_all}"
        )));
    }
    hosts.iter().try_for_each(|host| host.ask(&request, |line| print("", line)))
}

fn status(target: &Target, watch: bool, json: bool) -> Result<(), ControlError> {
    let (mut hosts, is_screen) = (target.hosts()?, watch && !json && io::stdout().is_terminal());
    loop {
        let (mut reports, mut outcome) = (Vec::new(), Ok(()));
        for host in &hosts {
            outcome = outcome.and(host.ask(&Request::Status { json }, |report| {
                reports.push(report.to_owned());
                true
            }));
        }
        let text = reports.join(if json { "\n" } else { "\n\n\n" })
            + if watch && !json { "\n" } else { "" };
        let is_read = reports.is_empty() || print(if is_screen { CLEAR_SCREEN } else { "" }, &text);
        if !watch || !is_read {
            return outcome;
        }
        thread::sleep(WATCH_PERIOD);
        let Ok(still) = target.hosts() else { return Ok(()) };
        outcome.unwrap_or_else(|error| tracing::warn!("{error}"));
        hosts = still;
    }
}

impl Target {
    fn hosts(&self) -> Result<Vec<RunningHost>, ControlError> {
        let all = running_hosts(&self.name)?;
        let Some(id) = &self.host else { return Ok(all) };
        let chosen: Vec<_> = all.iter().filter(|host| host.goes_by(id)).cloned().collect();
        if chosen.is_empty() {
            return Err(ControlError::Misused(format!(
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

/// Returns whether anyone still reads.
fn print(before: &str, text: &str) -> bool {
    writeln!(io::stdout(), "{before}{}", printable_but(text, &['\n'])).is_ok()
}
