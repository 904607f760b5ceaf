//! Flux's placeholders, which it replaces in the text before parsing it.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use crate::import::args::ImportArgs;
use crate::import::error::ImportError;
use crate::import::notes::ImportNotes;
use crate::import::references::{reference, variable_name};
use crate::read::read_bytes;
use crate::{MAX_FILE_BYTES, is_secret_name, yaml};

pub(super) struct Filter {
    properties: HashMap<String, String>,
    fill_variables: bool,
}

impl Filter {
    pub fn new(options: &ImportArgs) -> Result<Self, ImportError> {
        let read = |path: &Path| {
            // This library decodes for itself: it follows a byte-order mark, and else reads Latin-1 as Flux does.
            let bytes =
                File::open(path).and_then(read_bytes).map_err(ImportError::reading(path))?;
            java_properties::read(bytes.as_slice())
                .map_err(|source| ImportError::Properties { path: path.to_owned(), source })
        };
        let properties = options.filter.as_deref().map(read).transpose()?.unwrap_or_default();
        Ok(Self { properties, fill_variables: options.env_filter })
    }

    /// Fills the placeholders. It stops filling once the text is too large to be parsed anyway.
    pub fn apply(&self, text: &str, notes: &mut ImportNotes) -> String {
        let mut filled = String::new();
        for mut line in text.split_inclusive('\n') {
            let comment = line.trim_start().starts_with('#');
            while let Some((before, rest)) = line.split_once("${").filter(|_| !comment)
                && let Some((key, after)) = rest.split_once('}')
                && filled.len() <= MAX_FILE_BYTES
            {
                filled.push_str(before);
                filled.push_str(&self.value(key, notes).unwrap_or_else(|| format!("${{{key}}}")));
                line = after;
            }
            filled.push_str(line);
        }
        filled
    }

    fn value(&self, key: &str, notes: &mut ImportNotes) -> Option<String> {
        if !key.chars().all(|c| c.is_alphanumeric() || "._-[]".contains(c)) {
            return None;
        }
        if let Some(name) = key.strip_prefix("ENV-") {
            if self.fill_variables
                && !is_secret_name(name)
                && let Ok(value) = std::env::var(name)
            {
                return Some(value);
            }
            let usable = variable_name(name).eq_ignore_ascii_case(name);
            let variable = if usable { name.to_owned() } else { variable_name(name) };
            notes.add(format!(
                "`${{{key}}}` is read from the variable {variable} at each run, as text"
            ));
            return Some(reference(&variable));
        }
        let Some(value) = self.properties.get(key).cloned().or_else(|| self.item(key)) else {
            notes.add(format!("`${{{key}}}` stays as text: no --filter file gives it a value"));
            return None;
        };
        if is_secret_name(key) && !is_blank(&value) {
            let variable = variable_name(key);
            notes.add(format!("set the variable {variable} to the secret in the property `{key}`"));
            return Some(reference(&variable));
        }
        Some(value)
    }

    /// `key[0]`, of a property that holds a list.
    fn item(&self, key: &str) -> Option<String> {
        let (name, index) = key.strip_suffix(']')?.split_once('[')?;
        let list = yaml::load(self.properties.get(name)?).ok()?;
        Some(list.items()?.get(index.parse::<usize>().ok()?)?.text()?.to_owned())
    }
}

/// Whether a value is nothing but quotes and brackets, such as `[]`.
fn is_blank(value: &str) -> bool {
    value.chars().all(|it| "[]{}'\" ".contains(it))
}
