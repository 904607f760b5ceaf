//! One error or warning, and how it is shown.

use std::fmt::{self, Write};
use std::ops::Range;

use polybolt_core::{Secret, printable};

use crate::secrets;

/// A longer line is not quoted: it would wrap, and the caret would point at nothing.
pub(super) const LONGEST_QUOTED_LINE: usize = 400;
const LONGEST_QUOTED_VALUE: usize = 100;

/// A place in a file. Both numbers count from 1, and columns count characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// The line.
    pub line: usize,
    /// The column.
    pub column: usize,
}

impl Location {
    /// The first character of a file.
    pub const START: Self = Self { line: 1, column: 1 };
}

/// Whether a diagnostic stops the topology from running.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The topology does not run.
    Error,
    /// The topology still runs.
    Warning,
}

/// Something wrong with a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    /// How bad it is.
    pub severity: Severity,
    /// Where it is.
    pub at: Location,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub suggestion: Option<String>,
    /// Bytes of its line that are known to be secret.
    pub(super) hidden: Vec<Range<usize>>,
}

impl Diagnostic {
    /// An error with no suggestion.
    pub fn error(at: Location, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { severity: Severity::Error, at, message, suggestion: None, hidden: Vec::new() }
    }

    /// A warning with no suggestion.
    pub fn warning(at: Location, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(at, message) }
    }

    /// Adds what to do about it.
    pub fn suggest(self, suggestion: impl Into<String>) -> Self {
        Self { suggestion: Some(suggestion.into()), ..self }
    }

    /// Notes where these secrets are in its line.
    pub(super) fn hide(&mut self, line: Option<&str>, secrets: &[Secret]) {
        let line = line.filter(|line| line.len() <= LONGEST_QUOTED_LINE).unwrap_or_default();
        self.hidden = secrets::occurrences(line, secrets);
    }

    /// `FILE:LINE:COLUMN: error: message`, the line with a caret, and the suggestion, with no newline at the end.
    /// It is safe for a terminal and shows no secret.
    pub fn render(&self, file_name: &str, text: &str) -> String {
        let mut shown = format!("{}:{self}", printable(file_name));
        let number = self.at.line.to_string();
        let margin = " ".repeat(number.len());
        if let Some((line, caret)) = self.excerpt(text) {
            let _ = write!(shown, "\n  {number} | {line}\n  {margin} | {}^", " ".repeat(caret));
        }
        if let Some(suggestion) = &self.suggestion {
            let _ = write!(shown, "\n  {margin} = {}", printable(suggestion));
        }
        shown
    }

    /// The line as it may be shown, and how many characters of that come before the place.
    fn excerpt(&self, text: &str) -> Option<(String, usize)> {
        let lines: Vec<&str> = lines(text).take(self.at.line).collect();
        let (line, above) = lines.split_last().filter(|_| lines.len() == self.at.line)?;
        if line.trim().is_empty() || line.len() > LONGEST_QUOTED_LINE {
            return None;
        }
        let mut hidden = secrets::suspect_parts(line);
        hidden.extend(secrets::continued_part(line, above));
        hidden.extend(self.hidden.iter().cloned());
        let place = line.char_indices().nth(self.at.column.saturating_sub(1));
        let before = &line[..place.map_or(line.len(), |(index, _)| index)];
        let show = |part| printable(&secrets::mask(part, &hidden).replace('\t', " "));
        let shown = show(line);
        let caret = show(before).chars().count();
        Some((shown, caret))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
        };
        write!(f, "{}:{}: {severity}: {}", self.at.line, self.at.column, printable(&self.message))
    }
}

impl std::error::Error for Diagnostic {}

/// The lines of a file as YAML counts them.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split('\n').flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'))
}

/// A user's text in backquotes, for a message.
pub(super) fn quote(text: &str) -> String {
    if text.chars().nth(LONGEST_QUOTED_VALUE).is_some() {
        // Do not show a prefix of it. A secret that is cut short could no longer be found and masked.
        return format!("a text of {} characters", text.chars().count());
    }
    format!("`{}`", secrets::mask(text, &secrets::suspect_parts(text)))
}
