//! The user's control commands. Pauses and taps are handled here; scaling and restarts go on to the
//! bolt.

use std::collections::BTreeMap;

use polybolt_core::plan::Kind;
use polybolt_core::{
    ComponentId, ControlCommand, Level, LogCategory, Reply, RequestId, Slice, StreamId, Time,
};

use crate::commit::Committer;
use crate::component::ComponentState;
use crate::context::Context;
use crate::task::Goal;

const MAX_TAPS: usize = 16;
const MAX_TAPPED_PER_SECOND: u32 = 1000;

#[derive(Debug)]
struct Tap {
    stream: (ComponentId, StreamId),
    left: u64,
    per_second: f64,
    /// How many tuples it may show now; at most a second's worth.
    credit: f64,
    credited_at: Time,
}

#[derive(Debug, Default)]
pub struct Controls {
    taps: BTreeMap<RequestId, Tap>,
}

impl Controls {
    pub fn handle(
        &mut self,
        cx: &mut Context,
        components: &mut [ComponentState],
        committer: &mut Committer,
        request: RequestId,
        command: ControlCommand,
    ) {
        let mut change = |cx: &mut Context, id: ComponentId, goal| match &mut components[id.0] {
            ComponentState::Bolt(bolt) => {
                bolt.request_change(cx, request, goal).err().map(Reply::Refused)
            }
            ComponentState::BuiltIn => Some(Reply::Refused(format!(
                "{} runs in the host, and has no process",
                cx.name(id)
            ))),
            _ => Some(Reply::Refused(format!("{} is not a bolt", cx.name(id)))),
        };
        let reply = match command {
            ControlCommand::Pause(spout) => Some(set_paused(cx, spout, true)),
            ControlCommand::Resume(spout) => {
                end_breaker_pauses(cx, components, committer, spout);
                Some(set_paused(cx, spout, false))
            }
            ControlCommand::Scale(id, tasks) => change(cx, id, Goal::Scale(tasks as usize)),
            ControlCommand::Restart(id) => change(cx, id, Goal::Restart),
            ControlCommand::Tap { .. } if self.taps.len() == MAX_TAPS => {
                Some(Reply::Refused(format!("{MAX_TAPS} taps are open, which is the limit")))
            }
            ControlCommand::Tap { component, stream, count, per_second } => {
                let per_second = per_second.clamp(1, MAX_TAPPED_PER_SECOND).into();
                let tap = Tap {
                    stream: (component, stream),
                    left: count.unwrap_or(u64::MAX),
                    per_second,
                    credit: per_second,
                    credited_at: cx.now,
                };
                self.taps.insert(request, tap);
                None
            }
            ControlCommand::Untap => self.taps.remove(&request).map(|_| tap_closed()),
        };
        if let Some(reply) = reply {
            cx.reply(request, reply);
        }
    }

    /// Sends each tap a sample of what the router has seen, and tells the router which streams to
    /// watch.
    pub fn sample_taps(&mut self, cx: &mut Context) {
        if self.taps.is_empty() && cx.router.tapped.is_empty() {
            return;
        }
        for span in std::mem::take(&mut cx.router.seen) {
            let stream = (span.sender.component, span.sender.stream);
            for (&request, tap) in self.taps.iter_mut().filter(|(_, tap)| tap.stream == stream) {
                if let count @ 1.. = tap.take(cx.now, span.len()) {
                    let first = span.slice.range.start;
                    let sample = Slice { range: first..first + count, ..span.slice.clone() };
                    cx.reply(request, Reply::Tuples(sample));
                }
            }
        }
        for (request, _) in self.taps.extract_if(.., |_, tap| tap.left == 0) {
            cx.reply(request, tap_closed());
        }
        cx.router.tapped = self.taps.values().map(|tap| tap.stream).collect();
    }
}

impl Tap {
    /// Spends credit, and returns how many of `tuples` to show.
    fn take(&mut self, now: Time, tuples: usize) -> usize {
        let earned = (now - self.credited_at).as_secs_f64() * self.per_second;
        self.credit = (self.credit + earned).min(self.per_second);
        self.credited_at = now;
        let count = (self.credit as u64).min(self.left).min(tuples as u64);
        self.credit -= count as f64;
        self.left -= count;
        count as usize
    }
}

/// Has the records that a breaker holds charged. A spout that the user has paused is only resumed.
fn end_breaker_pauses(
    cx: &mut Context,
    components: &mut [ComponentState],
    committer: &mut Committer,
    only: Option<ComponentId>,
) {
    for (id, component) in (0..).map(ComponentId).zip(components) {
        let is_meant = only.is_none_or(|only| only == id) && !cx.permits.is_paused(id);
        if let Some(source) = component.as_source_mut().filter(|_| is_meant) {
            source.records_mut().resume(cx);
            committer.resume(cx, id);
        }
    }
}

fn tap_closed() -> Reply {
    Reply::Done("the tap is closed".to_owned())
}

fn set_paused(cx: &mut Context, only: Option<ComponentId>, paused: bool) -> Reply {
    let spouts: Vec<_> = (cx.plan.iter())
        .filter(|(_, component)| matches!(component.kind, Kind::Source(_) | Kind::Spout(_)))
        .map(|(id, _)| id)
        .filter(|&id| only.is_none_or(|only| only == id))
        .collect();
    if let Some(other) = only.filter(|_| spouts.is_empty()) {
        return Reply::Refused(format!("{} is not a spout", cx.name(other)));
    }
    let verb = if paused { "paused" } else { "resumed" };
    for &spout in &spouts {
        if cx.permits.set_paused(spout, paused) {
            cx.log(Level::Info, LogCategory::Lifecycle, spout, None, format!("{verb} on request"));
        }
    }
    let names: Vec<_> = spouts.iter().map(|&spout| cx.name(spout)).collect();
    Reply::Done(format!("{verb} {}", names.join(", ")))
}
