//! State in the host, from the journal's side: its topic, its catalogue, and the local copy.
//!
//! Rows go to the topic in the transaction that finishes their batch, and to the copy only once that has committed. So
//! a crash leaves the copy behind the topic, and never ahead of it. `docs/state-storage.md` has the format.

mod catalogue;
mod commands;
mod follower;
mod progress;
mod records;
mod replica;
mod takeover;
#[cfg(test)]
mod tests;
mod topic;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use catalogue::Catalogue;
pub use commands::StoredState;
use polybolt_core::state::{Changes, Restored};
use polybolt_core::{JournalEvent, Txid};
use polybolt_store::LocalCopy;
use records::{MARKER_KEY, Marker, ORIGIN_KEY, Origin};
use replica::Replica;
pub use topic::StateTopic;

use super::contents::Contents;
use super::control::JournalControl;
use super::limits::Limits;
use super::producer::TransactionalProducer;
use crate::background_close::CloseInBackground;
use crate::error::{JournalError, Result, StateError};
use crate::member::Member;
use crate::retry::Waiter;

/// A producer writes on to a topic that was created again, so the topic's id is asked for this often.
const ID_PERIOD: Duration = Duration::from_secs(2);

/// Keeps the state of all of a host's bolts.
pub struct StateKeeper {
    home: Home,
    /// What the next commit is to store.
    pub catalogue: Catalogue,
    /// The rows of the open transaction.
    rows: Vec<Arc<Changes>>,
    /// The state topic ends here, or later.
    next_offset: i64,
    /// The last batch that the copy was given.
    stored: Txid,
    /// Whether a transaction has committed whose rows the copy has yet to be given.
    has_committed: bool,
}

enum Home {
    Topic {
        replica: Box<Replica>,
        admin: CloseInBackground<Member>,
        checked_at: Instant,
    },
    /// The state lasts for the run. Its rows are limited as if it had a topic.
    Run(LocalCopy, Limits),
}

impl StateKeeper {
    fn new(home: Home) -> Self {
        let (catalogue, rows) = Default::default();
        Self { home, catalogue, rows, next_offset: 0, stored: 0, has_committed: false }
    }

    pub fn topic(&self) -> Option<&StateTopic> {
        match &self.home {
            Home::Topic { replica, .. } => Some(&replica.topic),
            Home::Run(..) => None,
        }
    }

    /// For the engine, once a takeover has restored the copy.
    pub fn restored(&self) -> Restored {
        let (copy, limits) = self.copy_and_limits();
        Restored { store: copy.store(), ids: self.catalogue.ids(), max_row_bytes: limits.bytes }
    }

    fn copy_and_limits(&self) -> (&LocalCopy, &Limits) {
        match &self.home {
            Home::Topic { replica, .. } => (&replica.copy, &replica.topic.limits),
            Home::Run(copy, limits) => (copy, limits),
        }
    }

    /// Fails if the copy has.
    pub fn check(&mut self) -> Result<()> {
        match &mut self.home {
            Home::Topic { replica, .. } => replica.check(),
            Home::Run(copy, _) => Ok(copy.check().map_err(StateError::from)?),
        }
    }

    /// Keeps a standby's copy warm. Returns whether there may be more to do at once.
    pub fn follow(&mut self, control: &JournalControl) -> Result<bool> {
        match &mut self.home {
            Home::Topic { replica, .. } => replica.follow(control),
            Home::Run(..) => Ok(false),
        }
    }

    /// Forgets the rows of a transaction that was aborted.
    pub fn begin(&mut self) {
        self.rows.clear();
    }

    /// Adds rows to the open transaction.
    pub fn write(
        &mut self,
        changes: Arc<Changes>,
        producer: Option<&mut TransactionalProducer>,
        control: &mut JournalControl,
    ) -> Result<()> {
        if let Some((producer, StateTopic { topic, .. })) = producer.zip(self.topic()) {
            producer.write_rows(&topic.name, changes.iter(), control)?;
        }
        self.rows.extend(Some(changes).filter(|changes| !changes.is_empty()));
        Ok(())
    }

    /// Ends the transaction's rows with a marker, and notes that in the journal that is about to be committed.
    pub fn seal(
        &mut self,
        contents: &mut Contents,
        producer: &mut TransactionalProducer,
        control: &mut JournalControl,
    ) -> Result<()> {
        let Home::Topic { replica, admin, checked_at } = &mut self.home else { return Ok(()) };
        if checked_at.elapsed() >= ID_PERIOD {
            let check = |timeout| replica.topic.check_again(admin, timeout);
            control.retry_request(admin.health(), check).map_err(StateTopic::explain)?;
            *checked_at = Instant::now();
        }
        let last = self.catalogue.marker.as_ref();
        if last.is_none() || !self.rows.is_empty() {
            let rows: usize = self.rows.iter().map(|changes| changes.len()).sum();
            let origin = last.is_none().then(|| records::encode(&Origin {})).transpose();
            let origin = origin.map_err(JournalError::from)?;
            let marker = Marker {
                journal: contents.id().to_owned(),
                serial: last.map_or(1, |last| last.serial + 1),
                txid: contents.finished(),
                rows: rows as u64,
                offset: self.next_offset + (rows + origin.iter().len()) as i64,
                time: now_ms(),
            };
            let json = records::encode(&marker).map_err(JournalError::from)?;
            let origin = origin.as_deref().map(|json| (ORIGIN_KEY, Some(json)));
            let own = origin.into_iter().chain([(MARKER_KEY, Some(&*json))]);
            producer.write_rows(&replica.topic.topic.name, own, control)?;
            // The commit takes an offset too.
            self.next_offset = marker.offset + 2;
            self.catalogue.marker = Some(marker);
        }
        contents.state = Some(self.catalogue.clone());
        Ok(())
    }

    pub fn note_commit(&mut self) {
        self.has_committed = true;
    }

    /// Gives the copy what has been committed. `finished` is the journal's last batch.
    pub fn store(&mut self, finished: Txid, control: &JournalControl) -> Result<()> {
        let is_new_batch = self.stored != finished;
        if !std::mem::take(&mut self.has_committed) || (self.rows.is_empty() && !is_new_batch) {
            return Ok(());
        }
        self.stored = finished;
        let (rows, events) = (std::mem::take(&mut self.rows), control.events.clone());
        let done = move || {
            if is_new_batch {
                events.send(JournalEvent::Stored(finished));
            }
        };
        match (&mut self.home, &self.catalogue.marker) {
            (Home::Topic { replica, .. }, Some(marker)) => replica.write(rows, marker, done)?,
            (Home::Topic { .. }, None) => done(),
            (Home::Run(copy, _), _) => copy.write(rows, Vec::new(), done),
        }
        Ok(())
    }

    /// Saves the copy for the next run. If it cannot, that run restores more.
    pub fn close(self) {
        let copy = match self.home {
            Home::Topic { replica, .. } => replica.copy,
            Home::Run(copy, _) => copy,
        };
        if let Err(error) = copy.close() {
            tracing::warn!("{error}");
        }
    }
}

fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
