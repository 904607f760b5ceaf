//! From a value to Protobuf.

use polybolt_core::value::{Entries, Value};
use prost_reflect::prost::Message;
use prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, OneofDescriptor,
    ReflectMessage, Value as Proto,
};

use super::{Original, WellKnown, read, times};
use crate::hints::digest;
use crate::mismatch::{MismatchKind, SchemaMismatch};
use crate::{Hints, Selection, numbers};

type Result<T> = std::result::Result<T, SchemaMismatch>;

/// Appends a value, which must be valid msgpack, as a message.
pub fn write(
    kind: &MessageDescriptor,
    value: &[u8],
    hints: Hints<'_>,
    out: &mut Vec<u8>,
) -> Result<()> {
    let original = Original::of(hints.notes);
    let record = original.record(kind);
    let earlier = record.as_ref().map(|(_, earlier)| earlier);
    let message = message(kind, &Value::of(value), hints.optional_keys, earlier)?;
    match &record {
        // The first test keeps out what a bolt has removed. The second is for a schema that has other field numbers.
        Some((bytes, earlier))
            if original.was_read_as(value) && read_alike(&message, earlier, bytes) =>
        {
            out.extend_from_slice(bytes);
        }
        // A vector has room for any message.
        _ => drop(message.encode(out)),
    }
    Ok(())
}

fn read_alike(one: &DynamicMessage, other: &DynamicMessage, record: &[u8]) -> bool {
    let [one, other] = [one, other].map(|message| {
        let mut value = Vec::new();
        read(message, record, Selection::whole(), &mut value).ok().map(|()| digest(&value))
    });
    one.is_some() && one == other
}

/// `earlier` is the same part of the record that the value stems from.
fn message(
    kind: &MessageDescriptor,
    value: &Value<'_>,
    optional_keys: &[String],
    earlier: Option<&DynamicMessage>,
) -> Result<DynamicMessage> {
    let mut message = DynamicMessage::new(kind.clone());
    let wrong_type = || SchemaMismatch::wrong_type(value, format_args!("`{}`", kind.full_name()));
    match (WellKnown::of(kind), value) {
        (Some(WellKnown::Wrapper), _) => {
            set(&mut message, &kind.get_field(1).ok_or_else(wrong_type)?, value)?;
        }
        (Some(WellKnown::Json), _) => {
            let (name, value) = match value {
                Value::Nil => ("null_value", &Value::Int(0)),
                Value::Bool(_) => ("bool_value", value),
                Value::Int(_) | Value::Float(_) | Value::Decimal(_) => ("number_value", value),
                Value::Text(_) | Value::Bytes(_) => ("string_value", value),
                Value::List(_) => ("list_value", value),
                Value::Map(_) => ("struct_value", value),
            };
            set(&mut message, &kind.get_field_by_name(name).ok_or_else(wrong_type)?, value)?;
        }
        (_, Value::Map(entries)) => fill(&mut message, entries.clone(), optional_keys, earlier)?,
        (Some(known), _) => {
            for (name, part) in parts(known, value).ok_or_else(wrong_type)? {
                message.try_set_field_by_name(name, part).map_err(|_| wrong_type())?;
            }
        }
        (None, _) => return Err(wrong_type()),
    }
    Ok(message)
}

/// The fields of a timestamp or a decimal, from the plain value that decoding one gives.
fn parts(known: WellKnown, value: &Value<'_>) -> Option<Vec<(&'static str, Proto)>> {
    if known == WellKnown::Decimal {
        let number = numbers::decimal(value)?;
        let precision = Proto::U32(number.digits() as u32);
        let (digits, scale) = number.into_bigint_and_scale();
        let digits = Proto::Bytes(digits.to_signed_bytes_be().into());
        return Some(vec![
            ("value", digits),
            ("precision", precision),
            ("scale", Proto::I32(scale as i32)),
        ]);
    }
    let Value::Text(text) = value else { return None };
    let (seconds, nanos) = times::parse(text)?;
    Some(vec![("seconds", Proto::I64(seconds)), ("nanos", Proto::I32(nanos))])
}

fn fill(
    message: &mut DynamicMessage,
    entries: Entries<'_>,
    optional_keys: &[String],
    earlier: Option<&DynamicMessage>,
) -> Result<()> {
    let kind = message.descriptor();
    // An absent field is read as its declared default, so these may be absent too.
    let mut defaults = Vec::new();
    for (key, value) in entries {
        let field = kind.get_field_by_name(key).or_else(|| kind.get_field_by_json_name(key));
        let (field, value) = match (field, Value::of(value)) {
            (Some(_), Value::Nil) => continue,
            (Some(field), value) => (field, value),
            (None, _) if optional_keys.iter().any(|name| name == key) => continue,
            (None, _) => return Err(SchemaMismatch::new(MismatchKind::UnknownField).under(key)),
        };
        let had = earlier.filter(|it| it.has_field(&field)).map(|it| it.get_field(&field));
        let converted = convert(&field, &value, had.as_deref()).map_err(|why| why.under(key))?;
        if field.is_required() || !is_declared_default(&field, &converted) {
            put(message, &field, converted, &value).map_err(|why| why.under(key))?;
        } else if earlier.is_none() || had.is_some() {
            defaults.push((key, field, converted, value));
        }
    }
    defaults.retain(|(_, field, ..)| taken_oneof(message, field).is_none());
    for (key, field, converted, value) in defaults {
        put(message, &field, converted, &value).map_err(|why| why.under(key))?;
    }
    let missing = kind.fields().find(|field| field.is_required() && !message.has_field(field));
    match missing {
        Some(field) => Err(SchemaMismatch::new(MismatchKind::Missing).under(field.name())),
        None => Ok(()),
    }
}

