//! The topics and files that a plan reads and writes.

use crate::model::ComponentId;
use crate::topology::{
    DeadLetters, File, Hop, Kind, LetterStore, Plan, Reader, Sink, Source, Subscription, Topic,
};

/// The topics or the file that a component reads or writes.
#[derive(Clone, Copy)]
pub enum Endpoint<'a> {
    ReadsTopics(&'a Subscription),
    WritesTopic(&'a Topic),
    ReadsFile(&'a File),
    WritesFile(&'a File),
}

pub fn endpoints(plan: &Plan) -> impl Iterator<Item = (ComponentId, Endpoint<'_>)> {
    plan.iter().filter_map(|(id, component)| {
        let endpoint = match &component.kind {
            Kind::Source(Source { reader: Reader::Kafka(topics), .. }) => {
                Endpoint::ReadsTopics(topics)
            }
            Kind::Source(Source { reader: Reader::File(file), .. }) => Endpoint::ReadsFile(file),
            Kind::Sink(Sink::Kafka { topic, .. })
            | Kind::Hop(Hop { topic, .. })
            | Kind::DeadLetters(DeadLetters { store: LetterStore::Kafka(topic), .. }) => {
                Endpoint::WritesTopic(topic)
            }
            Kind::Sink(Sink::File(file))
            | Kind::DeadLetters(DeadLetters { store: LetterStore::File(file), .. }) => {
                Endpoint::WritesFile(file)
            }
            Kind::Spout(_) | Kind::Bolt(_) | Kind::Sink(Sink::Sql(_)) => return None,
        };
        Some((id, endpoint))
    })
}
