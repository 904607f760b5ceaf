mod any_text;
mod batches;
mod debezium;
mod diagnostics;
mod diagram;
mod everyday;
mod graph;
mod hosts;
mod oauth;
mod order;
mod processes;
mod spouts;
mod sql;
mod state;
mod substitution;
mod yaml;

use std::io;
use std::path::Path;
use std::sync::Arc;

use polybolt_core::plan::*;
use polybolt_core::{ComponentId, Secret};
use polybolt_formats::{Format, Formats, Predicate};

use crate::*;

/// A fixed environment and folder.
struct Fixed;

impl Environment for Fixed {
    fn variable(&self, name: &str) -> Option<String> {
        let value = match name {
            "THREE" => "3",
            "PERIOD" => "250ms",
            "EMPTY" => "",
            "AWKWARD" => "it's \"a\": [b] # ${THREE}",
            "LAUNCH" => "python3 -u 'my bolt.py'",
            "DB_PASSWORD" => "correct-horse",
            "PLAIN" => "battery-staple",
            _ => return None,
        };
        Some(value.into())
    }

    fn file(&self, path: &Path) -> io::Result<String> {
        match path.to_str() {
            Some("/app/key.txt") => Ok("first-line\r\nsecond-line\r\n".into()),
            Some("/app/full") => Ok("x".repeat(MAX_FILE_BYTES)),
            Some("/app/huge") => Ok("x".repeat(MAX_FILE_BYTES + 1)),
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }
}

pub(super) fn parsed(text: &str) -> Parsed {
    parse(text, Path::new("/app"), &Fixed)
}

/// Every diagnostic, as a user sees it.
fn shown(text: &str) -> String {
    let all: Vec<String> =
        parsed(text).diagnostics.iter().map(|d| d.render("t.yaml", text)).collect();
    all.join("\n")
}

#[track_caller]
fn checked(text: &str) -> Topology {
    assert_eq!(shown(text), "");
    parsed(text).topology.unwrap()
}

#[track_caller]
fn plan(text: &str) -> Plan {
    Arc::unwrap_or_clone(checked(text).plan)
}

#[track_caller]
fn only(text: &str, severity: Severity, wanted: &str) {
    let Parsed { topology: plan, diagnostics } = parsed(text);
    let shown = shown(text);
    assert_eq!(diagnostics.len(), 1, "wanted only {wanted:?}, got:\n{shown}");
    let said =
        format!("{} / {}", diagnostics[0], diagnostics[0].suggestion.as_deref().unwrap_or(""));
    assert!(said.contains(wanted), "wanted {wanted:?}, got:\n{shown}");
    assert_eq!(diagnostics[0].severity, severity, "{shown}");
    assert_eq!(plan.is_some(), severity == Severity::Warning);
}

#[track_caller]
fn refused(text: &str, wanted: &str) {
    only(text, Severity::Error, wanted);
}

#[track_caller]
fn warned(text: &str, wanted: &str) {
    only(text, Severity::Warning, wanted);
}

/// A topology with the file spout `lines`, and then `rest`.
fn after_lines(rest: &str) -> String {
    format!("name: t\nspouts:\n  lines: {{file: {{path: in.txt}}}}\n{rest}\n")
}

/// A topology whose bolt `b` reads `lines` and has these keys too.
fn with_bolt(keys: &str) -> String {
    after_lines(&format!("bolts:\n  b:\n    inputs: [lines]\n    {}", keys.replace('\n', "\n    ")))
}

/// A topology of one spout, `s`, with these keys.
fn with_spout(keys: &str) -> String {
    format!("name: t\nspouts:\n  s:\n    {}\n", keys.replace('\n', "\n    "))
}

fn named<'p>(plan: &'p Plan, name: &str) -> &'p Component {
    plan.components.iter().find(|component| component.name == name).unwrap()
}

fn connector<'t>(topology: &'t Topology, name: &str) -> &'t Connector {
    &topology.connectors[&testing::id_of(topology, name)]
}

#[track_caller]
fn source_config(text: &str) -> SourceConfig {
    checked(text).source(ComponentId(0)).unwrap().1.clone()
}

#[track_caller]
fn process(text: &str) -> ProcessSpec {
    named(&plan(text), "b").process().unwrap().clone()
}

#[track_caller]
fn source(text: &str) -> SourceSpec {
    match &plan(text).components[0].kind {
        Kind::Source(source) => source.clone(),
        other => panic!("not a source: {other:?}"),
    }
}

const WORD_COUNT: &str = r#"name: wordcount
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
  properties: {client.id: counter}
config:
  min_length: 2
spouts:
  lines:
    kafka:
      topics: [sentences]
      start: {0: 5}
    format: json
    outputs: [value.text, {uid: 'value["a.b"][0]'}]
    where: {value.kind: [a, b], key: {not: {matches: "^x"}}}
    retry: {attempts: 5, backoff: 100ms, max_backoff: 10s}
    dead_letters: {file: {path: dead.jsonl}}
bolts:
  split: &process
    command: [ruby, split.rb]
    parallelism: 2
    inputs: [lines]
    outputs: [word]
  count:
    <<: *process
    command: python3 count.py --min ${THREE}
    inputs:
      - {from: split, stream: default, grouping: {fields: [word]}}
    outputs: {default: [word, count], rejects: [why]}
    tick: 5s
sinks:
  out:
    inputs: [count]
    file: {path: counts.jsonl}
"#;
