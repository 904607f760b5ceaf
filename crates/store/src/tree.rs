//! The rows on disk. They arrive only as whole sorted runs, each with its checkpoint.

use std::fs::File;
use std::io::{self, BufReader};
use std::ops::Range;
use std::sync::Arc;

use lsm_tree::checksum::ChecksummedWriter;
use lsm_tree::compaction::Leveled;
use lsm_tree::config::{BlockSizePolicy, PinningPolicy, RestartIntervalPolicy};
use lsm_tree::{
    AbstractTree, AnyTree, Cache, Config, Guard, KvPair, SeqNo, SequenceNumberCounter, Slice,
};

use crate::error::Result;
use crate::folder::Folder;
use crate::sorted::Row;

/// It sorts before every row, since those begin with an id from 1.
const CHECKPOINT: &[u8] = &[0, 0];
/// Nobody reads an older version of a row.
const LATEST: SeqNo = SeqNo::MAX;
/// A read that misses the cache copies and checks a whole block.
const BLOCK_BYTES: u32 = 2048;
const TABLE_BYTES: u64 = 32 << 20;
/// Each unmerged run costs every read a look at its filter, and each merge rewrites the next level.
const RUNS_TO_MERGE: u8 = 6;
/// So much is checked at the start. Damage in the rest shows when it is read.
const CHECKED_BYTES: u64 = 1 << 30;

pub struct Tree {
    tree: AnyTree,
    pub folder: Arc<Folder>,
}

impl Tree {
    pub fn open(folder: Arc<Folder>, cache_bytes: usize) -> Result<Self> {
        let next_seqno = SequenceNumberCounter::default();
        let tree = Config::new(folder.rows(), next_seqno.clone(), SequenceNumberCounter::default())
            .use_cache(Arc::new(Cache::with_capacity_bytes(cache_bytes as u64)))
            // Every file stays open, so reads go on if the folder is deleted.
            .use_descriptor_table(None)
            .data_block_size_policy(BlockSizePolicy::all(BLOCK_BYTES))
            .data_block_restart_interval_policy(RestartIntervalPolicy::all(8))
            // Filters and indexes are then small blocks in the cache, which bounds them too.
            .filter_block_partitioning_policy(PinningPolicy::all(true))
            .index_block_partitioning_policy(PinningPolicy::all(true))
            .filter_block_pinning_policy(PinningPolicy::disabled())
            .index_block_pinning_policy(PinningPolicy::disabled())
            .open()
            .map_err(|error| folder.explain(error))?;
        next_seqno.set(tree.get_highest_seqno().map_or(0, |highest| highest + 1));
        Ok(Self { tree, folder })
    }

    /// Compares files with their checksums, the newest first.
    pub fn verify(&self) -> Result<()> {
        let verify = || {
            let mut checked = 0;
            for table in self.tree.current_version().iter_tables() {
                let mut file = BufReader::with_capacity(1 << 18, File::open(&*table.path)?);
                let mut sum = ChecksummedWriter::new(io::sink());
                checked += io::copy(&mut file, &mut sum)?;
                let (got, expected) = (sum.checksum(), table.checksum());
                if got != expected {
                    return Err(lsm_tree::Error::ChecksumMismatch { got, expected });
                } else if checked >= CHECKED_BYTES {
                    break;
                }
            }
            Ok(())
        };
        verify().map_err(|error| self.folder.explain(error))
    }

    pub fn checkpoint(&self) -> Result<Option<Slice>> {
        self.get(CHECKPOINT)
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Slice>> {
        self.tree.get(key, LATEST).map_err(|error| self.folder.explain(error))
    }

    pub fn range(&self, keys: Range<&[u8]>) -> impl Iterator<Item = Result<KvPair>> {
        let rows = self.tree.range(keys, LATEST, None);
        rows.map(|row| row.into_inner().map_err(|error| self.folder.explain(error)))
    }

    /// Adds the rows and the checkpoint, or after a crash neither. The keys must rise.
    pub fn add<'a>(&self, rows: impl Iterator<Item = Row<'a>>, checkpoint: &[u8]) -> Result<()> {
        let add = || {
            let mut run = self.tree.ingestion()?;
            run.write(CHECKPOINT, checkpoint)?;
            for (key, value) in rows {
                if value.is_empty() { run.write_tombstone(key) } else { run.write(key, value) }?;
            }
            run.finish()
        };
        add().map_err(|error| self.folder.explain(error))
    }

    pub fn unmerged_runs(&self) -> usize {
        self.tree.l0_run_count()
    }

    /// Makes the merge that is most due, and returns whether one was.
    pub fn compact(&self) -> Result<bool> {
        let strategy =
            Leveled::default().with_table_target_size(TABLE_BYTES).with_l0_threshold(RUNS_TO_MERGE);
        let before = self.tree.current_version().id();
        self.tree.compact(Arc::new(strategy), LATEST).map_err(|it| self.folder.explain(it))?;
        Ok(self.tree.current_version().id() != before)
    }
}
