//! What the user sees of a run: the log, the summary, `status`, the metrics and the page.

mod board;
mod entry;
mod exposition;
mod figures;
mod health;
mod log;
mod metrics;
mod notices;
mod progress;
mod report;
mod summary;
mod table;
mod usage;
mod verdict;
mod web;
mod window;
mod words;

pub use board::Board;
pub use entry::LogFormat;
pub use log::Log;
pub use notices::Notices;
pub use progress::Progress;
pub use report::Report;
pub use summary::{closing_lines, summary};
pub use usage::Meter;
pub use web::Site;
pub use window::Sample;
