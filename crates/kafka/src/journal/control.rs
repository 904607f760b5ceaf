//! What the journal's thread checks while it waits for Kafka: the engine's messages, and the election.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::Duration;

use polybolt_connector::{Events, SinkCommand};
use polybolt_core::{JournalCommand, JournalEvent};

use crate::election::{Election, ElectionState, Term};
use crate::error::{JournalError, KafkaError, Result};
use crate::health::Health;
use crate::retry::{TopicWait, retry_request_with};

/// A message to the journal's thread. Messages arrive in the order in which the engine sent them.
#[derive(Debug)]
pub enum JournalMessage {
    Command(JournalCommand),
    /// For the sink with this index among the journal's sinks.
    Sink(usize, SinkCommand),
    /// The engine has seen `Replaced`, so no later message belongs to the term that is over.
    ReplacedConfirmed,
}

/// The journal's inbox and its election: the two things that can stop its work.
pub struct JournalControl {
    inbox: Receiver<JournalMessage>,
    waiting: VecDeque<JournalMessage>,
    pub closing: bool,
    pub events: Arc<Events<JournalEvent>>,
    /// With its group's name. A journal in memory needs none.
    pub election: Option<(Election, String)>,
    /// Set while this host acts as the active one.
    pub term: Option<Term>,
}

impl JournalControl {
    pub fn new(inbox: Receiver<JournalMessage>, events: Arc<Events<JournalEvent>>) -> Self {
        Self { inbox, waiting: VecDeque::new(), closing: false, events, election: None, term: None }
    }

    pub fn next_message(&mut self) -> Option<JournalMessage> {
        self.refresh();
        self.waiting.pop_front()
    }

    /// Fails if the journal is closing, the election has failed, or this host's term is over.
    pub fn check(&mut self) -> Result<()> {
        self.refresh();
        if self.closing {
            return Err(JournalError::Interrupted.into());
        }
        let Some((election, group)) = &self.election else { return Ok(()) };
        election.check()?;
        match self.term {
            Some(term) if election.leader_state() != ElectionState::Leading(term) => {
                Err(JournalError::SessionExpired(group.clone()).into())
            }
            _ => Ok(()),
        }
    }

    /// Retries a request until Kafka answers or [`check`](Self::check) fails. It reports the outage meanwhile.
    pub fn retry_request<T>(
        &mut self,
        health: &Health,
        request: impl FnMut(Duration) -> Result<T>,
    ) -> Result<T> {
        self.retry_request_with(TopicWait::default(), health, request)
    }

    pub fn retry_request_with<T>(
        &mut self,
        topic_wait: TopicWait,
        health: &Health,
        request: impl FnMut(Duration) -> Result<T>,
    ) -> Result<T> {
        self.check()?;
        let mut checked = Ok(());
        let keep_trying = |outage: Option<&KafkaError>| {
            if let Some(error) = outage {
                self.events.outage(error);
            }
            checked = self.check();
            checked.is_ok()
        };
        let answer = retry_request_with(topic_wait, health, request, keep_trying);
        checked?;
        let answer = answer?;
        self.events.recovered();
        Ok(answer)
    }

    fn refresh(&mut self) {
        loop {
            match self.inbox.try_recv() {
                Ok(JournalMessage::Command(JournalCommand::Close)) => self.closing = true,
                Ok(message) => self.waiting.push_back(message),
                Err(TryRecvError::Empty) => return,
                Err(TryRecvError::Disconnected) => {
                    self.closing = true;
                    return;
                }
            }
        }
    }
}
