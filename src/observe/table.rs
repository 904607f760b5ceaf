//! A report as `status` prints it.

use std::fmt::{self, Display};

use polybolt_core::printable;

use super::figures::{Bolt, Partition, Sink, Spout, Spread};
use super::report::{Hop, Report};
use super::words::{self, bytes, count, percent, rate, time};

const MOST_ERRORS: usize = 5;
const MOST_TOPICS: usize = 8;
const UNKNOWN: &str = "-";

impl Display for Report {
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
        let (cpu, memory) = (percent(host.cpu), bytes(host.memory_bytes));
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
        table(f, ["SINK", "RATE", "WRITTEN", "WRITE", "UNWRITTEN"], &self.sinks, sink)?;
        table(f, ["HOP", "TOPIC", "LAG OF ALL HOSTS", "MAX LAG"], &self.hops, hop)?;

        if !self.errors.is_empty() {
            writeln!(f, "\nLast errors:")?;
        }
        for error in self.errors.iter().take(MOST_ERRORS) {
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
                write!(f, ", {}", words::counted(oldest.attempts.into(), "failed attempt"))?;
            }
            writeln!(f, ", {}.", oldest.whereabouts)?;
        }
        host.unhealthy.iter().try_for_each(|why| writeln!(f, "Unhealthy: {why}."))?;
        write!(f, "Verdict: {}", printable(&self.verdict.text))?;
        self.verdict.advice.iter().try_for_each(|advice| write!(f, "\n         {advice}"))
    }
}

fn spout(name: &str, spout: &Spout) -> [String; 10] {
    let both = |spread: Spread| format!("{} / {}", time(spread.p50 / 1e3), time(spread.p99 / 1e3));
    [
        if spout.state == "reading" {
            name.to_owned()
        } else {
            format!("{name} ({})", spout.state)
        },
        rate(spout.rate),
        count(spout.read),
        count(spout.pending as u64),
        known(spout.lag, count),
        known(spout.lag_seconds, time),
        known(spout.complete_latency_ms, both),
        known(spout.end_to_end_latency_ms, both),
        count(spout.failed),
        count(spout.dead),
    ]
}

fn bolt(name: &str, bolt: &Bolt) -> [String; 11] {
    let at_once =
        if bolt.concurrency > 1 { format!(" × {}", bolt.concurrency) } else { String::new() };
    let auto = if bolt.auto_parallelism || bolt.auto_concurrency { " auto" } else { "" };
    [
        name.to_owned(),
        rate(bolt.rate),
        format!("{}{at_once}{auto}", bolt.parallelism),
        percent(bolt.busy),
        known(bolt.handler_ms, |spread| time(spread.mean / 1e3)),
        known(bolt.queue_ms, |ms| time(ms / 1e3)),
        count(bolt.queued as u64),
        percent(bolt.processes.cpu),
        bytes(bolt.processes.memory_bytes),
        count(bolt.failed),
        count(bolt.restarts),
    ]
}

fn sink(name: &str, sink: &Sink) -> [String; 5] {
    let unwritten = count((sink.queued + sink.unanswered) as u64);
    [
        name.to_owned(),
        rate(sink.rate),
        count(sink.written),
        known(sink.write_ms, |ms| time(ms / 1e3)),
        unwritten,
    ]
}

fn hop(name: &str, hop: &Hop) -> [String; 4] {
    [name.to_owned(), hop.topic.clone(), known(hop.lag, count), count(hop.max_lag)]
}

fn partitions(sorted: &[Partition]) -> String {
    let topics = || sorted.chunk_by(|a, b| a.topic == b.topic);
    let shown = topics().take(MOST_TOPICS).map(|owned| {
        let numbers = Vec::from_iter(owned.iter().filter_map(|each| each.partition));
        format!("{} {}", owned[0].topic, words::ranges(&numbers))
    });
    match (Vec::from_iter(shown).join("; "), topics().count()) {
        (_, 0) => "none on this host".to_owned(),
        (shown, ..=MOST_TOPICS) => shown,
        (shown, all) => format!("{shown}; and {} more", all - MOST_TOPICS),
    }
}

fn known<T>(figure: Option<T>, show: impl FnOnce(T) -> String) -> String {
    figure.map_or_else(|| UNKNOWN.to_owned(), show)
}

/// Names go to the left and figures to the right.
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
