//! How a source takes the engine's commands.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::thread;

use polybolt_core::{AssignmentId, Partition, Position, SourceCommand};

/// This host has become the leader, or a standby.
pub enum RoleChange {
    /// Read these ranges first.
    Lead(Vec<(Partition, Range<i64>)>),
    /// Stop reading.
    StandBy,
}

/// The engine's commands that a source has not yet acted on.
pub struct SourceInbox {
    inbox: Receiver<SourceCommand>,
    /// How many more `Records` events it may send.
    pub credit: usize,
    /// Finished positions, oldest first.
    pub finished: Vec<Position>,
    /// Role changes, oldest first. The source must answer each one.
    pub roles: VecDeque<RoleChange>,
    /// The partitions that are not to be read for now.
    pub held: Vec<AssignmentId>,
    /// The engine has finished with the revoked partitions, so the source may give them up.
    pub released: bool,
    /// The engine has asked the source to close, or has gone.
    pub closing: bool,
}

impl SourceInbox {
    /// An inbox with no credit.
    pub fn new(inbox: Receiver<SourceCommand>) -> Self {
        Self {
            inbox,
            credit: 0,
            finished: Vec::new(),
            roles: VecDeque::new(),
            held: Vec::new(),
            released: false,
            closing: false,
        }
    }

    /// Reads every waiting command into the fields. Returns false once the source is to close.
    pub fn refresh(&mut self) -> bool {
        loop {
            match self.inbox.try_recv() {
                Ok(SourceCommand::Credit(more)) => self.credit = self.credit.saturating_add(more),
                Ok(SourceCommand::Commit(positions)) => self.finished.extend(positions),
                Ok(SourceCommand::Release(positions)) => {
                    self.finished.extend(positions);
                    self.released = true;
                }
                Ok(SourceCommand::Close(positions)) => {
                    self.finished.extend(positions);
                    self.closing = true;
                }
                Ok(SourceCommand::Lead(ranges)) => {
                    self.held.clear();
                    self.roles.push_back(RoleChange::Lead(ranges));
                }
                Ok(SourceCommand::Hold(held)) => self.held = held,
                Ok(SourceCommand::StandBy) => self.roles.push_back(RoleChange::StandBy),
                Err(TryRecvError::Empty) => return !self.closing,
                Err(TryRecvError::Disconnected) => {
                    self.closing = true;
                    return false;
                }
            }
        }
    }

    /// Blocks until the source is told to close.
    pub fn await_close(&mut self) {
        while self.refresh() {
            thread::park();
        }
    }
}
