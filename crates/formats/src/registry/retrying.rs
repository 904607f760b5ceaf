//! Retries requests to a registry through its outages.

use std::ops::ControlFlow;
use std::sync::mpsc::{self, Receiver, SendError};
use std::thread;
use std::time::Duration;

use polybolt_connector::{Backoff, ThreadError, retry, spawn};

use super::{RegistryError, Result};

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(1));

/// Calls `request` until it succeeds or fails for good. `on_outage` is called for each outage, and may give up by
/// returning an error.
pub fn retry_outages<T, E: From<RegistryError>>(
    mut request: impl FnMut() -> Result<T>,
    mut on_outage: impl FnMut(RegistryError) -> Result<(), E>,
) -> Result<T, E> {
    retry(BACKOFF, || match request() {
        Err(error) if error.is_outage() => match on_outage(error) {
            Ok(()) => ControlFlow::Continue(()),
            Err(error) => ControlFlow::Break(Err(error)),
        },
        outcome => ControlFlow::Break(outcome.map_err(E::from)),
    })
}

/// A request that is retried on another thread, so that a source can keep polling its consumer group. Dropping it
/// cancels the retries.
pub struct BackgroundRequest<T>(Receiver<Result<T>>);

impl<T: Send + 'static> BackgroundRequest<T> {
    /// Starts the thread. The calling thread is unparked after each outage, and at the outcome.
    pub fn start(request: impl FnMut() -> Result<T> + Send + 'static) -> Result<Self, ThreadError> {
        let (sender, results) = mpsc::channel::<Result<T>>();
        let caller = thread::current();
        spawn("schema registry", move || {
            let report = |result| {
                let sent = sender.send(result);
                caller.unpark();
                sent
            };
            // If an outage cannot be reported, the caller has gone, and the retries stop.
            let outcome = retry_outages(request, |outage| match report(Err(outage)) {
                Err(SendError(Err(outage))) => Err(outage),
                _ => Ok(()),
            });
            // The caller may have gone.
            let _ = report(outcome);
        })?;
        Ok(Self(results))
    }

    /// The outcome if there is one, or else the latest outage that has not been taken.
    pub fn poll(&self) -> Option<Result<T>> {
        self.0.try_iter().last()
    }
}
