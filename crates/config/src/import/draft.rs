//! An imported topology before it is written, with the keys of a topology file.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::notes::ImportNotes;
use super::references;
use crate::limits::MAX_TOPOLOGY_NAME;

pub(super) type JsonMap = Map<String, Value>;
/// Field names by stream, in the order declared.
pub(super) type Streams = Vec<(String, Vec<String>)>;

pub(super) struct DraftTopology {
    pub name: String,
    pub config: JsonMap,
    pub components: Vec<DraftComponent>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Section {
    Spouts,
    Bolts,
    Sinks,
}

pub(super) struct DraftComponent {
    pub name: String,
    pub section: Section,
    /// Every key but `inputs` and `outputs`.
    pub keys: JsonMap,
    pub inputs: Vec<DraftInput>,
    pub outputs: Streams,
    /// The name of a Kafka spout's field for the record's value, if that is not `value`.
    pub value_field: Option<&'static str>,
}

#[derive(Deserialize)]
pub(super) struct DraftInput {
    pub from: String,
    pub stream: String,
    /// As the topology file writes it.
    pub grouping: Value,
}

impl DraftComponent {
    pub fn new(name: &str, section: Section) -> Self {
        let name = name.to_owned();
        Self {
            name,
            section,
            keys: JsonMap::new(),
            inputs: Vec::new(),
            outputs: Streams::new(),
            value_field: None,
        }
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.keys.insert(key.to_owned(), value.into());
    }

    pub fn set_unless_empty(&mut self, key: &str, table: JsonMap) {
        if !table.is_empty() {
            self.set(key, table);
        }
    }

    /// Marks the component as one that needs this JVM class, which makes `check` refuse it.
    pub fn stub(&mut self, class: &str) {
        self.keys.shift_insert(0, "stub".into(), class.into());
    }

    pub fn is_stub(&self) -> bool {
        self.keys.contains_key("stub")
    }

    /// The fields of a stream, which is declared if it is new.
    pub fn stream(&mut self, name: &str) -> &mut Vec<String> {
        let known = self.outputs.iter().position(|(stream, _)| stream == name);
        let index = known.unwrap_or_else(|| {
            self.outputs.push((name.to_owned(), Vec::new()));
            self.outputs.len() - 1
        });
        &mut self.outputs[index].1
    }

    fn into_value(mut self) -> Value {
        if !self.inputs.is_empty() {
            self.set("inputs", self.inputs.iter().map(DraftInput::to_value).collect::<Value>());
        }
        let outputs: Option<Value> = match self.outputs.as_slice() {
            // Without the key, a spout's outputs would default to `[value]`.
            [] => (self.section == Section::Spouts && !self.is_stub()).then(|| json!({})),
            [(stream, fields)] if stream == "default" => {
                let is_value = |name: &str| self.value_field == Some(name);
                let pick = |name: &String| {
                    if is_value(name) { json!({name: "value"}) } else { json!(name) }
                };
                Some(fields.iter().map(pick).collect())
            }
            streams => Some(streams.iter().map(|(name, fields)| (name, json!(fields))).collect()),
        };
        if let Some(outputs) = outputs {
            self.set("outputs", outputs);
        }
        self.keys.into()
    }
}

impl DraftInput {
    fn to_value(&self) -> Value {
        let mut input = JsonMap::from_iter([("from".into(), json!(self.from))]);
        if self.stream != "default" {
            input.insert("stream".into(), json!(self.stream));
        }
        if self.grouping != "shuffle" {
            input.insert("grouping".into(), self.grouping.clone());
        }
        if input.len() == 1 { json!(self.from) } else { input.into() }
    }
}

impl DraftTopology {
    pub fn into_document(self, notes: &mut ImportNotes) -> JsonMap {
        let name = usable_name(&self.name);
        let mut config = self.config;
        if name != self.name {
            notes.add(format!(
                "the name `{}` becomes `{name}`, since it names files here",
                self.name
            ));
            config.entry("topology.name").or_insert(self.name.into());
        }
        let mut sections = [config, JsonMap::new(), JsonMap::new(), JsonMap::new()];
        for component in self.components {
            let section = &mut sections[1 + component.section as usize];
            section.insert(component.name.clone(), component.into_value());
        }
        let mut document = JsonMap::from_iter([("name".into(), name.into())]);
        for (key, section) in ["config", "spouts", "bolts", "sinks"].into_iter().zip(sections) {
            if !section.is_empty() {
                document.insert(key.into(), section.into());
            }
        }
        document
    }
}

fn usable_name(name: &str) -> String {
    if references::has_reference(name) {
        return name.to_owned();
    }
    let usable = |c: char| if c.is_ascii_alphanumeric() || "._".contains(c) { c } else { '-' };
    let name: String = name.chars().map(usable).take(MAX_TOPOLOGY_NAME).collect();
    match name.trim_start_matches(['.', '-']) {
        "" => "topology".into(),
        name => name.into(),
    }
}