fn is_declared_default(field: &FieldDescriptor, value: &Proto) -> bool {
    field.field_descriptor_proto().default_value.is_some()
        && match (field.default_value(), value) {
            (Proto::F32(default), Proto::F32(value)) if default.is_nan() => value.is_nan(),
            (Proto::F64(default), Proto::F64(value)) if default.is_nan() => value.is_nan(),
            (default, value) => default == *value,
        }
}

/// The field's oneof, if one of its fields is set.
fn taken_oneof(message: &DynamicMessage, field: &FieldDescriptor) -> Option<OneofDescriptor> {
    field.containing_oneof().filter(|oneof| oneof.fields().any(|other| message.has_field(&other)))
}

fn set(message: &mut DynamicMessage, field: &FieldDescriptor, value: &Value<'_>) -> Result<()> {
    put(message, field, convert(field, value, None)?, value)
}

fn put(
    message: &mut DynamicMessage,
    field: &FieldDescriptor,
    converted: Proto,
    given: &Value<'_>,
) -> Result<()> {
    if let Some(oneof) = taken_oneof(message, field) {
        return Err(SchemaMismatch::new(MismatchKind::Oneof(oneof.name().to_owned())));
    }
    message
        .try_set_field(field, converted)
        .map_err(|_| SchemaMismatch::wrong_type(given, field.name()))
}

fn convert(field: &FieldDescriptor, value: &Value<'_>, earlier: Option<&Proto>) -> Result<Proto> {
    Ok(match (field.kind(), value.clone()) {
        (kind, Value::List(items)) if field.is_list() => {
            let earlier = earlier.and_then(Proto::as_list).filter(|it| it.len() == items.len());
            let item = |(index, item): (usize, _)| {
                let earlier = earlier.map(|items| &items[index]);
                single(&kind, &Value::of(item), earlier).map_err(|why| why.at(index))
            };
            Proto::List(items.enumerate().map(item).collect::<Result<_>>()?)
        }
        (Kind::Message(entry), Value::Map(entries)) if field.is_map() => {
            let (keys, values) = (entry.map_entry_key_field(), entry.map_entry_value_field());
            let entry = |(name, value)| {
                let key = map_key(&keys.kind(), name)?;
                let earlier = earlier.and_then(|map| map.as_map()?.get(&key));
                let value = single(&values.kind(), &Value::of(value), earlier);
                Ok((key, value.map_err(|why| why.under(name))?))
            };
            Proto::Map(entries.map(entry).collect::<Result<_>>()?)
        }
        _ if field.is_list() => return Err(SchemaMismatch::wrong_type(value, "a repeated field")),
        _ if field.is_map() => return Err(SchemaMismatch::wrong_type(value, "a map field")),
        (kind, _) => single(&kind, value, earlier)?,
    })
}

fn map_key(kind: &Kind, key: &str) -> Result<MapKey> {
    let value = match (kind, key.parse(), key.parse()) {
        (Kind::String, ..) => Value::Text(key),
        (_, Ok(number), _) => Value::Int(number),
        (_, _, Ok(flag)) => Value::Bool(flag),
        _ => Value::Text(key),
    };
    single(kind, &value, None)?
        .into_map_key()
        .ok_or_else(|| SchemaMismatch::wrong_type(&value, "a key"))
}

fn single(kind: &Kind, value: &Value<'_>, earlier: Option<&Proto>) -> Result<Proto> {
    let converted = match (kind, value) {
        (Kind::Message(kind), _) => {
            Some(Proto::Message(message(kind, value, &[], earlier.and_then(Proto::as_message))?))
        }
        (Kind::Int32 | Kind::Sint32 | Kind::Sfixed32, _) => numbers::whole(value).map(Proto::I32),
        // Protobuf's own JSON puts these in quotes.
        (Kind::Int64 | Kind::Sint64 | Kind::Sfixed64, Value::Text(digits)) => {
            digits.parse().ok().map(Proto::I64)
        }
        (Kind::Uint64 | Kind::Fixed64, Value::Text(digits)) => digits.parse().ok().map(Proto::U64),
        (Kind::Int64 | Kind::Sint64 | Kind::Sfixed64, _) => numbers::whole(value).map(Proto::I64),
        (Kind::Uint32 | Kind::Fixed32, _) => numbers::whole(value).map(Proto::U32),
        (Kind::Uint64 | Kind::Fixed64, _) => numbers::whole(value).map(Proto::U64),
        (Kind::Float, _) => numbers::single(value).map(Proto::F32),
        (Kind::Double, _) => numbers::double(value).map(Proto::F64),
        (Kind::Bool, Value::Bool(flag)) => Some(Proto::Bool(*flag)),
        (Kind::String, Value::Text(text)) => Some(Proto::String((*text).to_owned())),
        // Text is refused as ambiguous: it might be base64, or the bytes themselves.
        (Kind::Bytes, Value::Bytes(bytes)) => Some(Proto::Bytes(bytes.to_vec().into())),
        (Kind::Enum(symbols), Value::Text(name)) => {
            symbols.get_value_by_name(name).map(|symbol| Proto::EnumNumber(symbol.number()))
        }
        (Kind::Enum(_), _) => numbers::whole(value).map(Proto::EnumNumber),
        _ => None,
    };
    converted.ok_or_else(|| SchemaMismatch::wrong_type(value, format_args!("`{kind:?}`")))
}
