//! Takes a description's steps, each of which sets one key, and gives the tree that they build.

use std::collections::HashSet;

use jiter::{Jiter, JiterError, Peek};
use serde::Deserialize;

use super::source_map::{CallSite, SourceMap};
use crate::diagnostic::{Location, quote};
use crate::limits::{MAX_DEPTH, MAX_DESCRIBED_VALUES, MAX_STEPS};
use crate::report::DiagnosticList;
use crate::yaml::{Node, Style, YamlValue};

const VERSION: u64 = 1;

/// Why a description cannot be read. None of these quotes it, as it may hold secrets.
#[derive(Debug, thiserror::Error)]
pub enum DescriptionError {
    /// The builder is newer than the host.
    #[error("it is of version {0}, and this polybolt reads version {VERSION}")]
    Version(u64),
    /// The builder wrote it wrongly.
    #[error("it is not as protocol/builders.md says, near column {0}")]
    Malformed(usize),
    /// It is past a limit.
    #[error("it has more than {0} {1}")]
    TooLarge(usize, &'static str),
}

impl From<serde_json::Error> for DescriptionError {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error.column())
    }
}

impl From<JiterError> for DescriptionError {
    fn from(error: JiterError) -> Self {
        Self::Malformed(error.index + 1)
    }
}

type Result<T> = std::result::Result<T, DescriptionError>;

#[derive(Deserialize)]
struct Header {
    version: u64,
}

#[derive(Deserialize)]
struct Description {
    steps: Vec<BuilderStep>,
}

/// A step without its `value`. That is read separately, because serde would round long integers and drop a repeated key.
#[derive(Deserialize)]
struct BuilderStep {
    path: Vec<String>,
    #[serde(default)]
    class: bool,
    file: String,
    line: usize,
}

pub(super) struct Assembly {
    pub root: Node,
    /// The components that the program itself runs.
    pub classes: HashSet<String>,
    pub source_map: SourceMap,
}

/// Builds the tree. A component that is a class gets `command`, which starts the program itself.
pub(super) fn assemble(
    text: &str,
    command: &[String],
    report: &mut DiagnosticList,
) -> Result<Assembly> {
    let Header { version } = serde_json::from_str(text)?;
    if version != VERSION {
        return Err(DescriptionError::Version(version));
    }
    let Description { steps } = serde_json::from_str(text)?;
    if steps.len() > MAX_STEPS {
        return Err(DescriptionError::TooLarge(MAX_STEPS, "steps"));
    }
    let mut json = Jiter::new(text.as_bytes());
    let mut assembler = Assembler { source_map: SourceMap::default(), report, values: 0 };
    let mut root = None;
    let mut classes = HashSet::new();
    seek_key(&mut json, "steps")?;
    let mut next = json.next_array()?;
    for BuilderStep { path, class, file, line } in steps {
        if next.is_none() {
            return Err(DescriptionError::Malformed(json.current_index()));
        }
        assembler.source_map.enter(CallSite { file, line });
        let key_at = assembler.source_map.add(None, path.last().map_or("", String::as_str));
        seek_key(&mut json, "value")?;
        let value = assembler.node(&mut json, key_at, path.len())?;
        while json.next_key()?.is_some() {
            json.next_skip()?;
        }
        next = json.array_step()?;

        let root = root.get_or_insert_with(|| empty_map(key_at));
        assembler.set(root, &path, value);
        if class {
            let [_, name] = &path[..] else {
                return Err(DescriptionError::Malformed(json.current_index()));
            };
            assembler.set_command(root, &path, command, key_at);
            classes.insert(name.clone());
        }
    }
    let root = root.ok_or(DescriptionError::Malformed(json.current_index()))?;
    Ok(Assembly { root, classes, source_map: assembler.source_map })
}

/// Enters an object, and stops at the value of `key`.
fn seek_key(json: &mut Jiter<'_>, key: &str) -> Result<()> {
    let mut found = json.next_object()?.map(|name| name == key);
    while found == Some(false) {
        json.next_skip()?;
        found = json.next_key()?.map(|name| name == key);
    }
    if found.is_none() {
        return Err(DescriptionError::Malformed(json.current_index()));
    }
    Ok(())
}

fn empty_map(at: Location) -> Node {
    Node { at, key_at: at, value: YamlValue::Map(Vec::new()) }
}

struct Assembler<'r> {
    source_map: SourceMap,
    report: &'r mut DiagnosticList,
    values: usize,
}

