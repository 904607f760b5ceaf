//! The owner's handle to a copy.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use polybolt_connector::{lock, spawn};
use polybolt_core::state::{Changes, Store};

use crate::error::Result;
use crate::folder::{Folder, Place};
use crate::rows::Rows;
use crate::tree::Tree;
use crate::writer::{self, Shared, Write, Writer};

/// Below this a run of rows would be too small to be worth its file.
const LEAST_MEMORY: usize = 256 << 10;

/// A local copy, and the threads that write it. The thread that opens it is unparked whenever it has news.
///
/// A checkpoint is whatever the owner needs in order to go on from a write. It is saved together with the rows.
pub struct LocalCopy {
    shared: Arc<Shared>,
    writes: Option<Sender<Write>>,
    /// It is disconnected when the writing thread has ended.
    writing: Receiver<()>,
}

impl LocalCopy {
    /// Opens a free copy with its last checkpoint, or else an empty one. It keeps within `memory` bytes.
    pub fn open(place: &Place, memory: usize) -> Result<(Self, Option<Vec<u8>>)> {
        let (folder, is_used) = place.claim()?;
        if !is_used {
            return Ok((Self::start(open_tree(&folder.into(), memory)?, memory)?, None));
        }
        let folder = Arc::new(folder);
        let reopen = || {
            let tree = open_tree(&folder, memory)?;
            tree.verify()?;
            Ok(tree.checkpoint()?.map(|checkpoint| (tree, checkpoint.to_vec())))
        };
        // The library asserts on some kinds of damage.
        let reopened: Result<_> = panic::catch_unwind(AssertUnwindSafe(reopen))
            .unwrap_or_else(|_| Err(folder.explain(lsm_tree::Error::Unrecoverable)));
        match reopened {
            Ok(Some((tree, checkpoint))) => {
                return Ok((Self::start(tree, memory)?, Some(checkpoint)));
            }
            Ok(None) => {}
            Err(error) => tracing::warn!("{error}"),
        }
        folder.remove();
        Ok((Self::empty(place, memory)?, None))
    }

    /// Makes a copy with no rows.
    pub fn empty(place: &Place, memory: usize) -> Result<Self> {
        Self::start(open_tree(&place.claim_new()?.into(), memory)?, memory)
    }

    fn start(tree: Tree, memory: usize) -> Result<Self> {
        let shared = Arc::new(Shared {
            rows: Arc::new(Rows::new(tree, memory.max(LEAST_MEMORY) / 4)),
            waiting: 0.into(),
            is_closing: false.into(),
            has_failed: false.into(),
            failure: None.into(),
            owner: thread::current(),
        });
        let theirs = shared.clone();
        let compactor = spawn("state merges", move || writer::compact(&theirs))?;
        let writer = Writer::new(shared.clone(), compactor);
        let ((writes, inbox), (running, writing)) = (mpsc::channel(), mpsc::channel());
        spawn("state writer", move || {
            writer.run(&inbox);
            drop(running);
        })?;
        Ok(Self { shared, writes: Some(writes), writing })
    }

    /// Its rows. They show a write from some time between [`write`](Self::write) and its `done`.
    pub fn store(&self) -> Arc<dyn Store> {
        self.shared.rows.clone()
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.shared.rows.tree.folder.path
    }

    /// Queues rows, whose keys begin with an id from 1. A crash keeps all of them with the checkpoint, or none.
    pub fn write(
        &self,
        changes: Vec<Arc<Changes>>,
        checkpoint: Vec<u8>,
        done: impl FnOnce() + Send + 'static,
    ) {
        self.shared.waiting.fetch_add(1, Ordering::SeqCst);
        if let Some(writes) = &self.writes {
            // The thread ends only after a failure, which `check` reports.
            writes.send(Write { changes, checkpoint, done: Box::new(done) }).ok();
        }
    }

    /// Whether these rows are as many as one write of a restore should have.
    pub fn is_bulk(&self, changes: &Changes) -> bool {
        writer::weight(changes) >= self.shared.rows.limit
    }

    /// Whether every write is done.
    pub fn is_idle(&self) -> bool {
        self.shared.waiting.load(Ordering::SeqCst) == 0
    }

    /// Reports a failure, once. The copy is of no more use after one.
    pub fn check(&self) -> Result<()> {
        lock(&self.shared.failure).take().map_or(Ok(()), Err)
    }

    /// Saves a lasting copy for the next run, and removes a temporary one.
    pub fn close(mut self) -> Result<()> {
        self.stop();
        self.writing.recv().ok();
        let folder = &self.shared.rows.tree.folder;
        if !folder.is_lasting {
            folder.remove();
        }
        self.check()
    }

    /// Removes the copy. Whoever has its [`store`](Self::store) can still read it.
    pub fn discard(mut self) {
        self.shared.has_failed.store(true, Ordering::SeqCst);
        self.stop();
        self.writing.recv().ok();
        self.shared.rows.tree.folder.remove();
    }

    fn stop(&mut self) {
        self.shared.is_closing.store(true, Ordering::SeqCst);
        self.writes = None;
    }
}

impl Drop for LocalCopy {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The cache gets half of the memory, and recent rows a quarter. The rest is for sorting, and unmerged runs.
fn open_tree(folder: &Arc<Folder>, memory: usize) -> Result<Tree> {
    Tree::open(folder.clone(), memory.max(LEAST_MEMORY) / 2)
}
