//! Warns when the oldest record or batch does not move, so that nothing stalls in silence.

use std::time::Duration;

use polybolt_core::{ComponentId, Level, LogCategory, RecordStatus, Time};

use crate::commit::Committer;
use crate::component::ComponentState;
use crate::context::Context;
use crate::dataflow::Tree;
use crate::input::OldestUnfinished;

/// What is the oldest at two checks in a row is reported.
const PERIOD: Duration = Duration::from_secs(15);

/// Something that holds back a commit.
#[derive(Debug)]
struct Stall {
    at: ComponentId,
    name: String,
    since: Time,
    place: String,
}

#[derive(Debug, Default)]
pub struct StallMonitor {
    check_at: Time,
    seen: Vec<Stall>,
}

impl StallMonitor {
    pub fn watch(
        &mut self,
        cx: &mut Context,
        components: &[ComponentState],
        committer: &Committer,
    ) {
        if !cx.due(self.check_at) {
            return;
        }
        self.check_at = cx.now + PERIOD;
        if cx.plan.is_debugged() {
            return;
        }
        cx.due(self.check_at);
        let before = std::mem::replace(&mut self.seen, find_stalls(cx, components, committer));
        let is_old = |it: &&Stall| {
            before.iter().any(|old| (old.at, &old.name, old.since) == (it.at, &it.name, it.since))
        };
        for Stall { at, name, since, place } in self.seen.iter().filter(is_old) {
            let age = (cx.now - *since).as_secs();
            let text = format!(
                "{name} has been unfinished for {age}s, and holds back the commit: {place}"
            );
            cx.log(Level::Warn, LogCategory::Lifecycle, *at, None, text);
        }
    }
}

fn find_stalls(cx: &Context, components: &[ComponentState], committer: &Committer) -> Vec<Stall> {
    let sources = || components.iter().filter_map(ComponentState::as_source).map(|it| it.records());
    if let Some(batch) = committer.hindrance(cx, components) {
        let place = batch
            .status
            .map_or("the journal has not committed it".to_owned(), |it| describe(cx, &it));
        let at = sources().next().map_or(ComponentId(0), |records| records.owner());
        return vec![Stall {
            at,
            name: format!("batch {}", batch.txid),
            since: batch.since,
            place,
        }];
    }
    let stalls = sources().chain(committer.buffers()).filter_map(|buffer| {
        let OldestUnfinished { name, received_at: since, status, .. } = buffer.oldest(cx)?;
        let place = match status {
            Ok(tree) => locate(cx, components, tree),
            Err(RecordStatus::Unknown) => return None,
            Err(waiting) => waiting,
        };
        let is_paused = matches!(place, RecordStatus::Retrying(..)) && buffer.is_breaker_open();
        let paused = if is_paused { "the spout is paused by `retry.breaker`, and " } else { "" };
        Some(Stall {
            at: buffer.owner(),
            name,
            since,
            place: format!("{paused}{}", describe(cx, &place)),
        })
    });
    stalls.collect()
}

/// Finds a tuple of the tree, searching downstream first.
pub fn locate(cx: &Context, components: &[ComponentState], tree: Tree) -> RecordStatus {
    let trees = cx.ledger.with_joins(tree);
    let is_related = |other: Tree| trees.contains(&other);
    for (index, component) in components.iter().enumerate().rev() {
        let id = ComponentId(index);
        match component {
            ComponentState::Bolt(bolt) => {
                let mut holdings = bolt.holdings();
                if let Some((task, _)) =
                    holdings.find(|(_, trees)| trees.iter().copied().any(is_related))
                {
                    return RecordStatus::Held(id, task);
                }
            }
            ComponentState::Sink(sink) if sink.trees().any(is_related) => {
                return RecordStatus::Writing(id);
            }
            _ => {}
        }
        if cx.router.inbox(id).trees().any(is_related) {
            return RecordStatus::Queued(id);
        }
    }
    RecordStatus::Unknown
}

/// Says where a record is, for the log.
fn describe(cx: &Context, place: &RecordStatus) -> String {
    match *place {
        RecordStatus::Held(bolt, task) => format!("{} task {task} has not acked it", cx.name(bolt)),
        RecordStatus::Writing(sink) => format!("{} has not written it", cx.name(sink)),
        RecordStatus::Queued(to) => format!("it is queued for {}", cx.name(to)),
        RecordStatus::Retrying(at, ref error) => {
            format!("it waits for a retry, having failed at {}: {error}", cx.name(at))
        }
        RecordStatus::BehindKey => "it waits for an earlier record of its key".to_owned(),
        RecordStatus::Unknown => "it is on its way".to_owned(),
    }
}
