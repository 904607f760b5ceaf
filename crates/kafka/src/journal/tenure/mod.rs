//! How a host comes to hold the journal, commits to it and loses it. It does no I/O.
//!
//! The election only says who should try. It is the `transactional.id` that keeps two hosts from both committing:
//! a host fences every other, only then reads the journal, and proves with a first commit that nobody has fenced it
//! since. A failed transaction may or may not have been committed. Fencing again and rereading the journal settles that.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use polybolt_config::Subscription;
use polybolt_core::plan::Plan;
use polybolt_core::{
    ComponentId, FinishedBatch, JournalEntry, JournalEvent, Partition, Recovery, SpoutOffset,
};

use super::OffsetsBySpout;
use super::contents::Contents;
use super::lineage::Lineage;
use crate::error::{JournalError, KafkaError, Result};
use crate::offsets::{Offsets, topics_of};

/// Why a process wants the journal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// It stands by while another host leads. The others fail instead.
    Run,
    Redrive,
    /// `abandon` gives up the spout's records in unfinished batches.
    Seek {
        spout: ComponentId,
        abandon: bool,
    },
    /// It changes the state that the host keeps.
    Edit,
}

impl Purpose {
    /// Whether it only changes what is stored. It then runs no batch, and tries only once.
    pub fn is_command(self) -> bool {
        matches!(self, Self::Seek { .. } | Self::Edit)
    }
}

/// What the election, the engine or Kafka has said.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "one is made at a time")]
pub enum Input {
    Elected,
    Fenced,
    /// What the journal's topic holds.
    Read(Option<Contents>),
    /// Where each Kafka spout is to start.
    Starts(OffsetsBySpout),
    Begin,
    /// The open transaction cannot commit.
    Spoiled(KafkaError),
    Commit {
        entries: Vec<JournalEntry>,
        finished: Option<FinishedBatch>,
    },
    Committed,
    /// The last task has failed, or the term is over.
    Failed(KafkaError),
    /// The engine has seen `Replaced`, so none of its later commands belongs to the term that is over.
    Confirmed,
}

/// What to do. Only the last of a step's tasks has an answer, unless one fails.
#[derive(Debug)]
pub enum Task {
    /// Make a new producer, which fences all others. The answer is `Fenced`.
    Fence,
    /// The answer is `Read`.
    Read,
    /// Restore the state, and find the spouts' offsets. The answer is `Starts`.
    FindStarts,
    /// Open a transaction, with a new producer if there is none. The answer is `Spoiled`, or nothing.
    Begin,
    /// Commit the [proposal](Tenure::proposal), in a new transaction if `is_new`. The answer is `Committed`.
    Commit {
        is_new: bool,
    },
    /// Let the spouts know these offsets.
    Publish(OffsetsBySpout),
    DropProducer,
    /// Join the election again, behind the other hosts.
    Resign,
    Outage(KafkaError),
    Tell(JournalEvent),
}

/// What a transaction is to store.
pub struct Proposal {
    pub contents: Contents,
    /// The offsets that have moved.
    pub offsets: OffsetsBySpout,
}

/// What a proposal changes for one spout.
pub struct Progress {
    pub moved: Offsets,
    /// The topics in which it journals records for the first time.
    pub further: Vec<String>,
}

enum Phase {
    Standby,
    Fencing,
    Reading,
    Locating,
    /// The first commit is under way.
    Claiming(Proposal),
    /// With the reason why the open transaction cannot commit.
    Active(Option<KafkaError>),
    Committing(Proposal),
    /// Commands from the last term may still come.
    Replaced,
}

pub struct Tenure {
    plan: Arc<Plan>,
    readers: BTreeMap<ComponentId, Subscription>,
    /// Whether the journal is in a topic, and not in memory.
    is_durable: bool,
    purpose: Purpose,
    phase: Phase,
    /// As last read or committed.
    contents: Contents,
}

