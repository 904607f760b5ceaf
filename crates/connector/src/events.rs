//! How a connector's thread reports to the engine.

use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use polybolt_core::{JournalEvent, SinkEvent, SourceEvent};

use crate::thread::lock;

/// An outage is reported at most this often.
const OUTAGE_INTERVAL: Duration = Duration::from_secs(1);

/// The two events that sources, sinks and the journal all have.
pub trait ConnectorEvent {
    /// Trouble that waiting may cure.
    fn outage(why: String) -> Self;
    /// Trouble that stops the run.
    fn failed(why: String) -> Self;
}

impl ConnectorEvent for SourceEvent {
    fn outage(why: String) -> Self {
        Self::Outage(why)
    }

    fn failed(why: String) -> Self {
        Self::Failed(why)
    }
}

impl ConnectorEvent for SinkEvent {
    fn outage(why: String) -> Self {
        Self::Outage(why)
    }

    fn failed(why: String) -> Self {
        Self::Failed(why)
    }
}

impl ConnectorEvent for JournalEvent {
    fn outage(why: String) -> Self {
        Self::Outage(why)
    }

    fn failed(why: String) -> Self {
        Self::Failed(why)
    }
}

/// Sends one connector's events to the engine.
pub struct Events<E> {
    /// The component's name, for the log.
    pub name: String,
    deliver: Box<dyn Fn(E) + Send + Sync>,
    outage_reported_at: Mutex<Option<Instant>>,
}

impl<E: ConnectorEvent> Events<E> {
    /// `deliver` must not block.
    pub fn new(name: &str, deliver: impl Fn(E) + Send + Sync + 'static) -> Arc<Self> {
        let deliver = Box::new(deliver);
        Arc::new(Self { name: name.to_owned(), deliver, outage_reported_at: Mutex::default() })
    }

    /// Sends one event.
    pub fn send(&self, event: E) {
        (self.deliver)(event);
    }

    /// Reports an error that stops the run.
    pub fn fail(&self, error: &impl Display) {
        self.send(E::failed(error.to_string()));
    }

    /// Reports an outage, unless one was reported just now.
    pub fn outage(&self, error: &impl Display) {
        let mut reported_at = lock(&self.outage_reported_at);
        if reported_at.is_none_or(|at| at.elapsed() >= OUTAGE_INTERVAL) {
            *reported_at = Some(Instant::now());
            self.send(E::outage(error.to_string()));
        }
    }

    /// Logs the end of an outage, if one was reported.
    pub fn recovered(&self) {
        if lock(&self.outage_reported_at).take().is_some() {
            tracing::info!("{}: the outage is over", self.name);
        }
    }
}
