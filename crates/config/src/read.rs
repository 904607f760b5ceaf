//! Reads a topology file, or a file that one names, within the size limit.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use polybolt_core::decoded;

use crate::MAX_FILE_BYTES;

/// A file's text.
pub fn read_text(path: &Path) -> io::Result<String> {
    String::from_utf8(read_bytes(decoded(File::open(path)?))?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|&byte| byte == b'\n').count();
        io::Error::new(
            ErrorKind::InvalidData,
            format!("line {line} is not UTF-8: save it as UTF-8"),
        )
    })
}

pub(crate) fn read_bytes(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_FILE_BYTES {
        let why = format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20);
        return Err(io::Error::new(ErrorKind::FileTooLarge, why));
    }
    Ok(bytes)
}
