//! Telling a broken task from bad records. A task that fails different records and acks none may
//! have a dead connection, so it is restarted once before any of them is given up.

use std::collections::BTreeMap;
use std::time::Duration;

use polybolt_core::{TaskId, Time};

/// How many different records must fail.
const MIN_FAILURES: usize = 2;
/// How long it may fail before the restart, and how long if a record waits to be given up.
const PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE_WHEN_URGENT: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Diagnosis {
    Sound,
    /// A restart is due, or under way.
    Sick,
    /// It has acked nothing since its restart.
    Restarted,
}

#[derive(Debug)]
enum Streak {
    Failing { records: usize, since: Time, patience: Duration },
    Restarting,
    Restarted,
}

/// The tasks that have failed a new record since their last ack.
#[derive(Debug, Default)]
pub struct Health(BTreeMap<TaskId, Streak>);

impl Health {
    /// Notes that the task has failed a record at its first attempt.
    pub fn note_failure(&mut self, task: TaskId, now: Time, breaker_timeout: Duration) {
        let new =
            Streak::Failing { records: 0, since: now, patience: PATIENCE.min(breaker_timeout) };
        if let Streak::Failing { records, .. } = self.0.entry(task).or_insert(new) {
            *records += 1;
        }
    }

    pub fn note_success(&mut self, task: TaskId) {
        self.0.remove(&task);
    }

    /// Notes that its process has been replaced, or that this was tried.
    pub fn note_restart(&mut self, task: TaskId) {
        self.0.insert(task, Streak::Restarted);
    }

    /// For a record that is about to be given up. That brings a restart forward.
    pub fn diagnose(&mut self, task: TaskId) -> Diagnosis {
        match self.0.get_mut(&task) {
            Some(Streak::Failing { records: MIN_FAILURES.., patience, .. }) => {
                *patience = PATIENCE_WHEN_URGENT.min(*patience);
                Diagnosis::Sick
            }
            Some(Streak::Restarting) => Diagnosis::Sick,
            Some(Streak::Restarted) => Diagnosis::Restarted,
            _ => Diagnosis::Sound,
        }
    }

    /// When the task is to be restarted, if it is.
    pub fn restart_at(&self, task: TaskId) -> Option<Time> {
        match *self.0.get(&task)? {
            Streak::Failing { records: MIN_FAILURES.., since, patience } => Some(since + patience),
            _ => None,
        }
    }

    pub fn begin_restart(&mut self, task: TaskId) {
        self.0.insert(task, Streak::Restarting);
    }
}
