//! What `/metrics` says.

use std::time::Duration;

use polybolt_core::{
    BoltSnapshot, CustomMetric, Detail, Partition, SinkSnapshot, SpoutSnapshot, TaskState,
};

use super::exposition::{Exposition, Labels};
use super::report::role_name;
use super::window::{ComponentWindow, Window};
use super::{health, state};

pub(super) fn exposition(window: Window<'_>, sample_age: Duration) -> String {
    let mut out = Exposition::default();
    let snapshot = &window.now.snapshot;
    let host = window.now.usages.host;
    let labels = Labels::default().and("topology", &window.plan.name);
    let info = labels.and("version", env!("CARGO_PKG_VERSION")).and("role", role_name(window));
    out.add("host_info", "The host's version and role.", &info, 1.0);
    #[rustfmt::skip]
    add(&mut out, &labels, [
        ("host_healthy", "Whether /healthz passes.", flag(health::why_unhealthy(sample_age).is_none())),
        ("host_ready", "Whether /readyz passes.", flag(health::why_unready(window, sample_age).is_none())),
        ("host_start_time_seconds", "When the run began, since the epoch.", snapshot.began_at.epoch_ms() as f64 / 1e3),
        ("host_cpu_seconds_total", "CPU time of the host, without its children.", host.cpu.as_secs_f64()),
        ("host_resident_memory_bytes", "Memory of the host, without its children.", host.memory as f64),
    ]);
    if let Some(txid) = snapshot.committed_txid {
        out.add(
            "committed_txid",
            "The last batch that was committed everywhere.",
            &labels,
            txid as f64,
        );
    }
    if window.plan.has_state() {
        let restoring = state::restoring(window).unwrap_or_default();
        let help = "Offsets of the state topic that the local copy lacks.";
        out.add("restore_left_records", help, &labels, restoring.left as f64);
        if let Some(time) = restoring.time_left {
            out.add(
                "restore_left_seconds",
                "How long those may take.",
                &labels,
                time.as_secs_f64(),
            );
        }
    }
    for component in window.components() {
        let labels = labels.and("component", component.name);
        out.add(
            "outage",
            "Whether it waits for a broker, database or disk.",
            &labels,
            flag(component.outage().is_some()),
        );
        out.add(
            "stalled",
            "Whether it has had work and finished none for longer than its timeout.",
            &labels,
            flag(health::stall(&component).is_some()),
        );
        match &component.stats.now.detail {
            Detail::Spout(snapshot) => spout(&mut out, &labels, &component, snapshot),
            Detail::Bolt(snapshot) => bolt(&mut out, &labels, &component, snapshot),
            Detail::Sink(snapshot) => sink(&mut out, &labels, &component, snapshot),
            Detail::None => {}
        }
        bolt_state(&mut out, &labels, &component);
        tasks(&mut out, &labels, &component);
        custom_metrics(&mut out, &labels, &component);
    }
    out.finish()
}

#[rustfmt::skip]
fn spout(out: &mut Exposition, labels: &Labels, component: &ComponentWindow<'_>, spout: &SpoutSnapshot) {
    let totals = &component.stats.now.totals;
    let oldest = spout.oldest.as_ref().map(|oldest| component.window.age(oldest.received_at));
    add(out, labels, [
        ("spout_read_total", "Records taken up, each once however often it is retried.", totals.read as f64),
        ("spout_acked_total", "Records that were finished.", totals.acked as f64),
        ("spout_failed_total", "Failures of records.", totals.failed as f64),
        ("spout_dead_total", "Records that became dead letters.", totals.dead as f64),
        ("spout_skipped_total", "Records that were passed over on purpose.", totals.skipped as f64),
        ("spout_skewed_total", "Records whose time was too far ahead to move the watermark.", totals.skewed as f64),
        ("spout_pending_records", "Unfinished records.", spout.pending as f64),
        ("spout_retrying_records", "Records that wait for a retry.", spout.retrying as f64),
        ("spout_oldest_record_age_seconds", "Age of the oldest unfinished record.", oldest.unwrap_or_default().as_secs_f64()),
        ("spout_capped_seconds_total", "Time at max_pending or max_pending_bytes.", spout.capped.as_secs_f64()),
        ("spout_paused", "Whether the user has paused it.", flag(spout.paused)),
        ("spout_breaker_open", "Whether retry.breaker has paused it.", flag(spout.breaker_open)),
    ]);
    out.histogram("spout_complete_latency_seconds", "From a record's receipt to its last ack.", labels, &spout.complete_latency, -4..=2);
    out.histogram("spout_end_to_end_latency_seconds", "From a record's own timestamp to its last ack.", labels, &spout.end_to_end_latency, -3..=4);
    for each in &spout.partitions {
        let labels = match &each.partition {
            Partition::Kafka(topic, number) => labels.and("topic", topic).and("partition", number),
            Partition::File(name) => labels.and("topic", name).and("partition", 0),
        };
        if let Some(lag) = each.lag() {
            out.add("spout_lag_records", "From the first unfinished record to the partition's end.", &labels, lag as f64);
        }
        if let Some(time) = each.lag_time(component.window.now.snapshot.at) {
            out.add("spout_lag_seconds", "Age of the first unfinished record, by its own timestamp.", &labels, time.as_secs_f64());
        }
    }
}

