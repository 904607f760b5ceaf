//! A report as `status` prints it.

use std::fmt::{self, Display};

use polybolt_core::printable;

use super::figures::{BoltReport, HistogramReport, PartitionReport, SinkReport, SpoutReport};
use super::human::{self, bytes, count, percent, rate, time};
use super::report::{HopReport, StatusReport};
use super::state::{HeldByReport, StateReport};

const MAX_ERRORS: usize = 5;
const MAX_TOPICS: usize = 8;
const UNKNOWN: &str = "-";

impl Display for StatusReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = &self.host;
        write!(
            f,
            "{}: {} for {}, pid {}",
            self.name,
            host.phase,
            time(host.uptime_seconds),
            host.pid
        )?;
        f.write_str(match host.role {
            "active" => ", the active host",
            "standby" => ", standing by",
            "sharing" => ", sharing its group",
            _ => "",
        })?;
        if let Some(txid) = host.committed_txid {
            write!(f, ", batch {txid} committed")?;
        }
        if let Some(restoring) = &host.restoring {
            write!(f, ", restoring its state ({})", restoring.in_words())?;
        }
        let cpu = percent(host.cpu);
        let memory = bytes(host.memory_bytes);
        writeln!(f, ", {cpu} CPU, {memory}; over the last {}", time(self.window_seconds))?;

        let headings = [
            "SPOUT",
            "RATE",
            "READ",
            "PENDING",
            "LAG",
            "BEHIND",
            "LATENCY p50/p99",
            "END TO END p50/p99",
            "FAILED",
            "DEAD",
        ];
        table(f, headings, &self.spouts, spout)?;
        let headings = [
            "BOLT", "RATE", "TASKS", "BUSY", "HANDLER", "IN QUEUE", "QUEUED", "CPU", "MEMORY",
            "FAILED", "RESTARTS",
        ];
        table(f, headings, &self.bolts, bolt)?;
        let states =
            self.bolts.iter().filter_map(|(name, it)| Some((name.clone(), it.state.as_ref()?)));
        let states = Vec::from_iter(states);
        let headings = ["STATE", "KEYS", "SIZE", "OPEN", "WATERMARK", "HELD BY", "LATE"];
        table(f, headings, &states, |name, it| state(name, it))?;
        table(f, ["SINK", "RATE", "WRITTEN", "WRITE", "UNWRITTEN"], &self.sinks, sink)?;
        table(f, ["HOP", "TOPIC", "LAG OF ALL HOSTS", "MAX LAG"], &self.hops, hop)?;

        if !self.errors.is_empty() {
            writeln!(f, "\nLast errors:")?;
        }
        for error in self.errors.iter().take(MAX_ERRORS) {
            let task = error.task.map(|task| format!(" task {task}")).unwrap_or_default();
            let times = if error.times > 1 {
                format!(", {} times", count(error.times))
            } else {
                String::new()
            };
            writeln!(
                f,
                "  {}{task}, {} ago{times}: {}",
                error.component,
                time(error.age_seconds),
                error.gist
            )?;
        }
        writeln!(f)?;
        for (name, spout) in self.spouts.iter().filter(|(_, spout)| spout.reads_kafka) {
            writeln!(f, "Partitions of {name}: {}.", partitions(&spout.partitions))?;
        }
        for (name, oldest) in
            self.spouts.iter().filter_map(|(name, spout)| Some((name, spout.oldest.as_ref()?)))
        {
            write!(
                f,
                "Oldest unfinished record of {name}: {}, {} old",
                oldest.record,
                time(oldest.age_seconds)
            )?;
            if oldest.attempts > 0 {
                write!(
                    f,
                    ", {}",
                    human::counted_with_commas(oldest.attempts.into(), "failed attempt")
                )?;
            }
            writeln!(f, ", {}.", oldest.whereabouts)?;
        }
        for (name, spout) in self.spouts.iter().filter(|(_, spout)| spout.skewed > 0) {
            let records = human::counted_with_commas(spout.skewed, "record");
            writeln!(f, "Too far ahead to move the watermark of {name}: {records}.")?;
        }
        for (name, lag) in
            states.iter().filter_map(|(name, it)| Some((name, it.lag_needed.as_ref()?)))
        {
            writeln!(f, "Late tuples of {name}: `lag: {lag}` would have covered them.")?;
        }
        if let Some(why) = &host.unhealthy {
            writeln!(f, "Unhealthy: {why}.")?;
        }
        write!(f, "Verdict: {}", printable(&self.verdict.text))?;
        if let Some(advice) = &self.verdict.advice {
            write!(f, "\n         {advice}")?;
        }
        Ok(())
    }
}

