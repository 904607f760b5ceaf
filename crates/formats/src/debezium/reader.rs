//! Reads the keys or the values of change events.

use std::sync::Arc;

use jiter::{Jiter, Peek};
use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::{Value, ValueError, write};
use polybolt_core::without_bom;

use super::{ConnectType, KEY_CHANGED, TYPES, Types, part, schemas};
use crate::framing::unframe;
use crate::protobuf::MessageDescriptor;
use crate::reader::{ReadBy, ReadError, SchemaReader};
use crate::record::Headers;
use crate::{Format, Framing, SchemaLanguage, Selection, Side};

/// Debezium puts these on the delete and the insert that it makes of a change of key.
const KEY_CHANGE_HEADERS: [&str; 2] = ["__debezium.newkey", "__debezium.oldkey"];

/// Why a record is not a change event.
#[derive(Debug, thiserror::Error)]
pub enum EventError {
    #[error(transparent)]
    Json(#[from] ValueError),
    #[error("its `schema` cannot be read: {0}")]
    Schema(#[from] serde_json::Error),
    #[error(
        "it is not one of Debezium's change events, which have `op` and `source`. Take any \
         transform that flattens them out of the connector"
    )]
    NoEnvelope,
}

pub struct ChangeReader {
    side: Side,
    encoding: Encoding,
    /// The key or value, before its types are applied.
    raw: Vec<u8>,
}

enum Encoding {
    Json {
        framing: Framing,
        /// The last schema's text and types. Each record repeats its table's.
        last: (Vec<u8>, ConnectType),
    },
    Schema {
        reader: Box<SchemaReader>,
        /// Whether the record is a file's line, in JSON.
        is_line: bool,
        last: Option<(MessageDescriptor, ConnectType)>,
    },
}

impl ChangeReader {
    pub fn new(side: Side, format: &Format, is_line: bool, names_types: bool) -> Self {
        let json = |framing| Encoding::Json { framing, last: Default::default() };
        let encoding = match format {
            Format::Schema(format) if matches!(format.language, SchemaLanguage::Json(_)) => {
                json(format.framing)
            }
            Format::Schema(format) => {
                let reader = SchemaReader::new(
                    Arc::clone(format),
                    side,
                    Selection::whole().clone(),
                    names_types,
                );
                Encoding::Schema { reader: Box::new(reader), is_line, last: None }
            }
            _ => json(Framing::None),
        };
        Self { side, encoding, raw: Vec::new() }
    }

    pub fn schema_reader_mut(&mut self) -> Option<&mut SchemaReader> {
        if let Encoding::Schema { reader, .. } = &mut self.encoding { Some(reader) } else { None }
    }

    pub fn schema_reader(&self) -> Option<&SchemaReader> {
        if let Encoding::Schema { reader, .. } = &self.encoding { Some(reader) } else { None }
    }

    /// Appends a key or a value. After an error, `out` may end with a part of it.
    pub fn read(
        &mut self,
        record: &[u8],
        headers: Headers<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), ReadError> {
        let (kind, types) = self.decode(record, headers)?;
        if self.side == Side::Key {
            return Ok(kind.convert(&self.raw, out)?);
        }
        let is_event = ["op", "source"].iter().all(|name| part(&self.raw, name).is_some());
        let (true, Value::Map(entries)) = (is_event, Value::of(&self.raw)) else {
            return Err(EventError::NoEnvelope.into());
        };
        let entries = entries.filter(|(name, _)| ![KEY_CHANGED, TYPES].contains(name));
        write::map(out, entries.clone().count() + 2);
        for (name, value) in entries {
            write::text(out, name);
            let converted = match name {
                "before" | "after" => kind.of_part(name).convert_row(value, out),
                _ => kind.of_part(name).convert(value, out),
            };
            converted.map_err(|why| why.under(name))?;
        }
        write::text(out, KEY_CHANGED);
        write::bool(out, headers.iter().any(|(name, _)| KEY_CHANGE_HEADERS.contains(&name)));
        write::text(out, TYPES);
        write::text(out, types.name());
        Ok(())
    }

    /// Fills `raw`, and returns its types.
    fn decode(
        &mut self,
        record: &[u8],
        headers: Headers<'_>,
    ) -> Result<(ConnectType, Types), ReadError> {
        self.raw.clear();
        match &mut self.encoding {
            Encoding::Json { framing, last } => {
                let text = unframe(*framing, self.side, record, headers, None)?.body;
                Ok(decode_json(without_bom(text), last, &mut self.raw)?)
            }
            Encoding::Schema { reader, is_line, last } => {
                match is_line {
                    true => reader.read_line(record, &mut self.raw)?,
                    false => reader.read(record, headers, &mut self.raw)?,
                }
                Ok(match reader.read_by() {
                    Some(ReadBy::Avro(schema)) => (schema.connect.clone(), Types::Connect),
                    Some(ReadBy::Protobuf(message)) => {
                        last.take_if(|(known, _)| *known != message);
                        let typed = || (message.clone(), schemas::of_protobuf(&message));
                        (last.get_or_insert_with(typed).1.clone(), Types::Protobuf)
                    }
                    None => (ConnectType::Plain, Types::Json),
                })
            }
        }
    }
}

fn decode_json(
    text: &[u8],
    (last_text, last): &mut (Vec<u8>, ConnectType),
    out: &mut Vec<u8>,
) -> Result<(ConnectType, Types), EventError> {
    let (schema, payload) = split(text).unwrap_or((b"null", text));
    json::parse(payload, Mode::Plain, out)?;
    if schema == b"null" {
        return Ok((ConnectType::Plain, Types::Json));
    }
    if schema != last_text {
        *last = schemas::of_json(&serde_json::from_slice(schema)?);
        schema.clone_into(last_text);
    }
    Ok((last.clone(), Types::Connect))
}

/// The `schema` and the `payload` of an object that has just those. A key's columns may have such names, but then the
/// first is no object.
fn split(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut json = Jiter::new(text).with_allow_inf_nan();
    let (mut schema, mut payload) = (None, None);
    let mut next = json.next_object().ok()?;
    while let Some(key) = next {
        let place = match key {
            "schema" => &mut schema,
            "payload" => &mut payload,
            _ => return None,
        };
        let (peek, start) = (json.peek().ok()?, json.current_index());
        json.known_skip(peek).ok()?;
        *place = Some((peek, &text[start..json.current_index()]));
        next = json.next_key().ok()?;
    }
    json.finish().ok()?;
    let (_, schema) = schema.filter(|(peek, _)| matches!(*peek, Peek::Object | Peek::Null))?;
    Some((schema, payload?.1))
}
