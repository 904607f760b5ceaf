//! The folder for a host's pid files. A host keeps its folder locked, so one that is not locked is a dead host's.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{self, Path, PathBuf};
use std::{env, io, process};

use nix::unistd::geteuid;
use tempfile::TempDir;

use super::RunError;

#[derive(Debug)]
pub struct RuntimeFolder {
    own: TempDir,
    _locks: Vec<File>,
}

impl RuntimeFolder {
    pub fn claim(topology: &str, redrive: bool) -> Result<Self, RunError> {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let chosen =
            set("POLYBOLT_RUNTIME_DIR").or_else(|| Some(set("XDG_RUNTIME_DIR")?.join("polybolt")));
        let public = chosen.is_none();
        let root =
            chosen.unwrap_or_else(|| env::temp_dir().join(format!("polybolt-{}", geteuid())));
        let unusable = |error| RunError::Folder(root.clone(), error);
        let shared = make(&root, public)
            .and_then(|root| make(&root.join(topology), false))
            .map_err(unusable)?;
        let (own, lock) = take_over(&shared).map_err(unusable)?;
        let mut locks = vec![lock];
        if redrive {
            let lock = File::create(shared.join("redrive.lock")).map_err(unusable)?;
            lock.try_lock().map_err(|_| RunError::RedriveRunning)?;
            locks.push(lock);
        }
        Ok(Self { own, _locks: locks })
    }

    pub fn path(&self) -> &Path {
        self.own.path()
    }
}

/// In a `public` place, someone else may have made it first.
fn make(folder: &Path, public: bool) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    if public && fs::symlink_metadata(folder)?.uid() != geteuid().as_raw() {
        return Err(io::Error::other("it belongs to another user"));
    }
    path::absolute(folder)
}

/// Removes the folders of dead hosts, and makes and locks this host's.
fn take_over(shared: &Path) -> io::Result<(TempDir, File)> {
    const PREFIX: &str = "host-";
    let turn = File::open(shared)?;
    turn.lock()?;
    for entry in fs::read_dir(shared)?
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
    {
        if File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
            // A host that is just leaving removes its own.
            fs::remove_dir_all(entry.path()).ok();
        }
    }
    let own = tempfile::Builder::new()
        .prefix(&format!("{PREFIX}{}-", process::id()))
        .tempdir_in(shared)?;
    let lock = File::open(own.path())?;
    lock.lock()?;
    Ok((own, lock))
}
