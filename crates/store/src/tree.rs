//! The rows on disk. They arrive only as whole sorted runs, each with its checkpoint.

use std::fs::File;
use std::io::{self, BufReader};
use std::ops::Range;
use std::sync::Arc;

use lsm_tree::checksum::ChecksummedWriter;
use lsm_tree::compaction::Leveled;
use lsm_tree::config::{BlockSizePolicy, CompressionPolicy, PinningPolicy, RestartIntervalPolicy};
use lsm_tree::{
    AbstractTree, AnyTree, Cache, Config, Guard, InternalValue, KvPair, SeqNo,
    SequenceNumberCounter, Slice, ValueType,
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
const TABLE_BYTES: u64 = 64 << 20;
/// Each unmerged run costs a read one look at a filter, and each merge rewrites the next level. So a larger tree lets
/// more runs gather.
const RUNS_TO_MERGE: (u64, u64) = (2, 16);
/// So much is checked at the start. Damage in the rest shows when it is read.
const CHECKED_BYTES: u64 = 1 << 30;

pub struct Tree {
    tree: AnyTree,
    next_seqno: SequenceNumberCounter,
    /// One more run gathers before a merge for each time that the tree has this size.
    bytes_per_run: u64,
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
            .data_block_compression_policy(CompressionPolicy::disabled())
            // The few unmerged runs keep their filters and indexes in memory. All others are cut into small blocks,
            // which the cache bounds.
            .filter_block_pinning_policy(PinningPolicy::new([true, false]))
            .index_block_pinning_policy(PinningPolicy::new([true, false]))
            .filter_block_partitioning_policy(PinningPolicy::new([false, true]))
            .index_block_partitioning_policy(PinningPolicy::new([false, true]))
            .open()
            .map_err(|error| folder.explain(error))?;
        next_seqno.set(tree.get_highest_seqno().map_or(0, |highest| highest + 1));
        Ok(Self { tree, next_seqno, bytes_per_run: cache_bytes as u64 * 3 / 4, folder })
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
    pub fn add<'a>(&self, rows: impl Iterator<Item = Row<'a>>, checkpoint: &'a [u8]) -> Result<()> {
        let seqno = self.next_seqno.next();
        let run = [(CHECKPOINT, checkpoint)].into_iter().chain(rows).map(|(key, value)| {
            let kind = if value.is_empty() { ValueType::Tombstone } else { ValueType::Value };
            Ok(InternalValue::from_components(key, value, seqno, kind))
        });
        let add = || match self.tree.flush_to_tables(run)? {
            Some((tables, _)) => self.tree.register_tables(&tables, None, None, &[], LATEST),
            None => Ok(()),
        };
        add().map_err(|error| self.folder.explain(error))
    }

    pub fn unmerged_runs(&self) -> usize {
        self.tree.l0_run_count()
    }

    /// Makes the merge that is most due, and returns whether one was.
    pub fn compact(&self) -> Result<bool> {
        let runs =
            (self.tree.disk_space() / self.bytes_per_run).clamp(RUNS_TO_MERGE.0, RUNS_TO_MERGE.1);
        let strategy =
            Leveled::default().with_table_target_size(TABLE_BYTES).with_l0_threshold(runs as u8);
        let before = self.tree.current_version().id();
        self.tree.compact(Arc::new(strategy), LATEST).map_err(|it| self.folder.explain(it))?;
        Ok(self.tree.current_version().id() != before)
    }
}
