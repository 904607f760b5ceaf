//! Maps the numbered keys and values of a description to lines and columns of the program.
//!
//! A step names only the line on which its call starts. A key or value is looked for in the text of that call, after
//! the key that holds it. A computed one is not in the text, so it gets the position of that key.

use regex::Regex;

use crate::diagnostic::{LONGEST_QUOTED_LINE, Location, lines};

const LONGEST_CALL_LINES: usize = 200;

/// The call in the program that made a step.
#[derive(Debug, Default)]
pub(super) struct CallSite {
    pub file: String,
    pub line: usize,
}

/// A key or a value.
#[derive(Debug)]
struct SourceToken {
    call: usize,
    /// The key, list or map that holds it.
    within: Option<Location>,
    word: String,
}

#[derive(Debug, Default)]
pub(super) struct SourceMap {
    calls: Vec<CallSite>,
    tokens: Vec<SourceToken>,
}

impl SourceMap {
    /// Begins a step.
    pub fn enter(&mut self, call: CallSite) {
        self.calls.push(call);
    }

    /// Numbers a key or value of the latest step. `word` is its text, or empty for a list or a map.
    pub fn add(&mut self, within: Option<Location>, word: &str) -> Location {
        let word = if word.len() <= LONGEST_QUOTED_LINE { word } else { "" };
        self.tokens.push(SourceToken { call: self.calls.len() - 1, within, word: word.to_owned() });
        Location { line: self.tokens.len(), column: 1 }
    }

    pub fn call_of(&self, at: Location) -> &CallSite {
        &self.calls[self.token(at).call]
    }

    pub fn file_of(&self, at: Location) -> &str {
        &self.call_of(at).file
    }

    /// The line and column of a key or value in `source`, which is the text of its file.
    pub fn in_source(&self, at: Location, source: &str) -> Location {
        let first = self.call_of(at).line.max(1);
        let call = call_text(source, first);
        let mut tokens: Vec<&SourceToken> =
            std::iter::successors(Some(self.token(at)), |token| Some(self.token(token.within?)))
                .collect();
        tokens.reverse();
        let (mut start, mut end) = (indent(&call), indent(&call));
        for token in tokens {
            if let Some(found) = find(&token.word, &call[end..]) {
                start = end + found.start;
                end += found.end;
            }
        }
        let before = &call[..start];
        let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
        Location { line: first.saturating_add(before.matches('\n').count()), column }
    }

    fn token(&self, at: Location) -> &SourceToken {
        &self.tokens[at.line - 1]
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

/// The line, with those after it that are indented further or begin with a bracket.
fn call_text(source: &str, first: usize) -> String {
    let mut lines = lines(source).skip(first - 1).take(LONGEST_CALL_LINES);
    let head = lines.next().unwrap_or_default();
    let rest = lines.take_while(|line| {
        let text = line.trim_start();
        indent(line) > indent(head) || text.is_empty() || text.starts_with(['{', '}', ']', ')'])
    });
    std::iter::once(head).chain(rest).collect::<Vec<_>>().join("\n")
}

/// A whole word, in any language's casing: `max_pending` is also `MaxPending`.
fn find(word: &str, text: &str) -> Option<std::ops::Range<usize>> {
    let word = Some(regex::escape(word).replace('_', "_?")).filter(|word| !word.is_empty())?;
    let pattern = Regex::new(&format!(r"(?i)(?:^|\W)({word})(?:\W|$)")).ok()?;
    Some(pattern.captures(text)?.get(1)?.range())
}
