//! Recognises secrets in text, by the names before them and by their form, and masks them.

use std::ops::Range;
use std::sync::LazyLock;

use polybolt_core::Secret;
use regex::Regex;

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
/// A name such as `password_file` only says where a secret is, or something about it.
const POINTER_ENDINGS: &[&str] = &["file", "path", "dir", "location", "name", "length"];

/// `name:`, `name=` or `--name`, and what separates it from its value.
static LABEL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([\w.-]+)["']?\s*[:=]\s*|--([\w.-]+)["']?[\s,]+"#));
/// A database's password may have any character unescaped.
static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i:postgres|postgresql|mysql|mariadb)://[^/\s:]*:(.+)@|://[^/\s:@]*:([^/\s]+)@")
});
/// For a line with an error, where the password may have any character and the scheme may be missing.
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
        // Storm's `topology.auto-credentials` lists classes.
        || (ends(SECRET_ENDINGS) && !ends(&["autocredentials"]))
        || (matches!(last_word, "pass" | "pwd") && last_word != name)
}

/// A looser [`is_secret_name`] for a line with an error, where the name may be misspelt or cut short.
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
