//! Measuring a run from outside the engine's thread.

use std::sync::{Arc, Mutex};

use polybolt_connector::lock;

use super::engine_handle::{EngineHandle, EngineSample};
use crate::observe::{Sample, SampleStore, UsageMeter};

/// Joins the engine's snapshots to the processes' use of CPU and memory, and stores them.
pub(super) struct Sampler {
    pub store: Arc<SampleStore>,
    engine: EngineHandle,
    /// Locked for the whole of a sample, so that samples reach the store in order.
    meter: Mutex<UsageMeter>,
}

impl Sampler {
    pub fn new(store: Arc<SampleStore>, engine: EngineHandle) -> Self {
        Self { store, engine, meter: Mutex::default() }
    }

    /// Takes one sample. Returns false once the run is over.
    pub fn sample(&self) -> bool {
        let mut meter = lock(&self.meter);
        let Some(EngineSample { mut snapshot, pids }) = self.engine.sample() else { return false };
        snapshot.scrub();
        self.store.add(Sample { snapshot, usages: meter.read(&pids) });
        true
    }
}
