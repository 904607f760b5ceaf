//! The local copy of the state that the host keeps: recent rows in memory, over an LSM tree on disk.
//!
//! The state topic is its write-ahead log. So nothing is written for each batch, and after a kill the copy opens at its
//! last checkpoint. `docs/state-storage.md` has the behaviour.

mod ahead;
mod copy;
mod error;
mod folder;
mod recent;
mod rows;
mod sorted;
#[cfg(test)]
mod tests;
mod tree;
mod writer;

pub use copy::LocalCopy;
pub use error::CopyError;
pub use folder::Place;
