//! The child processes: bolts, spouts, and the lifecycle that they share.

mod bolt;
mod child;
mod health;
mod spout;

pub use self::bolt::{BoltState, Goal};
pub use self::child::Child;
pub use self::health::{Diagnosis, Health};
pub use self::spout::SpoutState;
