//! A Flux file, and typed readers for the values in it.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::filter::Filter;
use crate::Diagnostic;
use crate::import::draft::JsonMap;
use crate::import::error::ImportError;
use crate::import::notes::ImportNotes;
use crate::read_text;
use crate::yaml::{self, Node, Style, YamlValue};

pub(super) struct FluxFile {
    pub path: PathBuf,
    /// The text before filtering. Errors quote it, so they cannot leak a value from the filter.
    text: String,
    root: Node,
}

impl FluxFile {
    pub fn read(
        path: &Path,
        filter: &Filter,
        notes: &mut ImportNotes,
    ) -> Result<Self, ImportError> {
        let text = read_text(path).map_err(ImportError::reading(path))?;
        let root =
            yaml::load(&filter.apply(&text, notes)).map_err(|all| invalid(&all, path, &text))?;
        Ok(Self { path: path.to_owned(), text, root })
    }

    pub fn root(&self) -> Item<'_> {
        Item { file: self, node: &self.root }
    }
}

fn invalid(diagnostics: &[Diagnostic], path: &Path, text: &str) -> ImportError {
    let name = path.to_string_lossy();
    let rendered: Vec<String> = diagnostics.iter().map(|one| one.render(&name, text)).collect();
    ImportError::Invalid(rendered.join("\n"))
}

/// A value, with the file that it is in.
#[derive(Clone, Copy)]
pub(super) struct Item<'f> {
    pub file: &'f FluxFile,
    pub node: &'f Node,
}

impl<'f> Item<'f> {
    pub fn error(self, message: impl Into<String>) -> ImportError {
        self.invalid(Diagnostic::error(self.node.at, message))
    }

    fn invalid(self, diagnostic: Diagnostic) -> ImportError {
        invalid(&[diagnostic], &self.file.path, &self.file.text)
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.node.get(key).map(|node| Self { node, ..self })
    }

    pub fn require(self, key: &str) -> Result<Self, ImportError> {
        self.get(key).ok_or_else(|| self.error(format!("`{key}` is missing here")))
    }

    pub fn text(self) -> Result<&'f str, ImportError> {
        self.node.text().ok_or_else(|| self.error("text is needed here"))
    }

    pub fn items(self) -> Result<Vec<Self>, ImportError> {
        let items = self.node.items().ok_or_else(|| self.error("a list is needed here"))?;
        Ok(items.iter().map(|node| Self { node, ..self }).collect())
    }

    /// The list under a key, which may be absent.
    pub fn list(self, key: &str) -> Result<Vec<Self>, ImportError> {
        self.get(key).map_or(Ok(Vec::new()), Self::items)
    }

    /// A list of texts, or one text.
    pub fn texts(self) -> Result<Vec<String>, ImportError> {
        let items = self.node.one_or_many().iter().map(|node| Self { node, ..self });
        items.map(|item| item.text().map(str::to_owned)).collect()
    }

    pub fn entries(self) -> Result<Vec<(&'f str, Self)>, ImportError> {
        let entries = self.node.entries().ok_or_else(|| self.error("a map is needed here"))?;
        Ok(entries.iter().map(|(key, node)| (key.as_str(), Self { node, ..self })).collect())
    }

    pub fn table(self) -> Result<JsonMap, ImportError> {
        self.entries()?.into_iter().map(|(key, item)| Ok((key.to_owned(), item.json()?))).collect()
    }

    pub fn is_true(self) -> bool {
        self.json().is_ok_and(|value| value == true)
    }

    /// The value with the types of YAML 1.1, which Flux uses.
    pub fn json(self) -> Result<Json, ImportError> {
        match &self.node.value {
            YamlValue::List(_) => self.items()?.into_iter().map(Self::json).collect(),
            YamlValue::Map(_) => self.table().map(Json::Object),
            YamlValue::Scalar(scalar) => match yaml_1_1_value(&scalar.text) {
                Some(value) if scalar.style == Style::Plain => Ok(value),
                _ => self.node.to_json().map_err(|diagnostic| self.invalid(diagnostic)),
            },
        }
    }

    /// Notes each key of this map that is not among those that are read.
    pub fn note_other_keys(
        self,
        read: &[&str],
        owner: &str,
        notes: &mut ImportNotes,
    ) -> Result<(), ImportError> {
        for (key, item) in self.entries()? {
            if !read.contains(&key) && !item.node.is_null() {
                notes.add(format!("{owner}: `{key}` is not carried over"));
            }
        }
        Ok(())
    }
}

/// The booleans and integers of YAML 1.1 that YAML 1.2 reads as text.
fn yaml_1_1_value(text: &str) -> Option<Json> {
    let digits = text.replace('_', "");
    match text {
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true.into()),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false.into()),
        _ if text.starts_with('0') => i64::from_str_radix(&digits, 8).ok().map(Json::from),
        _ if text.starts_with('_') => None,
        _ => digits.parse::<i64>().ok().map(Json::from),
    }
}
