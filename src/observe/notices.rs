//! Logs the engine's notices and the children's output, under the component's name and with a rate limit.

use std::collections::HashMap;
use std::sync::Arc;

use polybolt_core::plan::Plan;
use polybolt_core::{ComponentId, Level, LogCategory, TaskId, Time};

/// A line of output costs one more token for every this many bytes.
const BYTES_PER_LINE: usize = 256;

/// How many lines of a category one component may log: in a burst, and per second after that.
fn rate_limit(category: LogCategory) -> (f64, f64) {
    match category {
        LogCategory::Output => (20_000.0, 2000.0),
        LogCategory::Lifecycle => (1000.0, 10.0),
        LogCategory::Failure | LogCategory::DeadLetter | LogCategory::ProtocolViolation => {
            (50.0, 2.0)
        }
        LogCategory::Outage => (3.0, 0.2),
    }
}

#[derive(Debug)]
struct TokenBucket {
    lines: f64,
    filled_at: Time,
    left_out: u64,
}

/// Writes notices to the log.
#[derive(Debug)]
pub struct NoticeLogger {
    plan: Arc<Plan>,
    buckets: HashMap<(ComponentId, LogCategory), TokenBucket>,
}

impl NoticeLogger {
    /// For the components of `plan`.
    pub fn new(plan: Arc<Plan>) -> Self {
        Self { plan, buckets: HashMap::new() }
    }

    /// Logs `text`, unless the component is over its rate limit for this category.
    pub fn log(
        &mut self,
        now: Time,
        level: Level,
        category: LogCategory,
        from: (ComponentId, Option<TaskId>),
        text: &str,
    ) {
        if !is_shown(level) {
            return;
        }
        let (burst, rate) = rate_limit(category);
        let bucket = self.buckets.entry((from.0, category)).or_insert(TokenBucket {
            lines: burst,
            filled_at: now,
            left_out: 0,
        });
        bucket.lines = burst.min(bucket.lines + (now - bucket.filled_at).as_secs_f64() * rate);
        bucket.filled_at = now;
        // After leaving lines out, wait for a second's worth of tokens. Otherwise each line would come with a count
        // of those left out.
        let needed = if bucket.left_out > 0 { rate.max(1.0) } else { 1.0 };
        if bucket.lines < needed {
            bucket.left_out += 1;
            return;
        }
        bucket.lines -= if category == LogCategory::Output {
            (1 + text.len() / BYTES_PER_LINE) as f64
        } else {
            1.0
        };
        let name = &self.plan.component(from.0).name;
        report_left_out(name, category, bucket);
        let component = name.as_str();
        let task = from.1.map(|task| task.0);
        match level {
            Level::Trace => tracing::trace!(component, task, "{text}"),
            Level::Debug => tracing::debug!(component, task, "{text}"),
            Level::Info => tracing::info!(component, task, "{text}"),
            Level::Warn => tracing::warn!(component, task, "{text}"),
            Level::Error => tracing::error!(component, task, "{text}"),
        }
    }
}

impl Drop for NoticeLogger {
    fn drop(&mut self) {
        for ((component, category), bucket) in &mut self.buckets {
            report_left_out(&self.plan.component(*component).name, *category, bucket);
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

fn report_left_out(name: &str, category: LogCategory, bucket: &mut TokenBucket) {
    let what = match category {
        LogCategory::Output => "lines of its output",
        LogCategory::ProtocolViolation => "warnings about its use of the protocol",
        LogCategory::Failure => "failures",
        LogCategory::DeadLetter => "dead letters",
        LogCategory::Lifecycle => "notices",
        // An outage repeats one message, so nothing is missed.
        LogCategory::Outage => {
            bucket.left_out = 0;
            return;
        }
    };
    let left_out = std::mem::take(&mut bucket.left_out);
    if left_out > 0 {
        tracing::warn!(component = name, "{left_out} more {what} were left out of the log");
    }
}