#[rustfmt::skip]
fn bolt(out: &mut Exposition, labels: &Labels, component: &ComponentWindow<'_>, bolt: &BoltSnapshot) {
    let stats = component.stats.now;
    let totals = &component.stats.now.totals;
    add(out, labels, [
        ("bolt_executed_total", "Tuples read.", totals.executed as f64),
        ("bolt_emitted_total", "Tuples emitted.", totals.emitted as f64),
        ("bolt_acked_total", "Tuples acked.", totals.acked as f64),
        ("bolt_failed_total", "Tuples that failed here.", totals.failed as f64),
        ("bolt_lost_total", "Untracked tuples that died with a task.", totals.lost as f64),
        ("bolt_restarts_total", "Processes started in place of others.", totals.restarts as f64),
        ("bolt_tasks", "Its parallelism.", stats.tasks.len() as f64),
        ("bolt_concurrency", "Tuples that a task may handle at once.", bolt.concurrency as f64),
        ("bolt_queued_tuples", "Tuples that wait for it in the host.", stats.queued as f64),
        ("bolt_queue_seconds_total", "Time that tuples waited for it, summed.", stats.queue_time.as_secs_f64()),
        ("bolt_busy_seconds_total", "Time in handlers.", bolt.busy.as_secs_f64()),
        ("bolt_capacity_seconds_total", "Time that handlers could have run.", bolt.capacity.as_secs_f64()),
        ("bolt_blocked_seconds_total", "Time held back by a full queue downstream.", stats.blocked.as_secs_f64()),
        ("bolt_throttled_seconds_total", "Time held back by rate_limit.", bolt.throttled.as_secs_f64()),
    ]);
    out.histogram("bolt_handler_seconds", "Time in the handler for a tuple.", labels, &bolt.handler_time, -6..=1);
}

#[rustfmt::skip]
fn bolt_state(out: &mut Exposition, labels: &Labels, component: &ComponentWindow<'_>) {
    if component.plan.state.is_some() {
        out.add("bolt_late_total", "Tuples that came too late.", labels, component.stats.now.totals.late as f64);
    }
    let Some(state) = &component.stats.now.state else { return };
    add(out, labels, [
        ("state_keys", "Keys that have state.", state.keys as f64),
        ("state_bytes", "The size of its rows.", state.bytes as f64),
        ("state_open", "Windows, timers and tuples that wait for the watermark.", state.open as f64),
    ]);
    if let Some(watermark) = state.watermark_ms {
        out.add("state_watermark_seconds", "Its watermark, since the epoch.", labels, watermark as f64 / 1e3);
    }
    if let Some(lag) = state.lag_needed {
        out.add("state_lag_needed_seconds", "The lag with which no tuple would have been late.", labels, lag.as_secs_f64());
    }
}

#[rustfmt::skip]
fn sink(out: &mut Exposition, labels: &Labels, component: &ComponentWindow<'_>, sink: &SinkSnapshot) {
    add(out, labels, [
        ("sink_written_total", "Tuples that are durable.", component.stats.now.totals.acked as f64),
        ("sink_unwritten_tuples", "Tuples that wait for it, or are being written.", (component.stats.now.queued + sink.unanswered) as f64),
        ("sink_write_seconds_total", "Time from being given a tuple to having written it, summed.", sink.write_time.as_secs_f64()),
    ]);
    if let Some(lag) = sink.hop_lag {
        out.add("hop_lag_records", "Records in a hop's topic that no host has finished.", labels, lag as f64);
    }
}

#[rustfmt::skip]
fn tasks(out: &mut Exposition, labels: &Labels, component: &ComponentWindow<'_>) {
    for task in &component.stats.now.tasks {
        let labels = labels.and("task", task.task);
        out.add("task_ready", "Whether its process takes work.", &labels, flag(task.state == TaskState::Ready));
        out.add("task_executed_total", "Tuples that it has handled.", &labels, task.executed as f64);
        if let Some((_, usage)) = component.window.now.usages.tasks.get(&task.task) {
            add(out, &labels, [
                ("task_cpu_seconds_total", "CPU time, with that of its descendants.", usage.cpu.as_secs_f64()),
                ("task_cpu_wait_seconds_total", "Time ready to run, with no core free.", usage.cpu_wait.as_secs_f64()),
                ("task_resident_memory_bytes", "Memory, with that of its descendants.", usage.memory as f64),
            ]);
        }
    }
}

/// The name of a custom metric goes into a label. A label can hold any text, and cannot clash with another metric.
#[rustfmt::skip]
fn custom_metrics(out: &mut Exposition, labels: &Labels, component: &ComponentWindow<'_>) {
    for (name, metric) in &component.stats.now.metrics {
        let labels = labels.and("name", name);
        match metric {
            CustomMetric::Counter(total) => out.add("custom_total", "A component's own counter.", &labels, *total),
            CustomMetric::Gauge(values) => for (task, value) in values {
                out.add("custom_value", "A component's own gauge.", &labels.and("task", task), *value);
            },
            CustomMetric::Histogram(histogram) => out.histogram("custom_observations", "A component's own histogram.", &labels, histogram, -5..=6),
        }
    }
}

fn add<const N: usize>(
    out: &mut Exposition,
    labels: &Labels,
    metrics: [(&'static str, &str, f64); N],
) {
    for (name, help, value) in metrics {
        out.add(name, help, labels, value);
    }
}

fn flag(holds: bool) -> f64 {
    f64::from(u8::from(holds))
}
