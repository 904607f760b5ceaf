//! What `polybolt state` does to the journal and the state topic.
//!
//! A bolt gains or loses its rows in one transaction, which changes only the catalogue. The rows are written before it,
//! or deleted after it, under an id that is listed as dropped. So a kill leaves only rows that nobody reads, and the
//! next command deletes them.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::thread;

use polybolt_config::{Fingerprint, StateConfig, Topic, Topology};
use polybolt_core::state::{Changes, MAX_ROW_KEY_BYTES, Restored, StateId, Visit};

use super::catalogue::Entry;
use super::{Catalogue, StateKeeper};
use crate::error::{KafkaError, Result, StateError};
use crate::impatience::{LatestOutage, impatient_control};
use crate::journal::contents::Contents;
use crate::journal::tenure::Input;
use crate::journal::{Journal, JournalSpec, Purpose, inspect};
use crate::probe::retry_briefly;
use crate::retry::Waiter;
use crate::wait::STEP;

/// The most that one transaction deletes.
const ROWS_PER_TRANSACTION: usize = 100_000;
const BYTES_PER_TRANSACTION: usize = 8 << 20;

/// A topology's state in Kafka, from outside a run.
pub struct StoredState {
    journal: Journal,
    outage: LatestOutage,
    /// As it was before anything was changed.
    found: Option<Contents>,
}

impl StoredState {
    /// Reads the journal, and changes nothing.
    pub fn find(topology: &Topology) -> Result<Self> {
        let topic = topology.journal.clone().ok_or(StateError::NotKept)?;
        let spec = JournalSpec {
            plan: topology.plan.clone(),
            fingerprint: Fingerprint::of(topology),
            topic: Some(topic.clone()),
            state: topology.state.clone(),
            flushes: false,
            readers: topology.subscriptions().map(|(id, reads)| (id, reads.clone())).collect(),
            sinks: Vec::new(),
            offsets: Default::default(),
            lineages: Default::default(),
            local: false,
            purpose: Purpose::Edit,
        };
        let (control, outage) = impatient_control("state");
        let mut state = Self { journal: Journal::new(spec, control), outage, found: None };
        state.found = state.attempt(|journal| {
            let admin = journal.admin(&topic.kafka)?;
            retry_briefly(&admin, |admin, timeout| admin.reach(timeout))?;
            let peek = |timeout| inspect::peek(&admin, &topic, timeout);
            journal.control.retry_request(admin.health(), peek)
        })?;
        // The topology may have lost its last bolt with state.
        if let Some(stored) = state.found.as_ref().and_then(|contents| contents.state.as_ref()) {
            let topic = Some(Topic { kafka: topic.kafka, name: stored.topic.clone() });
            state.journal.spec.state.get_or_insert(StateConfig { topic, dir: None });
        }
        Ok(state)
    }

    /// The state as of a recent batch, in which this bolt has an id. A host may be running.
    pub fn read(&mut self, bolt: &str) -> Result<Restored> {
        self.wanted(bolt, 0)?;
        self.catalogue().entry(bolt)?.check(bolt, &self.journal.spec.plan)?;
        let contents = self.found.clone().unwrap_or_else(Contents::new);
        self.attempt(|journal| {
            journal.open_state(Some(&contents))?;
            journal.restore_to(&contents, true)
        })?;
        Ok(self.keeper()?.restored())
    }

    /// Gives a bolt's state to the bolt that has a new name in the topology.
    pub fn rename(mut self, old: &str, new: &str) -> Result<()> {
        self.wanted(new, 0)?;
        let plan = self.journal.spec.plan.clone();
        self.catalogue().entry(old)?.check(new, &plan)?;
        self.take_over()?;
        self.check_vacant(new)?;
        let entry = self.catalogue().entry(old)?.clone();
        entry.check(new, &plan)?;
        self.keeper()?.catalogue.bolts.remove(old);
        self.install(new, entry)
    }

    /// Deletes a bolt's state, whether or not the topology still has the bolt.
    pub fn drop_bolt(mut self, bolt: &str) -> Result<()> {
        // If some id is dropped, this may be a command that was killed, and is given again.
        if self.catalogue().dropped.is_empty() {
            self.catalogue().entry(bolt)?;
        }
        self.take_over()?;
        let catalogue = &mut self.keeper()?.catalogue;
        catalogue.dropped.extend(catalogue.bolts.remove(bolt).map(|entry| entry.id));
        self.sweep()
    }

