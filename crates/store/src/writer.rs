//! The two threads of a copy: one adds batches, and the other merges runs.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use polybolt_connector::lock;
use polybolt_core::state::Changes;

use crate::error::{CopyError, Result};
use crate::rows::Rows;

/// What a row takes beside its bytes, in `Changes` and while it is sorted.
const ROW_OVERHEAD: usize = 64;
/// A checkpoint is made after so much, which is the most that a restart has to read again.
const CHECKPOINT_WEIGHT: usize = 128 << 20;
const CHECKPOINT_PERIOD: Duration = Duration::from_secs(300);
/// Past this many unmerged runs, writing waits for the merges.
const MOST_RUNS: usize = 32;
const MERGE_POLL: Duration = Duration::from_millis(20);

/// About how much memory it takes to write these rows.
pub fn weight(changes: &Changes) -> usize {
    changes.size() + ROW_OVERHEAD * changes.len()
}

/// One atomic write.
pub struct Write {
    pub changes: Vec<Arc<Changes>>,
    pub checkpoint: Vec<u8>,
    pub done: Box<dyn FnOnce() + Send>,
}

/// What the threads share with the copy's owner.
pub struct Shared {
    pub rows: Arc<Rows>,
    pub waiting: AtomicUsize,
    pub is_closing: AtomicBool,
    pub has_failed: AtomicBool,
    pub failure: Mutex<Option<CopyError>>,
    /// It is unparked at a failure, and when no write waits any more.
    pub owner: Thread,
}

impl Shared {
    fn fail(&self, error: CopyError) {
        let mut failure = lock(&self.failure);
        if !self.has_failed.swap(true, Ordering::SeqCst) {
            *failure = Some(error);
        }
        self.owner.unpark();
    }

    fn is_over(&self) -> bool {
        self.is_closing.load(Ordering::SeqCst) || self.has_failed.load(Ordering::SeqCst)
    }
}

/// Merges runs whenever it is unparked.
pub fn compact(shared: &Shared) {
    while !shared.is_over() {
        match shared.rows.tree.compact() {
            Ok(true) => {}
            Ok(false) => thread::park(),
            Err(error) => shared.fail(error),
        }
    }
}

pub struct Writer {
    shared: Arc<Shared>,
    compactor: Thread,
    /// The last checkpoint, unless the tree has it.
    unsaved: Option<Vec<u8>>,
    unsaved_weight: usize,
    saved_at: Instant,
}

impl Writer {
    pub fn new(shared: Arc<Shared>, compactor: Thread) -> Self {
        let saved_at = Instant::now();
        Self { shared, compactor, unsaved: None, unsaved_weight: 0, saved_at }
    }

    /// Returns when the channel is closed, or at a failure.
    pub fn run(mut self, writes: &Receiver<Write>) {
        if let Err(error) = self.serve(writes) {
            self.shared.fail(error);
        }
        self.compactor.unpark();
    }

    fn serve(&mut self, writes: &Receiver<Write>) -> Result<()> {
        let is_lasting = self.shared.rows.tree.folder.is_lasting;
        loop {
            match writes.recv_timeout(CHECKPOINT_PERIOD) {
                Ok(Write { changes, checkpoint, done }) => {
                    self.write(changes, checkpoint);
                    done();
                    if self.shared.waiting.fetch_sub(1, Ordering::SeqCst) == 1 {
                        self.shared.owner.unpark();
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) if is_lasting => return self.flush(),
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            let is_due = self.unsaved_weight >= CHECKPOINT_WEIGHT
                || self.saved_at.elapsed() >= CHECKPOINT_PERIOD;
            if self.shared.rows.is_full() || (is_lasting && is_due) {
                self.flush()?;
            }
        }
    }

    fn write(&mut self, changes: Vec<Arc<Changes>>, checkpoint: Vec<u8>) {
        for changes in changes {
            self.shared.rows.add(&changes);
            self.unsaved_weight += weight(&changes);
        }
        self.unsaved = Some(checkpoint);
    }

    fn flush(&mut self) -> Result<()> {
        if let Some(checkpoint) = self.unsaved.take() {
            self.shared.rows.flush(&checkpoint)?;
            self.saved();
        }
        Ok(())
    }

    fn saved(&mut self) {
        (self.unsaved_weight, self.saved_at) = (0, Instant::now());
        self.compactor.unpark();
        while self.shared.rows.tree.unmerged_runs() >= MOST_RUNS && !self.shared.is_over() {
            thread::sleep(MERGE_POLL);
        }
    }
}
