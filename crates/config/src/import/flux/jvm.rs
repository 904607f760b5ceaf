//! Components that are Java classes.

use serde_json::json;

use super::objects::{FluxImporter, JavaObject};
use super::shell::declare_stream;
use crate::import::draft::{DraftComponent, Section};
use crate::import::error::ImportError;

/// The fields of the classes that Storm's examples use.
const KNOWN_FIELDS: &[(&str, &[&str])] = &[
    ("TestWordSpout", &["word"]),
    ("TestWordCounter", &["word", "count"]),
    ("WordCounter", &["word", "count"]),
    ("RandomSentenceSpout", &["word"]),
];

impl<'f> FluxImporter<'f, '_> {
    /// Makes the component a stub, with whatever output fields the file reveals.
    /// Fields that downstream bolts group by are added later, when the streams are read.
    pub fn stub(
        &mut self,
        component: &mut DraftComponent,
        object: &JavaObject<'f>,
    ) -> Result<(), ImportError> {
        component.stub(object.class);
        let known = KNOWN_FIELDS.iter().find(|(class, _)| object.is(class));
        if let Some((_, fields)) = known {
            component.stream("default").extend(fields.iter().map(|field| (*field).to_owned()));
        } else if let Some(fields) = self.any_fields(object)? {
            *component.stream("default") = fields;
        }
        let mut lost = Vec::new();
        if !object.arguments.is_empty() {
            lost.push("its arguments");
        }
        for call in &object.calls {
            if !declare_stream(component, call)? {
                lost.push(&call.method);
            }
        }
        if !lost.is_empty() {
            self.note(&component.name, format!("these are not carried over: {}", lost.join(", ")));
        }
        if known.is_none() {
            let note = format!(
                "only {} knows all its fields, so check the stub's `outputs`",
                object.class
            );
            self.note(&component.name, note);
        }
        Ok(())
    }

    pub fn log_bolt(&mut self, component: &mut DraftComponent) {
        component.section = Section::Sinks;
        component.set("file", json!({"path": "-"}));
        self.note(&component.name, "LogInfoBolt becomes a sink that prints each tuple on stdout");
    }
}
