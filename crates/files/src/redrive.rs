//! A file of dead letters as it stood when a redrive began, and the removal of those that it finished.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use polybolt_formats::letters::line;

use crate::appender::{Appender, Unfinished, sync_name};
use crate::error::{Result, failed_to};
use crate::lines::Lines;

/// Above the letter of any record that a source can read, with every byte escaped.
const LETTER_BYTES: usize = 1 << 30;

pub struct Snapshot {
    path: PathBuf,
    /// It stays readable when another redrive replaces the file.
    file: File,
    length: u64,
}

impl Snapshot {
    /// There is none if there is no file.
    pub fn take(path: &Path) -> Result<Option<Self>> {
        let take = || {
            // It is the target of a link that has to be replaced, not the link.
            let path = match fs::canonicalize(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                found => found?,
            };
            Appender::new(&path, Unfinished::KeepIfJson).locked(|_, length| {
                let length = length.ok_or_else(|| io::Error::other("it is not a regular file"))?;
                Ok(Some(Self { file: File::open(&path)?, path: path.clone(), length }))
            })
        };
        take().map_err(failed_to("read", path.display()))
    }

    pub fn lines(&self) -> Result<Lines> {
        self.lines_of(&self.file, self.length).map_err(failed_to("read", self.path.display()))
    }

    fn lines_of(&self, file: &File, length: u64) -> io::Result<Lines> {
        let reader = Cursor { file: file.try_clone()?, offset: 0 }.take(length);
        Ok(Lines::new(reader, self.path.display().to_string(), LETTER_BYTES).of_length(length))
    }

    /// Replaces the file with one that lacks `spout`'s letters from before the snapshot's line `end`.
    ///
    /// They are found by their text, since the redrive of another spout may have moved them.
    pub fn remove(&self, spout: &str, end: i64) -> Result<()> {
        let mut reader = line::Reader::default();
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
            // Only root may give a file away, and only then would its owner lose the use of it.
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
            // Held until the new name is durable, so that nothing is acked into a file that a power cut could undo.
            next.as_file().lock()?;
            let _next = next.persist(&self.path)?;
            sync_name(&self.path)
        };
        let done = Appender::new(&self.path, Unfinished::KeepIfJson).locked(rewrite);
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
struct Cursor {
    file: File,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
