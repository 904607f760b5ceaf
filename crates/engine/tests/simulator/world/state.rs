//! State in the host: the state topic, and the local copy that follows it some time later.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::sync::{Arc, Mutex};

use polybolt_core::state::{Ahead, Changes, Restored, StateId, Store, StoreError, Visit};
use polybolt_core::value::Tuples;
use polybolt_core::{Event, JournalEvent, Txid, value};

use super::World;
use super::agenda::{Job, Thread};
use crate::scenario::{Role, Totals};

pub type Rows = BTreeMap<Vec<u8>, Vec<u8>>;

#[derive(Debug, Default)]
pub struct LocalCopy(Mutex<Rows>);

impl Store for LocalCopy {
    fn get(&self, key: &[u8], out: &mut Vec<u8>) -> Result<bool, StoreError> {
        Ok(self.0.lock().unwrap().get(key).map(|value| out.extend_from_slice(value)).is_some())
    }

    fn scan(&self, keys: Range<&[u8]>, visit: Visit<'_>) -> Result<(), StoreError> {
        let (rows, range) =
            (self.0.lock().unwrap(), (Bound::Included(keys.start), Bound::Excluded(keys.end)));
        let _ = rows.range::<[u8], _>(range).try_for_each(|(key, value)| visit(key, value));
        Ok(())
    }

    fn read_ahead(self: Arc<Self>, keys: Tuples) -> Ahead {
        Box::new((0..keys.len()).map(move |index| {
            let mut value = Vec::new();
            self.get(keys.get(index), &mut value).unwrap();
            [keys.get(index), &value].into_iter().collect()
        }))
    }
}

impl World<'_> {
    /// Gives a host that is to lead a copy of the state topic.
    pub(super) fn restore(&mut self, at: usize) -> Option<Restored> {
        let store = Arc::new(LocalCopy(Mutex::new(self.stores.rows.clone())));
        self.hosts[at].copy = Arc::clone(&store);
        let id = |(bolt, _)| (self.plan.component(bolt).name.clone(), bolt.0 as StateId);
        let ids = self.plan.states().map(id).collect();
        self.plan.has_state().then_some(Restored { store, ids, max_row_bytes: 1000 })
    }

    /// Commits what the host has written with a finished batch.
    pub(super) fn commit_state(&mut self, at: usize, txid: Txid) {
        let (due, host) = (self.soon(300), &mut self.hosts[at]);
        let (life, changes) = (host.life, std::mem::take(&mut host.changes));
        apply(&mut self.stores.rows, &changes);
        if self.plan.has_state() {
            self.agenda.queue(Thread::Store(at), due, Job::Store { host: at, life, txid, changes });
        }
        for (node, _) in
            self.scenario.nodes.iter().enumerate().filter(|it| it.1.role == Role::Keyed)
        {
            self.stores.batches.check_state(
                node,
                &values(&self.stores.rows, node),
                &mut self.verdict,
            );
        }
    }

    pub(super) fn store(&mut self, at: usize, txid: Txid, changes: &[Arc<Changes>]) {
        let host = &mut self.hosts[at];
        apply(&mut host.copy.0.lock().unwrap(), changes);
        host.events.push(Event::Journal(JournalEvent::Stored(txid)));
    }
}

fn apply(rows: &mut Rows, changes: &[Arc<Changes>]) {
    for (key, value) in changes.iter().flat_map(|changes| changes.iter()) {
        match value {
            Some(value) => rows.insert(key.to_vec(), value.to_vec()),
            None => rows.remove(key),
        };
    }
}

/// Each key's value, read as `docs/state-storage.md` describes.
fn values(rows: &Rows, node: usize) -> Totals {
    let first = |list| rmp::decode::read_int(&mut value::fields(list).next().unwrap()).unwrap();
    let heads =
        rows.iter().filter_map(|(key, row)| Some((key.strip_prefix(&[0, node as u8, b'k'])?, row)));
    heads.map(|(key, row)| (first(key), first(value::fields(row).nth(4).unwrap()))).collect()
}
