//! Restarting bolts when keys have moved between hosts, because what the old processes remember of
//! them may be stale.

use std::collections::VecDeque;
use std::time::Duration;

use polybolt_core::{ComponentId, Time};

use crate::component::ComponentState;
use crate::context::Context;
use crate::failure::{FailureCause, FailureKind};

/// How long a bolt may wait for its queue to empty. It never empties if another stage feeds the
/// bolt too.
const MAX_DRAIN_WAIT: Duration = Duration::from_secs(3);

/// The bolts still to be renewed, upstream first. So what one emits while closing reaches the old
/// processes of the next.
#[derive(Debug, Default)]
pub struct Renewal {
    bolts: VecDeque<ComponentId>,
    drain_until: Time,
    is_closing: bool,
    /// Another host has the keys already. The bolts are killed, so that a final tick or `close`
    /// cannot write stale results.
    is_abrupt: bool,
    /// A queue did not empty in time, so the new processes got tuples from before the change.
    pub left_tuples: bool,
}

impl Renewal {
    /// Starts a renewal in which the bolts finish their work and close.
    pub fn begin(&mut self, cx: &Context, bolts: &[ComponentId]) {
        if self.is_over() {
            self.bolts.extend(bolts);
            self.drain_until = cx.now + MAX_DRAIN_WAIT;
            self.left_tuples = false;
        }
    }

    /// Starts a renewal in which the bolts are killed.
    pub fn begin_abruptly(&mut self, bolts: &[ComponentId]) {
        *self = Self { bolts: bolts.iter().copied().collect(), is_abrupt: true, ..Self::default() };
    }

    pub fn is_over(&self) -> bool {
        self.bolts.is_empty()
    }

    /// If so, the caller drops what is queued for these bolts and for the sinks after them.
    pub fn is_abrupt(&self) -> bool {
        self.is_abrupt
    }

    /// `more_will_come` keeps a bolt with an empty queue open.
    pub fn advance(
        &mut self,
        cx: &mut Context,
        components: &mut [ComponentState],
        more_will_come: bool,
    ) {
        if self.is_abrupt {
            self.kill(cx, components);
            return;
        }
        while let Some(&id) = self.bolts.front()
            && let ComponentState::Bolt(bolt) = &mut components[id.0]
        {
            let is_drained = !more_will_come && cx.router.inbox(id).is_empty();
            self.is_closing = self.is_closing || is_drained || cx.due(self.drain_until);
            if !self.is_closing || !bolt.renew(cx) {
                return;
            }
            self.bolts.pop_front();
            self.left_tuples |= more_will_come || !cx.router.inbox(id).is_empty();
            self.drain_until = cx.now + MAX_DRAIN_WAIT;
            self.is_closing = false;
        }
    }

    fn kill(&mut self, cx: &mut Context, components: &mut [ComponentState]) {
        self.bolts.retain(|id| {
            let ComponentState::Bolt(bolt) = &mut components[id.0] else { return false };
            bolt.stop(cx, "another host has its keys");
            !bolt.renew(cx)
        });
        self.is_abrupt = !self.is_over();
    }
}

/// Fails all that waits for these bolts and sinks. Whoever has its record now will send it again.
pub fn drop_queues(cx: &mut Context, components: &[ComponentId]) {
    for &at in components {
        if !cx.router.inbox(at).is_empty() {
            let task = cx.plan.component(at).first_task;
            let spans: Vec<_> = cx.router.inbox_mut(at).take_all().collect();
            let trees: Vec<_> = spans.iter().flat_map(|span| span.trees()).collect();
            let error = "another host has taken over".to_owned();
            cx.fail(&trees, FailureCause::new(at, task, error, FailureKind::Bystander));
        }
    }
}
