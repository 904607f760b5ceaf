//! `polybolt new`: a project from `templates/`, with a copy of its language's adapter, so that it needs no package.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use polybolt_config::limits::MAX_TOPOLOGY_NAME;

/// Each file's path in the repository, and its text. `build.rs` lists them.
static EMBEDDED_FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/carried.rs"));

/// What to make.
#[derive(Debug, clap::Args)]
pub struct NewOptions {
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
    AlreadyExists(PathBuf),
    /// A file or folder could not be created.
    #[error("cannot write {}: {}", .0.display(), .1)]
    Unwritable(PathBuf, #[source] io::Error),
}

/// What differs between the languages' projects.
struct ProjectTemplate {
    templates: &'static str,
    /// Where the adapter is in the repository, and where in the project.
    adapter: (&'static str, &'static str),
    bolt: &'static str,
    command: &'static str,
    test: &'static str,
}

impl Language {
    fn template(self) -> ProjectTemplate {
        match self {
            Self::Python => ProjectTemplate {
                templates: "templates/python/",
                adapter: ("adapters/python/src/polybolt/", "polybolt/"),
                bolt: "split.py",
                command: "[python3, split.py]",
                test: "python3 -m unittest",
            },
            Self::Ruby => ProjectTemplate {
                templates: "templates/ruby/",
                adapter: ("adapters/ruby/lib/", "vendor/"),
                bolt: "split.rb",
                command: "[ruby, split.rb]",
                test: "ruby split_test.rb",
            },
            Self::Csharp => ProjectTemplate {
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
pub fn create(NewOptions { folder, lang }: &NewOptions) -> Result<[String; 3], ScaffoldError> {
    let unwritable = |error| ScaffoldError::Unwritable(folder.clone(), error);
    let absolute = fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
    let template = lang.template();
    let files = template.files(&topology_name(&absolute.map_err(unwritable)?));
    let mut paths = files.iter().map(|(path, _)| folder.join(path));
    if let Some(existing) = paths.find(|path| path.symlink_metadata().is_ok()) {
        return Err(ScaffoldError::AlreadyExists(existing));
    }
    for (path, text) in files {
        let path = folder.join(path);
        write_new(&path, &text).map_err(|error| ScaffoldError::Unwritable(path, error))?;
    }
    // A leading dash would make `cd` read it as a flag.
    let folder = folder.to_string_lossy();
    let dashes = if folder.starts_with('-') { "-- " } else { "" };
    let folder = shlex::try_quote(&folder).unwrap_or_default();
    Ok([format!("cd {dashes}{folder}"), template.test.into(), "polybolt run topology.yaml".into()])
}

impl ProjectTemplate {
    fn files(&self, name: &str) -> Vec<(String, String)> {
        let placeholders = [
            ("__COMMAND__", self.command),
            ("__TEST__", self.test),
            ("__BOLT__", self.bolt),
            ("__ADAPTER__", self.adapter.1),
            ("__VERSION__", env!("CARGO_PKG_VERSION")),
            ("__NAME__", name),
        ];
        let fill = |text: &str| {
            placeholders.iter().fold(text.to_owned(), |text, (placeholder, value)| {
                text.replace(placeholder, value)
            })
        };
        let templates = embedded_under("templates/shared/").chain(embedded_under(self.templates));
        let (origin, copy) = self.adapter;
        (templates.map(|(path, text)| (path.to_owned(), fill(text))))
            .chain(
                embedded_under(origin)
                    .map(|(path, text)| (format!("{copy}{path}"), text.to_owned())),
            )
            .chain([(
                "topology.schema.json".into(),
                format!("{}\n", polybolt_config::json_schema()),
            )])
            .collect()
    }
}

fn embedded_under(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    EMBEDDED_FILES.iter().filter_map(move |(path, text)| Some((path.strip_prefix(folder)?, *text)))
}

fn write_new(path: &Path, text: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    File::create_new(path)?.write_all(text.as_bytes())
}

/// The folder's name, reduced to the characters and the length that a topology's name may have.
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