impl Tenure {
    pub fn new(
        plan: Arc<Plan>,
        readers: BTreeMap<ComponentId, Subscription>,
        is_durable: bool,
        purpose: Purpose,
    ) -> Self {
        let (phase, contents) = (Phase::Standby, Contents::new());
        Self { plan, readers, is_durable, purpose, phase, contents }
    }

    pub fn contents(&self) -> &Contents {
        &self.contents
    }

    pub fn proposal(&mut self) -> Option<&mut Proposal> {
        match &mut self.phase {
            Phase::Claiming(proposal) | Phase::Committing(proposal) => Some(proposal),
            _ => None,
        }
    }

    /// Notes in the proposal which logs a Kafka spout's offsets are in.
    pub fn stamp(&mut self, spout: ComponentId, lineage: &Lineage) -> Option<Progress> {
        let (Phase::Claiming(proposal) | Phase::Committing(proposal)) = &mut self.phase else {
            return None;
        };
        let (group, name) = (&self.readers.get(&spout)?.group, &self.plan.component(spout).name);
        let moved = proposal.offsets.get(&spout).cloned().unwrap_or_default();
        proposal.contents.set_lineage(group, lineage.clone());
        proposal.contents.set_offsets(group, &moved);
        let (known, proposed) = (self.contents.ranges(name), proposal.contents.ranges(name));
        let ends = proposed.iter().map(|(tp, range)| (tp, &range.end)).chain(&moved);
        let further = ends.filter(|&(tp, &end)| {
            let journalled = known.get(tp).map(|range| range.end);
            Some(end) > journalled.max(self.contents.offset(group, &tp.0, tp.1))
        });
        let further = topics_of(further.map(|(tp, _)| tp));
        Some(Progress { moved, further })
    }

    /// Whether winning the election would start a takeover.
    pub fn is_electable(&self) -> bool {
        matches!(self.phase, Phase::Standby)
    }

    /// Whether sinks may write in the open transaction.
    pub fn takes_writes(&self) -> bool {
        matches!(self.phase, Phase::Active(None))
    }

    /// An error stops the run.
    pub fn step(&mut self, input: Input) -> Result<Vec<Task>> {
        let (phase, tasks) = match (std::mem::replace(&mut self.phase, Phase::Standby), input) {
            (Phase::Standby, Input::Elected) => (Phase::Fencing, vec![Task::Fence]),
            (Phase::Fencing, Input::Fenced) if self.is_durable => {
                (Phase::Reading, vec![Task::Read])
            }
            (Phase::Fencing, Input::Fenced) => self.locate()?,
            (Phase::Reading, Input::Read(stored)) => {
                self.contents = stored.unwrap_or_else(Contents::new);
                self.locate()?
            }
            (Phase::Locating, Input::Starts(offsets)) => {
                let proposal = self.propose(self.contents.clone(), offsets);
                (Phase::Claiming(proposal), vec![Task::Commit { is_new: true }])
            }
            (Phase::Claiming(proposal), Input::Committed) => {
                let mut tasks = vec![self.adopt(proposal)];
                tasks.extend(self.recovery()?.map(JournalEvent::Active).map(Task::Tell));
                (Phase::Active(None), tasks)
            }
            (Phase::Active(_), Input::Begin) => (Phase::Active(None), vec![Task::Begin]),
            (Phase::Active(None), Input::Spoiled(error)) => (Phase::Active(Some(error)), vec![]),
            (Phase::Active(None), Input::Commit { entries, finished }) => {
                let proposal = self.propose_batches(&entries, finished);
                (Phase::Committing(proposal), vec![Task::Commit { is_new: false }])
            }
            (Phase::Committing(proposal), Input::Committed) => {
                let tasks = vec![self.adopt(proposal), Task::Tell(JournalEvent::Committed)];
                (Phase::Active(None), tasks)
            }
            (Phase::Active(Some(error)), Input::Commit { .. })
            | (Phase::Committing(_), Input::Failed(error)) => self.lose_transaction(error)?,
            (Phase::Active(_), Input::Failed(error)) => self.lose_term(error)?,
            (phase @ (Phase::Standby | Phase::Replaced), Input::Failed(error)) => {
                (phase, vec![Task::Outage(self.tolerate(error)?)])
            }
            (_, Input::Failed(error)) => {
                let outage = Task::Outage(self.tolerate(error)?);
                (Phase::Standby, vec![Task::DropProducer, Task::Resign, outage])
            }
            (Phase::Replaced, Input::Confirmed) => (Phase::Standby, vec![]),
            (phase, _) => (phase, vec![]),
        };
        self.phase = phase;
        Ok(tasks)
    }

