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

use super::entry::{Entry, LogFormat};
use super::progress::RunProgress;

/// Entries are dropped, and counted, while this much waits to be written.
const MAX_WAITING_BYTES: usize = 16 << 20;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

enum LogCommand {
    Write(String),
    ShowProgress(Option<RunProgress>),
    Flush(SyncSender<()>),
}

#[derive(Debug, Default)]
struct LoggerState {
    format: LogFormat,
    waiting_bytes: AtomicUsize,
    dropped: AtomicUsize,
}

/// The process's log, behind `tracing`.
#[derive(Debug, Clone)]
pub struct Logger {
    commands: mpsc::Sender<LogCommand>,
    shared: Arc<LoggerState>,
}

impl Logger {
    /// Starts the log. Call it once.
    pub fn start(level: LevelFilter, format: LogFormat) -> Self {
        let (commands, queue) = mpsc::channel();
        let log =
            Self { commands, shared: Arc::new(LoggerState { format, ..LoggerState::default() }) };
        let shared = Arc::clone(&log.shared);
        thread::spawn(move || write_log(queue, &shared));
        tracing::subscriber::set_global_default(
            tracing_subscriber::registry().with(level).with(log.clone()),
        )
        .ok();
        log
    }

    /// Whether a person is reading the log as it is written.
    pub fn is_interactive(&self) -> bool {
        self.shared.format == LogFormat::Text && io::stderr().is_terminal()
    }

    /// Draws a progress bar below the entries. `None` removes it for the rest of the run.
    pub fn show_progress(&self, progress: Option<RunProgress>) {
        self.commands.send(LogCommand::ShowProgress(progress)).ok();
    }

    /// Waits a moment for what has been logged to be written.
    pub fn flush(&self) {
        let (done, wait) = mpsc::sync_channel(1);
        self.commands.send(LogCommand::Flush(done)).ok();
        wait.recv_timeout(FLUSH_TIMEOUT).ok();
    }
}

impl<S: Subscriber> Layer<S> for Logger {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if self.shared.waiting_bytes.load(Ordering::Relaxed) > MAX_WAITING_BYTES {
            self.shared.dropped.fetch_add(1, Ordering::Relaxed);
            return;
        }
        let entry = Entry::of(event);
        let line = entry.line(self.shared.format, *event.metadata().level(), SystemTime::now());
        self.shared.waiting_bytes.fetch_add(line.len(), Ordering::Relaxed);
        self.commands.send(LogCommand::Write(line)).ok();
    }
}

/// The loop of the log's thread.
fn write_log(commands: Receiver<LogCommand>, shared: &LoggerState) {
    let mut bar: Option<ProgressBar> = None;
    let mut is_bar_removed = false;
    for command in commands {
        match command {
            LogCommand::Write(mut lines) => {
                shared.waiting_bytes.fetch_sub(lines.len(), Ordering::Relaxed);
                let dropped = shared.dropped.swap(0, Ordering::Relaxed);
                if dropped > 0 {
                    let note = format!(
                        "{dropped} entries were dropped, because the log was not being read"
                    );
                    lines += &Entry::from(note).line(shared.format, Level::WARN, SystemTime::now());
                }
                let write = || {
                    io::stderr().write_all(lines.as_bytes()).ok();
                };
                match &bar {
                    Some(bar) => bar.suspend(write),
                    None => write(),
                }
            }
            LogCommand::ShowProgress(Some(progress)) if !is_bar_removed => progress.draw(&mut bar),
            LogCommand::ShowProgress(_) => {
                bar = None;
                is_bar_removed = true;
            }
            LogCommand::Flush(done) => {
                done.send(()).ok();
            }
        }
    }
}
