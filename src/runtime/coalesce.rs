//! Read coalescing: delaying the next read from a classic bolt, so that one read takes many messages.
//!
//! A classic bolt writes each emit and ack separately. Waking the host for each costs both sides more than the tuple does.
//! So while the bolt has input waiting, the host lets its output collect in the pipe.

use std::time::Duration;

use polybolt_core::{ChildMessage, Dialect, Time};

const READ_DELAY: Duration = Duration::from_millis(1);
/// After a read this large a delay gains nothing, and the pipe might fill.
const LARGE_READ_BYTES: usize = 32 << 10;

/// Decides when one process is read next.
#[derive(Debug)]
pub(super) struct ReadCoalescer {
    is_bolt: bool,
    /// It is a classic bolt that has never asked for task ids. One that asks would wait out each delay.
    may_delay: bool,
    next_read_at: Option<Time>,
}

impl ReadCoalescer {
    pub fn new(is_bolt: bool) -> Self {
        Self { is_bolt, may_delay: false, next_read_at: None }
    }

    /// When the current delay ends, if there is one.
    pub fn next_read_at(&self) -> Option<Time> {
        self.next_read_at
    }

    /// Starts or ends a delay, after a read of `bytes` that gave `messages`.
    pub fn handle_read(
        &mut self,
        now: Time,
        bytes: usize,
        messages: &[ChildMessage],
        has_input: impl FnOnce() -> bool,
    ) {
        for message in messages {
            match message {
                ChildMessage::Handshake(dialect) => {
                    self.may_delay = self.is_bolt && *dialect == Dialect::Classic;
                }
                ChildMessage::Emit(emit) => self.may_delay &= !emit.wants_task_ids,
                ChildMessage::BadEmit { wants_task_ids, .. } => self.may_delay &= !wants_task_ids,
                _ => {}
            }
        }
        let delays = self.may_delay && (1..LARGE_READ_BYTES).contains(&bytes) && has_input();
        self.next_read_at = delays.then(|| now + READ_DELAY);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delays(is_bolt: bool, messages: &[ChildMessage], bytes: usize, has_input: bool) -> bool {
        let mut coalescer = ReadCoalescer::new(is_bolt);
        coalescer.handle_read(Time(0), 10, messages, || false);
        coalescer.handle_read(Time(0), bytes, &[], || has_input);
        coalescer.next_read_at().is_some()
    }

    #[test]
    fn only_a_classic_bolt_that_is_behind_and_waits_for_no_answer_has_its_reads_delayed() {
        let classic = [ChildMessage::Handshake(Dialect::Classic)];
        assert!(delays(true, &classic, 100, true));
        assert!(!delays(true, &classic, 100, false));
        assert!(!delays(true, &classic, 0, true));
        assert!(!delays(true, &classic, 1 << 16, true));
        assert!(!delays(false, &classic, 100, true));
        assert!(!delays(true, &[ChildMessage::Handshake(Dialect::Framed)], 100, true));
        let asks =
            ChildMessage::BadEmit { anchors: vec![], error: String::new(), wants_task_ids: true };
        assert!(!delays(true, &[ChildMessage::Handshake(Dialect::Classic), asks], 100, true));
    }
}
