//! From a file's text to a descriptor that means what a registry takes the text to mean.

use std::collections::HashMap;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::prost::Message;
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto,
};
use protox::file::File;
use regex::Regex;

use super::soundness;
use crate::mismatch::SchemaError;

/// The field numbers of a file's messages and of a message's own, as they stand in the path of a source location.
const TOP_LEVEL: i32 = 4;
const NESTED: i32 = 3;

#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static EDITION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?m)^\s*edition\s*=\s*["']"#).expect("a valid pattern"));

/// A registry gives a file as its source, or as its descriptor in base64.
pub fn parse(name: &str, text: &str) -> Result<FileDescriptorProto, SchemaError> {
    let file = descriptor(name, text)?;
    match soundness::flaw(&file) {
        Some(flaw) => Err(SchemaError::Unsound { file: name.to_owned(), flaw }),
        None => Ok(file),
    }
}

fn descriptor(name: &str, text: &str) -> Result<FileDescriptorProto, SchemaError> {
    let edition = || SchemaError::Edition(name.to_owned());
    if let Ok(binary) = BASE64_STANDARD.decode(text) {
        let file = FileDescriptorProto::decode(&*binary).map_err(protox::Error::new)?;
        let file = FileDescriptorProto { name: Some(name.into()), ..file };
        return if file.syntax() == "editions" { Err(edition()) } else { Ok(file) };
    }
    let mut file: FileDescriptorProto = match File::from_source(name, text) {
        Ok(file) => file.into(),
        Err(_) if EDITION.is_match(text) => return Err(edition()),
        Err(error) => return Err(error.into()),
    };
    drop_custom_options(&mut file);
    put_map_entries_last(&mut file);
    Ok(file)
}

macro_rules! drop_custom {
    ($owner:expr) => {
        if let Some(options) = &mut $owner.options {
            options.uninterpreted_option.retain(|it| !it.name.iter().any(|part| part.is_extension));
        }
    };
}

/// A registry does not ask that a custom option be defined, and Kafka Connect imports none. They change no record.
fn drop_custom_options(file: &mut FileDescriptorProto) {
    fn in_field(field: &mut FieldDescriptorProto) {
        drop_custom!(field);
    }
    fn in_enum(symbols: &mut EnumDescriptorProto) {
        drop_custom!(symbols);
        symbols.value.iter_mut().for_each(|symbol| drop_custom!(symbol));
    }
    fn in_message(message: &mut DescriptorProto) {
        drop_custom!(message);
        message.field.iter_mut().chain(&mut message.extension).for_each(in_field);
        message.oneof_decl.iter_mut().for_each(|oneof| drop_custom!(oneof));
        message.extension_range.iter_mut().for_each(|range| drop_custom!(range));
        message.enum_type.iter_mut().for_each(in_enum);
        message.nested_type.iter_mut().for_each(in_message);
    }
    drop_custom!(file);
    file.message_type.iter_mut().for_each(in_message);
    file.enum_type.iter_mut().for_each(in_enum);
    file.extension.iter_mut().for_each(in_field);
    for service in &mut file.service {
        drop_custom!(service);
        service.method.iter_mut().for_each(|method| drop_custom!(method));
    }
}

/// A record's indexes count only the messages that are written in the text, and the parser adds one for each `map`.
fn put_map_entries_last(file: &mut FileDescriptorProto) {
    /// `moves` gets each nested message's new index, by its old path.
    fn reorder(message: &mut DescriptorProto, path: &[i32], moves: &mut HashMap<Vec<i32>, i32>) {
        let mut nested: Vec<_> = message.nested_type.drain(..).zip(0..).collect();
        nested.sort_by_key(|(inner, _)| inner.options.as_ref().is_some_and(|it| it.map_entry()));
        for ((mut inner, old), new) in nested.into_iter().zip(0..) {
            let path = [path, &[NESTED, old]].concat();
            reorder(&mut inner, &path, moves);
            moves.insert(path, new);
            message.nested_type.push(inner);
        }
    }
    let mut moves = HashMap::new();
    for (message, index) in file.message_type.iter_mut().zip(0..) {
        reorder(message, &[TOP_LEVEL, index], &mut moves);
    }
    // Errors find their lines by these paths.
    let Some(source) = &mut file.source_code_info else { return };
    for location in &mut source.location {
        for end in (1..=location.path.len()).rev() {
            if let Some(&new) = moves.get(&location.path[..end]) {
                location.path[end - 1] = new;
            }
        }
    }
    source.location.sort_by(|one, other| one.path.cmp(&other.path));
}
