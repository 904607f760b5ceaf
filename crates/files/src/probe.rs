//! Checking that a file can be used, without opening or making it.

use std::io;
use std::path::Path;

use nix::unistd::{AccessFlags, access};
use polybolt_config::{Endpoint, FileOrStdio};

use crate::error::{FileError, failed_to};

/// Checks that a component can use its file, if it has one.
pub fn probe(endpoint: Endpoint<'_>) -> Result<(), FileError> {
    match endpoint {
        Endpoint::ReadsFile(FileOrStdio::Path(path)) => {
            check_readable(path).map_err(failed_to("read", path.display()))
        }
        Endpoint::WritesFile(FileOrStdio::Path(path)) => {
            check_writable(path).map_err(failed_to("write", path.display()))
        }
        _ => Ok(()),
    }
}

/// Whether a file could be read. It opens nothing, since opening a named pipe has effects.
pub fn check_readable(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    Ok(access(path, AccessFlags::R_OK)?)
}

/// Whether a file could be appended to, or else made along with its folders.
fn check_writable(path: &Path) -> io::Result<()> {
    let nearest = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(path);
    match (nearest == path, nearest.is_dir()) {
        (true, true) => Err(io::ErrorKind::IsADirectory.into()),
        (false, false) => Err(io::ErrorKind::NotADirectory.into()),
        _ => Ok(access(nearest, AccessFlags::W_OK)?),
    }
}
