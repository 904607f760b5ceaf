//! The sink's commands, in the order in which the engine sent them.

use std::sync::mpsc::Receiver;

use polybolt_connector::SinkCommand;
use polybolt_core::{Delivery, SinkStep};

pub struct Inbox {
    commands: Receiver<SinkCommand>,
    /// The step that ended a run of deliveries.
    step: Option<SinkStep>,
}

impl Inbox {
    pub fn new(commands: Receiver<SinkCommand>) -> Self {
        Self { commands, step: None }
    }

    /// Waits for the next command. There is none once the engine has gone.
    pub fn wait(&mut self) -> Option<SinkCommand> {
        self.step.take().map(SinkCommand::Step).or_else(|| self.commands.recv().ok())
    }

    /// The next command, if it has arrived and is a delivery.
    pub fn waiting_delivery(&mut self) -> Option<Delivery> {
        if self.step.is_none() {
            match self.commands.try_recv().ok()? {
                SinkCommand::Write(delivery) => return Some(delivery),
                SinkCommand::Step(step) => self.step = Some(step),
            }
        }
        None
    }
}
