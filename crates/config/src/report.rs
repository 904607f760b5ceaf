//! Gathers the diagnostics of one file.

use std::collections::HashSet;

use polybolt_core::Secret;

use crate::diagnostic::{self, Diagnostic, Location, Severity, quote};
use crate::limits::{MAX_DIAGNOSTICS, MAX_NAME};
use crate::secrets;

const MOST_CHOICES_LISTED: usize = 32;

#[derive(Default)]
pub(super) struct DiagnosticList {
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    silenced: HashSet<Location>,
}

impl DiagnosticList {
    pub fn add(&mut self, diagnostic: Diagnostic) {
        if self.silenced.contains(&diagnostic.at) {
            return;
        }
        let list = match diagnostic.severity {
            Severity::Error => &mut self.errors,
            Severity::Warning => &mut self.warnings,
        };
        // An alias, or a setting that many components inherit, is met once for each use.
        if list.len() <= MAX_DIAGNOSTICS && !list.contains(&diagnostic) {
            list.push(diagnostic);
        }
    }

    pub fn error(
        &mut self,
        at: Location,
        message: impl Into<String>,
        suggestion: impl Into<String>,
    ) {
        self.add(Diagnostic::error(at, message).suggest(suggestion));
    }

    pub fn warn(
        &mut self,
        at: Location,
        message: impl Into<String>,
        suggestion: impl Into<String>,
    ) {
        self.add(Diagnostic::warning(at, message).suggest(suggestion));
    }

    /// Reports that `word` is none of `choices`, and returns the one that was probably meant.
    pub fn unknown<'c>(
        &mut self,
        at: Location,
        message: String,
        word: &str,
        choices: &[&'c str],
    ) -> Option<&'c str> {
        if self.errors.len() > MAX_DIAGNOSTICS {
            return None;
        }
        let near = nearest(word, choices);
        let suggestion = match near {
            Some(near) => Some(format!("did you mean {}?", quote(near))),
            None if choices.is_empty() || choices.len() > MOST_CHOICES_LISTED => None,
            None => Some(format!("use {}", either(choices))),
        };
        self.add(Diagnostic { suggestion, ..Diagnostic::error(at, message) });
        near
    }

    /// Drops any later diagnostic at this position, whose value is already reported as unusable.
    pub fn silence(&mut self, at: Location) {
        self.silenced.insert(at);
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    /// The diagnostics in the file's order, with the secrets taken out.
    pub fn finish(self, text: &str, secrets: &[Secret]) -> Vec<Diagnostic> {
        let mut all = Vec::new();
        let mut overflow = Vec::new();
        for mut list in [self.errors, self.warnings] {
            overflow.extend(list.drain(list.len().min(MAX_DIAGNOSTICS)..));
            all.append(&mut list);
        }
        all.sort_by_key(|diagnostic| diagnostic.at);
        all.extend(overflow.into_iter().map(|first| Diagnostic {
            message: format!("more like these follow; only {MAX_DIAGNOSTICS} are shown"),
            suggestion: None,
            ..first
        }));
        let lines: Vec<&str> = diagnostic::lines(text).collect();
        let scrub = |text: &str| secrets::mask(text, &secrets::occurrences(text, secrets));
        for diagnostic in &mut all {
            diagnostic.message = scrub(&diagnostic.message);
            diagnostic.suggestion = diagnostic.suggestion.as_deref().map(scrub);
            diagnostic.hide(lines.get(diagnostic.at.line.saturating_sub(1)).copied(), secrets);
        }
        all
    }
}

/// "`a`, `b` or `c`".
pub(super) fn either(choices: &[&str]) -> String {
    let quoted: Vec<String> = choices.iter().map(|choice| quote(choice)).collect();
    match quoted.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => quoted.concat(),
    }
}

pub(super) fn nearest<'c>(word: &str, choices: &[&'c str]) -> Option<&'c str> {
    if word.len() > MAX_NAME {
        return None;
    }
    let word = word.to_lowercase();
    let length = word.chars().count();
    let scored = choices.iter().filter_map(|&choice| {
        let lower = choice.to_lowercase();
        let edits = strsim::osa_distance(&word, &lower);
        let few_edits = edits <= (length.max(lower.chars().count()) / 3).max(1) && edits < length;
        let shared_start = word.len().min(lower.len()) >= 3
            && (lower.starts_with(&word) || word.starts_with(&lower));
        (few_edits || shared_start).then_some((edits, choice))
    });
    scored.min_by_key(|&(edits, _)| edits).map(|(_, choice)| choice)
}
