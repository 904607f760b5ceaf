//! `polybolt new`: a project from `templates/`, with a copy of its language's adapter, so that it needs no package.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use polybolt_config::limits::MAX_TOPOLOGY_NAME;

/// Each file's path in the repository, and its text. `build.rs` lists them.
static CARRIED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/carried.rs"));

/// What to make.
#[derive(Debug, clap::Args)]
pub struct Options {
    /// The project's folder, which names the topology. No file in it is replaced
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The bolt's language
    #[arg(long, value_name = "LANGUAGE")]
    lang: Language,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Language {
    Python,
    Ruby,
    Csharp,
}

/// Why there is no project.
#[derive(Debug, thiserror::Error)]
pub enum ScaffoldError {
    /// A file of the project is there already. Nothing was written.
    #[error("{} is there already: choose another folder, or move it away", .0.display())]
    Taken(PathBuf),
    /// The system refused.
    #[error("cannot write {}: {}", .0.display(), .1)]
    Unwritable(PathBuf, #[source] io::Error),
}

/// What differs between the languages' projects.
struct Kit {
    templates: &'static str,
    /// Where the adapter is in the repository, and where in the project.
    adapter: (&'static str, &'static str),
    bolt: &'static str,
    command: &'static str,
    test: &'static str,
}

impl Language {
    fn kit(self) -> Kit {
        match self {
            Self::Python => Kit {
                templates: "templates/python/",
                adapter: ("adapters/python/src/polybolt/", "polybolt/"),
                bolt: "split.py",
                command: "[python3, split.py]",
                test: "python3 -m unittest",
            },
            Self::Ruby => Kit {
                templates: "templates/ruby/",
                adapter: ("adapters/ruby/lib/", "vendor/"),
                bolt: "split.rb",
                command: "[ruby, split.rb]",
                test: "ruby split_test.rb",
            },
            Self::Csharp => Kit {
                templates: "templates/csharp/",
                adapter: ("adapters/dotnet/", "vendor/"),
                bolt: "Split/Split.cs",
                command: "[sh, start.sh]\n    startup_timeout: 10m # a start may have to build",
                test: "dotnet run -c Release --project Split.Tests",
            },
        }
    }
}

/// Writes the project, and returns the commands to try next.
pub fn create(Options { folder, lang }: &Options) -> Result<[String; 3], ScaffoldError> {
    let unwritable = |error| ScaffoldError::Unwritable(folder.clone(), error);
    let whole = fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
    let kit = lang.kit();
    let files = kit.files(&topology_name(&whole.map_err(unwritable)?));
    let mut paths = files.iter().map(|(path, _)| folder.join(path));
    if let Some(taken) = paths.find(|path| path.symlink_metadata().is_ok()) {
        return Err(ScaffoldError::Taken(taken));
    }
    for (path, text) in files {
        let path = folder.join(path);
        write_new(&path, &text).map_err(|error| ScaffoldError::Unwritable(path, error))?;
    }
    // A leading dash would make `cd` read it as a flag.
    let folder = folder.to_string_lossy();
    let dashes = if folder.starts_with('-') { "-- " } else { "" };
    let folder = shlex::try_quote(&folder).unwrap_or_default();
    Ok([format!("cd {dashes}{folder}"), kit.test.into(), "polybolt run topology.yaml".into()])
}

impl Kit {
    fn files(&self, name: &str) -> Vec<(String, String)> {
        let blanks = [
            ("__COMMAND__", self.command),
            ("__TEST__", self.test),
            ("__BOLT__", self.bolt),
            ("__ADAPTER__", self.adapter.1),
            ("__VERSION__", env!("CARGO_PKG_VERSION")),
            ("__NAME__", name),
        ];
        let fill = |text: &str| {
            blanks.iter().fold(text.to_owned(), |text, (blank, value)| text.replace(blank, value))
        };
        let templates = under("templates/shared/").chain(under(self.templates));
        let (origin, copy) = self.adapter;
        (templates.map(|(path, text)| (path.to_owned(), fill(text))))
            .chain(under(origin).map(|(path, text)| (format!("{copy}{path}"), text.to_owned())))
            .chain([(
                "topology.schema.json".into(),
                format!("{}\n", polybolt_config::json_schema()),
            )])
            .collect()
    }
}

fn under(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    CARRIED.iter().filter_map(move |(path, text)| Some((path.strip_prefix(folder)?, *text)))
}

fn write_new(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)?.write_all(text.as_bytes())
}

/// The folder's name, as far as a topology's name can spell it.
fn topology_name(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let words =
        name.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    let mut name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    name.truncate(MAX_TOPOLOGY_NAME);
    // YAML reads `null` as no name at all.
    if name.is_empty() || name.eq_ignore_ascii_case("null") { "topology".into() } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_gives_a_valid_name() {
        let long = "x".repeat(100);
        for (folder, name) in [
            ("/a/word_count", "word_count"),
            ("/a/.My project (2)", "My-project-2"),
            ("/a/слова", "topology"),
            ("/a/Null", "topology"),
            ("/", "topology"),
            (&long, &long[..MAX_TOPOLOGY_NAME]),
        ] {
            assert_eq!(topology_name(Path::new(folder)), name);
        }
    }
}
