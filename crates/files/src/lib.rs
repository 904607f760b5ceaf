//! Files of lines, as spouts, sinks and stores of dead letters.

mod appender;
mod error;
mod last_line;
mod lines;
mod probe;
mod redrive;
mod sink;
mod source;
#[cfg(test)]
mod tests;

pub use error::FileError;
pub use lines::Lines;
pub use probe::{check_readable, probe};
pub use sink::FileSink;
pub use source::{FileInput, FileSource};
