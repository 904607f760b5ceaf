//! Text in, a checked plan out. No I/O.

mod plan;
mod sources;

pub use plan::*;
pub use sources::*;
