//! What a message's type says about its parts.

use prost_reflect::{Kind, MessageDescriptor};

use super::WellKnown;
use crate::{PartType, PartTypes};

/// What a part of a message can be. A step of `None` is an index into a list.
pub fn types_at(message: &MessageDescriptor, path: &[Option<&str>]) -> PartTypes {
    let (mut kind, mut steps) = (Kind::Message(message.clone()), path.iter().enumerate());
    while let Some((index, key)) = steps.next() {
        let Kind::Message(message) = &kind else { return Err((index, Vec::new())) };
        match WellKnown::of(message) {
            Some(WellKnown::Timestamp | WellKnown::Decimal) => return Err((index, Vec::new())),
            Some(WellKnown::Wrapper | WellKnown::Json) => return Ok(vec![PartType::Any]),
            None => {}
        }
        let Some(field) = key.and_then(|key| message.get_field_by_name(key)) else {
            return Err((index, message.fields().map(|field| field.name().to_owned()).collect()));
        };
        if field.is_list() || field.is_map() {
            let Some((index, key)) = steps.next() else { return Ok(vec![PartType::Container]) };
            if key.is_some() != field.is_map() {
                return Err((index, Vec::new()));
            }
        }
        kind = match field.kind() {
            Kind::Message(entry) if field.is_map() => entry.map_entry_value_field().kind(),
            kind => kind,
        };
    }
    Ok(vec![part_type(&kind)])
}

fn part_type(kind: &Kind) -> PartType {
    match kind {
        Kind::Bool => PartType::Bool,
        Kind::Float | Kind::Double => PartType::Float,
        Kind::String | Kind::Bytes => PartType::Text,
        Kind::Enum(names) => PartType::Symbols(names.values().map(|it| it.name().into()).collect()),
        Kind::Message(message) => {
            match (WellKnown::of(message), message.get_field_by_name("value")) {
                (Some(WellKnown::Timestamp), _) => PartType::Text,
                (Some(WellKnown::Decimal), _) => PartType::Decimal,
                (Some(WellKnown::Wrapper), Some(wrapped)) => part_type(&wrapped.kind()),
                (Some(WellKnown::Json), _) => PartType::Any,
                _ => PartType::Container,
            }
        }
        _ => PartType::Integer,
    }
}
