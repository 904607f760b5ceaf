//! What the journal's thread checks while it waits for Kafka: the engine's messages, and the election.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread;

use polybolt_connector::{Events, SinkCommand};
use polybolt_core::{JournalCommand, JournalEvent, LeaderState};

use crate::election::{ElectionGroup, LeaderElection, Term};
use crate::error::{JournalError, KafkaError, Result};
use crate::retry::Waiter;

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
    /// A journal in memory needs none.
    seat: Option<Seat>,
}

/// This host's place in the election.
struct Seat {
    election: LeaderElection,
    group: String,
    failure: Receiver<KafkaError>,
    /// Set while this host acts as the active one.
    term: Option<Term>,
}

impl JournalControl {
    pub fn new(inbox: Receiver<JournalMessage>, events: Arc<Events<JournalEvent>>) -> Self {
        Self { inbox, waiting: VecDeque::new(), closing: false, events, seat: None }
    }

    pub fn next_message(&mut self) -> Option<JournalMessage> {
        self.refresh();
        self.waiting.pop_front()
    }

    /// Every change of leader unparks the calling thread.
    pub fn enter_election(&mut self, election_group: ElectionGroup) -> Result<()> {
        let (group, owner) = (election_group.group.clone(), thread::current());
        let (sender, failure) = mpsc::channel();
        let election = LeaderElection::enter(election_group, self.events.clone(), move |error| {
            if let Some(error) = error {
                sender.send(error).ok();
            }
            owner.unpark();
        })?;
        self.seat = Some(Seat { election, group, failure, term: None });
        Ok(())
    }

    /// Takes up the term if this host has won. [`check`](Self::check) then fails once that term is over.
    pub fn take_term(&mut self) -> LeaderState {
        let Some(seat) = &mut self.seat else { return LeaderState::Leader };
        seat.term = seat.election.term();
        match seat.election.leader_state() {
            _ if seat.term.is_some() => LeaderState::Leader,
            LeaderState::Standby => LeaderState::Standby,
            _ => LeaderState::Unknown,
        }
    }

    pub fn resign(&mut self) {
        if let Some(seat) = &mut self.seat
            && let Some(term) = seat.term.take()
        {
            seat.election.resign(term);
        }
    }

    pub fn leave_election(&mut self) {
        self.seat = None;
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

impl Waiter for JournalControl {
    fn outage(&self, error: &KafkaError) {
        self.events.outage(error);
    }

    fn recovered(&self) {
        self.events.recovered();
    }

    /// Fails if the journal is closing, the election has failed, or this host's term is over.
    fn check(&mut self) -> Result<()> {
        self.refresh();
        if self.closing {
            return Err(JournalError::Interrupted.into());
        }
        let Some(Seat { election, group, failure, term }) = &self.seat else { return Ok(()) };
        match failure.try_recv() {
            Ok(error) => Err(error),
            Err(_) if term.is_some() && election.term() != *term => {
                Err(JournalError::SessionExpired(group.clone()).into())
            }
            Err(_) => Ok(()),
        }
    }
}