impl Assembler<'_> {
    fn node(&mut self, json: &mut Jiter<'_>, key_at: Location, depth: usize) -> Result<Node> {
        self.values += 1;
        if self.values > MAX_DESCRIBED_VALUES {
            return Err(DescriptionError::TooLarge(MAX_DESCRIBED_VALUES, "values"));
        }
        let peek = json.peek()?;
        if depth + usize::from(matches!(peek, Peek::Array | Peek::Object)) > MAX_DEPTH {
            return Err(DescriptionError::TooLarge(MAX_DEPTH, "levels of lists and maps"));
        }
        let (text, style) = match peek {
            Peek::Array => return self.list(json, key_at, depth + 1),
            Peek::Object => return self.map(json, key_at, depth + 1),
            Peek::String => (json.known_str()?.to_owned(), Style::Text),
            _ => {
                let start = json.current_index();
                json.known_skip(peek)?;
                (String::from_utf8_lossy(json.slice_to_current(start)).into_owned(), Style::Plain)
            }
        };
        let at = self.source_map.add(Some(key_at), &text);
        Ok(Node { key_at, ..Node::of_text(text, style, at) })
    }

    fn list(&mut self, json: &mut Jiter<'_>, key_at: Location, depth: usize) -> Result<Node> {
        let at = self.source_map.add(Some(key_at), "");
        let mut items = Vec::new();
        let mut next = json.known_array()?;
        while next.is_some() {
            let item = self.node(json, at, depth)?;
            items.push(Node { key_at: item.at, ..item });
            next = json.array_step()?;
        }
        Ok(Node { at, key_at, value: YamlValue::List(items) })
    }

    fn map(&mut self, json: &mut Jiter<'_>, key_at: Location, depth: usize) -> Result<Node> {
        let at = self.source_map.add(Some(key_at), "");
        let mut entries = Vec::new();
        let mut seen = HashSet::new();
        let mut next = json.known_object()?.map(str::to_owned);
        while let Some(key) = next {
            let inner_key_at = self.source_map.add(Some(at), &key);
            let value = self.node(json, inner_key_at, depth)?;
            if seen.insert(key.clone()) {
                entries.push((key, value));
            } else {
                self.report_duplicate(&key, inner_key_at, at);
            }
            next = json.next_key()?.map(str::to_owned);
        }
        Ok(Node { at, key_at, value: YamlValue::Map(entries) })
    }

    /// Sets the key at the end of `path`, and makes the maps on the way. With no path, it sets each key of `value`.
    fn set(&mut self, map: &mut Node, path: &[String], value: Node) {
        let Some((key, rest)) = path.split_first() else {
            if let YamlValue::Map(entries) = value.value {
                for (key, value) in entries {
                    self.set(map, &[key], value);
                }
            }
            return;
        };
        let YamlValue::Map(entries) = &mut map.value else {
            self.report_duplicate(key, value.key_at, map.key_at);
            return;
        };
        match entries.iter_mut().find(|(name, _)| name == key) {
            Some((_, first)) if rest.is_empty() => {
                self.report_duplicate(key, value.key_at, first.key_at)
            }
            Some((_, inner)) => self.set(inner, rest, value),
            None if rest.is_empty() => entries.push((key.clone(), value)),
            None => {
                let mut inner = empty_map(value.key_at);
                self.set(&mut inner, rest, value);
                entries.push((key.clone(), inner));
            }
        }
    }

    fn set_command(&mut self, root: &mut Node, path: &[String], command: &[String], at: Location) {
        let component = path.iter().try_fold(&*root, |node, key| node.get(key));
        match component.and_then(|component| component.get("command")) {
            // This function set it: two classes have one name, which has been reported already.
            Some(other) if other.at == other.key_at => {}
            Some(other) => {
                let message = format!("{} has both a class and a `command`", quote(&path[1]));
                self.report.error(other.key_at, message, "keep one of them");
            }
            None => {
                let word =
                    |word: &String| Node::of_text(word.replace("${", "$${"), Style::Text, at);
                let value = YamlValue::List(command.iter().map(word).collect());
                let path = [path, &["command".to_owned()]].concat();
                self.set(root, &path, Node { at, key_at: at, value });
            }
        }
    }

    fn report_duplicate(&mut self, key: &str, at: Location, first: Location) {
        let (first, second) = (self.source_map.call_of(first), self.source_map.call_of(at));
        let file =
            if first.file == second.file { String::new() } else { format!(" of {}", first.file) };
        let suggestion = format!("the first is on line {}{file}", first.line);
        self.report.error(at, format!("{} is given twice", quote(key)), suggestion);
    }
}
