//! When to stop listening to a classic bolt for a moment.
//!
//! It writes each emit and ack by itself, and to wake the host for each costs both sides more than the tuple does.
//! So while it has input waiting, its output is left to gather.

use std::time::Duration;

use polybolt_core::{ChildMessage, Dialect, Time};

const NAP: Duration = Duration::from_millis(1);
/// A bolt that writes this much at once gains nothing, and might fill its pipe.
const WORTH_GATHERING_BYTES: usize = 32 << 10;

#[derive(Debug)]
pub struct Doze {
    is_bolt: bool,
    /// It is classic, and has never waited for an answer.
    is_chatty: bool,
    until: Option<Time>,
}

impl Doze {
    pub fn new(is_bolt: bool) -> Self {
        Self { is_bolt, is_chatty: false, until: None }
    }

    /// When the present nap ends.
    pub fn until(&self) -> Option<Time> {
        self.until
    }

    /// Starts or ends a nap, after a read of `bytes` that gave `messages`.
    pub fn heard(
        &mut self,
        now: Time,
        bytes: usize,
        messages: &[ChildMessage],
        has_input: impl FnOnce() -> bool,
    ) {
        for message in messages {
            match message {
                ChildMessage::Greeted(dialect) => {
                    self.is_chatty = self.is_bolt && *dialect == Dialect::Classic;
                }
                ChildMessage::Emit(emit) => self.is_chatty &= !emit.wants_task_ids,
                ChildMessage::BadEmit { wants_task_ids, .. } => self.is_chatty &= !wants_task_ids,
                _ => {}
            }
        }
        let naps = self.is_chatty && (1..WORTH_GATHERING_BYTES).contains(&bytes) && has_input();
        self.until = naps.then(|| now + NAP);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn naps(is_bolt: bool, messages: &[ChildMessage], bytes: usize, has_input: bool) -> bool {
        let mut doze = Doze::new(is_bolt);
        doze.heard(Time(0), 10, messages, || false);
        doze.heard(Time(0), bytes, &[], || has_input);
        doze.until().is_some()
    }

    #[test]
    fn only_a_classic_bolt_that_is_behind_and_waits_for_no_answer_is_left_alone() {
        let classic = [ChildMessage::Greeted(Dialect::Classic)];
        assert!(naps(true, &classic, 100, true));
        assert!(!naps(true, &classic, 100, false));
        assert!(!naps(true, &classic, 0, true));
        assert!(!naps(true, &classic, 1 << 16, true));
        assert!(!naps(false, &classic, 100, true));
        assert!(!naps(true, &[ChildMessage::Greeted(Dialect::Framed)], 100, true));
        let asks =
            ChildMessage::BadEmit { anchors: vec![], error: String::new(), wants_task_ids: true };
        assert!(!naps(true, &[ChildMessage::Greeted(Dialect::Classic), asks], 100, true));
    }
}
