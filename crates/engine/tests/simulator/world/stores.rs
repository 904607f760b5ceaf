//! What outlives a host under `exactly_once`: the journal, the states' shards and the tables.

use std::collections::BTreeMap;

use polybolt_core::state::Restored;
use polybolt_core::{Batch, JournalEntry, LastWritten, Recovery, Txid};

use super::state::Rows;
use crate::rules::{Batches, Store, Verdict};
use crate::scenario::{Node, Totals};
use crate::tuple::{Identity, Tuple};

#[derive(Debug, Default)]
pub struct Stores {
    pub finished: Vec<Batch>,
    pub pending: BTreeMap<Txid, JournalEntry>,
    pub last_written: LastWritten,
    /// The state topic, compacted.
    pub rows: Rows,
    /// It keeps what each store has committed.
    pub batches: Batches,
    totals: BTreeMap<Store, Totals>,
}

impl Stores {
    pub fn last_finished(&self) -> Batch {
        let none = || Batch { journal_id: "j".into(), is_durable: true, ..Batch::default() };
        self.finished.last().cloned().unwrap_or_else(none)
    }

    pub fn recovery(&self, state: Option<Restored>) -> Recovery {
        Recovery {
            state,
            finished: self.last_finished(),
            pending: self.pending.values().cloned().collect(),
            last_written: self.last_written.clone(),
        }
    }

    /// Commits a share unless the store has that batch, and returns whether it did. A host that
    /// was replaced may send one that is long finished.
    pub fn commit(
        &mut self,
        store: Store,
        batch: &Batch,
        share: &[Tuple],
        verdict: &mut Verdict,
    ) -> bool {
        let next = self.finished.len() as Txid + 1;
        batch.txid >= next
            && self.batches.commit(store, batch, share, self.pending.get(&next), verdict)
    }

    /// Returns what the state emits, which is the same when the commit is repeated.
    pub fn commit_shard(
        &mut self,
        store: Store,
        batch: &Batch,
        share: &[Tuple],
        verdict: &mut Verdict,
    ) -> Vec<Identity> {
        let is_new = self.commit(store, batch, share, verdict);
        let tuples: Vec<_> = share.iter().map(|tuple| tuple.id).collect();
        let totals = self.totals.entry(store).or_default();
        if is_new {
            Node::update(totals, &tuples);
        }
        Node::report(batch.txid, totals, &tuples)
    }
}
