//! Reads the files of an import, within the size limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::error::ImportError;
use crate::MAX_FILE_BYTES;

/// A file's bytes without a byte-order mark, within the size of a topology file.
pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>, ImportError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(ImportError::reading(path))?;
    if bytes.len() > MAX_FILE_BYTES {
        let why = format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20);
        return Err(ImportError::reading(path)(io::Error::new(io::ErrorKind::FileTooLarge, why)));
    }
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

pub(super) fn read_text(path: &Path) -> Result<String, ImportError> {
    io::read_to_string(read_bytes(path)?.as_slice()).map_err(ImportError::reading(path))
}
