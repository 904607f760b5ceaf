//! Encodes commands and decodes messages, in both dialects of `protocol/` and both codecs. It does no I/O.
//!
//! A [`Session`] is the host's side of the conversation with one process. Whatever the child chose in the handshake,
//! the engine sees the same [`ChildMessage`](polybolt_core::ChildMessage)s.

mod classic;
mod decimals;
mod envelope;
mod error;
mod framed;
mod handshake;
mod reader;
mod run;
mod session;
#[cfg(test)]
mod tests;

pub use error::WireError;
pub(crate) use error::{MessageError, Quote};
pub use session::Session;

use polybolt_core::Sender;
use polybolt_core::plan::Plan;

/// The names of a sender's component and stream.
fn names(plan: &Plan, sender: Sender) -> (&str, &str) {
    let component = plan.component(sender.component);
    (&component.name, &component.outputs[sender.stream.0].name)
}
