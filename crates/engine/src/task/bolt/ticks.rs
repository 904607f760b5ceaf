//! When a task's ticks are due, and which ids they took.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use polybolt_core::{Time, TupleId};

use crate::backoff::backoff;
use crate::context::Context;

const FIRST_REPEAT: Duration = Duration::from_millis(10);
const MAX_REPEAT: Duration = Duration::from_millis(500);
const REMEMBERED: usize = 64;

/// In batches a tick has the task to itself, so that it is known what the tick emits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Turn {
    #[default]
    None,
    /// It is due, and the task gets no tuples until it has handled those that it has.
    Waiting,
    /// It has been sent, and the task had tuples then, or not.
    Running { had_tuples: bool },
}

#[derive(Debug, Default)]
pub struct Ticks {
    /// On the engine's clock.
    next_at: Option<Time>,
    /// The latest ids that were ticks, oldest first.
    recent: VecDeque<TupleId>,
    turn: Turn,
    /// The task was asked to finish in the last round, so periodic ticks are skipped.
    is_finishing: bool,
    /// Final ticks since its last input, and when the last was sent, on the child's clock.
    finals: u32,
    final_at: Time,
}

impl Ticks {
    /// Whether a periodic tick is due. `read` is how far the task has read.
    pub fn is_due(&mut self, cx: &mut Context, period: Duration, read: TupleId) -> bool {
        // At the end only final ticks are sent, or a slow tick handler would never be done.
        let is_finishing = std::mem::take(&mut self.is_finishing);
        let next_at = *self.next_at.get_or_insert(cx.now + period);
        if self.turn != Turn::None || !self.is_past_last(read) || !cx.due(next_at) {
            return self.turn == Turn::Waiting;
        }
        // Ticks that were missed merge into this one.
        let next_at = if cx.now - next_at < period { next_at } else { cx.now } + period;
        self.next_at = Some(next_at);
        cx.due(next_at);
        !is_finishing
    }

    /// Keeps tuples from the task until the tick that is due has been sent and handled.
    pub fn await_turn(&mut self) {
        self.turn = Turn::Waiting;
    }

    /// `alone` is set if the tick has the task to itself, and says whether that has tuples.
    pub fn note_sent(&mut self, id: TupleId, alone: Option<bool>) {
        if self.recent.len() == REMEMBERED {
            self.recent.pop_front();
        }
        self.recent.push_back(id);
        self.turn = alone.map_or(Turn::None, |had_tuples| Turn::Running { had_tuples });
    }

    /// Ends a tick's turn once it is handled. Tuples then get at least half a period.
    pub fn note_handled(&mut self, now: Time, period: Duration, handled: TupleId) {
        if matches!(self.turn, Turn::Running { .. }) && self.is_past_last(handled) {
            self.turn = Turn::None;
            self.next_at = self.next_at.max(Some(now + period / 2));
        }
    }

    /// Forgets a tick that waits for its turn.
    pub fn cancel(&mut self) {
        if self.turn == Turn::Waiting {
            self.turn = Turn::None;
        }
    }

    pub fn has_turn(&self) -> bool {
        self.turn != Turn::None
    }

    /// Whether the task is handling a tick, and has no tuple that an emit could belong to.
    pub fn is_bare(&self) -> bool {
        self.turn == Turn::Running { had_tuples: false }
    }

    pub fn is_past_last(&self, progress: TupleId) -> bool {
        self.recent.back().is_none_or(|&tick| tick < progress)
    }

    /// How many of the latest ticks are among `ids`.
    pub fn among(&self, ids: &Range<TupleId>) -> u64 {
        self.recent.iter().filter(|tick| ids.contains(tick)).count() as u64
    }

    /// Skips the periodic tick of this round.
    pub fn finish(&mut self) {
        self.is_finishing = true;
    }

    /// When the final tick may be repeated, or `None` if none has been sent.
    pub fn repeat_at(&self, period: Duration) -> Option<Time> {
        let wait = backoff(FIRST_REPEAT, period.min(MAX_REPEAT), self.finals);
        self.has_sent_final().then(|| self.final_at + wait)
    }

    pub fn has_sent_final(&self) -> bool {
        self.finals > 0
    }

    pub fn note_final(&mut self, now: Time) {
        (self.finals, self.final_at) = (self.finals + 1, now);
    }

    /// Notes that the task has been sent tuples, so that it needs another final tick.
    pub fn note_input(&mut self) {
        self.finals = 0;
    }
}
