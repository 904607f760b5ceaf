//! Notices into the log, under their component's name and at a bounded rate.

use std::collections::HashMap;
use std::sync::Arc;

use polybolt_core::plan::Plan;
use polybolt_core::{ComponentId, Level, LogCategory, TaskId, Time};

/// A long line counts as one more for each this many bytes.
const BYTES_PER_LINE: usize = 256;

/// The lines that a topic of one component may log at once, and then each second.
fn allowance(topic: LogCategory) -> (f64, f64) {
    match topic {
        LogCategory::Output => (20_000.0, 2000.0),
        LogCategory::Life => (1000.0, 10.0),
        LogCategory::Failure | LogCategory::DeadLetter | LogCategory::Slip => (50.0, 2.0),
        LogCategory::Outage => (3.0, 0.2),
    }
}

#[derive(Debug)]
struct Bucket {
    lines: f64,
    filled_at: Time,
    left_out: u64,
}

/// Writes notices to the log.
#[derive(Debug)]
pub struct Notices {
    plan: Arc<Plan>,
    buckets: HashMap<(ComponentId, LogCategory), Bucket>,
}

impl Notices {
    /// For the components of `plan`.
    pub fn new(plan: Arc<Plan>) -> Self {
        Self { plan, buckets: HashMap::new() }
    }

    /// Logs `text`, unless its topic has used up its allowance.
    pub fn log(
        &mut self,
        now: Time,
        level: Level,
        topic: LogCategory,
        from: (ComponentId, Option<TaskId>),
        text: &str,
    ) {
        if !is_shown(level) {
            return;
        }
        let (burst, rate) = allowance(topic);
        let bucket = self.buckets.entry((from.0, topic)).or_insert(Bucket {
            lines: burst,
            filled_at: now,
            left_out: 0,
        });
        bucket.lines = burst.min(bucket.lines + (now - bucket.filled_at).as_secs_f64() * rate);
        bucket.filled_at = now;
        // Once lines are being left out, a second's worth must gather, or every line would come with a count.
        if bucket.lines < if bucket.left_out > 0 { rate.max(1.0) } else { 1.0 } {
            bucket.left_out += 1;
            return;
        }
        bucket.lines -= if topic == LogCategory::Output {
            (1 + text.len() / BYTES_PER_LINE) as f64
        } else {
            1.0
        };
        let name = &self.plan.component(from.0).name;
        report_left_out(name, topic, bucket);
        let (component, task) = (name.as_str(), from.1.map(|task| task.0));
        match level {
            Level::Trace => tracing::trace!(component, task, "{text}"),
            Level::Debug => tracing::debug!(component, task, "{text}"),
            Level::Info => tracing::info!(component, task, "{text}"),
            Level::Warn => tracing::warn!(component, task, "{text}"),
            Level::Error => tracing::error!(component, task, "{text}"),
        }
    }
}

impl Drop for Notices {
    fn drop(&mut self) {
        for ((component, topic), bucket) in &mut self.buckets {
            report_left_out(&self.plan.component(*component).name, *topic, bucket);
        }
    }
}

fn is_shown(level: Level) -> bool {
    match level {
        Level::Trace => tracing::enabled!(tracing::Level::TRACE),
        Level::Debug => tracing::enabled!(tracing::Level::DEBUG),
        Level::Info | Level::Warn | Level::Error => true,
    }
}

fn report_left_out(name: &str, topic: LogCategory, bucket: &mut Bucket) {
    let what = match topic {
        LogCategory::Output => "lines of its output",
        LogCategory::Slip => "warnings about its use of the protocol",
        LogCategory::Failure => "failures",
        LogCategory::DeadLetter => "dead letters",
        LogCategory::Life => "notices",
        // An outage says the same thing each time.
        LogCategory::Outage => return bucket.left_out = 0,
    };
    if let left_out @ 1.. = std::mem::take(&mut bucket.left_out) {
        tracing::warn!(component = name, "{left_out} more {what} were left out of the log");
    }
}
