//! `polybolt import`: a Flux file or a streamparse project, printed as a topology file.
//!
//! Each reader fills a [`DraftTopology`](draft::DraftTopology) with plain imported values,
//! and notes whatever it cannot import.
//! Passwords are then replaced by variables, and the result is written and checked like any topology file.

mod args;
mod draft;
mod error;
mod flux;
mod notes;
mod passwords;
mod references;
mod streamparse;
mod write;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

pub use self::args::ImportArgs;
use self::error::ImportError;
use self::notes::{ImportNotes, print_stderr};
use crate::{Environment, Severity};

/// Prints the topology on stdout, and what could not be carried over on stderr.
pub fn run(options: ImportArgs) -> ExitCode {
    let mut notes = ImportNotes::default();
    let outcome = import(&options, &mut notes);
    for note in notes.iter() {
        print_stderr(&format!("note: {note}"));
    }
    match outcome.map(|text| io::stdout().write_all(text.as_bytes())) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            print_stderr(&format!("error: cannot print the topology: {error}"));
            ExitCode::FAILURE
        }
        Err(ImportError::Invalid(rendered)) => {
            for line in rendered.lines() {
                print_stderr(line);
            }
            ExitCode::from(2)
        }
        Err(error) => {
            print_stderr(&format!("error: {error}"));
            ExitCode::from(2)
        }
    }
}

fn import(options: &ImportArgs, notes: &mut ImportNotes) -> Result<String, ImportError> {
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
    passwords::replace_passwords(&mut document, notes);
    let text = write::yaml(&document);
    note_diagnostics(&text, notes);
    Ok(text)
}

fn refuse_flags(flags: &[(&'static str, bool)], source: &'static str) -> Result<(), ImportError> {
    match flags.iter().find(|(_, given)| *given) {
        Some((flag, _)) => Err(ImportError::WrongFlag { flag, kind: source }),
        None => Ok(()),
    }
}

/// Gives every variable a value that is valid anywhere, as the real ones are only known at run time.
struct AnyVariable;

impl Environment for AnyVariable {
    fn variable(&self, name: &str) -> Option<String> {
        (name != references::DOLLAR).then(|| "1".into())
    }

    fn file(&self, _: &Path) -> io::Result<String> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Notes what `polybolt check` will report: stubs, and whatever Storm allows but polybolt does not, such as a cycle.
fn note_diagnostics(text: &str, notes: &mut ImportNotes) {
    for diagnostic in crate::parse(text, Path::new("/"), &AnyVariable).diagnostics {
        let verb = if diagnostic.severity == Severity::Error { "refuse" } else { "warn of" };
        let line = diagnostic.at.line;
        let message = diagnostic.message;
        let suggestion = diagnostic.suggestion.map(|hint| format!(" ({hint})")).unwrap_or_default();
        notes.add(format!("`check` will {verb} line {line}: {message}{suggestion}"));
    }
}

#[cfg(test)]
mod tests;
