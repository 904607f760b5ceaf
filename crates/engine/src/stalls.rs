//! Warns when a spout's oldest record does not move, so that no partition stalls in silence.

use std::time::Duration;

use polybolt_core::{ComponentId, Level, LogCategory, Origin, RecordStatus, Time};

use crate::component::ComponentState;
use crate::context::Context;
use crate::tracker::Tree;

/// A record that is the oldest at two checks in a row is reported.
const PERIOD: Duration = Duration::from_secs(15);

#[derive(Debug, Default)]
pub struct StallMonitor {
    check_at: Time,
    oldest: Vec<Option<Origin>>,
}

impl StallMonitor {
    pub fn watch(&mut self, cx: &mut Context, components: &[ComponentState]) {
        if !cx.due(self.check_at) {
            return;
        }
        self.check_at = cx.now + PERIOD;
        if cx.plan.is_debugged() {
            return;
        }
        cx.due(self.check_at);
        self.oldest.resize(components.len(), None);
        for (index, component) in components.iter().enumerate() {
            let ComponentState::Source(source) = component else { continue };
            let oldest = source.oldest();
            let before = std::mem::replace(
                &mut self.oldest[index],
                oldest.as_ref().map(|oldest| oldest.origin),
            );
            let Some(oldest) = oldest.filter(|oldest| Some(oldest.origin) == before) else {
                continue;
            };
            let place =
                oldest.status.map_or_else(|waiting| waiting, |tree| locate(cx, components, tree));
            let paused = matches!(place, RecordStatus::Retrying(..)) && source.is_breaker_open();
            let paused = if paused { "the spout is paused by `retry.breaker`, and " } else { "" };
            let place = describe(cx, &place);
            let age = (cx.now - oldest.received_at).as_secs();
            let text = format!(
                "{} has been unfinished for {age}s, and holds back the commit: {paused}{place}",
                oldest.name
            );
            cx.log(Level::Warn, LogCategory::Lifecycle, ComponentId(index), None, text);
        }
    }
}

/// Finds a tuple of the tree, searching downstream first.
pub fn locate(cx: &Context, components: &[ComponentState], tree: Tree) -> RecordStatus {
    let trees = cx.tracker.with_joins(tree);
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
pub fn describe(cx: &Context, place: &RecordStatus) -> String {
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
