//! Collects the secrets that a topology holds, so that messages and logs can mask them.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use polybolt_core::{SHORTEST_SECRET, Secret};

use crate::secrets::{is_secret_name, secrets_within};
use crate::yaml::{Node, YamlValue};

/// The secrets of one topology.
#[derive(Default)]
pub(super) struct Secrets(BTreeSet<String>);

impl Secrets {
    /// Logs are masked line by line, so each line of a secret also counts as a secret.
    pub fn add(&mut self, secret: &str) {
        let parts = secret.lines().chain([secret]).map(str::trim);
        self.0.extend(parts.filter(|part| part.len() >= SHORTEST_SECRET).map(str::to_owned));
    }

    pub fn gather(&mut self, root: &Node) {
        self.walk(root, false, false);
    }

    /// A key's name marks a secret only inside settings such as `config`, since a bolt may well be named `token`.
    fn walk(&mut self, node: &Node, in_settings: bool, secret: bool) {
        match &node.value {
            // A reference that could not be resolved is no secret.
            YamlValue::Scalar(scalar)
                if scalar.template.is_none() && scalar.text.contains("${") => {}
            YamlValue::Scalar(scalar) => {
                if secret && !node.is_null() && !matches!(&*scalar.text, "true" | "false") {
                    self.add(&scalar.text);
                }
                for part in secrets_within(&scalar.text) {
                    self.add(&percent_decode_str(&scalar.text[part.clone()]).decode_utf8_lossy());
                    self.add(&scalar.text[part]);
                }
            }
            YamlValue::List(items) => {
                let mut after_flag = false;
                for item in items {
                    self.walk(item, in_settings, secret || after_flag);
                    after_flag = item.text().is_some_and(|word| {
                        word.starts_with("--") && !word.contains('=') && is_secret_name(word)
                    });
                }
            }
            YamlValue::Map(entries) => {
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
