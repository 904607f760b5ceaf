//! From a value to Protobuf.

use polybolt_core::value::{Entries, Value};
use prost_reflect::prost::Message;
use prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage,
    Value as Proto,
};

use super::{Known, times};
use crate::misfit::{Fault, Misfit};
use crate::numbers;

type Result<T> = std::result::Result<T, Misfit>;

/// Appends a checked value as a message.
///
/// A key that the message lacks is an error, unless it is one of `spare` in the outermost map.
pub fn write(
    kind: &MessageDescriptor,
    value: &[u8],
    spare: &[String],
    out: &mut Vec<u8>,
) -> Result<()> {
    // A vector has room for any message.
    let _ = message(kind, &Value::of(value), spare)?.encode(out);
    Ok(())
}

fn message(
    kind: &MessageDescriptor,
    value: &Value<'_>,
    spare: &[String],
) -> Result<DynamicMessage> {
    let mut message = DynamicMessage::new(kind.clone());
    let unfit = || Misfit::unfit(value, format_args!("`{}`", kind.full_name()));
    match (Known::of(kind), value) {
        (Some(Known::Wrapper), _) => {
            set(&mut message, &kind.get_field(1).ok_or_else(unfit)?, value)?;
        }
        (Some(Known::Json), _) => {
            let (name, value) = match value {
                Value::Nil => ("null_value", &Value::Int(0)),
                Value::Bool(_) => ("bool_value", value),
                Value::Int(_) | Value::Float(_) => ("number_value", value),
                Value::Text(_) | Value::Bytes(_) => ("string_value", value),
                Value::List(_) => ("list_value", value),
                Value::Map(_) => ("struct_value", value),
            };
            set(&mut message, &kind.get_field_by_name(name).ok_or_else(unfit)?, value)?;
        }
        (_, Value::Map(entries)) => fill(&mut message, entries.clone(), spare)?,
        (Some(known), _) => {
            for (name, part) in parts(known, value).ok_or_else(unfit)? {
                message.try_set_field_by_name(name, part).map_err(|_| unfit())?;
            }
        }
        (None, _) => return Err(unfit()),
    }
    Ok(message)
}

/// The fields of a time or a decimal that is given as it is read.
fn parts(known: Known, value: &Value<'_>) -> Option<Vec<(&'static str, Proto)>> {
    if known == Known::Decimal {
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

fn fill(message: &mut DynamicMessage, entries: Entries<'_>, spare: &[String]) -> Result<()> {
    let kind = message.descriptor();
    for (key, value) in entries {
        let field = kind.get_field_by_name(key).or_else(|| kind.get_field_by_json_name(key));
        match (field, Value::of(value)) {
            (Some(_), Value::Nil) => {}
            (Some(field), value) => set(message, &field, &value).map_err(|why| why.under(key))?,
            (None, _) if spare.iter().any(|name| name == key) => {}
            (None, _) => return Err(Misfit::new(Fault::UnknownField).under(key)),
        }
    }
    let missing = kind.fields().find(|field| field.is_required() && !message.has_field(field));
    missing.map_or(Ok(()), |field| Err(Misfit::new(Fault::Missing).under(field.name())))
}

fn set(message: &mut DynamicMessage, field: &FieldDescriptor, value: &Value<'_>) -> Result<()> {
    if let Some(oneof) = field.containing_oneof()
        && oneof.fields().any(|other| message.has_field(&other))
    {
        return Err(Misfit::new(Fault::Oneof(oneof.name().to_owned())));
    }
    let converted = match (field.kind(), value.clone()) {
        (kind, Value::List(items)) if field.is_list() => {
            let item = |(index, item)| single(&kind, &Value::of(item)).map_err(|why| why.at(index));
            Proto::List(items.enumerate().map(item).collect::<Result<_>>()?)
        }
        (Kind::Message(entry), Value::Map(entries)) if field.is_map() => {
            let (keys, values) = (entry.map_entry_key_field(), entry.map_entry_value_field());
            let entry = |(key, value)| {
                let value = single(&values.kind(), &Value::of(value)).map_err(|why| why.under(key));
                Ok((map_key(&keys.kind(), key)?, value?))
            };
            Proto::Map(entries.map(entry).collect::<Result<_>>()?)
        }
        _ if field.is_list() => return Err(Misfit::unfit(value, "a repeated field")),
        _ if field.is_map() => return Err(Misfit::unfit(value, "a map field")),
        (kind, _) => single(&kind, value)?,
    };
    message.try_set_field(field, converted).map_err(|_| Misfit::unfit(value, field.name()))
}

fn map_key(kind: &Kind, key: &str) -> Result<MapKey> {
    let value = match (kind, key.parse(), key.parse()) {
        (Kind::String, ..) => Value::Text(key),
        (_, Ok(number), _) => Value::Int(number),
        (_, _, Ok(flag)) => Value::Bool(flag),
        _ => Value::Text(key),
    };
    single(kind, &value)?.into_map_key().ok_or_else(|| Misfit::unfit(&value, "a key"))
}

fn single(kind: &Kind, value: &Value<'_>) -> Result<Proto> {
    let converted = match (kind, value) {
        (Kind::Message(kind), _) => Some(Proto::Message(message(kind, value, &[])?)),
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
        // Not text, which might be base64 and might be meant as it is.
        (Kind::Bytes, Value::Bytes(bytes)) => Some(Proto::Bytes(bytes.to_vec().into())),
        (Kind::Enum(symbols), Value::Text(name)) => {
            symbols.get_value_by_name(name).map(|symbol| Proto::EnumNumber(symbol.number()))
        }
        (Kind::Enum(_), _) => numbers::whole(value).map(Proto::EnumNumber),
        _ => None,
    };
    converted.ok_or_else(|| Misfit::unfit(value, format_args!("`{kind:?}`")))
}
