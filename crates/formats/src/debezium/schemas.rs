//! Connect's types, from the schemas that its converters write.

use std::collections::HashMap;
use std::sync::Arc;

use polybolt_core::value::MAX_DEPTH;
use prost_reflect::{Kind, MessageDescriptor};
use serde_json::Value as Json;

use super::times::TimeUnit::{Micros, Millis, Nanos};
use super::values::ConnectType;

/// A column lies within a row, within an event. Messages that are nested deeper than a column's own are left alone.
const MESSAGE_LEVELS: usize = 3;

/// The logical type of this name, unless its values are plain.
fn named(name: &str, parameters: &Json) -> Option<ConnectType> {
    let own = name.strip_prefix("io.debezium.");
    Some(match own.or_else(|| name.strip_prefix("org.apache.kafka.connect."))? {
        "data.Decimal" => ConnectType::Decimal(parameters["scale"].as_str()?.parse().ok()?),
        "data.VariableScaleDecimal" => ConnectType::VariableDecimal,
        "data.Bits" => ConnectType::Bits,
        "data.Date" | "time.Date" => ConnectType::Date,
        "data.Time" | "time.Time" => ConnectType::Time(Millis),
        "time.MicroTime" => ConnectType::Time(Micros),
        "time.NanoTime" => ConnectType::Time(Nanos),
        "data.Timestamp" | "time.Timestamp" => ConnectType::Timestamp(Millis),
        "time.MicroTimestamp" => ConnectType::Timestamp(Micros),
        "time.NanoTimestamp" => ConnectType::Timestamp(Nanos),
        "time.MicroDuration" => ConnectType::Duration(Micros),
        "time.NanoDuration" => ConnectType::Duration(Nanos),
        _ => return None,
    })
}

fn structure<'a>(fields: impl Iterator<Item = (&'a str, ConnectType)>) -> ConnectType {
    let fields: HashMap<_, _> = (fields.filter(|(_, kind)| !matches!(kind, ConnectType::Plain)))
        .map(|(name, kind)| (name.to_owned(), kind))
        .collect();
    match fields.values().map(depth).max() {
        Some(deepest) if deepest < MAX_DEPTH => ConnectType::Struct(fields.into(), deepest + 1),
        // No value is that deep, though a chain of Avro's named types may be.
        _ => ConnectType::Plain,
    }
}

fn depth(kind: &ConnectType) -> usize {
    match kind {
        ConnectType::Struct(_, depth) => *depth,
        ConnectType::Each(item) => depth(item) + 1,
        _ => 0,
    }
}

fn each(item: ConnectType) -> ConnectType {
    if matches!(item, ConnectType::Plain) { item } else { ConnectType::Each(Arc::new(item)) }
}

fn fields(schema: &Json) -> impl Iterator<Item = &Json> {
    schema["fields"].as_array().into_iter().flatten()
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

/// From the `schema` that stands beside a `payload` in JSON.
pub fn of_json(schema: &Json) -> ConnectType {
    named(text(&schema["name"]), &schema["parameters"]).unwrap_or_else(|| {
        match text(&schema["type"]) {
            "struct" => {
                structure(fields(schema).map(|field| (text(&field["field"]), of_json(field))))
            }
            "array" => each(of_json(&schema["items"])),
            "map" if schema["keys"]["type"] == "string" => each(of_json(&schema["values"])),
            "bytes" => ConnectType::Bytes,
            "float" => ConnectType::Single,
            "double" => ConnectType::Double,
            _ => ConnectType::Plain,
        }
    })
}

/// From an Avro schema, which comes after those that it refers to.
pub fn of_avro<'a>(documents: impl Iterator<Item = &'a Json>) -> ConnectType {
    let mut records = HashMap::new();
    documents.fold(ConnectType::Plain, |_, schema| avro(schema, "", &mut records))
}

fn avro(schema: &Json, space: &str, records: &mut HashMap<String, ConnectType>) -> ConnectType {
    let full = |name: &str, space: &str| match name.contains('.') || space.is_empty() {
        true => name.to_owned(),
        false => format!("{space}.{name}"),
    };
    let logical = || named(text(&schema["connect.name"]), &schema["connect.parameters"]);
    match (schema, text(&schema["type"])) {
        (Json::String(name), _) => records.get(&full(name, space)).cloned().unwrap_or_default(),
        (Json::Array(branches), _) => {
            let kinds = branches.iter().filter(|branch| *branch != "null");
            let kinds: Vec<_> = kinds.map(|branch| avro(branch, space, records)).collect();
            <[ConnectType; 1]>::try_from(kinds).map_or(ConnectType::Plain, |[only]| only)
        }
        (_, "record") => {
            let name = full(text(&schema["name"]), schema["namespace"].as_str().unwrap_or(space));
            let space = name.rsplit_once('.').map_or("", |(space, _)| space);
            let typed =
                fields(schema).map(|it| (text(&it["name"]), avro(&it["type"], space, records)));
            let typed = structure(typed);
            let kind = logical().unwrap_or(typed);
            records.insert(name, kind.clone());
            kind
        }
        (_, "array") => each(avro(&schema["items"], space, records)),
        (_, "map") => each(avro(&schema["values"], space, records)),
        _ if schema["logicalType"] == "decimal" && schema["precision"].is_number() => {
            ConnectType::DecimalText
        }
        _ => logical().unwrap_or_default(),
    }
}

/// From a message. Confluent's converter has messages for Connect's own types, and drops the names of Debezium's.
pub fn of_protobuf(message: &MessageDescriptor) -> ConnectType {
    protobuf(message, MESSAGE_LEVELS, &mut HashMap::new())
}

fn protobuf(
    message: &MessageDescriptor,
    levels: usize,
    known: &mut HashMap<(String, usize), ConnectType>,
) -> ConnectType {
    let place = (message.full_name().to_owned(), levels);
    let kind = match message.full_name() {
        _ if let Some(kind) = known.get(&place) => kind.clone(),
        "confluent.type.Decimal" => ConnectType::DecimalText,
        "google.type.Date" => ConnectType::DateParts,
        "google.type.TimeOfDay" => ConnectType::TimeParts,
        _ if message.name() == "VariableScaleDecimal" => ConnectType::VariableDecimal,
        _ if levels == 0 => ConnectType::Plain,
        _ => {
            let fields: Vec<_> = message.fields().collect();
            structure(fields.iter().map(|field| {
                let kind = match field.kind() {
                    Kind::Message(inner) if !field.is_map() => protobuf(&inner, levels - 1, known),
                    _ => ConnectType::Plain,
                };
                (field.name(), if field.is_list() { each(kind) } else { kind })
            }))
        }
    };
    known.insert(place, kind.clone());
    kind
}
