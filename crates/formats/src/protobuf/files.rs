//! Compiling `.proto` files, and finding messages in them.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{FileDescriptor, MessageDescriptor};
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::built_in;
use super::parsing::parse;
use crate::mismatch::SchemaError;

/// Files by the names under which they are imported.
struct Files(HashMap<String, FileDescriptorProto>);

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        // Google's own come first, since the code for the well-known types relies on their fields.
        GoogleFileResolver::new().open_file(name).or_else(|missing| {
            match (self.0.get(name), built_in::text(name)) {
                (Some(file), _) => Ok(file.clone().into()),
                (None, Some(text)) => File::from_source(name, &text),
                (None, None) => Err(missing),
            }
        })
    }
}

/// The names that a file imports.
pub fn imports(name: &str, text: &str) -> Result<Vec<String>, SchemaError> {
    if is_googles(name) { Ok(Vec::new()) } else { Ok(parse(name, text)?.dependency) }
}

/// Whether an import needs no file.
pub fn is_built_in(name: &str) -> bool {
    Files(HashMap::new()).open_file(name).is_ok()
}

fn is_googles(name: &str) -> bool {
    GoogleFileResolver::new().open_file(name).is_ok()
}

/// Compiles the file `name`. `texts` has its text, and that of all that it imports.
pub fn compile(name: &str, texts: &HashMap<String, String>) -> Result<FileDescriptor, SchemaError> {
    let own = texts.iter().filter(|(name, _)| !is_googles(name));
    let files = own.map(|(name, text)| Ok((name.clone(), parse(name, text)?)));
    let files = Files(files.collect::<Result<_, SchemaError>>()?);
    let mut compiler = protox::Compiler::with_file_resolver(files);
    let file = compiler.open_file(name)?.descriptor_pool().get_file_by_name(name);
    Ok(file.ok_or_else(|| protox::Error::file_not_found(name))?)
}

/// The file that has a schema's messages. One with nothing but an `import public` stands for what it imports.
pub fn declaring_file(file: &FileDescriptor) -> FileDescriptor {
    let mut file = file.clone();
    while file.messages().len() == 0 {
        let [only] = &file.public_dependencies().collect::<Vec<_>>()[..] else { break };
        file = only.clone();
    }
    file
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
    let message = declaring_file(file).messages().nth(*first)?;
    let message = rest.iter().try_fold(message, |outer, index| outer.child_messages().nth(*index));
    message.filter(|message| !message.is_map_entry())
}

/// A message of this file, by its name with or without the package.
pub fn message_named(file: &FileDescriptor, name: &str) -> Option<MessageDescriptor> {
    let file = declaring_file(file);
    let find = |name: &str| {
        let message = file.parent_pool().get_message_by_name(name);
        message.filter(|message| message.parent_file() == file && !message.is_map_entry())
    };
    find(name).or_else(|| find(&format!("{}.{name}", file.package_name())))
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
