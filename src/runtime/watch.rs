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

use super::RunError;
use super::desk::Line;
use super::monitor::spawn;

/// Saving or building touches several files, so a restart waits for this much quiet.
const SETTLING: Duration = Duration::from_millis(300);
const MOST_FOLDERS: usize = 2000;
const PASSED_OVER: [&str; 6] =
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

/// One bolt's files. Data is left out, or a bolt that writes some would restart for ever.
#[derive(Debug)]
struct Code {
    bolt: ComponentId,
    /// Those that its command names.
    named: Vec<PathBuf>,
    /// Any file with one of the extensions, in or below these folders, may be one that it loads.
    folders: BTreeSet<PathBuf>,
    extensions: Vec<&'static str>,
}

struct Watch {
    watcher: RecommendedWatcher,
    folders: BTreeSet<PathBuf>,
}

pub fn start(plan: Arc<Plan>, line: Line) -> Result<(), RunError> {
    let bolts = plan.iter().filter(|(_, component)| matches!(component.kind, Kind::Bolt(_)));
    let codes: Vec<_> =
        bolts.filter_map(|(id, bolt)| Some(Code::of(id, bolt.process()?))).collect();
    let (codes, (sender, changes)) = (Arc::new(codes), mpsc::channel());
    let known = Arc::clone(&codes);
    let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        let changes = event.into_iter().filter(|event| !matches!(event.kind, EventKind::Access(_)));
        let matters = |path: &PathBuf| {
            !concerned(&known, path).is_empty() || (path.is_dir() && !is_passed_over(path))
        };
        changes
            .flat_map(|event| event.paths)
            .filter(matters)
            .for_each(|path| drop(sender.send(path)));
    })?;
    let mut watch = Watch { watcher, folders: BTreeSet::new() };
    codes.iter().flat_map(|code| &code.folders).try_for_each(|folder| watch.add(folder))?;
    let work = move || {
        while let Ok(first) = changes.recv() {
            let mut changed = BTreeSet::new();
            for path in std::iter::successors(Some(first), |_| changes.recv_timeout(SETTLING).ok())
            {
                if path.is_dir() {
                    // It may have been made anew, and filled before it could be watched.
                    watch.folders.retain(|folder| !folder.starts_with(&path));
                    watch.add(&path).unwrap_or_else(|error| tracing::warn!("--watch: {error}"));
                    let is_inside =
                        |code: &&Code| code.named.iter().any(|file| file.starts_with(&path));
                    changed.extend(codes.iter().filter(is_inside).map(|code| code.bolt));
                }
                changed.extend(concerned(&codes, &path));
            }
            changed.into_iter().for_each(|bolt| restart(&plan.component(bolt).name, bolt, &line));
        }
    };
    Ok(spawn("watch", work)?)
}

fn restart(component: &str, bolt: ComponentId, line: &Line) {
    tracing::info!(component, "its files have changed");
    if let Ok(Reply::Refused(why)) = line.ask(ControlCommand::Restart(bolt)).next(Duration::MAX) {
        tracing::warn!(component, "was not restarted: {why}");
    }
}

/// The bolts whose commands name the file, or if there is none, all that may load it.
fn concerned(codes: &[Code], file: &Path) -> Vec<ComponentId> {
    let those = |is_one: &dyn Fn(&Code) -> bool| {
        Vec::from_iter(codes.iter().filter(|code| is_one(code)).map(|code| code.bolt))
    };
    let naming = those(&|code| code.named.iter().any(|named| named == file));
    if !naming.is_empty() || is_passed_over(file) {
        return naming;
    }
    those(&|code| {
        has_extension(file, &code.extensions)
            && code.folders.iter().any(|folder| file.starts_with(folder))
    })
}

impl Code {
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
        let homes = named.iter().filter_map(|file| Some(file.parent()?.to_owned()));
        Self { bolt, folders: homes.chain(process.cwd.canonicalize()).collect(), named, extensions }
    }
}

impl Watch {
    /// Folders are watched, not files, because editors save by replacing.
    fn add(&mut self, folder: &Path) -> notify::Result<()> {
        let mut waiting = VecDeque::from([folder.to_owned()]);
        let mut is_cut_short = false;
        while let Some(folder) = waiting.pop_front() {
            self.watcher.watch(&folder, RecursiveMode::NonRecursive)?;
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let inner = entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|entry| entry.path());
            for inner in inner.filter(|inner| !is_passed_over(inner)) {
                is_cut_short = self.folders.len() == MOST_FOLDERS;
                if !is_cut_short && self.folders.insert(inner.clone()) {
                    waiting.push_back(inner);
                }
            }
        }
        if is_cut_short {
            tracing::warn!(
                "--watch: the deepest folders in {} are past the limit of {MOST_FOLDERS}",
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

fn is_passed_over(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') || PASSED_OVER.contains(&&*name)
}