    /// Gives a bolt that has no state the rows that `fill` writes: all of them, or none.
    ///
    /// `fill` gets the state, in which the bolt has a new id. Each of its writes is one transaction, and is in the store
    /// when it returns.
    pub fn load<T, E: From<KafkaError>>(
        mut self,
        bolt: &str,
        fill: impl FnOnce(Restored, &mut dyn FnMut(Changes) -> Result<()>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.wanted(bolt, 0)?;
        self.take_over()?;
        self.check_vacant(bolt)?;
        self.sweep()?;
        let id = self.catalogue().free_id().map_err(KafkaError::from)?;
        self.keeper()?.catalogue.dropped.insert(id);
        let mut restored = self.keeper()?.restored();
        restored.ids.insert(bolt.to_owned(), id);
        let filled = fill(restored, &mut |rows| self.commit(rows))?;
        self.install(bolt, self.wanted(bolt, id)?)?;
        Ok(filled)
    }

    fn take_over(&mut self) -> Result<()> {
        self.attempt(Journal::take_over)
    }

    /// The entry that the topology's bolt would have.
    fn wanted(&self, bolt: &str, id: StateId) -> Result<Entry> {
        let entry = Entry::of(&self.journal.spec.plan, bolt, id);
        Ok(entry.ok_or_else(|| StateError::NoSuchBolt(bolt.to_owned()))?)
    }

    fn check_vacant(&mut self, bolt: &str) -> Result<()> {
        let mut has_rows = false;
        if let Ok(&Entry { id, .. }) = self.catalogue().entry(bolt) {
            self.scan(id, &id.to_be_bytes(), &mut |_, _| {
                has_rows = true;
                ControlFlow::Break(())
            })?;
        }
        if has_rows { Err(StateError::Occupied(bolt.to_owned()).into()) } else { Ok(()) }
    }

    /// Commits the entry in place of one that has no rows.
    fn install(&mut self, bolt: &str, entry: Entry) -> Result<()> {
        let catalogue = &mut self.keeper()?.catalogue;
        catalogue.dropped.remove(&entry.id);
        catalogue.bolts.insert(bolt.to_owned(), entry);
        self.commit(Changes::default())?;
        self.sweep()
    }

    /// Deletes the rows of the dropped ids, and frees those.
    fn sweep(&mut self) -> Result<()> {
        while let Some(&id) = self.catalogue().dropped.first() {
            let mut from = id.to_be_bytes().to_vec();
            loop {
                let mut deletions = Changes::default();
                self.scan(id, &from, &mut |key, _| {
                    deletions.push(key, None);
                    let has_room = deletions.len() < ROWS_PER_TRANSACTION
                        && deletions.size() < BYTES_PER_TRANSACTION;
                    if has_room { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
                })?;
                let Some((last, _)) = deletions.iter().last() else { break };
                from = last.to_vec();
                self.commit(deletions)?;
            }
            self.keeper()?.catalogue.dropped.remove(&id);
            self.commit(Changes::default())?;
        }
        Ok(())
    }

    /// Shows an id's rows, from a key on.
    fn scan(&mut self, id: StateId, from: &[u8], visit: Visit<'_>) -> Result<()> {
        let past_all = [&id.to_be_bytes()[..], &vec![u8::MAX; MAX_ROW_KEY_BYTES]].concat();
        let store = self.keeper()?.restored().store;
        Ok(store.scan(from..&past_all, visit).map_err(StateError::Unreadable)?)
    }

    /// Commits the rows and the catalogue, and waits until the copy has them.
    fn commit(&mut self, rows: Changes) -> Result<()> {
        self.attempt(|journal| {
            journal.drive(Input::Begin)?;
            let spoiled = journal.write_rows(Arc::new(rows));
            spoiled.map_or(Ok(()), |input| journal.drive(input))?;
            journal.drive(Input::Commit { entries: Vec::new(), finished: None })
        })?;
        let keeper = self.keeper()?;
        while !keeper.copy_and_limits().0.is_idle() {
            keeper.check()?;
            thread::park_timeout(STEP);
        }
        Ok(())
    }

    fn catalogue(&self) -> Catalogue {
        let found = || self.found.as_ref()?.state.clone();
        let present = self.journal.state.as_ref().map(|keeper| keeper.catalogue.clone());
        present.or_else(found).unwrap_or_default()
    }

    fn keeper(&mut self) -> Result<&mut StateKeeper> {
        Ok(self.journal.state.as_mut().ok_or(StateError::NotKept)?)
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut Journal) -> Result<T>) -> Result<T> {
        work(&mut self.journal).map_err(|error| self.outage.explain(error))
    }
}

impl Drop for StoredState {
    fn drop(&mut self) {
        self.journal.withdraw();
    }
}
