//! A running topology over its last few seconds: what `status --json` prints and the page draws.

use std::collections::BTreeMap;
use std::time::Duration;

use polybolt_core::plan::{Grouping, Kind};
use polybolt_core::{Phase, Role, printable_but};
use serde::{Serialize, Serializer};

use super::figures::{Bolt, Sink, Spout};
use super::verdict::Verdict;
use super::window::{Part, Window};
use super::{health, words};

const VERSION: u32 = 1;
const MOST_ERRORS: usize = 20;

/// Rates and shares are those of the window; counts are since the start.
#[derive(Debug, Serialize)]
pub struct Report {
    version: u32,
    pub(super) name: String,
    pub(super) host: Host,
    pub(super) window_seconds: f64,
    pub(super) verdict: Verdict,
    #[serde(serialize_with = "by_name")]
    pub(super) spouts: Vec<(String, Spout)>,
    #[serde(serialize_with = "by_name")]
    pub(super) bolts: Vec<(String, Bolt)>,
    #[serde(serialize_with = "by_name")]
    pub(super) sinks: Vec<(String, Sink)>,
    /// By their readers' names.
    #[serde(serialize_with = "by_name")]
    pub(super) hops: Vec<(String, Hop)>,
    edges: Vec<Edge>,
    /// Newest first.
    pub(super) errors: Vec<Error>,
}

#[derive(Debug, Serialize)]
pub struct Host {
    pub pid: u32,
    pub role: &'static str,
    pub phase: &'static str,
    pub uptime_seconds: f64,
    pub unhealthy: Option<String>,
    unready: Option<String>,
    pub committed_txid: Option<u64>,
    pub cpu: f64,
    pub memory_bytes: u64,
}

/// An internal topic of a `cluster`.
#[derive(Debug, Serialize)]
pub struct Hop {
    writer: String,
    pub topic: String,
    /// Over all hosts.
    pub lag: Option<u64>,
    pub max_lag: u64,
}

#[derive(Debug, Serialize)]
struct Edge {
    from: String,
    to: String,
    stream: String,
    grouping: &'static str,
    rate: f64,
    /// The share of the time in which the queue at its end was full.
    queue_full: f64,
}

#[derive(Debug, Serialize)]
pub struct Error {
    pub component: String,
    pub task: Option<u32>,
    pub age_seconds: f64,
    pub times: u64,
    pub gist: String,
    text: String,
}

impl Report {
    pub(super) fn of(window: Window<'_>, silence: Duration) -> Self {
        let snapshot = &window.now.snapshot;
        let usage = window.usage(|usages| Some(usages.host));
        let host = Host {
            pid: std::process::id(),
            role: role_name(window),
            phase: match snapshot.phase {
                Phase::Starting => "starting",
                Phase::Running => "running",
                Phase::Ending => "ending",
            },
            uptime_seconds: window.age(snapshot.began_at).as_secs_f64(),
            unhealthy: health::illness(window, silence),
            unready: health::unreadiness(window, silence),
            committed_txid: snapshot.committed_txid,
            cpu: window.share(usage.cpu),
            memory_bytes: usage.memory,
        };
        Self {
            version: VERSION,
            name: window.plan.name.clone(),
            host,
            window_seconds: window.seconds(),
            verdict: Verdict::of(window),
            spouts: each(window, Spout::of),
            bolts: each(window, Bolt::of),
            sinks: each(window, Sink::of),
            hops: hops(window),
            edges: window.parts().flat_map(|part| edges_into(&part)).collect(),
            errors: errors(window),
        }
    }
}

pub fn role_name(window: Window<'_>) -> &'static str {
    match window.now.snapshot.role {
        Role::Alone if window.parts().any(|part| part.reads_kafka()) => "sharing",
        Role::Alone => "alone",
        Role::Active => "active",
        Role::Standby => "standby",
    }
}

fn each<T>(window: Window<'_>, of: fn(&Part<'_>) -> Option<T>) -> Vec<(String, T)> {
    window.parts().filter_map(|part| Some((part.name.to_owned(), of(&part)?))).collect()
}

fn hops(window: Window<'_>) -> Vec<(String, Hop)> {
    let hops = window.hops().map(|(writer, hop)| {
        let figures = Hop {
            writer: writer.name.to_owned(),
            topic: hop.topic.clone(),
            lag: writer.sink().and_then(|sink| sink.now.hop_lag),
            max_lag: hop.max_lag,
        };
        (window.part(hop.reader).name.to_owned(), figures)
    });
    hops.collect()
}

fn by_name<S: Serializer>(rows: &[(String, impl Serialize)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(rows.iter().map(|(name, row)| (name, row)))
}

fn edges_into(part: &Part<'_>) -> Vec<Edge> {
    let plan = part.window.plan;
    let edge = |from: &str, stream: &str, grouping, rate| Edge {
        from: from.to_owned(),
        to: part.name.to_owned(),
        stream: stream.to_owned(),
        grouping,
        rate,
        queue_full: part.all.share(|all| all.full).min(1.0),
    };
    if let Kind::DeadLetters(letters) = &part.plan.kind {
        let rate = part.all.rate(|all| all.totals.acked);
        return vec![edge(&plan.component(letters.spout).name, "dead_letters", "global", rate)];
    }
    let edges = part.plan.inputs.iter().enumerate().map(|(index, input)| {
        let stream = &plan.component(input.from).outputs[input.stream.0];
        let grouping = match input.grouping {
            Grouping::Shuffle => "shuffle",
            Grouping::Fields(_) => "fields",
            Grouping::PartialKey(_) => "partial_key",
            Grouping::All => "all",
            Grouping::Global => "global",
            Grouping::Direct => "direct",
        };
        let rate = part.all.rate(|all| all.inputs.get(index).copied().unwrap_or(0));
        edge(&plan.component(plan.feeder(part.id, input)).name, &stream.name, grouping, rate)
    });
    edges.collect()
}

fn errors(window: Window<'_>) -> Vec<Error> {
    let mut latest = BTreeMap::new();
    for part in window.parts() {
        for (index, error) in part.all.now.errors.iter().chain(&part.all.now.outage).enumerate() {
            latest.insert((error.at, part.id, index), (part.name, error));
        }
    }
    let shown = latest.into_values().rev().take(MOST_ERRORS).map(|(name, error)| Error {
        component: name.to_owned(),
        task: error.task.map(|task| task.0),
        age_seconds: window.age(error.at).as_secs_f64(),
        times: error.times,
        gist: words::gist(&error.text),
        text: printable_but(error.text.trim_end(), &['\n', '\t']),
    });
    shown.collect()
}
