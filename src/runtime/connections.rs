//! The sources and sinks, whose threads send their events to the engine's.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use mio::Waker;
use polybolt_config::Topology;
use polybolt_connector::{Clock, RunOptions, SinkHandle, SourceHandle};
use polybolt_core::{
    ComponentId, Delivery, Event, JournalCommand, JournalEvent, LeaderState, SinkEvent, SinkStep,
    SourceCommand, SourceEvent,
};
use polybolt_kafka::{JournalHandle, LeaderElection};

use super::connectors::{ConnectorError, Connectors};

#[derive(Clone)]
struct EventSender {
    events: Sender<Event>,
    waker: Arc<Waker>,
}

impl EventSender {
    /// Once the run is over there is nobody to tell.
    fn post(&self, event: Event) {
        self.events.send(event).ok();
        self.waker.wake().ok();
    }
}

/// A source, sink or journal that was never opened, as in a dry run, answers at once.
pub struct Connections {
    sources: HashMap<ComponentId, SourceHandle>,
    sinks: HashMap<ComponentId, SinkHandle>,
    journal: Option<JournalHandle>,
    /// Whether the last events that were taken said that this host is replaced.
    replaced: Cell<bool>,
    election: Option<LeaderElection>,
    /// The last one that the engine was sent.
    leader_state: Option<LeaderState>,
    sender: EventSender,
    /// Bounded by the sources' credit and the sinks' windows.
    events: Receiver<Event>,
    connectors: Option<Connectors>,
}

impl Connections {
    pub fn new(waker: Arc<Waker>) -> Self {
        let (to_engine, events) = mpsc::channel();
        let sender = EventSender { events: to_engine, waker };
        Self {
            sources: HashMap::new(),
            sinks: HashMap::new(),
            journal: None,
            replaced: Cell::new(false),
            election: None,
            leader_state: None,
            sender,
            events,
            connectors: None,
        }
    }

    pub fn open(
        &mut self,
        topology: &Arc<Topology>,
        options: RunOptions,
        clock: Clock,
    ) -> Result<(), ConnectorError> {
        let connectors = self.connectors.insert(Connectors::open(topology, options, clock)?);
        for &id in topology.connectors.keys() {
            let sender = self.sender.clone();
            let events = move |event| sender.post(Event::Source(id, event));
            if let Some(source) = connectors.start_source(id, events)? {
                self.sources.insert(id, source);
            }
            let sender = self.sender.clone();
            let events = move |event| sender.post(Event::Sink(id, event));
            if let Some(sink) = connectors.start_sink(id, events)? {
                self.sinks.insert(id, sink);
            }
        }
        let sender = self.sender.clone();
        self.journal =
            connectors.kafka().start_journal(move |event| sender.post(Event::Journal(event)))?;
        let (sender, waker) = (self.sender.clone(), self.sender.waker.clone());
        self.election = connectors.kafka().enter_election(
            move |id, event| sender.post(Event::Source(id, event)),
            move || {
                waker.wake().ok();
            },
        )?;
        Ok(())
    }

    /// A change in the election. It is asked for before each step, so a host that wakes from a freeze knows before it delivers.
    pub fn leader_change(&mut self) -> Option<Event> {
        let leader_state = self.election.as_ref()?.leader_state();
        (self.leader_state.replace(leader_state) != Some(leader_state))
            .then_some(Event::LeaderState(leader_state))
    }

    /// Between two calls the engine takes a step, and its actions are carried out.
    pub fn events(&self) -> impl Iterator<Item = Event> {
        if self.replaced.take()
            && let Some(journal) = &self.journal
        {
            journal.confirm_replaced();
        }
        self.events.try_iter().inspect(|event| {
            if matches!(event, Event::Journal(JournalEvent::Replaced(_))) {
                self.replaced.set(true);
                self.sender.waker.wake().ok();
            }
        })
    }

    pub fn command(&self, id: ComponentId, command: SourceCommand) {
        match (self.sources.get(&id), command) {
            (Some(source), command) => source.send(command),
            (None, SourceCommand::Close(_)) => {
                self.sender.post(Event::Source(id, SourceEvent::Closed))
            }
            (None, _) => {}
        }
    }

    pub fn transact(&self, id: ComponentId, step: SinkStep) {
        if let Some(sink) = self.sinks.get(&id) {
            sink.step(step);
        }
    }

    pub fn journal(&self, command: JournalCommand) {
        match (&self.journal, command) {
            (Some(journal), command) => journal.send(command),
            (None, JournalCommand::Close) => self.sender.post(Event::Journal(JournalEvent::Closed)),
            (None, _) => {}
        }
    }

    pub fn write(&self, id: ComponentId, delivery: Delivery) {
        match self.sinks.get(&id) {
            Some(sink) => sink.write(delivery),
            None => {
                self.sender.post(Event::Sink(id, SinkEvent::Durable(Vec::from([delivery.ids]))))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_that_was_never_opened_closes_at_once() {
        let poll = mio::Poll::new().unwrap();
        let waker = Waker::new(poll.registry(), mio::Token(0)).unwrap();
        let connections = Connections::new(Arc::new(waker));

        connections.journal(JournalCommand::Close);

        assert!(matches!(connections.events().next(), Some(Event::Journal(JournalEvent::Closed))));
    }
}
