//! How the engine's thread reaches a running source or sink. No call blocks.

use polybolt_core::{Delivery, SinkStep, SourceCommand};

use crate::inbox::SourceInbox;
use crate::thread::{ThreadError, Worker};

/// A running source. Dropping it closes the source.
#[derive(Debug)]
pub struct SourceHandle(Worker<SourceCommand>);

impl SourceHandle {
    /// Runs a source on a thread of this name.
    pub fn spawn(
        name: &str,
        work: impl FnOnce(SourceInbox) + Send + 'static,
    ) -> Result<Self, ThreadError> {
        Worker::spawn(name, move |commands| work(SourceInbox::new(commands))).map(Self)
    }

    /// Queues a command for the source's thread.
    pub fn send(&self, command: SourceCommand) {
        self.0.post(command);
    }
}

/// A command for a sink. Commands arrive in the order in which the engine sent them.
#[derive(Debug)]
pub enum SinkCommand {
    /// Write these tuples.
    Write(Delivery),
    /// Take a step of a batch.
    Step(SinkStep),
}

/// A running sink. Dropping it abandons the tuples that it has not acked.
pub struct SinkHandle(Box<dyn Fn(SinkCommand) + Send>);

impl SinkHandle {
    /// A sink that gets its commands through `post`, which must not block.
    pub fn new(post: impl Fn(SinkCommand) + Send + 'static) -> Self {
        Self(Box::new(post))
    }

    /// Queues tuples for the sink. The queue has no bound, so the caller must limit how many are unacked.
    pub fn write(&self, delivery: Delivery) {
        (self.0)(SinkCommand::Write(delivery));
    }

    /// Queues a step of a batch, behind the tuples that were queued before it.
    pub fn step(&self, step: SinkStep) {
        (self.0)(SinkCommand::Step(step));
    }
}

/// A sink that takes part in commits.
impl From<Worker<SinkCommand>> for SinkHandle {
    fn from(worker: Worker<SinkCommand>) -> Self {
        Self::new(move |command| worker.post(command))
    }
}

/// A sink that only writes, and has no use for the steps of a batch.
impl From<Worker<Delivery>> for SinkHandle {
    fn from(worker: Worker<Delivery>) -> Self {
        Self::new(move |command| {
            if let SinkCommand::Write(delivery) = command {
                worker.post(delivery);
            }
        })
    }
}
