//! Changing the number of an inbox's lanes, and moving the tuples that wait in it.

use polybolt_core::plan::{Grouping, Plan};
use polybolt_core::{ComponentId, TaskId, value};

use super::inbox::Lane;
use super::{Router, split};
use crate::tracker::{AckTracker, Tree};

impl Router {
    /// Gives `to` one lane for each of `tasks`. Returns the trees of broadcast copies whose lanes
    /// are gone, for the caller to release.
    ///
    /// All tuples of a key were in one lane, and go to one, so they stay in order.
    pub fn rescale(
        &mut self,
        plan: &Plan,
        to: ComponentId,
        tasks: &[TaskId],
        tracker: &mut AckTracker,
    ) -> Vec<Tree> {
        let Self { inboxes, scratch, .. } = self;
        let inbox = &mut inboxes[to.0];
        let old = inbox.replace_lanes(tasks);
        let before = old.len();
        let mut waiting = Vec::new();
        let mut unwanted = Vec::new();
        for (lane, Lane { queue, .. }) in old.into_iter().enumerate() {
            for span in queue.into_spans() {
                let stream = (span.sender.component, span.sender.stream);
                let mut inputs = plan.component(to).inputs.iter();
                let input = inputs.find(|input| (input.from, input.stream) == stream);
                waiting.push((input.map(|input| &input.grouping), lane, span));
            }
        }
        // No tuple may pass a broadcast that came before it.
        waiting.sort_by_key(|(grouping, ..)| *grouping != Some(&Grouping::All));
        for (grouping, lane, span) in waiting {
            match grouping {
                Some(Grouping::All) => {
                    // Every old lane has a copy, so the new lanes take theirs from the first.
                    if lane == 0 {
                        for added in inbox.lanes.iter_mut().skip(before) {
                            for &tree in span.trees() {
                                tracker.hold(tree, 1);
                            }
                            added.queue.push(span.clone());
                        }
                    }
                    match inbox.lanes.get_mut(lane) {
                        Some(kept) => kept.queue.push(span),
                        None => unwanted.extend(span.trees()),
                    }
                }
                Some(grouping @ (Grouping::Fields(fields) | Grouping::PartialKey(fields))) => {
                    let keyed = inbox.wants_keys && matches!(grouping, Grouping::Fields(_));
                    let shares = split(&span, keyed, inbox, |to, tuple, _| {
                        let hash = value::key_hash(tuple, fields, scratch);
                        (to.lane_of_shard(hash), hash)
                    });
                    for (lane, mut share) in shares {
                        share.hint = span.hint;
                        inbox.lanes[lane].queue.push(share);
                    }
                }
                Some(Grouping::Shuffle) if tasks.len() > 1 => inbox.shared.push(span),
                _ => inbox.lanes[0].queue.push(span),
            }
        }
        unwanted
    }
}
