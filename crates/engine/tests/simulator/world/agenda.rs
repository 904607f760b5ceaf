//! What is to happen later.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use polybolt_core::state::Changes;
use polybolt_core::{Action, ComponentId, Txid};

use crate::scenario::Fault;

#[derive(Debug)]
pub enum Job {
    /// A connector does what it was told, unless its host has died since.
    Order {
        host: usize,
        life: u32,
        action: Action,
    },
    /// A batch reaches a host's local copy.
    Store {
        host: usize,
        life: u32,
        txid: Txid,
        changes: Vec<Arc<Changes>>,
    },
    Fault(Fault),
    /// A new host takes this place.
    Boot(usize),
    Elect,
    /// A leader learns that it was replaced.
    Dismiss {
        host: usize,
        life: u32,
    },
    Look,
}

/// Orders that are carried out in turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Thread {
    /// All hosts share it, so that what a host sent before it lost a partition is not overtaken.
    Connector(ComponentId),
    /// A host's journal, which also writes for its Kafka sinks.
    Journal(usize),
    Store(usize),
}

#[derive(Debug, Default)]
pub struct Agenda {
    jobs: BTreeMap<(Duration, u64), Job>,
    added: u64,
    busy_until: BTreeMap<Thread, Duration>,
    /// No order is carried out before this.
    pub down_until: Duration,
}

impl Agenda {
    pub fn add(&mut self, at: Duration, job: Job) {
        self.added += 1;
        self.jobs.insert((at, self.added), job);
    }

    pub fn queue(&mut self, thread: Thread, at: Duration, job: Job) {
        let at = at.max(self.busy_until(thread)).max(self.down_until);
        self.busy_until.insert(thread, at);
        self.add(at, job);
    }

    pub fn busy_until(&self, thread: Thread) -> Duration {
        self.busy_until.get(&thread).copied().unwrap_or_default()
    }

    pub fn next_time(&self) -> Option<Duration> {
        self.jobs.keys().next().map(|&(at, _)| at)
    }

    pub fn take_due(&mut self, now: Duration) -> Option<Job> {
        self.jobs.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
    }
}
