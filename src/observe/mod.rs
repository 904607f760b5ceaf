//! What the user sees of a run: the log and the summary.

mod log;
mod notices;
mod summary;

pub use log::Log;
pub use notices::Notices;
pub use summary::{closing_lines, summary};
