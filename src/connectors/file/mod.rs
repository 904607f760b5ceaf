//! Files of lines, as spouts, sinks and stores of dead letters.

mod appender;
mod lines;
mod redrive;
pub mod sink;
pub mod source;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;

pub use lines::Lines;
use nix::unistd::{AccessFlags, access};

/// Whether a file could be read. It opens nothing, since opening a named pipe has effects.
pub fn check_readable(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    Ok(access(path, AccessFlags::R_OK)?)
}

/// Whether a file could be appended to, or else made along with its folders.
pub fn check_writable(path: &Path) -> io::Result<()> {
    let nearest = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(path);
    match (nearest == path, nearest.is_dir()) {
        (true, true) => Err(io::ErrorKind::IsADirectory.into()),
        (false, false) => Err(io::ErrorKind::NotADirectory.into()),
        _ => Ok(access(nearest, AccessFlags::W_OK)?),
    }
}
