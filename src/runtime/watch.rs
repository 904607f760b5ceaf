//! `run --watch`: restarting the bolts whose code has changed.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use polybolt_core::plan::{Kind, Plan, ProcessSpec};
use polybolt_core::{ComponentId, ControlCommand, Reply};

use super::engine_handle::EngineHandle;
use super::error::RunError;
use super::thread::spawn_auxiliary;

/// Saving or building touches several files, so a restart waits for this much quiet.
const DEBOUNCE: Duration = Duration::from_millis(300);
const MAX_FOLDERS: usize = 2000;
const IGNORED_FOLDERS: [&str; 6] =
    ["__pycache__", "node_modules", "obj", "site-packages", "target", "vendor"];
/// The start of an interpreter's name, and the extensions of the code that it runs.
const LANGUAGES: [(&str, &[&str]); 7] = [
    ("python", &["py"]),
    ("ruby", &["rb"]),
    ("dotnet", &["dll"]),
    ("node", &["js", "mjs", "cjs", "ts"]),
    // A script may build C# before it runs it, as the one from `polybolt new` does.
    ("bash", &["sh", "cs"]),
    ("java", &["jar", "class"]),
    ("php", &["php"]),
];

/// The files that hold one bolt's code. Data files are left out, or a bolt that writes one would restart for ever.
#[derive(Debug)]
struct BoltFiles {
    bolt: ComponentId,
    /// The files that its command names.
    named: Vec<PathBuf>,
    /// Any file with one of the extensions, in or below these folders, may be one that it loads.
    folders: BTreeSet<PathBuf>,
    extensions: Vec<&'static str>,
}

struct FolderWatcher {
    watcher: RecommendedWatcher,
    folders: BTreeSet<PathBuf>,
}

pub(super) fn start(plan: Arc<Plan>, engine: EngineHandle) -> Result<(), RunError> {
    let bolts = plan.iter().filter(|(_, component)| matches!(component.kind, Kind::Bolt(_)));
    let bolt_files: Vec<_> =
        bolts.filter_map(|(id, bolt)| Some(BoltFiles::of(id, bolt.process()?))).collect();
    let bolt_files = Arc::new(bolt_files);
    let (sender, changes) = mpsc::channel();
    let known = Arc::clone(&bolt_files);
    let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        let Ok(event) = event else { return };
        if matches!(event.kind, EventKind::Access(_)) {
            return;
        }
        for path in event.paths {
            if !affected_bolts(&known, &path).is_empty() || (path.is_dir() && !is_ignored(&path)) {
                sender.send(path).ok();
            }
        }
    })?;
    let mut watch = FolderWatcher { watcher, folders: BTreeSet::new() };
    for folder in bolt_files.iter().flat_map(|files| &files.folders) {
        watch.add(folder)?;
    }
    let work = move || {
        while let Ok(first) = changes.recv() {
            let mut changed = BTreeSet::new();
            for path in std::iter::successors(Some(first), |_| changes.recv_timeout(DEBOUNCE).ok())
            {
                if path.is_dir() {
                    // The folder may have been recreated, and filled before it could be watched.
                    watch.folders.retain(|folder| !folder.starts_with(&path));
                    if let Err(error) = watch.add(&path) {
                        tracing::warn!("--watch: {error}");
                    }
                    let is_inside =
                        |files: &&BoltFiles| files.named.iter().any(|file| file.starts_with(&path));
                    changed.extend(bolt_files.iter().filter(is_inside).map(|files| files.bolt));
                }
                changed.extend(affected_bolts(&bolt_files, &path));
            }
            for bolt in changed {
                restart(&plan.component(bolt).name, bolt, &engine);
            }
        }
    };
    Ok(spawn_auxiliary("watch", work)?)
}

fn restart(component: &str, bolt: ComponentId, engine: &EngineHandle) {
    tracing::info!(component, "its files have changed");
    if let Ok(Reply::Refused(why)) =
        engine.command(ControlCommand::Restart(bolt)).next(Duration::MAX)
    {
        tracing::warn!(component, "was not restarted: {why}");
    }
}

/// The bolts whose commands name the file, or if there is none, all that may load it.
fn affected_bolts(bolt_files: &[BoltFiles], file: &Path) -> Vec<ComponentId> {
    let bolts_where = |matches: &dyn Fn(&BoltFiles) -> bool| {
        Vec::from_iter(bolt_files.iter().filter(|files| matches(files)).map(|files| files.bolt))
    };
    let naming = bolts_where(&|files| files.named.iter().any(|named| named == file));
    if !naming.is_empty() || is_ignored(file) {
        return naming;
    }
    bolts_where(&|files| {
        has_extension(file, &files.extensions)
            && files.folders.iter().any(|folder| file.starts_with(folder))
    })
}

impl BoltFiles {
    fn of(bolt: ComponentId, process: &ProcessSpec) -> Self {
        let is_code = |file: &PathBuf| {
            let is_known = LANGUAGES.iter().any(|(_, extensions)| has_extension(file, extensions));
            fs::metadata(file)
                .is_ok_and(|it| it.is_file() && (is_known || it.permissions().mode() & 0o111 != 0))
        };
        let program =
            Path::new(&process.command[0]).file_name().unwrap_or_default().to_string_lossy();
        let is_interpreter =
            LANGUAGES.iter().any(|(interpreter, _)| program.starts_with(interpreter));
        let words = process.command.iter().skip(usize::from(is_interpreter));
        let named: Vec<_> = words
            .filter_map(|word| process.cwd.join(word).canonicalize().ok())
            .filter(is_code)
            .collect();
        let languages = LANGUAGES.iter().filter(|(interpreter, extensions)| {
            program.starts_with(interpreter)
                || named.iter().any(|file| has_extension(file, extensions))
        });
        let extensions = languages.flat_map(|(_, extensions)| extensions.iter().copied()).collect();
        let parents = named.iter().filter_map(|file| Some(file.parent()?.to_owned()));
        Self {
            bolt,
            folders: parents.chain(process.cwd.canonicalize()).collect(),
            named,
            extensions,
        }
    }
}

impl FolderWatcher {
    /// Watches a folder and those below it. A watch on a file would be lost when an editor saves by replacing it.
    fn add(&mut self, folder: &Path) -> notify::Result<()> {
        let mut waiting = VecDeque::from([folder.to_owned()]);
        let mut is_cut_short = false;
        while let Some(folder) = waiting.pop_front() {
            self.watcher.watch(&folder, RecursiveMode::NonRecursive)?;
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let inner = entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|entry| entry.path());
            for inner in inner.filter(|inner| !is_ignored(inner)) {
                is_cut_short = self.folders.len() == MAX_FOLDERS;
                if !is_cut_short && self.folders.insert(inner.clone()) {
                    waiting.push_back(inner);
                }
            }
        }
        if is_cut_short {
            tracing::warn!(
                "--watch: the deepest folders in {} are past the limit of {MAX_FOLDERS}",
                folder.display()
            );
        }
        Ok(())
    }
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension()
        .and_then(OsStr::to_str)
        .is_some_and(|extension| extensions.contains(&extension))
}

fn is_ignored(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') || IGNORED_FOLDERS.contains(&&*name)
}
