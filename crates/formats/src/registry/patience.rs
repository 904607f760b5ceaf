//! Asking a registry again until it answers.

use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use polybolt_connector::{ThreadError, spawn};

use super::{RegistryError, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Calls `ask` until it succeeds or fails for good. `go_on` hears of each outage, and may give up with an error.
pub fn insist<T, E: From<RegistryError>>(
    mut ask: impl FnMut() -> Result<T>,
    mut go_on: impl FnMut(RegistryError) -> Result<(), E>,
) -> Result<T, E> {
    let mut pause = FIRST_PAUSE;
    loop {
        match ask() {
            Err(error) if error.is_outage() => go_on(error)?,
            outcome => return Ok(outcome?),
        }
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}

/// A question that another thread insists on, so that a source can go on serving its group. Dropping it gives up.
pub struct Errand<T>(Receiver<Result<T>>);

impl<T: Send + 'static> Errand<T> {
    /// The calling thread is unparked whenever there is news.
    pub fn start(ask: impl FnMut() -> Result<T> + Send + 'static) -> Result<Self, ThreadError> {
        let ((sender, news), asker) = (mpsc::channel::<Result<T>>(), thread::current());
        spawn("schema registry", move || {
            let tell = |news: Result<T>| {
                let unheard = sender.send(news).err().and_then(|unsent| unsent.0.err());
                asker.unpark();
                unheard.map_or(Ok(()), Err)
            };
            // Whoever asked may have gone.
            let _ = tell(insist(ask, |outage| tell(Err(outage))));
        })?;
        Ok(Self(news))
    }

    /// The outcome if there is one, or else the latest outage that has not been taken.
    pub fn news(&self) -> Option<Result<T>> {
        self.0.try_iter().last()
    }
}
