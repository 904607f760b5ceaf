//! A snapshot of a dead-letter file from the start of a redrive, and the removal of the letters that were redriven.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use polybolt_formats::letters::line;

use crate::appender::{Appender, sync_parent};
use crate::error::{Result, failed_to};
use crate::last_line::part;
use crate::lines::Lines;

/// Longer than the dead letter of any record that a source can read, even with every byte escaped.
const LETTER_BYTES: usize = 1 << 30;

pub struct DeadLetterSnapshot {
    path: PathBuf,
    /// A copy. If the file were edited in place, other letters would take the line numbers of the redriven ones.
    file: File,
    length: u64,
}

impl DeadLetterSnapshot {
    /// Returns `None` if the file does not exist.
    pub fn take(path: &Path) -> Result<Option<Self>> {
        let take = || {
            // If the path is a symbolic link, its target is what has to be replaced.
            let path = match fs::canonicalize(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                found => found?,
            };
            Appender::new(&path).locked(|file, length| {
                let length = length.ok_or_else(|| io::Error::other("it is not a regular file"))?;
                let mut copy = tempfile::tempfile_in(path.with_file_name(""))?;
                io::copy(&mut part(file, 0..length)?, &mut copy)?;
                Ok(Some(Self { file: copy, path: path.clone(), length }))
            })
        };
        take().map_err(failed_to("take a copy of", path.display()))
    }

    pub fn lines(&self) -> Result<Lines> {
        self.lines_of(&self.file, self.length).map_err(failed_to("read", self.path.display()))
    }

    fn lines_of(&self, file: &File, length: u64) -> io::Result<Lines> {
        let reader = PositionedReader { file: file.try_clone()?, offset: 0 }.take(length);
        Ok(Lines::new(reader, self.path.display().to_string(), LETTER_BYTES).of_length(length))
    }

    /// Replaces the file with one that lacks `spout`'s letters from before the snapshot's line `end`.
    ///
    /// They are found by their text, since the redrive of another spout may have moved them.
    pub fn remove(&self, spout: &str, end: i64) -> Result<()> {
        let mut reader = line::LetterReader::default();
        let mut finished = each_line(self.lines()?)
            .map_while(|line| line.ok().filter(|&(number, _)| number < end))
            .filter(|(_, text)| reader.read(text).is_ok_and(|letter| letter.spout == spout))
            .peekable();
        if finished.peek().is_none() {
            return Ok(());
        }
        let rewrite = |file: &File, length: Option<u64>| {
            let mut next = tempfile::NamedTempFile::new_in(self.path.with_file_name(""))?;
            let old = file.metadata()?;
            next.as_file().set_permissions(old.permissions())?;
            // This fails unless we are root. But only a rewrite by root would lock the owner out of the file.
            let _ = fchown(next.as_file(), Some(old.uid()), Some(old.gid()));
            let mut kept = BufWriter::new(&mut next);
            for line in each_line(self.lines_of(file, length.unwrap_or(0))?) {
                let (_, text) = line?;
                if finished.next_if(|(_, letter)| *letter == text).is_none() {
                    kept.write_all(&text)?;
                    kept.write_all(b"\n")?;
                }
            }
            kept.into_inner()?.as_file().sync_all()?;
            // The lock is held until the rename is durable. Otherwise a sink could ack a letter that a power cut then
            // loses.
            next.as_file().lock()?;
            let _next = next.persist(&self.path)?;
            sync_parent(&self.path)
        };
        let done = Appender::new(&self.path).locked(rewrite);
        done.map_err(failed_to("remove the redriven letters from", self.path.display()))
    }
}

fn each_line(lines: Lines) -> impl Iterator<Item = io::Result<(i64, Vec<u8>)>> {
    lines.flat_map(|chunk| match chunk {
        Ok(chunk) => chunk.iter().map(|(number, text)| Ok((number, text.to_vec()))).collect(),
        Err(error) => vec![Err(io::Error::other(error))],
    })
}

/// Reads a file without moving the position that its clones share.
struct PositionedReader {
    file: File,
    offset: u64,
}

impl Read for PositionedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
