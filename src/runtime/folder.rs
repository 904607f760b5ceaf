//! The folder for a host's pid files and control socket: `ROOT/TOPOLOGY/host-PID-RANDOM`.
//!
//! A host keeps its folder locked, so an unlocked one belongs to a dead host.

use std::fs::{self, DirBuilder, DirEntry, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};
use std::{env, io, process};

use nix::unistd::geteuid;
use tempfile::TempDir;

use super::error::RunError;

const PREFIX: &str = "host-";
const PRIVATE_MODE: u32 = 0o700;

/// The top of the runtime folders. It holds a folder for each topology.
#[derive(Debug)]
pub(super) struct RuntimeRoot {
    pub path: PathBuf,
    /// Anyone can write to the temporary folder, so another user may have made the root first.
    is_in_temp_dir: bool,
}

impl RuntimeRoot {
    pub fn find() -> Self {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let chosen =
            set("POLYBOLT_RUNTIME_DIR").or_else(|| Some(set("XDG_RUNTIME_DIR")?.join("polybolt")));
        let is_in_temp_dir = chosen.is_none();
        let path =
            chosen.unwrap_or_else(|| env::temp_dir().join(format!("polybolt-{}", geteuid())));
        Self { path, is_in_temp_dir }
    }

    /// The name and folder of each topology that has run here.
    pub fn topologies(&self) -> io::Result<Vec<(String, PathBuf)>> {
        match self.check_owner().and_then(|()| entries(&self.path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            listed => listed,
        }
    }

    fn check_owner(&self) -> io::Result<()> {
        if self.is_in_temp_dir && fs::symlink_metadata(&self.path)?.uid() != geteuid().as_raw() {
            return Err(io::Error::other("it belongs to another user"));
        }
        Ok(())
    }
}

/// This host's folder. Dropping it removes the folder and releases the locks.
#[derive(Debug)]
pub(super) struct RuntimeFolder {
    own: TempDir,
    _locks: Vec<File>,
}

impl RuntimeFolder {
    pub fn claim(topology: &str, redrive: bool) -> Result<Self, RunError> {
        let root = RuntimeRoot::find();
        let unusable = |error| RunError::Folder(root.path.clone(), error);
        let topology_folder = create_private(&root.path)
            .and_then(|made| root.check_owner().and_then(|()| create_private(&made.join(topology))))
            .map_err(unusable)?;
        let (own, lock) = create_host_folder(&topology_folder).map_err(unusable)?;
        let mut locks = vec![lock];
        if redrive {
            let lock = File::options()
                .append(true)
                .create(true)
                .open(topology_folder.join("redrive.lock"))
                .map_err(unusable)?;
            lock.try_lock().map_err(|_| RunError::RedriveRunning)?;
            locks.push(lock);
        }
        Ok(Self { own, _locks: locks })
    }

    pub fn path(&self) -> &Path {
        self.own.path()
    }
}

/// The id and the folder of each host of a topology, live or dead.
pub(super) fn hosts(topology_folder: &Path) -> Vec<(String, PathBuf)> {
    let all = entries(topology_folder).unwrap_or_default().into_iter();
    let host = |(name, path): (String, PathBuf)| {
        let id = name.strip_prefix(PREFIX)?;
        is_pid(id.split_once('-')?.0).then(|| (id.to_owned(), path))
    };
    all.filter_map(host).collect()
}

fn is_pid(text: &str) -> bool {
    text.parse::<u32>().is_ok()
}

/// Removes only what a host puts there, since `POLYBOLT_RUNTIME_DIR` may name a folder with the user's own files.
fn remove_host_folder(folder: &Path) -> io::Result<()> {
    if folder.is_symlink() {
        return Ok(());
    }
    for (name, path) in entries(folder)? {
        let found = fs::symlink_metadata(&path)?;
        if found.file_type().is_socket() || (is_pid(&name) && found.len() == 0) {
            fs::remove_file(path)?;
        }
    }
    fs::remove_dir(folder)
}

fn entries(folder: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let named = |entry: DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry.path());
    let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().map(named).collect();
    entries.sort_unstable();
    Ok(entries)
}

fn create_private(folder: &Path) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(PRIVATE_MODE).create(folder)?;
    path::absolute(folder)
}

/// Removes the folders of dead hosts, and makes and locks this host's.
fn create_host_folder(topology_folder: &Path) -> io::Result<(TempDir, File)> {
    let topology_lock = File::open(topology_folder)?;
    topology_lock.lock()?;
    for (_, path) in hosts(topology_folder) {
        if File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
            // This can fail if the host is exiting and removes the folder itself.
            remove_host_folder(&path).ok();
        }
    }
    let own = tempfile::Builder::new()
        .prefix(&format!("{PREFIX}{}-", process::id()))
        .permissions(Permissions::from_mode(PRIVATE_MODE))
        .tempdir_in(topology_folder)?;
    let lock = File::open(own.path())?;
    lock.lock()?;
    Ok((own, lock))
}
