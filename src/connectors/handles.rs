//! How the engine's thread reaches a running source or sink. No call blocks.

use super::JournalHandle;
use super::link::Mailbox;
use crate::model::{Delivery, SinkStep, SourceCommand};

/// A running source. Dropping it closes the source.
#[derive(Debug)]
pub struct SourceHandle(pub(super) Mailbox<SourceCommand>);

impl SourceHandle {
    /// Passes on a command.
    pub fn send(&self, command: SourceCommand) {
        self.0.post(command);
    }
}

/// A running sink. Dropping it abandons whatever is unanswered.
#[derive(Debug)]
pub struct SinkHandle(pub(super) SinkMailbox);

#[derive(Debug)]
pub(super) enum SinkMailbox {
    Plain(Mailbox<Delivery>),
    /// For a sink that takes part in commits.
    Stepped(Mailbox<SinkOrder>),
    /// For a Kafka sink under `exactly_once`, with its index there.
    Journalled(JournalHandle, usize),
}

/// What a sink that takes part in commits is told, in the engine's order.
#[derive(Debug)]
pub enum SinkOrder {
    /// Write these tuples.
    Write(Delivery),
    /// Take a step of a batch.
    Step(SinkStep),
}

impl From<Mailbox<Delivery>> for SinkHandle {
    fn from(mailbox: Mailbox<Delivery>) -> Self {
        Self(SinkMailbox::Plain(mailbox))
    }
}

impl From<Mailbox<SinkOrder>> for SinkHandle {
    fn from(mailbox: Mailbox<SinkOrder>) -> Self {
        Self(SinkMailbox::Stepped(mailbox))
    }
}

impl SinkHandle {
    /// Passes on tuples. It is for the caller to bound how many are unanswered.
    pub fn write(&self, delivery: Delivery) {
        match &self.0 {
            SinkMailbox::Plain(mailbox) => mailbox.post(delivery),
            SinkMailbox::Stepped(mailbox) => mailbox.post(SinkOrder::Write(delivery)),
            SinkMailbox::Journalled(journal, sink) => {
                journal.tell_sink(*sink, SinkOrder::Write(delivery))
            }
        }
    }

    /// Passes on a step of a batch, which a file sink has no use for.
    pub fn step(&self, step: SinkStep) {
        match &self.0 {
            SinkMailbox::Plain(_) => {}
            SinkMailbox::Stepped(mailbox) => mailbox.post(SinkOrder::Step(step)),
            SinkMailbox::Journalled(journal, sink) => {
                journal.tell_sink(*sink, SinkOrder::Step(step))
            }
        }
    }
}
