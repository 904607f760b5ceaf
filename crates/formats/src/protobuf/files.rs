//! Compiling `.proto` files, and finding messages in them.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{FileDescriptor, MessageDescriptor};
use protox::file::{File, FileResolver, GoogleFileResolver};

use crate::mismatch::SchemaError;

/// The imports that a registry has built in, besides `google/protobuf`: each file's name, package and definitions.
const BUILT_IN: &[(&str, &str, &str)] = &[
    (
        "confluent/meta.proto",
        "confluent",
        r#"import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"#,
    ),
    (
        "confluent/type/decimal.proto",
        "confluent.type",
        "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    (
        "google/type/date.proto",
        "google.type",
        "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "google.type",
        "message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
    (
        "google/type/money.proto",
        "google.type",
        "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/latlng.proto",
        "google.type",
        "message LatLng { double latitude = 1; double longitude = 2; }",
    ),
];

/// Files by the names under which they are imported.
struct Files(HashMap<String, String>);

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        // Google's own come first, since the code for the well-known types relies on their fields.
        GoogleFileResolver::new().open_file(name).or_else(|missing| {
            match (self.0.get(name), BUILT_IN.iter().find(|(known, ..)| *known == name)) {
                (Some(text), _) => parse(name, text),
                (None, Some((_, package, text))) => {
                    parse(name, &format!("syntax = \"proto3\"; package {package}; {text}"))
                }
                (None, None) => Err(missing),
            }
        })
    }
}

/// A registry gives a file as its source, or as its descriptor in base64.
fn parse(name: &str, text: &str) -> Result<File, protox::Error> {
    let Ok(binary) = BASE64_STANDARD.decode(text) else { return File::from_source(name, text) };
    let file = FileDescriptorProto::decode(&*binary).map_err(protox::Error::new)?;
    Ok(File::from_file_descriptor_proto(FileDescriptorProto { name: Some(name.into()), ..file }))
}

/// The names that a file imports.
pub fn imports(name: &str, text: &str) -> Result<Vec<String>, SchemaError> {
    Ok(parse(name, text)?.file_descriptor_proto().dependency.clone())
}

/// Whether an import needs no file.
pub fn is_built_in(name: &str) -> bool {
    Files(HashMap::new()).open_file(name).is_ok()
}

/// Compiles the file `name`. `files` has its text, and that of all that it imports.
pub fn compile(name: &str, files: HashMap<String, String>) -> Result<FileDescriptor, SchemaError> {
    let mut compiler = protox::Compiler::with_file_resolver(Files(files));
    let file = compiler.open_file(name)?.descriptor_pool().get_file_by_name(name);
    Ok(file.ok_or_else(|| protox::Error::file_not_found(name))?)
}

/// A file as confluent-kafka registers it: its descriptor in base64, here without comments and custom options.
pub fn serialized(file: &FileDescriptor) -> String {
    let bare =
        FileDescriptorProto { source_code_info: None, ..file.file_descriptor_proto().clone() };
    BASE64_STANDARD.encode(bare.encode_to_vec())
}

/// The message that a record's indexes lead to: first among the file's messages, then among each one's own.
pub fn message_at(file: &FileDescriptor, indexes: &[usize]) -> Option<MessageDescriptor> {
    let (first, rest) = indexes.split_first()?;
    let message = file.messages().nth(*first)?;
    rest.iter().try_fold(message, |outer, index| outer.child_messages().nth(*index))
}

/// A message of this file, by its name with or without the package.
pub fn message_named(file: &FileDescriptor, name: &str) -> Option<MessageDescriptor> {
    let mut messages = file.parent_pool().all_messages();
    messages.find(|message| is_named(message, name) && message.parent_file() == *file)
}

/// Whether a message has this name, with or without its package.
pub fn is_named(message: &MessageDescriptor, name: &str) -> bool {
    let package = message.full_name().strip_suffix(name);
    package.is_some_and(|start| {
        start.is_empty() || start.strip_suffix('.') == Some(message.package_name())
    })
}

/// The indexes that lead to a message.
pub fn indexes_of(message: &MessageDescriptor) -> Vec<i64> {
    // The path alternates between a field number of the descriptor and an index in that field.
    message.path().iter().skip(1).step_by(2).map(|&index| index.into()).collect()
}
