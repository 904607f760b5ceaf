//! What `protoc` makes sure of, and prost-reflect would panic on. A registry may hold any descriptor.

use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorProto};

/// What is wrong with a file, if anything.
pub fn flaw(file: &FileDescriptorProto) -> Option<String> {
    if !matches!(file.syntax.as_deref(), None | Some("proto2" | "proto3")) {
        return Some(format!("its syntax is {:?}", excerpt(file.syntax())));
    }
    in_enums(&file.enum_type).or_else(|| file.message_type.iter().find_map(in_message))
}

fn in_enums(enums: &[EnumDescriptorProto]) -> Option<String> {
    let empty = enums.iter().find(|symbols| symbols.value.is_empty())?;
    Some(format!("the enum `{}` has no values", excerpt(empty.name())))
}

fn in_message(message: &DescriptorProto) -> Option<String> {
    if is_map_entry(message) && !has_key_and_value(message) {
        let name = excerpt(message.name());
        return Some(format!("the map entry `{name}` is not just a key and a value"));
    }
    in_enums(&message.enum_type).or_else(|| message.nested_type.iter().find_map(in_message))
}

fn is_map_entry(message: &DescriptorProto) -> bool {
    message.options.as_ref().is_some_and(|options| {
        let mut names = options.uninterpreted_option.iter().flat_map(|option| &option.name);
        options.map_entry() || names.any(|name| name.name_part == "map_entry")
    })
}

fn has_key_and_value(entry: &DescriptorProto) -> bool {
    let [key, value] = &entry.field[..] else { return false };
    let is_key = key.type_name.is_none()
        && !matches!(
            key.r#type(),
            Type::Float | Type::Double | Type::Bytes | Type::Enum | Type::Message | Type::Group
        );
    is_key
        && (key.number(), value.number()) == (1, 2)
        && ![key.label(), value.label()].contains(&Label::Repeated)
}

fn excerpt(text: &str) -> String {
    polybolt_core::value::excerpt(text.as_bytes())
}
