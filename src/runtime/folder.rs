//! The folder for a host's pid files and control socket. A host keeps its folder locked, so one that is not locked is a dead host's.

use std::fs::{self, DirBuilder, DirEntry, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};
use std::{env, io, process};

use nix::unistd::geteuid;
use tempfile::TempDir;

use super::RunError;

const PREFIX: &str = "host-";
const PRIVATE: u32 = 0o700;

/// The folder that has one for each topology.
#[derive(Debug)]
pub struct Root {
    pub path: PathBuf,
    /// In a public place, someone else may have made it first.
    is_public: bool,
}

impl Root {
    pub fn find() -> Self {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let chosen =
            set("POLYBOLT_RUNTIME_DIR").or_else(|| Some(set("XDG_RUNTIME_DIR")?.join("polybolt")));
        let is_public = chosen.is_none();
        let path =
            chosen.unwrap_or_else(|| env::temp_dir().join(format!("polybolt-{}", geteuid())));
        Self { path, is_public }
    }

    /// The name and folder of each topology that has run here.
    pub fn topologies(&self) -> io::Result<Vec<(String, PathBuf)>> {
        match self.check().and_then(|()| entries(&self.path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            listed => listed,
        }
    }

    fn check(&self) -> io::Result<()> {
        if self.is_public && fs::symlink_metadata(&self.path)?.uid() != geteuid().as_raw() {
            return Err(io::Error::other("it belongs to another user"));
        }
        Ok(())
    }
}

#[derive(Debug)]
pub struct RuntimeFolder {
    own: TempDir,
    _locks: Vec<File>,
}

impl RuntimeFolder {
    pub fn claim(topology: &str, redrive: bool) -> Result<Self, RunError> {
        let root = Root::find();
        let unusable = |error| RunError::Folder(root.path.clone(), error);
        let shared = make(&root.path)
            .and_then(|made| root.check().and_then(|()| make(&made.join(topology))))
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

/// Each host's id and folder within a topology's, whether it lives or not.
pub fn hosts(shared: &Path) -> Vec<(String, PathBuf)> {
    let all = entries(shared).unwrap_or_default().into_iter();
    all.filter_map(|(name, path)| Some((name.strip_prefix(PREFIX)?.to_owned(), path))).collect()
}

fn entries(folder: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let named = |entry: DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry.path());
    let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().map(named).collect();
    entries.sort_unstable();
    Ok(entries)
}

fn make(folder: &Path) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(PRIVATE).create(folder)?;
    path::absolute(folder)
}

/// Removes the folders of dead hosts, and makes and locks this host's.
fn take_over(shared: &Path) -> io::Result<(TempDir, File)> {
    let turn = File::open(shared)?;
    turn.lock()?;
    for (_, path) in hosts(shared) {
        if File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
            // A host that is just leaving removes its own.
            fs::remove_dir_all(path).ok();
        }
    }
    let own = tempfile::Builder::new()
        .prefix(&format!("{PREFIX}{}-", process::id()))
        .permissions(Permissions::from_mode(PRIVATE))
        .tempdir_in(shared)?;
    let lock = File::open(own.path())?;
    lock.lock()?;
    Ok((own, lock))
}
