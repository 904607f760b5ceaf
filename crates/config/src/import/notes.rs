//! What an import prints on stderr.

use std::io::{self, Write};

use polybolt_core::printable;

use super::references;

/// Notes for the user, without duplicates.
#[derive(Debug, Default)]
pub(super) struct ImportNotes(Vec<String>);

impl ImportNotes {
    pub fn add(&mut self, note: impl AsRef<str>) {
        let note = references::unescaped(note.as_ref());
        if !self.0.contains(&note) {
            self.0.push(note);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

pub(super) fn print_stderr(line: &str) {
    // If stderr is closed, there is nowhere to report that.
    let _ = writeln!(io::stderr(), "{}", printable(line));
}
