//! The folder of one copy: `ROOT/copy-RANDOM`, or `ROOT/run-RANDOM` if it lasts only for the run.
//!
//! Its user keeps it locked. No name is used twice, so a host whose folder was deleted cannot write into another's.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use nix::unistd::geteuid;

use crate::error::{CopyError, Result};

/// Raised whenever a copy's files change their meaning. A copy of another version is made again.
const FORMAT_VERSION: u32 = 1;
/// The file that says what the copy is of. Without it the copy is not used.
const LABEL: &str = "label";
const ROWS: &str = "rows";
const RANDOM_DIGITS: usize = 16;

/// Where the copies of one topology's state are.
#[derive(Debug, Clone)]
pub struct Place {
    root: PathBuf,
    /// Anyone can write to the temporary folder, so another user may have made the root first.
    is_in_temp_dir: bool,
    /// What a copy that outlives the run is a copy of.
    origin: Option<String>,
}

impl Place {
    /// For a copy that later runs use again. `origin` tells its state topic from any other.
    pub fn lasting(state_dir: Option<&Path>, topology: &str, origin: String) -> Result<Self> {
        let cache = || {
            let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
            let cache = chosen.filter(|path| path.is_absolute());
            Some(cache.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("polybolt/state"))
        };
        let top = state_dir.map(Path::to_owned).or_else(cache).ok_or(CopyError::NoHome)?;
        Ok(Self { root: top.join(topology), is_in_temp_dir: false, origin: Some(origin) })
    }

    /// For a copy that is removed at the end of the run, or after a kill by the next such run.
    pub fn temporary(state_dir: Option<&Path>, topology: &str) -> Self {
        let shared = || env::temp_dir().join(format!("polybolt-state-{}", geteuid()));
        let root = state_dir.map_or_else(shared, |top| top.join(topology));
        Self { root, is_in_temp_dir: state_dir.is_none(), origin: None }
    }

    /// Locks the newest free copy of this origin, and says that it is one. If there is none, it makes an empty folder.
    pub(crate) fn claim(&self) -> Result<(Folder, bool)> {
        let claim = || {
            let _root = self.lock_root()?;
            let mut free = self.free_folders()?;
            let is_ours = |folder: &Folder| {
                let label = fs::read_to_string(folder.path.join(LABEL));
                self.origin.is_some() && label.is_ok_and(|label| label == self.label())
            };
            if let Some(at) = free.iter().rposition(is_ours) {
                return Ok((free.swap_remove(at), true));
            }
            // A new copy takes the place of one that nobody uses, so they never outnumber the hosts.
            let unwanted = if self.origin.is_some() { 1 } else { free.len() };
            free.iter().take(unwanted).for_each(Folder::remove);
            Ok((self.create()?, false))
        };
        claim().map_err(|error: io::Error| self.explain(error))
    }

    /// Makes and locks an empty folder.
    pub(crate) fn claim_new(&self) -> Result<Folder> {
        self.lock_root().and_then(|_root| self.create()).map_err(|error| self.explain(error))
    }

    fn explain(&self, source: io::Error) -> CopyError {
        CopyError::Disk { folder: self.root.clone(), source }
    }

    fn label(&self) -> String {
        let origin = self.origin.as_deref().unwrap_or("one run");
        format!("polybolt state, format {FORMAT_VERSION}\n{origin}\n")
    }

    fn prefix(&self) -> &'static str {
        if self.origin.is_some() { "copy-" } else { "run-" }
    }

    /// Keeps other hosts from a folder that is made and not yet locked.
    fn lock_root(&self) -> io::Result<File> {
        private().recursive(true).create(&self.root)?;
        if self.is_in_temp_dir && fs::symlink_metadata(&self.root)?.uid() != geteuid().as_raw() {
            return Err(io::Error::other("it belongs to another user"));
        }
        let root = File::open(&self.root)?;
        root.lock()?;
        Ok(root)
    }

    /// Oldest first.
    fn free_folders(&self) -> io::Result<Vec<Folder>> {
        let is_copy = |entry: &fs::DirEntry| {
            let name = entry.file_name();
            let random = name.to_str().and_then(|name| name.strip_prefix(self.prefix()));
            let is_random = |text: &str| {
                text.len() == RANDOM_DIGITS && text.bytes().all(|it| it.is_ascii_hexdigit())
            };
            random.is_some_and(is_random) && entry.file_type().is_ok_and(|kind| kind.is_dir())
        };
        let copies = fs::read_dir(&self.root)?.flatten().filter(is_copy);
        let mut free: Vec<_> = copies.filter_map(|entry| self.lock(entry.path()).ok()).collect();
        free.sort_by_cached_key(|it| fs::metadata(it.rows()).and_then(|rows| rows.modified()).ok());
        Ok(free)
    }

    fn create(&self) -> io::Result<Folder> {
        let random = fastrand::u64(..);
        let path = self.root.join(format!("{}{random:0RANDOM_DIGITS$x}", self.prefix()));
        private().create(&path)?;
        fs::write(path.join(LABEL), self.label())?;
        self.lock(path)
    }

    fn lock(&self, path: PathBuf) -> io::Result<Folder> {
        let lock = File::open(&path)?;
        lock.try_lock()?;
        Ok(Folder { path, is_lasting: self.origin.is_some(), _lock: lock })
    }
}

fn private() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(0o700);
    builder
}

#[derive(Debug)]
pub(crate) struct Folder {
    pub path: PathBuf,
    pub is_lasting: bool,
    _lock: File,
}

impl Folder {
    pub fn rows(&self) -> PathBuf {
        self.path.join(ROWS)
    }

    /// The error for a failure of the tree. Unless the disk is only full, no later run will trust the copy.
    pub fn explain(&self, error: impl Into<lsm_tree::Error>) -> CopyError {
        let error = CopyError::of(&self.path, error);
        let is_full = matches!(&error, CopyError::Disk { source, .. } if matches!(
            source.kind(),
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
        ));
        if !is_full {
            fs::remove_file(self.path.join(LABEL)).ok();
        }
        error
    }

    /// Removes only what a copy puts there. What it cannot remove has no label, and a later claim tries again.
    pub fn remove(&self) {
        fs::remove_file(self.path.join(LABEL)).ok();
        fs::remove_dir_all(self.rows()).ok();
        fs::remove_dir(&self.path).ok();
    }
}
