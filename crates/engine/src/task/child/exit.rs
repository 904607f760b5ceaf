//! Handling a process's exit, and deciding when to restart it.

use std::time::Duration;

use polybolt_core::{Dialect, Exit, ExitCause, Level, LogCategory, Time};

use super::{Child, ProcessState};
use crate::backoff::backoff;
use crate::context::{Context, Halt};
use crate::measure::LAST_WORDS;

const FIRST_RESTART_WAIT: Duration = Duration::from_millis(100);
const MAX_RESTART_WAIT: Duration = Duration::from_secs(10);
/// The run fails after this many starts in a row that get nothing done.
const MAX_FAILED_STARTS: u32 = 5;

/// How a process ended. Its task uses this to decide which tuples to fail.
#[derive(Debug)]
pub struct Death {
    /// A phrase for messages, such as "exited with status 1".
    pub how: String,
    /// It ended by itself, with no signal and no breach of the protocol.
    pub voluntary: bool,
    /// The engine had killed it.
    pub killed: bool,
    /// The engine had not closed or dismissed it.
    pub crash: bool,
    /// Its standard error, or else its last log line if that was an error.
    last_words: String,
    handshake_hint: Option<&'static str>,
}

/// Why a process crashed, which sets the wait before its restart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CrashCause {
    /// The child reported a failure and then exited. It restarts at once.
    Reported,
    /// A tuple was charged. The tuple's own back-off paces the retries.
    Culprit,
    /// Nothing explains it, so restarts back off.
    Unknown,
    /// It crashed with no tuples, during its final ticks. This counts as a failed start.
    WhileFinishing,
}

impl Child {
    /// Records the exit. After a crash the caller must then call [`restart`](Self::restart).
    pub fn exited(&mut self, cx: &mut Context, Exit { cause, stderr, hint }: Exit) -> Death {
        let killed = self.killed.take();
        let death = Death {
            how: killed
                .as_ref()
                .map_or_else(|| cause.to_string(), |why| format!("was killed because {why}")),
            voluntary: killed.is_none() && matches!(cause, ExitCause::Status(_)),
            killed: killed.is_some(),
            crash: !matches!(self.state, ProcessState::Closing | ProcessState::Dismissed),
            handshake_hint: hint,
            last_words: self.last_error.take().filter(|_| stderr.is_empty()).unwrap_or(stderr),
        };
        self.reads_paused_since = None;
        self.reads_paused_for = Duration::ZERO;
        self.extended_to = Time(0);
        if !death.crash {
            if std::mem::replace(&mut self.state, ProcessState::Closed) == ProcessState::Closing {
                self.report_close(cx, &cause, &death);
            }
        } else if !self.was_ever_ready && matches!(cause, ExitCause::Unstartable(_)) {
            cx.fail_run(Halt::Abort, self.component, &death.how);
        }
        death
    }

    /// Plans the next process after a crash, or gives up.
    pub fn restart(&mut self, cx: &mut Context, death: &Death, crash_cause: CrashCause) {
        let unready = self.state == ProcessState::Starting;
        self.failed_starts = if unready || crash_cause == CrashCause::WhileFinishing {
            self.failed_starts + 1
        } else {
            0
        };
        if self.failed_starts >= MAX_FAILED_STARTS {
            let when = if unready { "before it was ready" } else { "while finishing" };
            let why = format!(
                "it died {MAX_FAILED_STARTS} times in a row {when}. The last time it {}",
                death.with_last_words()
            );
            cx.fail_run(Halt::Abort, self.component, &why);
        }
        if cx.halt == Some(Halt::Abort) {
            self.state = ProcessState::Closed;
            return;
        }
        if crash_cause != CrashCause::Reported {
            let text = format!("its task {}", death.with_last_words());
            cx.note_error(self.component, Some(self.task), &text);
        }
        let wait = match crash_cause {
            CrashCause::Reported => Duration::ZERO,
            CrashCause::Culprit => FIRST_RESTART_WAIT,
            CrashCause::Unknown | CrashCause::WhileFinishing => {
                self.crashes_in_a_row += 1;
                backoff(FIRST_RESTART_WAIT, MAX_RESTART_WAIT, self.crashes_in_a_row)
            }
        };
        let text = format!("{}; restarting in {}", death.how, humantime::format_duration(wait));
        self.log(cx, Level::Warn, LogCategory::Lifecycle, text);
        self.state = ProcessState::Down(cx.now + wait);
    }

    fn report_close(&self, cx: &mut Context, cause: &ExitCause, death: &Death) {
        // At the end of their input, Storm's clients exit with any status, or not at all.
        let classic = self.dialect == Dialect::Classic;
        if death.voluntary && (classic || *cause == ExitCause::Status(0)) {
            return;
        }
        if classic
            || self.is_replacement
            || self.is_retiring
            || death.killed && cx.halt == Some(Halt::Abort)
        {
            self.log(
                cx,
                Level::Warn,
                LogCategory::Lifecycle,
                format!("did not close cleanly: it {}", death.how),
            );
        } else {
            let why = format!("it did not close cleanly: it {}", death.with_last_words());
            cx.fail_run(Halt::Drain, self.component, &why);
        }
    }
}

impl Death {
    /// How it ended, and its last words.
    pub fn with_last_words(&self) -> String {
        let hint =
            self.handshake_hint.map(|hint| format!(" without answering the handshake ({hint})"));
        let how = format!("{}{}", self.how, hint.unwrap_or_default());
        match self.last_words.as_str() {
            "" => how,
            words => format!("{how}{LAST_WORDS}{words}"),
        }
    }
}
