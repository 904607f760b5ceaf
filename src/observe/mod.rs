//! What the user sees of a run: the log and the summary.

mod entry;
mod log;
mod notices;
mod progress;
mod summary;

pub use entry::LogFormat;
pub use log::Log;
pub use notices::Notices;
pub use progress::Progress;
pub use summary::{closing_lines, summary};
