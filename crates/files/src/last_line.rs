//! A last line that has no line end. It may be the user's, or what is left of a write that a crash cut short.

use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use serde::de::IgnoredAny;

use crate::appender::sync_parent;

const SEARCH_BYTES: u64 = 64 << 10;

/// Leaves the file with whole lines only, and returns its length. No byte is lost.
///
/// The start of a JSON object would trip the file's readers, so it moves to `PATH.unfinished`. Any other line is ended.
pub fn finish(mut file: &File, path: &Path) -> io::Result<u64> {
    let length = file.metadata()?.len();
    let whole = after_last(file, 0..length, |byte| byte == b'\n')?;
    if whole == length {
        return Ok(length);
    }
    if is_torn(file, whole..length)? {
        let aside = path.with_added_extension("unfinished");
        let what =
            format!("{}: an unfinished last line of {} bytes", path.display(), length - whole);
        match copy_aside(file, whole..length, &aside) {
            Ok(()) => {
                tracing::warn!("{what} was moved to {}", aside.display());
                file.set_len(whole)?;
                return Ok(whole);
            }
            // The crash may have come of a full disk. The caller waits for room.
            Err(error) if error.kind() == io::ErrorKind::StorageFull => return Err(error),
            Err(error) => tracing::warn!("{what} stays: cannot write {}: {error}", aside.display()),
        }
    }
    file.write_all(b"\n")?;
    Ok(length + 1)
}

/// Whether the line could be the start of one of ours. A power cut may leave zeros in place of the rest.
fn is_torn(file: &File, line: Range<u64>) -> io::Result<bool> {
    let text = line.start..after_last(file, line, |byte| byte != 0)?;
    let start = read_at(file, text.start..text.end.min(text.start + 2))?;
    if !b"{\"".starts_with(&start) {
        return Ok(false);
    }
    let length = text.end - text.start;
    match serde_json::from_reader::<_, IgnoredAny>(BufReader::new(part(file, text)?)) {
        Ok(_) => Ok(false),
        Err(error) if error.is_io() => Err(error.into()),
        // A number that is cut short is an error at the last byte.
        Err(error) => Ok(error.is_eof() || error.column() as u64 >= length),
    }
}

fn copy_aside(file: &File, line: Range<u64>, path: &Path) -> io::Result<()> {
    let mode = file.metadata()?.mode() & 0o666;
    let mut aside = OpenOptions::new().append(true).create(true).mode(mode).open(path)?;
    io::copy(&mut part(file, line)?.chain(&b"\n"[..]), &mut aside)?;
    aside.sync_data()?;
    sync_parent(path)
}

/// The position after the last byte in `range` that is `wanted`, or else the range's start.
fn after_last(file: &File, range: Range<u64>, wanted: impl Fn(u8) -> bool) -> io::Result<u64> {
    // Nearly always the last byte settles it.
    let (mut end, mut step) = (range.end, 1);
    while end > range.start {
        let start = end.saturating_sub(step).max(range.start);
        if let Some(at) = read_at(file, start..end)?.into_iter().rposition(&wanted) {
            return Ok(start + at as u64 + 1);
        }
        (end, step) = (start, SEARCH_BYTES);
    }
    Ok(range.start)
}

fn read_at(file: &File, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start)?;
    Ok(bytes)
}

/// Reads a range of a file that is open for appending, so that its position does not matter to writes.
pub fn part(mut file: &File, range: Range<u64>) -> io::Result<impl Read> {
    file.seek(SeekFrom::Start(range.start))?;
    Ok(file.take(range.end - range.start))
}
