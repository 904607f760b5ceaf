//! The log on standard error. A thread of its own writes it, so that a stuck reader cannot stop the topology.

use std::io::{self, IsTerminal, Write as _};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, SystemTime};

use indicatif::ProgressBar;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::{Context, SubscriberExt};

use super::Progress;
use super::entry::{Entry, LogFormat};

/// Entries are dropped, and counted, while this much waits to be written.
const MOST_WAITING_BYTES: usize = 16 << 20;
const FLUSH_WAIT: Duration = Duration::from_secs(2);

enum Job {
    Write(String),
    Show(Option<Progress>),
    Flush(SyncSender<()>),
}

#[derive(Debug, Default)]
struct Shared {
    format: LogFormat,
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
    pub fn start(level: LevelFilter, format: LogFormat) -> Self {
        let (jobs, queue) = mpsc::channel();
        let log = Self { jobs, shared: Arc::new(Shared { format, ..Shared::default() }) };
        let shared = Arc::clone(&log.shared);
        thread::spawn(move || carry_out(queue, &shared));
        tracing::subscriber::set_global_default(
            tracing_subscriber::registry().with(level).with(log.clone()),
        )
        .ok();
        log
    }

    /// Whether a person is reading the log as it is written.
    pub fn is_watched(&self) -> bool {
        self.shared.format == LogFormat::Text && io::stderr().is_terminal()
    }

    /// Keeps a bar below the entries, or takes it away for good.
    pub fn show(&self, progress: Option<Progress>) {
        self.jobs.send(Job::Show(progress)).ok();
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
        let entry = Entry::of(event);
        let line = entry.line(self.shared.format, *event.metadata().level(), SystemTime::now());
        self.shared.waiting_bytes.fetch_add(line.len(), Ordering::Relaxed);
        self.jobs.send(Job::Write(line)).ok();
    }
}

fn carry_out(jobs: Receiver<Job>, shared: &Shared) {
    let (mut bar, mut is_over): (Option<ProgressBar>, _) = (None, false);
    for job in jobs {
        match job {
            Job::Write(mut lines) => {
                shared.waiting_bytes.fetch_sub(lines.len(), Ordering::Relaxed);
                if let dropped @ 1.. = shared.dropped.swap(0, Ordering::Relaxed) {
                    let note = format!(
                        "{dropped} entries were dropped, because the log was not being read"
                    );
                    lines += &Entry::from(note).line(shared.format, Level::WARN, SystemTime::now());
                }
                let write = || drop(io::stderr().write_all(lines.as_bytes()));
                bar.as_ref().map_or_else(write, |bar| bar.suspend(write));
            }
            Job::Show(Some(progress)) if !is_over => progress.draw(&mut bar),
            Job::Show(_) => (bar, is_over) = (None, true),
            Job::Flush(done) => drop(done.send(())),
        }
    }
}
