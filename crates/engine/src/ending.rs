//! The orderly end: final ticks upstream first, then closes in the same order, then the last commit.

use std::time::Duration;

use polybolt_core::{Action, ComponentId, Time};

use crate::batches::Batches;
use crate::context::{Context, Halt};
use crate::part::Part;

/// What children get to close in, all at once, when the orderly way has run out of time or is broken.
const ABORT_GRACE: Duration = Duration::from_secs(2);
/// Sources give up on their last commit before this by themselves.
const COMMIT_GRACE: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    /// Also while finishing: until the closes begin, a failure can still bring a retry.
    #[default]
    Running,
    Closing,
    Aborting(Time),
    Committing(Time),
    Over,
}

#[derive(Debug, Default)]
pub struct Ending {
    phase: Phase,
    drain_deadline: Option<Time>,
}

impl Ending {
    /// Whether spouts may still bring records in.
    pub fn is_running(&self) -> bool {
        self.phase == Phase::Running
    }

    pub fn advance(
        &mut self,
        cx: &mut Context,
        parts: &mut [Part],
        mut batches: Option<&mut Batches>,
        started: bool,
    ) {
        if matches!(self.phase, Phase::Running | Phase::Closing) && cx.halt.is_some() {
            let deadline = *self.drain_deadline.get_or_insert(cx.now + cx.plan.drain_timeout);
            if cx.halt == Some(Halt::Abort) || !started || cx.due(deadline) {
                cx.halt = Some(Halt::Abort);
                for part in parts.iter_mut() {
                    part.each_child(|child| child.close(cx));
                }
                self.phase = Phase::Aborting(cx.now + ABORT_GRACE);
            }
        }
        if self.phase == Phase::Running
            && started
            && batches.as_deref().is_none_or(Batches::is_over)
            && parts.iter().all(|part| part.is_exhausted(cx))
        {
            let records_open = parts.iter().any(|part| part.in_flight() > 0);
            if finish(cx, parts, records_open) && !records_open {
                self.phase = Phase::Closing;
            }
        }
        let all_over = match self.phase {
            Phase::Closing => close(cx, parts),
            Phase::Aborting(deadline) => {
                parts.iter().all(|part| part.is_over(cx)) || cx.due(deadline)
            }
            _ => false,
        };
        if all_over {
            for part in parts.iter_mut() {
                part.each_child(|child| child.kill(cx, "the run had to end".to_owned()));
                if let Part::Source(source) = part {
                    source.close(cx);
                }
            }
            if let Some(batches) = &mut batches {
                batches.close(cx);
            }
            self.phase = Phase::Committing(cx.now + COMMIT_GRACE);
        }
        if let Phase::Committing(deadline) = self.phase {
            let is_open = |part: &Part| matches!(part, Part::Source(source) if !source.is_closed());
            let uncommitted = parts.iter().position(is_open).map(ComponentId);
            // All is committed by now, but a standby should hear at once that it may lead.
            if batches.is_some_and(|batches| !batches.is_closed()) && !cx.due(deadline) {
                return;
            }
            match uncommitted {
                Some(_) if !cx.due(deadline) => return,
                Some(id) => cx.fail_run(
                    Halt::Abort,
                    id,
                    "the last commit was not confirmed; the next run repeats some records",
                ),
                None => {}
            }
            cx.actions.push(Action::Finish(cx.failure.take()));
            self.phase = Phase::Over;
        }
    }
}

/// Finishes each bolt whose upstream has finished, and returns whether all have.
fn finish(cx: &mut Context, parts: &mut [Part], records_open: bool) -> bool {
    in_order(cx, parts, |cx, part| match part {
        Part::Bolt(bolt) => bolt.finish(cx, records_open),
        _ => true,
    })
}

/// Closes each component whose upstream is closed, once it has finished what those emitted in closing.
fn close(cx: &mut Context, parts: &mut [Part]) -> bool {
    in_order(cx, parts, |cx, part| {
        match part {
            Part::Spout(spout) => spout.close(cx),
            Part::Bolt(bolt) => {
                if bolt.finish(cx, false) {
                    for child in bolt.children_mut() {
                        child.close(cx);
                    }
                }
            }
            Part::Source(_) | Part::Sink(_) => {}
        }
        part.is_over(cx)
    })
}

/// Applies `step` to each part for all of whose inputs it returned true, and returns whether it did for all.
fn in_order(
    cx: &mut Context,
    parts: &mut [Part],
    mut step: impl FnMut(&mut Context, &mut Part) -> bool,
) -> bool {
    let mut done = Vec::with_capacity(parts.len());
    for (index, part) in parts.iter_mut().enumerate() {
        let upstream_done = cx.plan.components[index].inputs.iter().all(|input| done[input.from.0]);
        done.push(upstream_done && step(cx, part));
    }
    done.into_iter().all(|done| done)
}
