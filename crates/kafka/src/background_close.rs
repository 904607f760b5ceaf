//! Closing a client can take as long as an outage lasts, so one that is replaced closes on a thread of its own.

use std::ops::{Deref, DerefMut};

use polybolt_connector::spawn;

/// Drops a client on another thread, without waiting for it.
pub fn close_in_background(client: impl Send + 'static) {
    // If no thread can be started, the client has been dropped on this one.
    let _ = spawn("kafka close", move || drop(client));
}

/// A client that is [closed in the background](close_in_background) when it is dropped.
pub struct CloseInBackground<T: Send + 'static>(Vec<T>);

impl<T: Send> From<T> for CloseInBackground<T> {
    fn from(client: T) -> Self {
        Self(vec![client])
    }
}

impl<T: Send> Deref for CloseInBackground<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0[0]
    }
}

impl<T: Send> DerefMut for CloseInBackground<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0[0]
    }
}

impl<T: Send> Drop for CloseInBackground<T> {
    fn drop(&mut self) {
        close_in_background(std::mem::take(&mut self.0));
    }
}
