//! A file of whole lines that several writers share, in this process or others.
//!
//! A writer holds the file's advisory lock for each change. Under the lock it first checks that the path still
//! leads to the file it has open, and that whoever wrote last finished its line.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use polybolt_connector::{Backoff, retry};

use crate::last_line;

const LOCK_WAIT: Duration = Duration::from_secs(3);
const LOCK_BACKOFF: Backoff = Backoff::new(Duration::from_millis(2), Duration::from_millis(2));

pub struct Appender {
    path: PathBuf,
    file: Option<File>,
}

impl Appender {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), file: None }
    }

    /// Adds whole lines and makes them durable, or leaves the file as it was. It makes the file if need be.
    pub fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        self.locked(|mut file, length| {
            let Some(length) = length else { return file.write_all(lines) };
            if lines.is_empty() { Ok(()) } else { write_durably(file, length, lines) }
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
                let done = last_line::finish(&file, &self.path)
                    .and_then(|length| work(&file, Some(length)));
                file.unlock()?;
                self.file = Some(file);
                return done;
            }
            file.unlock()?;
        }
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

/// Writes and syncs, or else takes back what it wrote after `length`.
fn write_durably(mut file: &File, length: u64, lines: &[u8]) -> io::Result<()> {
    let written = file.write_all(lines).and_then(|()| file.sync_data());
    if written.is_err() {
        // A writer that ignores the lock may have appended too. Then cutting would take its lines.
        let added = file.metadata()?.len().saturating_sub(length);
        let mut found = Vec::new();
        last_line::part(file, length..length + added.min(lines.len() as u64 + 1))?
            .read_to_end(&mut found)?;
        if !found.is_empty() && lines.starts_with(&found) {
            file.set_len(length)?;
        }
    }
    written
}
