//! Flux's `streams`, which become the inputs of the components that they lead to.

use serde_json::{Value, json};

use super::file::Item;
use super::objects::{FluxImporter, JavaObject};
use crate::import::draft::{DraftComponent, DraftInput, Section};
use crate::import::error::ImportError;

const PLAIN_GROUPINGS: &[&str] =
    &["shuffle", "all", "direct", "global", "none", "local_or_shuffle"];

impl<'f> FluxImporter<'f, '_> {
    pub fn streams(
        &mut self,
        streams: &[Item<'f>],
        components: &mut Vec<DraftComponent>,
    ) -> Result<(), ImportError> {
        for &stream in streams {
            let find = |key| {
                let id = stream.require(key)?;
                let found = components.iter().position(|known| id.node.text() == Some(&known.name));
                found.ok_or_else(|| id.error("no spout or bolt has this id"))
            };
            let (from, to) = (find("from")?, find("to")?);
            let owner = format!("the stream to `{}`", components[to].name);
            let grouping = stream.require("grouping")?;
            stream.note_other_keys(&["name", "from", "to", "grouping"], &owner, self.notes)?;
            grouping.note_other_keys(
                &["type", "streamId", "args", "customClass"],
                &owner,
                self.notes,
            )?;
            let name = grouping.get("streamId").map_or(Ok("default"), Item::text)?;
            let input = DraftInput {
                from: components[from].name.clone(),
                stream: name.to_owned(),
                grouping: self.grouping(grouping, &components[from], name)?,
            };
            if components[from].is_stub() {
                add_fields(components[from].stream(name), &input.grouping);
            }
            let reader = &mut components[to];
            if reader.section == Section::Spouts {
                return Err(stream.require("to")?.error("a stream cannot lead to a spout"));
            }
            let same =
                |known: &DraftInput| known.from == input.from && known.stream == input.stream;
            if let Some(earlier) = reader.inputs.iter().position(same) {
                self.note(
                    &reader.name,
                    format!("of two streams from `{}`, as in Storm the later is used", input.from),
                );
                reader.inputs.remove(earlier);
            }
            reader.inputs.push(input);
        }
        self.leave_out_unconnected(components);
        Ok(())
    }

    fn leave_out_unconnected(&mut self, components: &mut Vec<DraftComponent>) {
        let inputs = components.iter().flat_map(|component| &component.inputs);
        let read: Vec<String> = inputs.map(|input| input.from.clone()).collect();
        components.retain(|bolt| {
            let connected = bolt.section == Section::Spouts
                || !bolt.inputs.is_empty()
                || read.contains(&bolt.name);
            if !connected {
                self.note(&bolt.name, "no stream leads to it, so as in Flux it is left out");
            }
            connected
        });
    }

    fn grouping(
        &mut self,
        grouping: Item<'f>,
        from: &DraftComponent,
        stream: &str,
    ) -> Result<Value, ImportError> {
        let kind = grouping.require("type")?;
        match kind.text()?.to_ascii_lowercase().as_str() {
            plain if PLAIN_GROUPINGS.contains(&plain) => Ok(plain.into()),
            "fields" => {
                let fields = grouping.require("args")?.texts()?;
                Ok(if fields.is_empty() { json!("global") } else { json!({"fields": fields}) })
            }
            "custom" => {
                let class = JavaObject::read(grouping.require("customClass")?)?;
                if !class.is("PartialKeyGrouping") || class.arguments.len() > 1 {
                    return Ok(json!({"stub": class.class}));
                }
                // With no fields, Storm's key is the first value.
                let declared = from.outputs.iter().find(|(name, _)| name == stream);
                let first = declared
                    .and_then(|(_, fields)| fields.first())
                    .map(|first| vec![first.clone()]);
                Ok(match self.any_fields(&class)?.or(first) {
                    Some(fields) => json!({"partial_key": fields}),
                    None => json!({"stub": class.class}),
                })
            }
            _ => Err(kind.error("this is not one of Flux's groupings")),
        }
    }
}

/// Adds the fields that a grouping names to those that a stream is known to have.
fn add_fields(known: &mut Vec<String>, grouping: &Value) {
    let lists = ["fields", "partial_key"].into_iter().filter_map(|key| grouping[key].as_array());
    for field in lists.flatten().filter_map(Value::as_str) {
        if !known.iter().any(|name| name == field) {
            known.push(field.to_owned());
        }
    }
}
