//! Finds what must not be shown: in a parsed file by its keys, and in a bare line by its look.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use polybolt_core::{SHORTEST_SECRET, Secret};
use regex::Regex;

use crate::yaml::{Node, Value};

const SECRET_WORDS: &[&str] = &["password", "passwd", "passphrase", "secret"];
const SECRET_ENDINGS: &[&str] = &[
    "token",
    "credential",
    "credentials",
    "authorization",
    "apikey",
    "accesskey",
    "accountkey",
    "privatekey",
    "keypem",
    "jaasconfig",
    "oauthbearerconfig",
    "userinfo",
];
const POINTER_ENDINGS: &[&str] = &["file", "path", "dir", "location", "name", "length"];

/// `name:`, `name=` or `--name`, and what separates it from its value.
static LABEL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([\w.-]+)["']?\s*[:=]\s*|--([\w.-]+)["']?[\s,]+"#));
/// A database's password may have any character unescaped.
static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i:postgres|postgresql|mysql|mariadb)://[^/\s:]*:(.+)@|://[^/\s:@]*:([^/\s]+)@")
});
/// In a URL that is wrong, it may have any character too, and the scheme may be missing.
static SUSPECT_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"://[^/\s:]*:(.+)@|\w:([^/\s].*)@"));
static FIRST_WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(?:"([^"]*)"|'([^']*)'|([^\s;&]+))"#));
static BARE_REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^["']?\$\{(\w+|file:[^}]*)\}["']?(\s*$|[,}\]])"#));

#[expect(clippy::expect_used, reason = "the patterns are constants")]
fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// Whether a property, setting or variable of this name holds a password or the like.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let letters: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
    let last_word = name.rsplit(['.', '_', '-']).next().unwrap_or_default();
    let ends = |endings: &[&str]| endings.iter().any(|ending| letters.ends_with(ending));
    (SECRET_WORDS.iter().any(|word| letters.contains(word)) && !ends(POINTER_ENDINGS))
        || ends(SECRET_ENDINGS)
        || (matches!(last_word, "pass" | "pwd") && last_word != name)
}

/// A line with an error may well have the name misspelt or cut short.
fn is_suspect_name(name: &str) -> bool {
    let last_word = name.rsplit(['.', '_', '-']).next().unwrap_or_default().to_ascii_lowercase();
    is_secret_name(name)
        || matches!(&*last_word, "pass" | "pwd" | "pw")
        || strsim::osa_distance(&last_word, "password") <= 2
}

/// Where each value starts that follows a secret's name.
fn labelled_values(text: &str, is_secret: fn(&str) -> bool) -> impl Iterator<Item = usize> {
    LABEL.captures_iter(text).filter_map(move |found| {
        let name = found.get(1).or(found.get(2))?;
        is_secret(name.as_str()).then_some(found.get(0)?.end())
    })
}

fn passwords(text: &str, pattern: &Regex) -> impl Iterator<Item = Range<usize>> {
    pattern.captures_iter(text).filter_map(|found| Some(found.get(1).or(found.get(2))?.range()))
}

/// The passwords inside a longer text, such as a URL or a command line.
pub fn secrets_within(text: &str) -> Vec<Range<usize>> {
    let words = labelled_values(text, is_secret_name).filter_map(|start| {
        let word = FIRST_WORD.captures(&text[start..])?.iter().skip(1).flatten().next()?;
        Some(start + word.start()..start + word.end())
    });
    words.chain(passwords(text, &URL_PASSWORD)).filter(|part| !part.is_empty()).collect()
}

/// What may be secret in a line that perhaps does not even parse: everything after a secret's name.
pub(super) fn suspect_parts(line: &str) -> Vec<Range<usize>> {
    let values = labelled_values(line, is_suspect_name)
        .filter(|&start| !BARE_REFERENCE.is_match(&line[start..]));
    values.map(|start| start..line.len()).chain(passwords(line, &SUSPECT_PASSWORD)).collect()
}

/// All of a line that is indented under a secret's name, as the lines of a private key are.
pub(super) fn continued_part(line: &str, above: &[&str]) -> Option<Range<usize>> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut depth = indent(line);
    for parent in above.iter().rev().filter(|parent| !parent.trim().is_empty()) {
        if indent(parent) < depth {
            if labelled_values(parent, is_suspect_name).next().is_some() {
                return Some(indent(line)..line.len());
            }
            depth = indent(parent);
        }
    }
    None
}

pub(super) fn occurrences(text: &str, secrets: &[Secret]) -> Vec<Range<usize>> {
    let found = secrets.iter().flat_map(|secret| text.match_indices(secret.expose()));
    found.map(|(start, secret)| start..start + secret.len()).collect()
}

/// The text with `***` for each run of hidden bytes.
pub(super) fn mask(text: &str, hidden: &[Range<usize>]) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut hiding = false;
    for (index, character) in text.char_indices() {
        let hide = hidden.iter().any(|part| part.contains(&index));
        match (hide, hiding) {
            (false, _) => masked.push(character),
            (true, false) => masked.push_str("***"),
            (true, true) => {}
        }
        hiding = hide;
    }
    masked
}

/// The secrets of one topology.
#[derive(Default)]
pub(super) struct Secrets(BTreeSet<String>);

impl Secrets {
    /// Logs are written by the line, so each line of a secret is one too.
    pub fn add(&mut self, secret: &str) {
        let parts = secret.lines().chain([secret]).map(str::trim);
        self.0.extend(parts.filter(|part| part.len() >= SHORTEST_SECRET).map(str::to_owned));
    }

    pub fn gather(&mut self, root: &Node) {
        self.walk(root, false, false);
    }

    /// Keys count only inside settings: a bolt may well be named `token`.
    fn walk(&mut self, node: &Node, in_settings: bool, secret: bool) {
        match &node.value {
            // A reference that could not be resolved is no secret.
            Value::Scalar(scalar) if scalar.template.is_none() && scalar.text.contains("${") => {}
            Value::Scalar(scalar) => {
                if secret && !node.is_null() && !matches!(&*scalar.text, "true" | "false") {
                    self.add(&scalar.text);
                }
                for part in secrets_within(&scalar.text) {
                    self.add(&percent_decode_str(&scalar.text[part.clone()]).decode_utf8_lossy());
                    self.add(&scalar.text[part]);
                }
            }
            Value::List(items) => {
                let mut after_flag = false;
                for item in items {
                    self.walk(item, in_settings, secret || after_flag);
                    after_flag = item.text().is_some_and(|word| {
                        word.starts_with("--") && !word.contains('=') && is_secret_name(word)
                    });
                }
            }
            Value::Map(entries) => {
                for (key, value) in entries {
                    let settings =
                        matches!(key.as_str(), "properties" | "config" | "env" | "registry");
                    let secret = secret || (in_settings && is_secret_name(key));
                    self.walk(value, in_settings || settings, secret);
                }
            }
        }
    }

    /// Longest first, so that masking one never leaves the rest of another.
    pub fn into_list(self) -> Vec<Secret> {
        let mut list: Vec<String> = self.0.into_iter().collect();
        list.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        list.into_iter().map(Secret::new).collect()
    }
}
