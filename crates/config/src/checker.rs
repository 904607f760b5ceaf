//! Reads values of each type out of the tree. A reader that returns `None` has already reported why.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::diagnostic::{Diagnostic, Location, quote};
use crate::keys::{self, MapSpec};
use crate::limits::{MAX_DURATION, MAX_NAME, MAX_SPAN};
use crate::report::{DiagnosticList, either};
use crate::units::parse_size;
use crate::yaml::Node;
use crate::{Environment, FileOrStdio};

pub(super) const MILLISECOND: Duration = Duration::from_millis(1);

/// The state of one check. Each part of a topology has a file that adds the methods for reading it.
pub(super) struct Checker<'f> {
    pub report: DiagnosticList,
    pub folder: &'f Path,
    pub outside: &'f dyn Environment,
}

/// A map whose keys have been checked.
pub(super) struct CheckedMap<'n> {
    pub node: &'n Node,
    /// How a message names it: "bolt `split`".
    pub what: String,
    spec: &'static MapSpec,
    /// Keys that were probably meant by ones reported as unknown.
    misspelt: Vec<&'static str>,
}

impl<'n> CheckedMap<'n> {
    /// For `true`, which stands for a map with every default.
    pub fn without_keys(setting: Setting<'n>, spec: &'static MapSpec) -> Self {
        Self { node: setting.node, what: quote(setting.key), spec, misspelt: Vec::new() }
    }

    pub fn get(&self, key: &'static str) -> Option<Setting<'n>> {
        debug_assert!(self.spec.names().contains(&key), "`{key}` has no row in the table of keys");
        self.node.get(key).map(|node| Setting { key, node })
    }

    /// Whether the key is missing because of an error that is already reported: it is misspelt, or this is not a map.
    pub fn explains_absence(&self, key: &str) -> bool {
        self.misspelt.contains(&key) || (self.node.entries().is_none() && !self.node.is_null())
    }
}

/// A value, with the key that a message calls it by.
#[derive(Clone, Copy)]
pub(super) struct Setting<'n> {
    pub key: &'n str,
    pub node: &'n Node,
}

impl<'n> Setting<'n> {
    /// The items of a list, or the one value that stands for a list.
    pub fn each(self) -> impl ExactSizeIterator<Item = Setting<'n>> {
        self.node.one_or_many().iter().map(move |node| Setting { node, ..self })
    }

    /// The error for a value that is not `wanted`.
    pub fn must_be(self, wanted: &str) -> Diagnostic {
        let message = format!("{} must be {wanted}, not {}", quote(self.key), self.node.shown());
        Diagnostic::error(self.node.at, message)
    }
}

