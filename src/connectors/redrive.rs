//! Making each source read its dead letters instead of its input.

use std::sync::Arc;

use super::error::{ConnectorError, Result};
use super::link::{Events, Mailbox};
use super::{Connectors, Endpoint, endpoints};
use crate::model::{ComponentId, SourceCommand, SourceEvent};
use crate::topology::{DeadLetters, File, Kind, LetterStore, Plan, Source, Start, Subscription};

impl Connectors {
    pub(super) fn redrive(
        &self,
        id: ComponentId,
        source: &Source,
        events: Arc<Events<SourceEvent>>,
    ) -> Result<Mailbox<SourceCommand>> {
        match source.dead_letters.map(|letters| &self.plan.component(letters).kind) {
            Some(Kind::DeadLetters(DeadLetters { store: LetterStore::Kafka(topic), .. })) => {
                let letters = Subscription {
                    kafka: topic.kafka.clone(),
                    topics: vec![topic.name.clone()],
                    group: redrive_group(&self.plan, id),
                    start: Start::Earliest,
                    // Letters that have expired cannot be had, and `seek` does not move this group.
                    reset_out_of_range: true,
                };
                self.read_topics(id, source, &letters, events)
            }
            Some(Kind::DeadLetters(DeadLetters {
                store: LetterStore::File(File::Path(path)),
                ..
            })) => {
                let path = path.clone();
                self.file_source(id, source, events, move |reader| reader.redrive(&path))
            }
            _ => self.file_source(id, source, events, |reader| reader.idle(SourceEvent::Ended)),
        }
    }
}

pub(super) fn check(plan: &Plan) -> Result<()> {
    let mut any = false;
    for component in &plan.components {
        if let Kind::DeadLetters(DeadLetters { store, .. }) = &component.kind {
            if matches!(store, LetterStore::File(File::Standard)) {
                return Err(ConnectorError::LettersOnStdout.within(&component.name));
            }
            any = true;
        }
    }
    if any { Ok(()) } else { Err(ConnectorError::NoDeadLetters) }
}

/// Each spout needs a group of its own, since it passes over the letters of the others.
fn redrive_group(plan: &Plan, spout: ComponentId) -> String {
    let groups = endpoints(plan).filter_map(|(id, endpoint)| match endpoint {
        Endpoint::ReadsTopics(subscription) => Some((id, &subscription.group)),
        _ => None,
    });
    let (own, others): (Vec<_>, Vec<_>) = groups.partition(|&(id, _)| id == spout);
    let name = &plan.component(spout).name;
    match own.first() {
        None => format!("{}-{name}-redrive", plan.name),
        Some((_, group)) if others.iter().any(|(_, other)| other == group) => {
            format!("{group}-{name}-redrive")
        }
        Some((_, group)) => format!("{group}-redrive"),
    }
}
