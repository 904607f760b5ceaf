//! Ending a run: final ticks, upstream first; then closes, in the same order; then the last commit.

use std::time::Duration;

use polybolt_core::{Action, ComponentId, Time};

use crate::commit::Committer;
use crate::component::ComponentState;
use crate::context::{Context, Halt};

/// How long children get to close, all at once, when the drain has timed out or the run has
/// aborted.
const ABORT_GRACE: Duration = Duration::from_secs(2);
/// What the last commit gets after a signal, besides what the drain has left over. It is longer than a source retries
/// a commit that fails, so that the source can report the error itself.
const COMMIT_GRACE: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum ShutdownPhase {
    /// This covers the final ticks too: until the closes begin, a failure can still bring a retry.
    #[default]
    Running,
    Closing,
    Aborting(Time),
    Committing(Time),
    Over,
}

#[derive(Debug, Default)]
pub struct Shutdown {
    phase: ShutdownPhase,
    drain_deadline: Option<Time>,
}

impl Shutdown {
    /// Whether spouts may still bring records in.
    pub fn is_running(&self) -> bool {
        self.phase == ShutdownPhase::Running
    }

    pub fn advance(
        &mut self,
        cx: &mut Context,
        components: &mut [ComponentState],
        committer: &mut Committer,
        started: bool,
    ) {
        if matches!(self.phase, ShutdownPhase::Running | ShutdownPhase::Closing)
            && cx.halt.is_some()
        {
            let deadline = *self.drain_deadline.get_or_insert(cx.now + cx.plan.drain_timeout);
            if cx.halt == Some(Halt::Abort) || !started || cx.due(deadline) {
                cx.halt = Some(Halt::Abort);
                for component in components.iter_mut() {
                    component.each_child(|child| child.close(cx));
                }
                self.phase = ShutdownPhase::Aborting(cx.now + ABORT_GRACE);
            }
        }
        if self.phase == ShutdownPhase::Running
            && started
            && committer.is_over()
            && components.iter().all(|component| component.is_exhausted(cx))
        {
            let records_open = components.iter().any(|component| component.in_flight(cx) > 0);
            if finish(cx, components, records_open) && !records_open {
                self.phase = ShutdownPhase::Closing;
            }
        }
        let all_over = match self.phase {
            ShutdownPhase::Closing => close(cx, components),
            ShutdownPhase::Aborting(deadline) => {
                components.iter().all(|component| component.is_over(cx)) || cx.due(deadline)
            }
            _ => false,
        };
        if all_over {
            for component in components.iter_mut() {
                component.each_child(|child| child.kill(cx, "the run had to end".to_owned()));
                if let ComponentState::Source(source) = component {
                    source.close(cx);
                }
            }
            committer.close(cx, components);
            self.phase = ShutdownPhase::Committing(cx.now + COMMIT_GRACE);
        }
        if let ShutdownPhase::Committing(deadline) = self.phase {
            let uncommitted = components
                .iter()
                .position(|component| {
                    component.as_source().is_some_and(|source| !source.is_closed())
                })
                .map(ComponentId);
            // Everything is committed by now. Wait for the journal to close, so that a standby can
            // take over at once.
            if !committer.is_closed() && !cx.due(deadline) {
                return;
            }
            match uncommitted {
                Some(_) if !self.is_out_of_time(cx, deadline) => return,
                Some(id) => cx.fail_run(
                    Halt::Abort,
                    id,
                    "the last commit was not confirmed; the next run repeats some records",
                ),
                None => {}
            }
            cx.actions.push(Action::Finish(cx.failure.take()));
            self.phase = ShutdownPhase::Over;
        }
    }

    /// Whether to stop waiting for the last commit. A run that nothing has told to stop waits for a slow broker.
    fn is_out_of_time(&mut self, cx: &mut Context, earliest: Time) -> bool {
        cx.halt.is_some() && {
            let drained = *self.drain_deadline.get_or_insert(cx.now + cx.plan.drain_timeout);
            cx.due(earliest.max(drained + COMMIT_GRACE))
        }
    }
}

/// Finishes each bolt whose upstream has finished, and returns whether all have.
fn finish(cx: &mut Context, components: &mut [ComponentState], records_open: bool) -> bool {
    in_order(cx, components, |cx, component| match component {
        ComponentState::Bolt(bolt) => bolt.finish(cx, records_open),
        _ => true,
    })
}

/// Closes each component once its upstream is closed, and it has finished what upstream emitted
/// while closing.
fn close(cx: &mut Context, components: &mut [ComponentState]) -> bool {
    in_order(cx, components, |cx, component| {
        match component {
            ComponentState::Spout(spout) => spout.close(cx),
            ComponentState::Bolt(bolt) => {
                if bolt.finish(cx, false) {
                    for child in bolt.children_mut() {
                        child.close(cx);
                    }
                }
            }
            ComponentState::Source(_) | ComponentState::BuiltIn | ComponentState::Sink(_) => {}
        }
        component.is_over(cx)
    })
}

/// Applies `step` upstream first, skipping a component unless it returned true for all of its
/// inputs. Returns whether it returned true for every component.
fn in_order(
    cx: &mut Context,
    components: &mut [ComponentState],
    mut step: impl FnMut(&mut Context, &mut ComponentState) -> bool,
) -> bool {
    let mut done = Vec::with_capacity(components.len());
    for (index, component) in components.iter_mut().enumerate() {
        let upstream_done = cx.plan.components[index].inputs.iter().all(|input| done[input.from.0]);
        done.push(upstream_done && step(cx, component));
    }
    done.into_iter().all(|done| done)
}
