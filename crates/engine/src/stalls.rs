//! Saying so when a spout's oldest record does not move: no partition stalls in silence.

use std::time::Duration;

use polybolt_core::{ComponentId, Level, LogCategory, Origin, Time, Whereabouts};

use crate::context::Context;
use crate::ledger::Tree;
use crate::part::Part;

/// A record that is the oldest at two looks in a row is reported.
const PERIOD: Duration = Duration::from_secs(15);

#[derive(Debug, Default)]
pub struct Stalls {
    look_at: Time,
    oldest: Vec<Option<Origin>>,
}

impl Stalls {
    pub fn watch(&mut self, cx: &mut Context, parts: &[Part]) {
        if !cx.due(self.look_at) {
            return;
        }
        self.look_at = cx.now + PERIOD;
        if cx.plan.is_debugged() {
            return;
        }
        cx.due(self.look_at);
        self.oldest.resize(parts.len(), None);
        for (index, part) in parts.iter().enumerate() {
            let Part::Source(source) = part else { continue };
            let oldest = source.oldest();
            let before = std::mem::replace(
                &mut self.oldest[index],
                oldest.as_ref().map(|oldest| oldest.origin),
            );
            let Some(oldest) = oldest.filter(|oldest| Some(oldest.origin) == before) else {
                continue;
            };
            let place =
                oldest.whereabouts.map_or_else(|waiting| waiting, |tree| holder(cx, parts, tree));
            let paused = matches!(place, Whereabouts::Retrying(..)) && source.is_breaker_open();
            let paused = if paused { "the spout is paused by `retry.breaker`, and " } else { "" };
            let place = in_words(cx, &place);
            let age = (cx.now - oldest.received_at).as_secs();
            let text = format!(
                "{} has been unfinished for {age}s, and holds back the commit: {paused}{place}",
                oldest.name
            );
            cx.log(Level::Warn, LogCategory::Life, ComponentId(index), None, text);
        }
    }
}

/// Where a tuple of the tree is, looking downstream first.
pub fn holder(cx: &Context, parts: &[Part], tree: Tree) -> Whereabouts {
    let family = cx.ledger.family(tree);
    let is_its = |other: Tree| family.contains(&other);
    for (index, part) in parts.iter().enumerate().rev() {
        let id = ComponentId(index);
        match part {
            Part::Bolt(bolt) => {
                let mut holdings = bolt.holdings();
                if let Some((task, _)) =
                    holdings.find(|(_, trees)| trees.iter().copied().any(is_its))
                {
                    return Whereabouts::Held(id, task);
                }
            }
            Part::Sink(sink) if sink.trees().any(is_its) => return Whereabouts::Writing(id),
            _ => {}
        }
        if cx.router.inbox(id).trees().any(is_its) {
            return Whereabouts::Queued(id);
        }
    }
    Whereabouts::Unknown
}

pub fn in_words(cx: &Context, place: &Whereabouts) -> String {
    match *place {
        Whereabouts::Held(bolt, task) => format!("{} task {task} has not acked it", cx.name(bolt)),
        Whereabouts::Writing(sink) => format!("{} has not written it", cx.name(sink)),
        Whereabouts::Queued(to) => format!("it is queued for {}", cx.name(to)),
        Whereabouts::Retrying(at, ref error) => {
            format!("it waits for a retry, having failed at {}: {error}", cx.name(at))
        }
        Whereabouts::BehindKey => "it waits for an earlier record of its key".to_owned(),
        Whereabouts::Unknown => "it is on its way".to_owned(),
    }
}
