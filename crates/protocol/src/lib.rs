//! The stdio protocol that `protocol/` specifies: the host's side of it, and the kit that tests an adapter's.

pub mod conformance;
pub mod wire;
