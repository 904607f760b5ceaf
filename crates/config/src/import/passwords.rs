//! Replaces the passwords in an imported topology with references to variables.

use serde_json::Value;

use super::draft::JsonMap;
use super::notes::ImportNotes;
use super::references::{has_reference, reference, variable_name};
use crate::{is_secret_name, secrets_within};

/// Replaces each password in the document with a variable, and notes which to set.
pub(super) fn replace_passwords(document: &mut JsonMap, notes: &mut ImportNotes) {
    let mut replacer = PasswordReplacer { variables: Vec::new(), notes };
    for (key, value) in document {
        replacer.entry(key, value, &[], false);
    }
}

struct PasswordReplacer<'n> {
    /// Each variable, with the password that it stands for.
    variables: Vec<(String, String)>,
    notes: &'n mut ImportNotes,
}

impl PasswordReplacer<'_> {
    fn entry(&mut self, key: &str, value: &mut Value, parents: &[&str], secret: bool) {
        let path = [parents, &[key]].concat();
        let in_settings = parents.iter().any(|key| matches!(*key, "config" | "env" | "properties"));
        let secret = secret || (in_settings && is_secret_name(key));
        if in_settings || key != "outputs" {
            self.value(key, value, &path, secret);
        }
    }

    fn value(&mut self, name: &str, value: &mut Value, path: &[&str], secret: bool) {
        match value {
            Value::Object(entries) => {
                for (key, value) in entries {
                    self.entry(key, value, path, secret);
                }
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
                *value = self.replace(name, &number.to_string(), path).into()
            }
            Value::String(text) if secret && !text.is_empty() && !has_reference(text) => {
                *text = self.replace(name, text, path);
            }
            Value::String(text) => self.replace_within(name, text, path),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// Replaces passwords that are only a part of the text, as in a URL.
    fn replace_within(&mut self, name: &str, text: &mut String, path: &[&str]) {
        let mut parts = secrets_within(text);
        parts.sort_by_key(|part| part.start);
        let mut hidden = String::new();
        let mut end = 0;
        for part in parts {
            if part.start >= end && !has_reference(&text[part.clone()]) {
                hidden.push_str(&text[end..part.start]);
                end = part.end;
                hidden.push_str(&self.replace(&format!("{name}_PASSWORD"), &text[part], path));
            }
        }
        *text = hidden + &text[end..];
    }

    /// Returns a reference to a variable for this password. Different passwords with one name get numbered variables.
    fn replace(&mut self, name: &str, password: &str, path: &[&str]) -> String {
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
