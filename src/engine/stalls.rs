//! Saying so when a spout's oldest record does not move: no partition stalls in silence.

use std::time::Duration;

use super::context::Context;
use super::ledger::Tree;
use super::part::Part;
use crate::model::{ComponentId, Level, Origin, Time, Topic};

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
        cx.due(self.look_at);
        self.oldest.resize(parts.len(), None);
        for (index, part) in parts.iter().enumerate() {
            let Part::Source(source) = part else { continue };
            let oldest = source.oldest(cx);
            let before = std::mem::replace(
                &mut self.oldest[index],
                oldest.as_ref().map(|oldest| oldest.origin),
            );
            let Some(oldest) = oldest.filter(|oldest| Some(oldest.origin) == before) else {
                continue;
            };
            let place =
                oldest.whereabouts.map_or_else(|waiting| waiting, |tree| holder(cx, parts, tree));
            let age = (cx.now - oldest.received_at).as_secs();
            let text = format!(
                "{} has been unfinished for {age}s, and holds back the commit: {place}",
                oldest.name
            );
            cx.log(Level::Warn, Topic::Life, ComponentId(index), None, text);
        }
    }
}

/// Where a tuple of the tree is, looking downstream first.
fn holder(cx: &Context, parts: &[Part], tree: Tree) -> String {
    let among = |trees: Vec<Tree>| cx.ledger.rooted(&trees).iter().any(|&(found, _)| found == tree);
    for (index, part) in parts.iter().enumerate().rev() {
        let name = cx.name(ComponentId(index));
        match part {
            Part::Bolt(bolt) => {
                if let Some(task) =
                    bolt.holdings().find_map(|(task, trees)| among(trees).then_some(task))
                {
                    return format!("{name} task {task} has not acked it");
                }
            }
            Part::Sink(sink) if among(sink.trees().collect()) => {
                return format!("{name} has not written it");
            }
            _ => {}
        }
        if among(cx.router.inbox(ComponentId(index)).trees().collect()) {
            return format!("it is queued for {name}");
        }
    }
    "it is on its way".to_owned()
}
