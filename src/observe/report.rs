//! A running topology over its last few seconds: what `status --json` prints and the page draws.

use std::collections::BTreeMap;
use std::time::Duration;

use polybolt_core::plan::{Grouping, Kind};
use polybolt_core::{Phase, Role, printable_but};
use serde::{Serialize, Serializer};

use super::figures::{BoltReport, SinkReport, SpoutReport};
use super::state::RestoreReport;
use super::verdict::{Verdict, diagnose};
use super::window::{ComponentWindow, Window};
use super::{health, human};

const VERSION: u32 = 1;
const MAX_ERRORS: usize = 20;

/// Rates and shares are those of the window; counts are since the start.
#[derive(Debug, Serialize)]
pub struct StatusReport {
    version: u32,
    pub(super) name: String,
    pub(super) host: HostReport,
    pub(super) window_seconds: f64,
    pub(super) verdict: Verdict,
    #[serde(serialize_with = "by_name")]
    pub(super) spouts: Vec<(String, SpoutReport)>,
    #[serde(serialize_with = "by_name")]
    pub(super) bolts: Vec<(String, BoltReport)>,
    #[serde(serialize_with = "by_name")]
    pub(super) sinks: Vec<(String, SinkReport)>,
    /// Keyed by the name of the spout that reads the hop's topic.
    #[serde(serialize_with = "by_name")]
    pub(super) hops: Vec<(String, HopReport)>,
    edges: Vec<EdgeReport>,
    /// Newest first.
    pub(super) errors: Vec<ErrorReport>,
}

#[derive(Debug, Serialize)]
pub(super) struct HostReport {
    pub pid: u32,
    pub role: &'static str,
    pub phase: &'static str,
    pub uptime_seconds: f64,
    pub unhealthy: Option<String>,
    unready: Option<String>,
    pub committed_txid: Option<u64>,
    pub restoring: Option<RestoreReport>,
    pub cpu: f64,
    pub memory_bytes: u64,
}

/// A repartition topic between two stages of a `cluster`.
#[derive(Debug, Serialize)]
pub(super) struct HopReport {
    writer: String,
    pub topic: String,
    /// Over all hosts.
    pub lag: Option<u64>,
    pub max_lag: u64,
}

#[derive(Debug, Serialize)]
struct EdgeReport {
    from: String,
    to: String,
    stream: String,
    grouping: &'static str,
    rate: f64,
    /// The share of the time in which the queue at its end was full.
    queue_full: f64,
}

#[derive(Debug, Serialize)]
pub(super) struct ErrorReport {
    pub component: String,
    pub task: Option<u32>,
    pub age_seconds: f64,
    pub times: u64,
    pub gist: String,
    text: String,
}

impl StatusReport {
    pub(super) fn of(window: Window<'_>, sample_age: Duration) -> Self {
        let snapshot = &window.now.snapshot;
        let usage = window.usage(|usages| Some(usages.host));
        let host = HostReport {
            pid: std::process::id(),
            role: role_name(window),
            phase: match snapshot.phase {
                Phase::Starting => "starting",
                Phase::Running => "running",
                Phase::Ending => "ending",
            },
            uptime_seconds: window.age(snapshot.began_at).as_secs_f64(),
            unhealthy: health::why_unhealthy(sample_age),
            unready: health::why_unready(window, sample_age),
            committed_txid: snapshot.committed_txid,
            restoring: RestoreReport::of(window),
            cpu: window.share(usage.cpu),
            memory_bytes: usage.memory,
        };
        Self {
            version: VERSION,
            name: window.plan.name.clone(),
            host,
            window_seconds: window.seconds(),
            verdict: diagnose(window),
            spouts: each(window, SpoutReport::of),
            bolts: each(window, BoltReport::of),
            sinks: each(window, SinkReport::of),
            hops: hops(window),
            edges: window.components().flat_map(|component| edges_into(&component)).collect(),
            errors: errors(window),
        }
    }
}

pub(super) fn role_name(window: Window<'_>) -> &'static str {
    match window.now.snapshot.role {
        Role::Alone if window.components().any(|component| component.reads_kafka()) => "sharing",
        Role::Alone => "alone",
        Role::Active => "active",
        Role::Standby => "standby",
    }
}

fn each<T>(window: Window<'_>, of: fn(&ComponentWindow<'_>) -> Option<T>) -> Vec<(String, T)> {
    window
        .components()
        .filter_map(|component| Some((component.name.to_owned(), of(&component)?)))
        .collect()
}

fn hops(window: Window<'_>) -> Vec<(String, HopReport)> {
    let hops = window.hops().map(|(writer, hop)| {
        let figures = HopReport {
            writer: writer.name.to_owned(),
            topic: hop.topic.clone(),
            lag: writer.sink().and_then(|sink| sink.now.hop_lag),
            max_lag: hop.max_lag,
        };
        (window.component(hop.reader).name.to_owned(), figures)
    });
    hops.collect()
}

fn by_name<S: Serializer>(rows: &[(String, impl Serialize)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(rows.iter().map(|(name, row)| (name, row)))
}

fn edges_into(component: &ComponentWindow<'_>) -> Vec<EdgeReport> {
    let plan = component.window.plan;
    let edge = |from: &str, stream: &str, grouping, rate| EdgeReport {
        from: from.to_owned(),
        to: component.name.to_owned(),
        stream: stream.to_owned(),
        grouping,
        rate,
        queue_full: component.stats.share(|stats| stats.full).min(1.0),
    };
    if let Kind::DeadLetters(letters) = &component.plan.kind {
        let rate = component.stats.rate(|stats| stats.totals.acked);
        return vec![edge(&plan.component(letters.spout).name, "dead_letters", "global", rate)];
    }
    let edges = component.plan.inputs.iter().enumerate().map(|(index, input)| {
        let stream = &plan.component(input.from).outputs[input.stream.0];
        let grouping = match input.grouping {
            Grouping::Shuffle => "shuffle",
            Grouping::Fields(_) => "fields",
            Grouping::PartialKey(_) => "partial_key",
            Grouping::All => "all",
            Grouping::Global => "global",
            Grouping::Direct => "direct",
        };
        let rate = component.stats.rate(|stats| stats.inputs.get(index).copied().unwrap_or(0));
        edge(&plan.component(plan.feeder(component.id, input)).name, &stream.name, grouping, rate)
    });
    edges.collect()
}

fn errors(window: Window<'_>) -> Vec<ErrorReport> {
    let mut latest = BTreeMap::new();
    for component in window.components() {
        for (index, error) in
            component.stats.now.errors.iter().chain(&component.stats.now.outage).enumerate()
        {
            latest.insert((error.at, component.id, index), (component.name, error));
        }
    }
    let shown = latest.into_values().rev().take(MAX_ERRORS).map(|(name, error)| ErrorReport {
        component: name.to_owned(),
        task: error.task.map(|task| task.0),
        age_seconds: window.age(error.at).as_secs_f64(),
        times: error.times,
        gist: human::gist(&error.text),
        text: printable_but(error.text.trim_end(), &['\n', '\t']),
    });
    shown.collect()
}
