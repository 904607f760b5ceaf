//! What the user sees of a run: the log, the summary, `status`, the metrics and the page.

mod access;
mod entry;
mod exposition;
mod figures;
mod health;
pub mod human;
mod log;
mod metrics;
mod notices;
mod progress;
mod report;
mod state;
mod store;
mod summary;
mod table;
mod usage;
mod verdict;
mod web;
mod window;

pub use access::PageToken;
pub use entry::LogFormat;
pub use log::Logger;
pub use notices::NoticeLogger;
pub use store::SampleStore;
pub use summary::{closing_lines, summary};
pub use usage::UsageMeter;
pub use web::WebServer;
pub use window::Sample;
