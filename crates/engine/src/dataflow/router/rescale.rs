//! Changing the number of an inbox's lanes, and moving the tuples that wait in it.

use polybolt_core::plan::{Grouping, Plan};
use polybolt_core::{ComponentId, TaskId, value};

use super::{Router, split};
use crate::dataflow::{Copies, Ledger};

impl Router {
    /// Gives `to` one lane for each of `tasks`.
    ///
    /// All tuples of a key were in one lane, and go to one, so they stay in order.
    pub fn rescale(&mut self, plan: &Plan, to: ComponentId, tasks: &[TaskId], ledger: &mut Ledger) {
        let Self { inboxes, scratch, .. } = self;
        let inbox = &mut inboxes[to.0];
        let before = inbox.lanes();
        let mut waiting = Vec::new();
        for (lane, span) in inbox.replace_lanes(tasks) {
            let stream = (span.sender.component, span.sender.stream);
            let mut inputs = plan.component(to).inputs.iter();
            let input = inputs.find(|input| (input.from, input.stream) == stream);
            waiting.push((input.map(|input| &input.grouping), lane, span));
        }
        // No tuple may pass a broadcast that came before it.
        waiting.sort_by_key(|(grouping, ..)| *grouping != Some(&Grouping::All));
        for (grouping, lane, span) in waiting {
            let batch = span.batch;
            match grouping {
                Some(Grouping::All) => {
                    // Every old lane has a copy, so the new lanes take theirs from the first.
                    for added in (before..tasks.len()).filter(|_| lane == 0) {
                        span.trees().for_each(|tree| ledger.hold(tree, Copies::RUNNING));
                        inbox.queue_mut(batch, Some(added)).push(span.clone());
                    }
                    if lane < tasks.len() {
                        inbox.queue_mut(batch, Some(lane)).push(span);
                    } else {
                        span.trees().for_each(|tree| ledger.release(tree));
                    }
                }
                Some(grouping @ (Grouping::Fields(fields) | Grouping::PartialKey(fields))) => {
                    let keyed = inbox.wants_keys() && matches!(grouping, Grouping::Fields(_));
                    let shares = split(&span, keyed, inbox, |to, tuple| {
                        let hash = value::key_hash(tuple, fields, scratch);
                        (to.lane_of_key(hash), hash)
                    });
                    for (lane, mut share) in shares {
                        share.hint = span.hint;
                        inbox.queue_mut(batch, lane).push(share);
                    }
                }
                Some(Grouping::Shuffle) if tasks.len() > 1 => {
                    inbox.queue_mut(batch, None).push(span)
                }
                _ => inbox.queue_mut(batch, Some(0)).push(span),
            }
        }
    }
}
