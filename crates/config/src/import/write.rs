//! Writes a document as YAML that reads back to the same values.

use std::fmt::Write;

use polybolt_core::printable;
use serde_json::Value;

use super::draft::JsonMap;
use super::references::{escaped, unescaped};

const LINE_WIDTH: usize = 100;
/// The document, its sections and their components always take a line for each key.
const BLOCK_DEPTH: usize = 3;
const TYPED_WORDS: &[&str] = &["null", "true", "false", "yes", "no", "on", "off", "y", "n"];

pub(super) fn yaml(document: &JsonMap) -> String {
    let mut text = String::new();
    block(&mut text, document, 0);
    text
}

fn block(text: &mut String, table: &JsonMap, depth: usize) {
    let indent = "  ".repeat(depth);
    for (key, value) in table {
        let key = scalar(&unescaped(key));
        let line = flow(value);
        let long = indent.len() + key.len() + 2 + line.len() > LINE_WIDTH;
        match value {
            Value::Object(inner) if !inner.is_empty() && (long || depth + 1 < BLOCK_DEPTH) => {
                let _ = writeln!(text, "{indent}{key}:");
                block(text, inner, depth + 1);
            }
            Value::Array(items) if long && !items.is_empty() => {
                let _ = writeln!(text, "{indent}{key}:");
                text.extend(items.iter().map(|item| format!("{indent}  - {}\n", flow(item))));
            }
            _ => {
                let _ = writeln!(text, "{indent}{key}: {line}");
            }
        }
    }
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(&escaped(text)),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
        }
        Value::Object(entries) => {
            let entry = |(key, value): (&String, _)| {
                format!("{}: {}", scalar(&unescaped(key)), flow(value))
            };
            format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

fn scalar(text: &str) -> String {
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || "_/".contains(c))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_/.-".contains(c))
        && !TYPED_WORDS.contains(&text.to_ascii_lowercase().as_str());
    if plain {
        return text.to_owned();
    }
    // A JSON string is valid YAML, except for some characters that JSON leaves unescaped.
    let escape = |c: char| match c.to_string() {
        bare if printable(&bare) == bare && !matches!(c, '\u{fffe}' | '\u{ffff}') => bare,
        _ => format!("\\u{:04x}", u32::from(c)),
    };
    Value::from(text).to_string().chars().map(escape).collect()
}
