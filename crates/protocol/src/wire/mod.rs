//! Both dialects of `protocol/`, in both codecs: orders in and bytes out, bytes in and messages out. No I/O.
//!
//! A [`Session`] is the host's side of the conversation with one process. Whatever the child chose in the handshake,
//! the engine sees the same [`Message`](polybolt_core::ChildMessage)s.

mod classic;
mod envelope;
mod error;
mod framed;
mod handshake;
mod reader;
mod run;
mod session;
#[cfg(test)]
mod tests;

pub use error::{Fault, Quote, WireError};
pub use session::Session;

use polybolt_core::Sender;
use polybolt_core::plan::Plan;

/// The names of a sender's component and stream.
fn names(plan: &Plan, sender: Sender) -> (&str, &str) {
    let component = plan.component(sender.component);
    (&component.name, &component.outputs[sender.stream.0].name)
}
