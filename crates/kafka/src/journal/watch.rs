//! What the journal's thread keeps an eye on while it waits for Kafka: the engine's orders, and the election.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::Duration;

use polybolt_connector::Events;
use polybolt_core::{JournalCommand, JournalEvent};

use super::Order;
use crate::error::{JournalError, KafkaError, Result};
use crate::health::Health;
use crate::patience::{Grace, persist_within};
use crate::standby::{Election, Standing, Term};

pub struct Watch {
    inbox: Receiver<Order>,
    waiting: VecDeque<Order>,
    pub closing: bool,
    pub events: Arc<Events<JournalEvent>>,
    /// With its group's name. A journal in memory needs none.
    pub election: Option<(Election, String)>,
    /// Set while this host acts as the active one.
    pub term: Option<Term>,
}

impl Watch {
    pub fn new(inbox: Receiver<Order>, events: Arc<Events<JournalEvent>>) -> Self {
        Self { inbox, waiting: VecDeque::new(), closing: false, events, election: None, term: None }
    }

    pub fn next_order(&mut self) -> Option<Order> {
        self.refresh();
        self.waiting.pop_front()
    }

    /// Whether there is still a reason to go on with what was begun.
    pub fn check(&mut self) -> Result<()> {
        self.refresh();
        if self.closing {
            return Err(JournalError::Interrupted.into());
        }
        let Some((election, group)) = &self.election else { return Ok(()) };
        election.check()?;
        match self.term {
            Some(term) if election.standing() != Standing::Leading(term) => {
                Err(JournalError::Lapsed(group.clone()).into())
            }
            _ => Ok(()),
        }
    }

    /// Asks until Kafka answers, reporting the outage meanwhile, for as long as [`check`](Self::check) allows.
    pub fn persist<T>(
        &mut self,
        health: &Health,
        ask: impl FnMut(Duration) -> Result<T>,
    ) -> Result<T> {
        self.persist_within(Grace::default(), health, ask)
    }

    pub fn persist_within<T>(
        &mut self,
        grace: Grace,
        health: &Health,
        ask: impl FnMut(Duration) -> Result<T>,
    ) -> Result<T> {
        self.check()?;
        let mut checked = Ok(());
        let go_on = |outage: Option<&KafkaError>| {
            outage.inspect(|error| self.events.outage(error));
            checked = self.check();
            checked.is_ok()
        };
        let answer = persist_within(grace, health, ask, go_on);
        checked.and(answer).inspect(|_| self.events.recovered())
    }

    fn refresh(&mut self) {
        loop {
            match self.inbox.try_recv() {
                Ok(Order::Command(JournalCommand::Close)) => self.closing = true,
                Ok(order) => self.waiting.push_back(order),
                Err(error) => return self.closing |= error == TryRecvError::Disconnected,
            }
        }
    }
}
