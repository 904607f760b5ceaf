//! References to variables inside imported text, and the passwords that become such references.
//!
//! Imported text may itself hold `${`, so until it is written a reference is marked by two Unicode noncharacters.

use serde_json::Value;

use super::draft::{Notes, Table};
use crate::{is_secret_name, secrets_within};

const OPEN: char = '\u{fdd0}';
const CLOSE: char = '\u{fdd1}';
/// A variable that nobody sets.
pub(super) const DOLLAR: &str = "POLYBOLT_DOLLAR";

/// Text that stands for the variable.
pub(super) fn reference(variable: &str) -> String {
    format!("{OPEN}{variable}{CLOSE}")
}

pub(super) fn has_reference(text: &str) -> bool {
    text.contains(OPEN)
}

/// The text with its references as `${NAME}`, and nothing escaped.
pub(super) fn spelled_out(text: &str) -> String {
    text.replace(OPEN, "${").replace(CLOSE, "}")
}

/// The text as a topology file must have it, so that only its references are substituted.
pub(super) fn escaped(text: &str) -> String {
    // A `$` just before a reference would escape it, so it comes from a default instead.
    let text =
        text.replace("${", "$${").replace(&format!("${OPEN}"), &format!("${{{DOLLAR}:-$}}{OPEN}"));
    spelled_out(&text)
}

/// `db.password` as `DB_PASSWORD`.
pub(super) fn variable_name(key: &str) -> String {
    let usable = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
    let name: String = key.trim_start_matches('-').chars().map(usable).collect();
    if name.starts_with(|first: char| !first.is_ascii_digit()) { name } else { format!("_{name}") }
}

/// Replaces each password in the document with a variable, and notes which to set.
pub(super) fn hide_passwords(document: &mut Table, notes: &mut Notes) {
    let mut hider = Hider { variables: Vec::new(), notes };
    for (key, value) in document {
        hider.entry(key, value, &[], false);
    }
}

struct Hider<'n> {
    /// Each variable, with the password that it stands for.
    variables: Vec<(String, String)>,
    notes: &'n mut Notes,
}

impl Hider<'_> {
    fn entry(&mut self, key: &str, value: &mut Value, above: &[&str], secret: bool) {
        let path = [above, &[key]].concat();
        let in_settings = above.iter().any(|key| matches!(*key, "config" | "env" | "properties"));
        let secret = secret || (in_settings && is_secret_name(key));
        if in_settings || key != "outputs" {
            self.value(key, value, &path, secret);
        }
    }

    fn value(&mut self, name: &str, value: &mut Value, path: &[&str], secret: bool) {
        match value {
            Value::Object(entries) => {
                entries.iter_mut().for_each(|(key, value)| self.entry(key, value, path, secret));
            }
            Value::Array(items) => {
                let mut flag: Option<String> = None;
                for item in items {
                    self.value(
                        flag.as_deref().unwrap_or(name),
                        item,
                        path,
                        secret || flag.is_some(),
                    );
                    let is_flag = |word: &&str| word.starts_with("--") && !word.contains('=');
                    let word = item.as_str().filter(is_flag).filter(|word| is_secret_name(word));
                    flag = word.map(str::to_owned);
                }
            }
            Value::Number(number) if secret => {
                *value = self.hide(name, &number.to_string(), path).into()
            }
            Value::String(text) if secret && !text.is_empty() && !has_reference(text) => {
                *text = self.hide(name, text, path);
            }
            Value::String(text) => self.inside(name, text, path),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn inside(&mut self, name: &str, text: &mut String, path: &[&str]) {
        let mut parts = secrets_within(text);
        parts.sort_by_key(|part| part.start);
        let (mut hidden, mut end) = (String::new(), 0);
        for part in parts {
            if part.start >= end && !has_reference(&text[part.clone()]) {
                hidden.push_str(&text[end..part.start]);
                end = part.end;
                hidden.push_str(&self.hide(&format!("{name}_PASSWORD"), &text[part], path));
            }
        }
        *text = hidden + &text[end..];
    }

    /// Two passwords under one name get a variable each.
    fn hide(&mut self, name: &str, password: &str, path: &[&str]) -> String {
        let base = variable_name(name);
        let mut variable = base.clone();
        let mut number = 1;
        while self.variables.iter().any(|(name, held)| *name == variable && held != password) {
            number += 1;
            variable = format!("{base}_{number}");
        }
        self.variables.push((variable.clone(), password.to_owned()));
        self.notes
            .add(format!("set the variable {variable} to the secret in `{}`", path.join(".")));
        reference(&variable)
    }
}
