//! Builds the tree from the parser's events, within the limits.

use std::collections::HashMap;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::{Node, Style, YamlValue};
use crate::diagnostic::{Diagnostic, Location, lines, quote};
use crate::limits::{MAX_DEPTH, MAX_EXPANDED_BYTES, MAX_FILE_BYTES};
use crate::report::DiagnosticList;

/// The tree, unless the text cannot be read to its end.
pub(crate) fn build(text: &str, report: &mut DiagnosticList) -> Option<Node> {
    let parser = Parser::new_from_str(text);
    let mut builder = Builder { text, parser, anchors: HashMap::new(), copied_bytes: 0, report };
    let root = check_text(text).and_then(|()| builder.document());
    match root {
        Ok(root) => Some(root),
        Err(diagnostic) => {
            report.add(diagnostic);
            None
        }
    }
}

fn check_text(text: &str) -> Result<(), Diagnostic> {
    if text.len() > MAX_FILE_BYTES {
        let message = format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20);
        return Err(Diagnostic::error(Location::START, message));
    }
    // The parser would take a NUL for the end of the file.
    let nul = lines(text).zip(1..).find_map(|(text, line)| {
        Some(Location { line, column: text.chars().position(|character| character == '\0')? + 1 })
    });
    nul.map_or(Ok(()), |at| {
        Err(Diagnostic::error(at, "the file holds a NUL character").suggest("save it as UTF-8"))
    })
}

struct Builder<'t, 'r> {
    text: &'t str,
    parser: Parser<'t, StrInput<'t>>,
    anchors: HashMap<usize, Node>,
    copied_bytes: usize,
    report: &'r mut DiagnosticList,
}

