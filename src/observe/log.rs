//! The log on standard error. A thread of its own writes it, so that a stuck reader cannot stop the topology.

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, SystemTime};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::{Context, SubscriberExt};

use crate::model::redact;

/// Entries are dropped, and counted, while this much waits to be written.
const MOST_WAITING_BYTES: usize = 16 << 20;
const LONGEST_ENTRY: usize = 32 << 10;
const FLUSH_WAIT: Duration = Duration::from_secs(2);

enum Job {
    Write(String),
    Flush(SyncSender<()>),
}

#[derive(Debug, Default)]
struct Shared {
    secrets: OnceLock<Vec<String>>,
    waiting_bytes: AtomicUsize,
    dropped: AtomicUsize,
}

/// The process's log, behind `tracing`.
#[derive(Debug, Clone)]
pub struct Log {
    jobs: mpsc::Sender<Job>,
    shared: Arc<Shared>,
}

impl Log {
    /// Starts the log. Call it once.
    pub fn start(level: LevelFilter) -> Self {
        let (jobs, queue) = mpsc::channel();
        let log = Self { jobs, shared: Arc::default() };
        let shared = Arc::clone(&log.shared);
        thread::spawn(move || queue.into_iter().for_each(|job| carry_out(job, &shared)));
        tracing::subscriber::set_global_default(
            tracing_subscriber::registry().with(level).with(log.clone()),
        )
        .ok();
        log
    }

    /// Keeps these texts out of all later entries.
    pub fn hide(&self, secrets: &[String]) {
        self.shared.secrets.get_or_init(|| secrets.to_vec());
    }

    /// Waits a moment for what has been logged to be written.
    pub fn flush(&self) {
        let (done, wait) = mpsc::sync_channel(1);
        self.jobs.send(Job::Flush(done)).ok();
        wait.recv_timeout(FLUSH_WAIT).ok();
    }
}

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if self.shared.waiting_bytes.load(Ordering::Relaxed) > MOST_WAITING_BYTES {
            self.shared.dropped.fetch_add(1, Ordering::Relaxed);
            return;
        }
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            match field.name() {
                "message" => write!(text, "{value:?}"),
                name => write!(text, " {name}={value:?}"),
            }
            .ok();
        });
        let text = redact(text, self.shared.secrets.get().map_or(&[], Vec::as_slice));
        let time = humantime::format_rfc3339_millis(SystemTime::now());
        let entry = format!("{time} {:5} {}\n", event.metadata().level(), tame(&text));
        self.shared.waiting_bytes.fetch_add(entry.len(), Ordering::Relaxed);
        self.jobs.send(Job::Write(entry)).ok();
    }
}

fn carry_out(job: Job, shared: &Shared) {
    match job {
        Job::Write(mut entry) => {
            shared.waiting_bytes.fetch_sub(entry.len(), Ordering::Relaxed);
            if let dropped @ 1.. = shared.dropped.swap(0, Ordering::Relaxed) {
                entry += &format!(
                    "    ({dropped} entries were dropped, because the log was not being read)\n"
                );
            }
            io::stderr().write_all(entry.as_bytes()).ok();
        }
        Job::Flush(done) => drop(done.send(())),
    }
}

/// Text that can neither steer a terminal nor pass for an entry of its own.
fn tame(text: &str) -> String {
    let text = text.trim_end();
    let shown = &text[..text.floor_char_boundary(LONGEST_ENTRY)];
    let mut tamed = String::with_capacity(shown.len());
    for character in shown.chars() {
        match character {
            '\n' => tamed.push_str("\n    "),
            '\t' => tamed.push('\t'),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                tamed.extend(character.escape_unicode())
            }
            _ if character.is_control() => tamed.extend(character.escape_default()),
            _ => tamed.push(character),
        }
    }
    if shown.len() < text.len() {
        tamed += &format!(" … ({} more bytes)", text.len() - shown.len());
    }
    tamed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_new_lines_stay_text() {
        assert_eq!(tame("a\x1b[2J\r\nERROR forged é\n"), "a\\u{1b}[2J\\r\n    ERROR forged é");
    }

    #[test]
    fn a_long_entry_is_cut_and_says_so() {
        assert!(tame(&"é".repeat(LONGEST_ENTRY)).ends_with("é … (32768 more bytes)"));
    }
}
