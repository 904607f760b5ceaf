//! Tuples as JSON objects and as maps, for the sinks.

use std::collections::HashMap;

use polybolt_core::plan::Plan;
use polybolt_core::value::json;
use polybolt_core::value::{fields, write};
use polybolt_core::{ComponentId, Sender, StreamId};

/// The fields of one of a sink's inputs.
#[derive(Debug, Default)]
pub struct Layout {
    names: Vec<String>,
    /// What comes before each value in the object, such as `,"count":`.
    labels: Vec<Vec<u8>>,
}

impl Layout {
    fn new(names: &[String]) -> Self {
        let label = |(index, name): (usize, &String)| {
            let mut label = if index == 0 { Vec::new() } else { vec![b','] };
            json::write_text(name, &mut label);
            label.push(b':');
            label
        };
        Self { names: names.to_vec(), labels: names.iter().enumerate().map(label).collect() }
    }

    /// The index of a field in this input's tuples.
    pub fn position(&self, field: &str) -> Option<usize> {
        self.names.iter().position(|name| name == field)
    }

    /// The [notes](polybolt_core::notes) on the key and the value of a tuple's record. Each may be empty.
    pub fn notes<'a>(&self, tuple: &'a [u8]) -> [&'a [u8]; 2] {
        let mut all = fields(tuple);
        let notes = (all.len() > self.names.len()).then(|| all.nth(self.names.len())).flatten();
        let mut sides = fields(notes.unwrap_or_default());
        [(); 2].map(|()| sides.next().unwrap_or_default())
    }

    /// Appends a tuple as a msgpack map from field names to values.
    pub fn write_map(&self, tuple: &[u8], out: &mut Vec<u8>) {
        write::map(out, self.names.len());
        for (name, value) in self.names.iter().zip(fields(tuple)) {
            write::text(out, name);
            out.extend_from_slice(value);
        }
    }

    /// Appends a tuple as a JSON object.
    pub fn write_object(&self, tuple: &[u8], out: &mut Vec<u8>) {
        out.push(b'{');
        for (label, value) in self.labels.iter().zip(fields(tuple)) {
            out.extend_from_slice(label);
            json::export(value, out);
        }
        out.push(b'}');
    }
}

/// The layouts of all of a sink's inputs.
#[derive(Debug, Default)]
pub struct Layouts(HashMap<(ComponentId, StreamId), Layout>);

impl Layouts {
    /// Finds the fields of each stream that `sink` subscribes to.
    pub fn new(plan: &Plan, sink: ComponentId) -> Self {
        let layouts = plan.component(sink).inputs.iter().map(|input| {
            let stream = &plan.component(input.from).outputs[input.stream.0];
            ((input.from, input.stream), Layout::new(&stream.fields))
        });
        Self(layouts.collect())
    }

    /// The layout of a sender's tuples. It exists, since the engine sends a sink only what it subscribes to.
    pub fn of(&self, sender: Sender) -> &Layout {
        &self.0[&(sender.component, sender.stream)]
    }
}
