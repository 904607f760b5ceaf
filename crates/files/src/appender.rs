//! A file of whole lines that several writers share, in this process or others.
//!
//! A writer holds the file's advisory lock for each change. Under the lock it first checks that the path still
//! leads to the file it has open, and that whoever wrote last finished its line.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use polybolt_connector::{Backoff, retry};
use serde::de::IgnoredAny;

const LOCK_WAIT: Duration = Duration::from_secs(3);
const LOCK_BACKOFF: Backoff = Backoff::new(Duration::from_millis(2), Duration::from_millis(2));
const SEARCH_BYTES: u64 = 64 << 10;

/// What to do about a last line with no line end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PartialLine {
    /// Truncate it. It was never acked, so it will be written again.
    Truncate,
    /// Keep it if it is valid JSON, since it may be a dead letter that someone edited. Otherwise truncate it.
    KeepIfJson,
}

pub struct Appender {
    path: PathBuf,
    partial_line: PartialLine,
    file: Option<File>,
}

impl Appender {
    pub fn new(path: &Path, partial_line: PartialLine) -> Self {
        Self { path: path.to_owned(), partial_line, file: None }
    }

    /// Adds whole lines and makes them durable, or leaves the file as it was. It makes the file if need be.
    pub fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        self.locked(|mut file, length| {
            let Some(length) = length else { return file.write_all(lines) };
            if lines.is_empty() {
                return Ok(());
            }
            let written = file.write_all(lines).and_then(|()| file.sync_data());
            if written.is_err() {
                file.set_len(length)?;
            }
            written
        })
    }

    /// Runs `work` under the lock, with the file's length. A pipe or a device is not locked, and has no length.
    pub fn locked<T>(
        &mut self,
        work: impl FnOnce(&File, Option<u64>) -> io::Result<T>,
    ) -> io::Result<T> {
        loop {
            let file = match self.file.take() {
                Some(file) => file,
                None => open(&self.path)?,
            };
            let opened = file.metadata()?;
            if !opened.is_file() {
                return work(self.file.insert(file), None);
            }
            lock(&file)?;
            let is_opened =
                |now: fs::Metadata| (now.dev(), now.ino()) == (opened.dev(), opened.ino());
            if fs::metadata(&self.path).is_ok_and(is_opened) {
                let done =
                    self.repair_last_line(&file).and_then(|length| work(&file, Some(length)));
                file.unlock()?;
                self.file = Some(file);
                return done;
            }
            file.unlock()?;
        }
    }

    /// Leaves the file with whole lines only, and returns its length.
    fn repair_last_line(&self, mut file: &File) -> io::Result<u64> {
        let length = file.metadata()?.len();
        let whole = end_of_last_line(file, length)?;
        if whole == length {
            return Ok(length);
        }
        if self.partial_line == PartialLine::KeepIfJson {
            let tail = read_at(file, whole, length)?;
            let tail = tail.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&tail);
            if serde_json::from_slice::<IgnoredAny>(tail).is_ok() {
                file.write_all(b"\n")?;
                return Ok(length + 1);
            }
        }
        let path = self.path.display();
        tracing::warn!("{path}: cut off an unfinished last line of {} bytes", length - whole);
        file.set_len(whole)?;
        Ok(whole)
    }
}

fn open(path: &Path) -> io::Result<File> {
    // If we opened a pipe for reading too, writes would never fail when its real reader has gone.
    let is_special = fs::metadata(path).is_ok_and(|found| !found.is_file());
    let new: Vec<_> = path.ancestors().take_while(|ancestor| !ancestor.exists()).collect();
    if let Some(folder) = new.get(1) {
        fs::create_dir_all(folder)?;
    }
    let file = OpenOptions::new().append(true).read(!is_special).create(true).open(path)?;
    if !is_special {
        crate::lines::check_utf8(&file)?;
    }
    for created in new {
        sync_parent(created)?;
    }
    Ok(file)
}

/// Syncs the folder that holds `path`, so that the name survives a power cut.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

fn lock(file: &File) -> io::Result<()> {
    let began = Instant::now();
    retry(LOCK_BACKOFF, || match file.try_lock() {
        Ok(()) => ControlFlow::Break(Ok(())),
        Err(TryLockError::Error(error)) => ControlFlow::Break(Err(error)),
        Err(TryLockError::WouldBlock) if began.elapsed() < LOCK_WAIT => ControlFlow::Continue(()),
        Err(TryLockError::WouldBlock) => {
            let error = io::Error::new(io::ErrorKind::WouldBlock, "another process holds its lock");
            ControlFlow::Break(Err(error))
        }
    })
}

fn end_of_last_line(file: &File, length: u64) -> io::Result<u64> {
    // Nearly always the last byte settles it.
    let (mut end, mut step) = (length, 1);
    while end > 0 {
        let start = end.saturating_sub(step);
        if let Some(at) = memchr::memrchr(b'\n', &read_at(file, start, end)?) {
            return Ok(start + at as u64 + 1);
        }
        end = start;
        step = SEARCH_BYTES;
    }
    Ok(0)
}

fn read_at(file: &File, start: u64, end: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (end - start) as usize];
    file.read_exact_at(&mut bytes, start)?;
    Ok(bytes)
}