impl<'t> Builder<'t, '_> {
    fn document(&mut self) -> Result<Node, Diagnostic> {
        let mut root = Node::of_text(String::new(), Style::Plain, Location::START);
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(root),
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (event, at) => {
                    let node = self.node(event, at, 0)?;
                    if root.is_null() && !node.is_null() {
                        root = node;
                    } else if !node.is_null() {
                        return Err(Diagnostic::error(at, "a second document starts here")
                            .suggest("keep one document in a file"));
                    }
                }
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'t>, Location), Diagnostic> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, place(span.start))),
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Ok((Event::StreamEnd, Location::START)),
        }
    }

    fn syntax_error(&self, error: &ScanError) -> Diagnostic {
        let at = place(*error.marker());
        let line = lines(self.text).nth(at.line - 1).unwrap_or_default();
        let suggestion = if line.chars().take_while(|c| c.is_whitespace()).any(|c| c == '\t') {
            "indent with spaces, not tabs"
        } else if self.text.contains('\u{a0}') {
            "the file has no-break spaces, which YAML does not count as spaces"
        } else if line.contains("${") {
            "inside `[…]` or `{…}`, put a value with `${` in quotes"
        } else if line.contains("value[") {
            "inside `[…]` or `{…}`, put a pick with brackets in quotes: 'value[\"a.b\"]'"
        } else {
            "check the indentation, brackets and quotes here and just above"
        };
        Diagnostic::error(at, format!("this is not valid YAML: {}", error.info()))
            .suggest(suggestion)
    }

    fn node(&mut self, event: Event<'t>, at: Location, depth: usize) -> Result<Node, Diagnostic> {
        let (value, anchor) = match event {
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).cloned();
                let node = node.ok_or_else(|| Diagnostic::error(at, "this alias holds itself"))?;
                self.count_copy(&node, at, depth)?;
                return Ok(Node { key_at: at, ..node });
            }
            Event::Scalar(text, style, anchor, tag) => {
                let untagged = if style == ScalarStyle::Plain { Style::Plain } else { Style::Text };
                let style = self.tag(tag.as_deref(), at).unwrap_or(untagged);
                (Node::of_text(text.into_owned(), style, at).value, anchor)
            }
            _ if depth >= MAX_DEPTH => return Err(too_deep(at)),
            Event::SequenceStart(anchor, tag) => {
                self.tag(tag.as_deref(), at);
                (YamlValue::List(self.list(depth + 1)?), anchor)
            }
            Event::MappingStart(anchor, tag) => {
                self.tag(tag.as_deref(), at);
                (YamlValue::Map(self.map(depth + 1)?), anchor)
            }
            _ => return Err(Diagnostic::error(at, "this is not valid YAML: a value is missing")),
        };
        let node = Node { at, key_at: at, value };
        if anchor != 0 {
            self.count_copy(&node, at, depth)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn tag(&mut self, tag: Option<&Tag>, at: Location) -> Option<Style> {
        let tag = tag?;
        match (tag.is_yaml_core_schema(), tag.suffix.as_str()) {
            (true, "str") => Some(Style::Text),
            (true, "int" | "float" | "bool" | "null") => Some(Style::Tagged),
            (true, "seq" | "map") => None,
            _ => {
                let suggestion = "put a value that starts with `!` in quotes";
                self.report.error(at, "this value has an unknown tag", suggestion);
                self.report.silence(at);
                None
            }
        }
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Node>, Diagnostic> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(items),
                (event, at) => items.push(self.node(event, at, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Vec<(String, Node)>, Diagnostic> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let mut seen: HashMap<String, Location> = HashMap::new();
        while let Some((key, value)) = self.entry(depth)? {
            let at = value.key_at;
            let YamlValue::Scalar(key) = key.value else {
                self.report.error(at, "a key cannot be a list or a map", "put it in quotes");
                continue;
            };
            if key.text == "<<" && key.style == Style::Plain {
                self.merge(value, &mut merged);
            } else if let Some(first) = seen.get(&key.text) {
                let message = format!("the key {} is given twice", quote(&key.text));
                self.report.error(at, message, format!("the first is on line {}", first.line));
            } else {
                seen.insert(key.text.clone(), at);
                entries.push((key.text, value));
            }
        }
        merged.retain(|(key, value)| seen.insert(key.clone(), value.key_at).is_none());
        entries.append(&mut merged);
        Ok(entries)
    }

    fn entry(&mut self, depth: usize) -> Result<Option<(Node, Node)>, Diagnostic> {
        let (event, key_at) = self.next()?;
        if event == Event::MappingEnd {
            return Ok(None);
        }
        let key = self.node(event, key_at, depth)?;
        let (event, at) = self.next()?;
        let value = self.node(event, at, depth)?;
        // The parser places an empty value at whatever comes next.
        let at = if value.is_null() { key_at } else { value.at };
        Ok(Some((key, Node { at, key_at, ..value })))
    }

    fn merge(&mut self, node: Node, merged: &mut Vec<(String, Node)>) {
        match node.value {
            YamlValue::Map(mut entries) => merged.append(&mut entries),
            YamlValue::List(maps) => {
                for map in maps {
                    self.merge(map, merged);
                }
            }
            YamlValue::Scalar(_) => {
                self.report.error(node.key_at, "`<<` merges only maps", "write `<<: *ANCHOR`");
            }
        }
    }

    /// Counts a copy of `node` against the limits. Without this, a few lines of nested aliases could expand to gigabytes.
    fn count_copy(&mut self, node: &Node, at: Location, depth: usize) -> Result<(), Diagnostic> {
        self.copied_bytes += size_of::<Node>();
        match &node.value {
            YamlValue::Scalar(scalar) => self.copied_bytes += scalar.text.len(),
            _ if depth >= MAX_DEPTH => return Err(too_deep(at)),
            YamlValue::List(items) => {
                for item in items {
                    self.count_copy(item, at, depth + 1)?;
                }
            }
            YamlValue::Map(entries) => {
                for (key, value) in entries {
                    self.copied_bytes += key.len();
                    self.count_copy(value, at, depth + 1)?;
                }
            }
        }
        if self.copied_bytes > MAX_EXPANDED_BYTES {
            let message = format!("aliases expand to more than {} MiB", MAX_EXPANDED_BYTES >> 20);
            return Err(Diagnostic::error(at, message));
        }
        Ok(())
    }
}

fn place(marker: Marker) -> Location {
    Location { line: marker.line().max(1), column: marker.col() + 1 }
}

fn too_deep(at: Location) -> Diagnostic {
    Diagnostic::error(at, format!("lists and maps nest more than {MAX_DEPTH} deep"))
}
