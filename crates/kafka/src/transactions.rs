//! Joins the sources and the Kafka sinks of an exactly-once topology to its journal.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use polybolt_config::{Fingerprint, Subscription, Topology};
use polybolt_connector::{Events, JournalOffsets, RunOptions, SinkHandle, Worker, lock};
use polybolt_core::{ComponentId, JournalCommand, JournalEvent};

use crate::error::Result;
use crate::journal::{
    self, JournalMessage, JournalSpec, Purpose, SharedLineage, TransactionalSink,
};
use crate::local::LocalBroker;

/// The journal's name in messages.
pub const JOURNAL_NAME: &str = "the journal";

/// Sends commands to the journal's thread.
#[derive(Debug, Clone, Default)]
pub struct JournalHandle(Arc<OnceLock<Worker<JournalMessage>>>);

impl JournalHandle {
    /// Queues a command for the journal's thread. It never blocks.
    pub fn send(&self, command: JournalCommand) {
        self.post(JournalMessage::Command(command));
    }

    /// Confirms that the engine has seen `Replaced`, and that every command from before then has been sent.
    pub fn confirm_replaced(&self) {
        self.post(JournalMessage::ReplacedConfirmed);
    }

    fn post(&self, message: JournalMessage) {
        if let Some(worker) = self.0.get() {
            worker.post(message);
        }
    }
}

/// The sources and sinks that the journal will commit for. They register as they are opened.
#[derive(Default)]
pub struct Participants {
    handle: JournalHandle,
    readers: Mutex<BTreeMap<ComponentId, Subscription>>,
    sinks: Mutex<Vec<TransactionalSink>>,
    offsets: Mutex<BTreeMap<ComponentId, JournalOffsets>>,
    lineages: Mutex<BTreeMap<ComponentId, SharedLineage>>,
}

impl Participants {
    /// Registers a source, with what it reads in Kafka.
    pub fn add_source(&self, spout: ComponentId, reads: Option<&Subscription>) -> JournalOffsets {
        if let Some(reads) = reads {
            lock(&self.readers).insert(spout, reads.clone());
        }
        lock(&self.offsets).entry(spout).or_default().clone()
    }

    /// What a Kafka source shares with the journal, beside its offsets.
    pub fn lineage(&self, spout: ComponentId) -> SharedLineage {
        lock(&self.lineages).entry(spout).or_default().clone()
    }

    /// Registers a sink, which then runs on the journal's thread.
    pub fn add_sink(&self, sink: TransactionalSink) -> SinkHandle {
        let mut sinks = lock(&self.sinks);
        let (journal, index) = (self.handle.clone(), sinks.len());
        sinks.push(sink);
        SinkHandle::new(move |command| journal.post(JournalMessage::Sink(index, command)))
    }

    pub fn start_journal(
        &self,
        topology: &Topology,
        local: Option<&LocalBroker>,
        options: &RunOptions,
        events: impl Fn(JournalEvent) + Send + Sync + 'static,
    ) -> Result<JournalHandle> {
        let is_redrive = options.redrive;
        // A redrive reads other topics, and never stands by.
        let fingerprint = if is_redrive { Fingerprint::of } else { Fingerprint::with_topics };
        let spec = JournalSpec {
            plan: topology.plan.clone(),
            fingerprint: fingerprint(topology),
            topic: topology.journal.clone().filter(|_| local.is_none()),
            state: topology.state.clone(),
            flushes: options.flushes(),
            readers: std::mem::take(&mut lock(&self.readers)),
            sinks: std::mem::take(&mut lock(&self.sinks)),
            offsets: std::mem::take(&mut lock(&self.offsets)),
            lineages: std::mem::take(&mut lock(&self.lineages)),
            local: local.is_some(),
            purpose: if is_redrive { Purpose::Redrive } else { Purpose::Run },
        };
        let events = Events::new(JOURNAL_NAME, events);
        let broker = local.map(LocalBroker::hold);
        let worker = Worker::spawn("journal", move |inbox| {
            journal::run(spec, inbox, events);
            drop(broker);
        })?;
        self.handle.0.get_or_init(|| worker);
        Ok(self.handle.clone())
    }
}