    /// Checks that the journal can be taken up, before anything is written to it.
    fn locate(&mut self) -> Result<(Phase, Vec<Task>)> {
        self.contents.check_shards(&self.plan)?;
        let Purpose::Seek { spout, abandon } = self.purpose else {
            self.recovery()?;
            return Ok((Phase::Locating, vec![Task::FindStarts]));
        };
        let name = &self.plan.component(spout).name;
        match self.contents.unfinished(name) {
            Some(txid) if !abandon => return Err(JournalError::Unfinished(txid).into()),
            Some(txid) => {
                tracing::warn!("{name}: its records in batch {txid} and later ones are given up");
                self.contents.abandon(name);
            }
            None => {}
        }
        // The seek brings its own starts.
        Ok((Phase::Locating, vec![]))
    }

    /// A command has none, since it replays nothing.
    fn recovery(&self) -> Result<Option<Recovery>> {
        if self.purpose.is_command() {
            return Ok(None);
        }
        let reads = |id, topic: &str| {
            self.readers.get(&id).is_some_and(|reader| reader.topics.iter().any(|t| t == topic))
        };
        Ok(Some(self.contents.recovery(&self.plan, self.is_durable, reads)?))
    }

    fn propose_batches(
        &self,
        entries: &[JournalEntry],
        finished: Option<FinishedBatch>,
    ) -> Proposal {
        let (mut contents, mut moved) = (self.contents.clone(), OffsetsBySpout::new());
        for entry in entries {
            contents.add_entry(&self.plan, entry);
        }
        if let Some(FinishedBatch { batch, offsets, last_written }) = finished {
            contents.finish(&batch, last_written);
            for SpoutOffset { spout, partition, offset } in offsets {
                let tp = match partition {
                    Partition::Kafka(topic, number) => (topic, number),
                    Partition::File(name) => (name, 0),
                };
                moved.entry(spout).or_default().insert(tp, offset);
            }
        }
        self.propose(contents, moved)
    }

    fn propose(&self, mut contents: Contents, offsets: OffsetsBySpout) -> Proposal {
        for (id, offsets) in &offsets {
            if let Some(reader) = self.readers.get(id) {
                contents.set_offsets(&reader.group, offsets);
            }
        }
        Proposal { contents, offsets }
    }

    fn adopt(&mut self, Proposal { contents, offsets }: Proposal) -> Task {
        self.contents = contents;
        Task::Publish(offsets)
    }

    /// A journal in memory has no election to win again and no topic to reread, so its term goes on.
    fn lose_transaction(&self, error: KafkaError) -> Result<(Phase, Vec<Task>)> {
        if self.is_durable || !is_transient(&error) {
            return self.lose_term(error);
        }
        let aborted = Task::Tell(JournalEvent::Aborted(error.to_string()));
        Ok((Phase::Active(None), vec![Task::DropProducer, aborted]))
    }

    fn lose_term(&self, error: KafkaError) -> Result<(Phase, Vec<Task>)> {
        let replaced = Task::Tell(JournalEvent::Replaced(self.tolerate(error)?.to_string()));
        Ok((Phase::Replaced, vec![Task::DropProducer, Task::Resign, replaced]))
    }

    /// Fails with an error that another term would not cure.
    fn tolerate(&self, error: KafkaError) -> Result<KafkaError> {
        if is_transient(&error) && !self.purpose.is_command() { Ok(error) } else { Err(error) }
    }
}

fn is_transient(error: &KafkaError) -> bool {
    matches!(error, KafkaError::Journal(error) if error.is_transient())
}