impl Checker<'_> {
    /// Passes on a value, or reports the diagnostic made from its error.
    pub fn ok_or_report<T, E>(
        &mut self,
        result: Result<T, E>,
        diagnostic: impl FnOnce(E) -> Diagnostic,
    ) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.report.add(diagnostic(error));
                None
            }
        }
    }

    /// Passes on a value, or reports the error made for its absence.
    pub fn or_report<T>(
        &mut self,
        value: Option<T>,
        error: impl FnOnce() -> Diagnostic,
    ) -> Option<T> {
        if value.is_none() {
            self.report.add(error());
        }
        value
    }

    /// Checks that `node` is a map with only the keys of `spec`.
    pub fn checked_map<'n>(
        &mut self,
        node: &'n Node,
        what: String,
        spec: &'static MapSpec,
    ) -> CheckedMap<'n> {
        let keys = spec.names();
        if node.entries().is_none() && !node.is_null() {
            let message = format!("{what} must be a map, not {}", node.shown());
            let first = keys.first().unwrap_or(&"KEY");
            self.report.error(node.at, message, format!("write it as `{{{first}: …}}`"));
        }
        let mut misspelt = Vec::new();
        for (key, value) in node.entries().unwrap_or_default() {
            if !keys.contains(&key.as_str()) {
                let message = format!("unknown key {} in {what}", quote(key));
                misspelt.extend(self.report.unknown(value.key_at, message, key, &keys));
            }
        }
        CheckedMap { node, what, spec, misspelt }
    }

    /// Checks the map under a key.
    pub fn nested_map<'n>(
        &mut self,
        setting: Setting<'n>,
        spec: &'static MapSpec,
    ) -> CheckedMap<'n> {
        self.checked_map(setting.node, quote(setting.key), spec)
    }

    /// Reads a key that takes a map of settings, `true` for their defaults, or `false`. Returns `None` if it is off.
    pub fn optional_feature<'n>(
        &mut self,
        parent: &CheckedMap<'n>,
        key: &'static str,
        spec: &'static MapSpec,
    ) -> Option<CheckedMap<'n>> {
        let Some(setting) = parent.get(key) else {
            let mut entries = parent.node.entries().unwrap_or_default().iter();
            if let Some((_, empty)) = entries.find(|(name, _)| name == key) {
                let message = format!("`{key}` has no value, so it is off");
                self.report.warn(empty.key_at, message, format!("write `{key}: true`"));
            }
            return None;
        };
        match setting.node.text().map(str::to_ascii_lowercase).as_deref() {
            Some("false") => None,
            Some("true") => Some(CheckedMap::without_keys(setting, spec)),
            _ => Some(self.nested_map(setting, spec)),
        }
    }

    /// Reports each of these keys that is given, since only `owner` takes them.
    pub fn refuse_keys(
        &mut self,
        map: &CheckedMap<'_>,
        keys: &[&'static str],
        owner: &str,
        why: &str,
    ) {
        for setting in keys.iter().filter_map(|key| map.get(key)) {
            let message = format!("only {owner} takes {}", quote(setting.key));
            self.report.error(setting.node.key_at, message, why);
        }
    }

    pub fn required<'n>(&mut self, map: &CheckedMap<'n>, key: &'static str) -> Option<Setting<'n>> {
        self.one_of(map, &[key])
    }

    /// The key that is given, of those that exclude each other.
    pub fn exclusive<'n>(&mut self, map: &CheckedMap<'n>) -> Option<Setting<'n>> {
        self.one_of(map, &map.spec.exclusive_names())
    }

    /// The one key among `keys` that the map must have.
    fn one_of<'n>(&mut self, map: &CheckedMap<'n>, keys: &[&'static str]) -> Option<Setting<'n>> {
        let mut given = keys.iter().filter_map(|key| map.get(key));
        let (first, second) = (given.next(), given.next());
        if let (Some(first), Some(second)) = (first, second) {
            let message = format!("{} has both `{}` and `{}`", map.what, first.key, second.key);
            self.report.error(second.node.key_at, message, "keep one of them");
        } else if first.is_none() && !keys.iter().any(|key| map.explains_absence(key)) {
            let message = format!("{} needs {}", map.what, either(keys));
            self.report.add(Diagnostic::error(map.node.key_at, message));
        }
        first
    }

    /// The entries of a map whose keys are the user's own.
    pub fn entries<'n>(&mut self, setting: Option<Setting<'n>>) -> Vec<Setting<'n>> {
        let entries = setting.and_then(|setting| {
            self.or_report(setting.node.entries(), || setting.must_be("a map"))
        });
        entries.unwrap_or_default().iter().map(|(key, node)| Setting { key, node }).collect()
    }

    /// Any scalar as it is written, empty text included.
    pub fn any_text<'n>(&mut self, setting: Setting<'n>) -> Option<&'n str> {
        let text = self.or_report(setting.node.text(), || setting.must_be("text"))?;
        self.or_report(Some(text).filter(|text| !text.contains('\0')), || {
            let message = format!("{} holds a NUL character", quote(setting.key));
            Diagnostic::error(setting.node.at, message)
        })
    }

    pub fn text<'n>(&mut self, setting: Setting<'n>) -> Option<&'n str> {
        let text = self.any_text(setting)?;
        self.or_report(Some(text).filter(|text| !text.is_empty()), || {
            Diagnostic::error(setting.node.at, format!("{} is empty", quote(setting.key)))
        })
    }

    pub fn choice<T: Clone>(&mut self, setting: Setting<'_>, choices: &[(&str, T)]) -> Option<T> {
        let word = setting.node.text().unwrap_or_default();
        let chosen = choices.iter().find(|(name, _)| *name == word);
        if chosen.is_none() {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            let message = format!("{} cannot be {}", quote(setting.key), setting.node.shown());
            self.report.unknown(setting.node.at, message, word, &names);
        }
        chosen.map(|(_, value)| value.clone())
    }

    pub fn flag(&mut self, setting: Setting<'_>) -> Option<bool> {
        let flag = setting.node.text().and_then(|text| text.to_ascii_lowercase().parse().ok());
        self.or_report(flag, || setting.must_be("`true` or `false`"))
    }

    pub fn count(&mut self, setting: Setting<'_>, range: RangeInclusive<usize>) -> Option<usize> {
        let count = setting.node.text().and_then(|text| text.trim().replace('_', "").parse().ok());
        self.or_report(count.filter(|count| range.contains(count)), || {
            setting.must_be(&format!("a whole number from {} to {}", range.start(), range.end()))
        })
    }

    pub fn size(&mut self, setting: Setting<'_>, most_bytes: usize) -> Option<usize> {
        let size = setting.node.text().and_then(|text| parse_size(text.trim()));
        self.or_report(size.filter(|size| (1024..=most_bytes).contains(size)), || {
            let error = setting.must_be(&format!("a size from 1KiB to {}GiB", most_bytes >> 30));
            error.suggest("write it like `65536`, `500KB` or `64MiB`")
        })
    }

    pub fn duration(&mut self, setting: Setting<'_>, least: Duration) -> Option<Duration> {
        let duration = setting.node.text().and_then(|text| humantime::parse_duration(text).ok());
        self.or_report(duration.filter(|span| (least..=MAX_DURATION).contains(span)), || {
            let (least, most) = (least.as_millis(), humantime::format_duration(MAX_DURATION));
            let error = setting.must_be(&format!("a duration from {least}ms to {most}"));
            error.suggest("write it with a unit, like `250ms`, `5s`, `10m` or `1h`")
        })
    }

    /// A span of event time. It may be longer than other durations, and times have no unit below the millisecond.
    pub fn span(&mut self, setting: Setting<'_>, least: Duration) -> Option<Duration> {
        let fits = |span: &Duration| {
            (least..=MAX_SPAN).contains(span) && span.subsec_nanos().is_multiple_of(1_000_000)
        };
        let span = setting.node.text().and_then(|text| humantime::parse_duration(text).ok());
        self.or_report(span.filter(fits), || {
            let (least, days) = (least.as_millis(), MAX_SPAN.as_secs() / (24 * 3600));
            let wanted = format!("a duration from {least}ms to {days}days, in whole milliseconds");
            setting.must_be(&wanted).suggest("write it with a unit, like `5s`, `10m` or `30days`")
        })
    }

    pub fn path(&mut self, setting: Setting<'_>) -> Option<PathBuf> {
        Some(self.folder.join(self.text(setting)?).components().collect())
    }

    /// Reads `file: {path: …}`.
    pub fn file(&mut self, setting: Setting<'_>) -> Option<FileOrStdio> {
        let map = self.nested_map(setting, &keys::FILE);
        let path = self.required(&map, "path")?;
        match path.node.text() {
            Some("-") => Some(FileOrStdio::Standard),
            _ => self.path(path).map(FileOrStdio::Path),
        }
    }

    /// Checks the name of a component, stream or field.
    pub fn name(&mut self, name: &str, of: &str, at: Location) {
        let fault = if name.trim().is_empty() {
            "is empty".to_owned()
        } else if name.chars().count() > MAX_NAME {
            format!("is longer than {MAX_NAME} characters")
        } else if name.chars().any(char::is_control) {
            "holds a control character".to_owned()
        } else if name.starts_with("__") && of != "field" {
            "starts with `__`, which marks the host's own".to_owned()
        } else {
            return;
        };
        self.report.add(Diagnostic::error(at, format!("the name of this {of} {fault}")));
    }

    /// Whether `count` things are within their limit. If not, it reports that.
    pub fn within_limit(&mut self, count: usize, limit: usize, things: &str, at: Location) -> bool {
        if count > limit {
            let message = format!("there are {count} {things}, and the limit is {limit}");
            self.report.add(Diagnostic::error(at, message));
        }
        count <= limit
    }
}

/// Every item, or `None` if any is missing. Unlike `collect` it does not stop early, so every error is reported.
pub(super) fn collect_all<T>(items: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
    let items: Vec<Option<T>> = items.collect();
    items.into_iter().collect()
}
