//! `polybolt import`: a Flux file or a streamparse project, printed as a topology file.
//!
//! Each reader fills a [`Topology`](draft::Topology) with plain imported values, and notes whatever it leaves behind.
//! Passwords are then taken out, and the result is written and checked as any topology file would be.

mod draft;
mod error;
mod flux;
mod references;
mod streamparse;
mod write;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use polybolt_core::printable;

use self::draft::Notes;
use self::error::ImportError;
use crate::{Outside, Severity};

/// What to import.
#[derive(Debug, Default, clap::Args)]
pub struct Options {
    /// A Flux file, a streamparse project's folder, or one of its topology files
    path: PathBuf,
    /// Flux: the properties file that fills `${key}`
    #[arg(long, value_name = "FILE")]
    filter: Option<PathBuf>,
    /// Flux: fill `${ENV-NAME}` now, instead of at each run
    #[arg(long)]
    env_filter: bool,
    /// streamparse: the environment in config.json, if there are several
    #[arg(long, short, value_name = "NAME")]
    env: Option<String>,
    /// streamparse: the topology, if there are several
    #[arg(long, short, value_name = "NAME")]
    name: Option<String>,
    /// streamparse: the Python that has the project's packages [default: python3]
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,
}

/// Prints the topology on stdout, and what could not be carried over on stderr.
pub fn run(options: Options) -> ExitCode {
    let mut notes = Notes::default();
    let outcome = import(&options, &mut notes);
    notes.iter().for_each(|note| say(&format!("note: {note}")));
    match outcome.map(|text| io::stdout().write_all(text.as_bytes())) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            say(&format!("error: cannot print the topology: {error}"));
            ExitCode::FAILURE
        }
        Err(ImportError::Invalid(rendered)) => {
            rendered.lines().for_each(say);
            ExitCode::from(2)
        }
        Err(error) => {
            say(&format!("error: {error}"));
            ExitCode::from(2)
        }
    }
}

fn say(line: &str) {
    // With stderr closed there is nobody to tell.
    let _ = writeln!(io::stderr(), "{}", printable(line));
}

fn import(options: &Options, notes: &mut Notes) -> Result<String, ImportError> {
    let path = std::path::absolute(&options.path).map_err(ImportError::reading(&options.path))?;
    path.metadata().map_err(ImportError::reading(&options.path))?;
    let flux_flags = [("--filter", options.filter.is_some()), ("--env-filter", options.env_filter)];
    let project_flags = [
        ("--env", options.env.is_some()),
        ("--name", options.name.is_some()),
        ("--python", options.python.is_some()),
    ];
    let topology = if streamparse::is_project(&path) {
        refuse_flags(&flux_flags, "a streamparse project")?;
        streamparse::read(&path, options, notes)?
    } else {
        refuse_flags(&project_flags, "a Flux file")?;
        flux::read(&path, options, notes)?
    };
    let mut document = topology.into_document(notes);
    references::hide_passwords(&mut document, notes);
    let text = write::yaml(&document);
    note_what_check_will_say(&text, notes);
    Ok(text)
}

fn refuse_flags(flags: &[(&'static str, bool)], source: &'static str) -> Result<(), ImportError> {
    match flags.iter().find(|(_, given)| *given) {
        Some((flag, _)) => Err(ImportError::WrongFlag { flag, kind: source }),
        None => Ok(()),
    }
}

/// Stands in for the variables of a later run with a value that fits anywhere.
struct AnyVariable;

impl Outside for AnyVariable {
    fn variable(&self, name: &str) -> Option<String> {
        (name != references::DOLLAR).then(|| "1".into())
    }

    fn file(&self, _: &Path) -> io::Result<String> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Lists the stubs, and whatever else Storm allows and polybolt does not, such as a cycle.
fn note_what_check_will_say(text: &str, notes: &mut Notes) {
    for diagnostic in crate::parse(text, Path::new("/"), &AnyVariable).diagnostics {
        let verb = if diagnostic.severity == Severity::Error { "refuse" } else { "warn of" };
        let (line, message) = (diagnostic.at.line, diagnostic.message);
        let suggestion = diagnostic.suggestion.map(|cure| format!(" ({cure})")).unwrap_or_default();
        notes.add(format!("`check` will {verb} line {line}: {message}{suggestion}"));
    }
}

#[cfg(test)]
mod tests;
