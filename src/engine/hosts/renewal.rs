//! Giving bolts new processes, because the keys that the old ones remember may have been on another host.

use std::collections::VecDeque;
use std::time::Duration;

use crate::engine::context::Context;
use crate::engine::part::Part;
use crate::model::{ComponentId, Time};

/// How long a bolt may wait for its queue to empty, which it never does if another stage feeds it too.
const LONGEST_DRAIN: Duration = Duration::from_secs(3);

/// The bolts still to be renewed, upstream first: what one emits in closing reaches the old processes of the next.
#[derive(Debug, Default)]
pub struct Renewal {
    bolts: VecDeque<ComponentId>,
    drain_until: Time,
    is_closing: bool,
    /// A queue did not empty in time, so new processes have been given tuples from before.
    pub left_tuples: bool,
}

impl Renewal {
    pub fn begin(&mut self, cx: &Context, bolts: &[ComponentId]) {
        if self.is_over() {
            self.bolts.extend(bolts);
            (self.drain_until, self.left_tuples) = (cx.now + LONGEST_DRAIN, false);
        }
    }

    pub fn is_over(&self) -> bool {
        self.bolts.is_empty()
    }

    pub fn advance(&mut self, cx: &mut Context, parts: &mut [Part]) {
        while let Some(&id) = self.bolts.front()
            && let Part::Bolt(bolt) = &mut parts[id.0]
        {
            self.is_closing =
                self.is_closing || cx.router.inbox(id).is_empty() || cx.due(self.drain_until);
            if !self.is_closing || !bolt.renew(cx) {
                return;
            }
            self.bolts.pop_front();
            self.left_tuples |= !cx.router.inbox(id).is_empty();
            (self.drain_until, self.is_closing) = (cx.now + LONGEST_DRAIN, false);
        }
    }
}
