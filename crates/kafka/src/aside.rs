//! Closing a client can take as long as an outage lasts, so one that is replaced closes on a thread of its own.

use std::ops::{Deref, DerefMut};

use polybolt_connector::spawn;

/// Drops a client without waiting for it.
pub fn discard(client: impl Send + 'static) {
    // If there is no thread to be had, it has been dropped here.
    let _ = spawn("kafka close", move || drop(client));
}

/// A client that is [`discard`]ed, however its scope ends.
pub struct Aside<T: Send + 'static>(Vec<T>);

impl<T: Send> From<T> for Aside<T> {
    fn from(client: T) -> Self {
        Self(vec![client])
    }
}

impl<T: Send> Deref for Aside<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0[0]
    }
}

impl<T: Send> DerefMut for Aside<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0[0]
    }
}

impl<T: Send> Drop for Aside<T> {
    fn drop(&mut self) {
        discard(std::mem::take(&mut self.0));
    }
}
