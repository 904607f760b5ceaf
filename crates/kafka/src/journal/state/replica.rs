//! Keeps a local copy level with the state topic, and makes a new one on any doubt.

use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use polybolt_core::state::Changes;
use polybolt_core::{JournalEvent, counted};
use polybolt_store::{CopyError, LocalCopy, Place};

use super::follower::Follower;
use super::progress::Checkpoint;
use super::records::Marker;
use super::topic::StateTopic;
use crate::error::{InternalTopic, JournalError, KafkaError, Result, StateError, TopicFault};
use crate::journal::control::JournalControl;
use crate::member::Member;
use crate::retry::Waiter;
use crate::wait::STEP;
use crate::writer::STALL_LIMIT;

pub struct Replica {
    pub topic: StateTopic,
    group: String,
    place: Place,
    memory: usize,
    pub copy: LocalCopy,
    /// As of the last write to the copy. A follower has its own.
    checkpoint: Option<Checkpoint>,
    follower: Option<Follower>,
    /// The copy began empty and has yet to catch up, so a fault can only be the topic's.
    is_new: bool,
    /// The engine has been told that the copy is behind.
    is_behind: bool,
}

/// The state that a restore is to arrive at.
pub struct Goal<'a> {
    pub journal: &'a str,
    pub marker: Option<&'a Marker>,
    /// A host may be writing, so any later state will do.
    pub may_pass: bool,
}

impl Replica {
    pub fn open(
        topic: StateTopic,
        group: String,
        (dir, topology): (Option<&Path>, &str),
        memory: usize,
    ) -> Result<Self, CopyError> {
        let place = Place::lasting(dir, topology, topic.origin())?;
        let (mut copy, saved) = LocalCopy::open(&place, memory)?;
        let checkpoint = saved.as_ref().and_then(|json| serde_json::from_slice(json).ok());
        if saved.is_some() && checkpoint.is_none() {
            copy.discard();
            copy = LocalCopy::empty(&place, memory)?;
        }
        let is_new = checkpoint.is_none();
        Ok(Self {
            topic,
            group,
            place,
            memory,
            copy,
            checkpoint,
            follower: None,
            is_new,
            is_behind: false,
        })
    }

    /// For a standby: reads what the active host has written. Returns whether there may be more at once.
    pub fn follow(&mut self, control: &JournalControl) -> Result<bool> {
        let has_read = self.step(control)?;
        self.is_new &= self.follower.as_ref().is_none_or(|follower| follower.end.is_none());
        Ok(has_read)
    }

    /// Reads to the topic's end, and proves that the copy then holds the goal's state. Returns that end.
    pub fn restore(
        &mut self,
        goal: &Goal<'_>,
        admin: &Member,
        control: &mut JournalControl,
    ) -> Result<i64> {
        let tp = (self.topic.topic.name.clone(), 0);
        let ends = |timeout| admin.latest(std::slice::from_ref(&tp), timeout);
        let end = control.retry_request(admin.health(), ends)?[&tp];
        let mut moved_at = Instant::now();
        loop {
            control.check()?;
            let has_read = self.step(control)?;
            let Some(follower) = &self.follower else { continue };
            if let Some(stable) = follower.end.filter(|_| follower.is_written(&self.copy)) {
                let proof = match follower.progress.prove(goal.journal, goal.marker) {
                    Err(TopicFault::Ahead(_)) if goal.may_pass => Ok(()),
                    proof => proof,
                };
                match proof {
                    Ok(()) if stable >= end || goal.may_pass => break,
                    Err(fault) if stable >= end => {
                        // The copy is sound, and it may be the journal that is out of date.
                        self.is_new |= matches!(fault, TopicFault::Ahead(_));
                        self.doubt(fault)?;
                        continue;
                    }
                    _ => {}
                }
            }
            if has_read || !self.copy.is_idle() {
                moved_at = Instant::now();
                control.recovered();
            } else if moved_at.elapsed() >= STALL_LIMIT {
                control.outage(&follower.end.map_or_else(
                    || follower.member.health().diagnose(),
                    |offset| {
                        let (kind, topic) = (InternalTopic::State, tp.0.clone());
                        JournalError::OpenTransaction { kind, topic, offset }.into()
                    },
                ));
                let check = |timeout| self.topic.check_again(admin, timeout);
                let checked = control.await_answer(Default::default(), admin.health(), check);
                checked.map_err(StateTopic::explain)?;
            }
            if !has_read {
                thread::park_timeout(STEP);
            }
        }
        self.is_new = false;
        if let Some(Follower { progress, rows_read, .. }) = self.follower.take() {
            self.checkpoint = progress.checkpoint;
            if rows_read > 0 && !goal.may_pass {
                let (rows, folder) =
                    (counted(rows_read as usize, "row"), self.copy.folder().display());
                tracing::info!("restored {rows} of state to {folder}");
            }
        }
        Ok(end)
    }

    /// Adds the rows of a transaction that this host has committed.
    pub fn write(
        &mut self,
        rows: Vec<Arc<Changes>>,
        marker: &Marker,
        done: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        let checkpoint = self.checkpoint.insert(Checkpoint::at(marker));
        self.copy.write(rows, serde_json::to_vec(checkpoint).map_err(JournalError::from)?, done);
        Ok(())
    }

    /// For the active host: a copy that is lost ends the term, and the next begins with a restore.
    pub fn check(&mut self) -> Result<()> {
        match self.copy.check() {
            Err(error) if error.is_loss() => {
                self.begin_again()?;
                Err(JournalError::CopyLost(error).into())
            }
            checked => Ok(checked.map_err(StateError::from)?),
        }
    }

    fn step(&mut self, control: &JournalControl) -> Result<bool> {
        match self.check() {
            Err(KafkaError::Journal(JournalError::CopyLost(error))) => tracing::warn!("{error}"),
            checked => checked?,
        }
        let follower = match &mut self.follower {
            Some(follower) => follower,
            none => {
                none.insert(Follower::start(&self.topic, &self.group, self.checkpoint.clone())?)
            }
        };
        let stepped = follower.step(&self.copy);
        if let Some(restoring) = follower.report().filter(|it| it.left > 0 || self.is_behind) {
            self.is_behind = restoring.left > 0;
            control.events.send(JournalEvent::Restoring(restoring));
        }
        match stepped {
            Err(KafkaError::State(StateError::Unfit { fault, .. })) => {
                self.doubt(fault).map(|()| true)
            }
            stepped => stepped,
        }
    }

    fn doubt(&mut self, fault: TopicFault) -> Result<()> {
        if self.is_new {
            return Err(StateError::Unfit { topic: self.topic.topic.name.clone(), fault }.into());
        }
        let why = match fault {
            TopicFault::Expired(_) => "is too old for the state topic's delete.retention.ms",
            _ => "does not match the state topic",
        };
        let folder = self.copy.folder().display();
        tracing::warn!("the local copy of the state in {folder} {why}: restoring it anew");
        self.begin_again()
    }

    fn begin_again(&mut self) -> Result<()> {
        let empty = LocalCopy::empty(&self.place, self.memory).map_err(StateError::from)?;
        std::mem::replace(&mut self.copy, empty).discard();
        (self.checkpoint, self.follower, self.is_new) = (None, None, true);
        Ok(())
    }
}
