//! Reports a database that is slow to answer. The sink's own thread cannot, since it is blocked on that answer.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use polybolt_config::Database;
use polybolt_connector::{Events, lock};
use polybolt_core::SinkEvent;

use crate::error::SqlError;

/// How long an answer may take before that is an outage.
const OUTAGE_AFTER: Duration = Duration::from_secs(5);

/// Holds the time at which the sink began to wait for the database, while it waits.
#[derive(Default)]
pub struct Watchdog(Mutex<Option<Instant>>);

impl Watchdog {
    /// Starts timing a wait, from now.
    pub fn arm(&self) {
        *lock(&self.0) = Some(Instant::now());
    }

    pub fn disarm(&self) {
        *lock(&self.0) = None;
    }

    /// Reports each long wait as an outage, until the sender of `ended` is dropped.
    pub fn run(&self, database: &Database, ended: &Receiver<()>, events: &Events<SinkEvent>) {
        while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
            let waited = lock(&self.0).map(|since| since.elapsed());
            if let Some(waited) = waited.filter(|waited| *waited >= OUTAGE_AFTER) {
                events.outage(&SqlError::NoAnswer(waited.as_secs()).at(database));
            }
        }
    }
}