fn spout(name: &str, spout: &SpoutReport) -> [String; 10] {
    let both = |report: HistogramReport| {
        format!("{} / {}", time(report.p50 / 1e3), time(report.p99 / 1e3))
    };
    [
        if spout.state == "reading" {
            name.to_owned()
        } else {
            format!("{name} ({})", spout.state)
        },
        rate(spout.rate),
        count(spout.read),
        count(spout.pending as u64),
        or_unknown(spout.lag, count),
        or_unknown(spout.lag_seconds, time),
        or_unknown(spout.complete_latency_ms, both),
        or_unknown(spout.end_to_end_latency_ms, both),
        count(spout.failed),
        count(spout.dead),
    ]
}

fn bolt(name: &str, bolt: &BoltReport) -> [String; 11] {
    let at_once =
        if bolt.concurrency > 1 { format!(" × {}", bolt.concurrency) } else { String::new() };
    let auto = if bolt.auto_parallelism || bolt.auto_concurrency { " auto" } else { "" };
    let of_processes = |figure: String| if bolt.built_in { UNKNOWN.to_owned() } else { figure };
    [
        name.to_owned(),
        rate(bolt.rate),
        if bolt.built_in {
            "built in".to_owned()
        } else {
            format!("{}{at_once}{auto}", bolt.parallelism)
        },
        of_processes(percent(bolt.busy)),
        or_unknown(bolt.handler_ms, |report| time(report.mean / 1e3)),
        or_unknown(bolt.queue_ms, |ms| time(ms / 1e3)),
        count(bolt.queued as u64),
        of_processes(percent(bolt.processes.cpu)),
        of_processes(bytes(bolt.processes.memory_bytes)),
        count(bolt.failed),
        of_processes(count(bolt.restarts)),
    ]
}

fn state(name: &str, state: &StateReport) -> [String; 7] {
    let holder = |it: &HeldByReport| it.partition.clone();
    [
        name.to_owned(),
        or_unknown(state.keys, count),
        or_unknown(state.bytes, bytes),
        or_unknown(state.open, count),
        or_unknown(state.watermark_ms, human::date),
        or_unknown(state.held_by.as_ref(), holder),
        count(state.late),
    ]
}

fn sink(name: &str, sink: &SinkReport) -> [String; 5] {
    let unwritten = count((sink.queued + sink.unanswered) as u64);
    [
        name.to_owned(),
        rate(sink.rate),
        count(sink.written),
        or_unknown(sink.write_ms, |ms| time(ms / 1e3)),
        unwritten,
    ]
}

fn hop(name: &str, hop: &HopReport) -> [String; 4] {
    [name.to_owned(), hop.topic.clone(), or_unknown(hop.lag, count), count(hop.max_lag)]
}

fn partitions(sorted: &[PartitionReport]) -> String {
    let topics = || sorted.chunk_by(|a, b| a.topic == b.topic);
    let shown = topics().take(MAX_TOPICS).map(|owned| {
        let numbers = Vec::from_iter(owned.iter().filter_map(|each| each.partition));
        format!("{} {}", owned[0].topic, human::ranges(&numbers))
    });
    match (Vec::from_iter(shown).join("; "), topics().count()) {
        (_, 0) => "none on this host".to_owned(),
        (shown, ..=MAX_TOPICS) => shown,
        (shown, all) => format!("{shown}; and {} more", all - MAX_TOPICS),
    }
}

fn or_unknown<T>(figure: Option<T>, show: impl FnOnce(T) -> String) -> String {
    figure.map_or_else(|| UNKNOWN.to_owned(), show)
}

/// Writes a table, with the names aligned left and the figures aligned right.
fn table<T, const N: usize>(
    f: &mut fmt::Formatter<'_>,
    headings: [&str; N],
    components: &[(String, T)],
    row: fn(&str, &T) -> [String; N],
) -> fmt::Result {
    if components.is_empty() {
        return Ok(());
    }
    let mut rows = vec![headings.map(str::to_owned)];
    rows.extend(components.iter().map(|(name, figures)| row(&printable(name), figures)));
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    writeln!(f)?;
    for row in rows {
        for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
            if column == 0 { write!(f, "{cell:<width$}")? } else { write!(f, "  {cell:>width$}")? }
        }
        writeln!(f)?;
    }
    Ok(())
}
