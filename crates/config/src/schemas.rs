//! The schema files that a format names, and whether picks can be found in them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use polybolt_core::plan::PathSegment;
use polybolt_formats::protobuf::{self, FileDescriptor, MessageDescriptor};
use polybolt_formats::{Format, MAX_SCHEMA_FILES, PartTypes, SchemaError, SchemaLanguage, avro};

use crate::checker::{CheckedMap, Checker, Setting, collect_all};
use crate::diagnostic::{Diagnostic, Location, quote};
use crate::report::nearest;

/// A parser's error is cut at this length, since it may quote much of the schema.
const LONGEST_CAUSE: usize = 400;

type Sources = HashMap<String, String>;

impl Checker<'_> {
    /// The text of the file that a setting names.
    pub fn file_text(&mut self, setting: Setting<'_>) -> Option<String> {
        let path = self.path(setting)?;
        let text = self.outside.file(&path);
        self.ok_or_report(text, |error| {
            let message = format!("cannot read {}: {error}", setting.node.shown());
            Diagnostic::error(setting.node.at, message)
                .suggest("a relative path starts at this file's folder")
        })
    }

    fn valid_schema<T>(&mut self, file: Setting<'_>, parsed: Result<T, SchemaError>) -> Option<T> {
        self.ok_or_report(parsed, |error| {
            let cause: String = error.to_string().chars().take(LONGEST_CAUSE).collect();
            let message = format!("{} is not a valid schema: {cause}", file.node.shown());
            let diagnostic = Diagnostic::error(file.node.at, message);
            match error {
                SchemaError::Undefined(_) => {
                    diagnostic.suggest("if another file has it, list that in `imports`")
                }
                _ => diagnostic,
            }
        })
    }

    /// The schema of an `avro` map that has a `schema`, and one text that has all of it.
    pub fn avro_file(
        &mut self,
        map: &CheckedMap<'_>,
        file: Setting<'_>,
    ) -> Option<(String, Arc<avro::Schema>)> {
        let imports: Vec<_> = map.get("imports").into_iter().flat_map(Setting::each).collect();
        if !self.within_limit(imports.len(), MAX_SCHEMA_FILES, "imported files", file.node.at) {
            return None;
        }
        let text = self.file_text(file)?;
        let imports = collect_all(imports.into_iter().map(|import| {
            let text = self.file_text(import)?;
            self.valid_schema(import, avro::check_syntax(&text)).map(|()| text)
        }))?;
        let text = self.valid_schema(file, avro::whole_text(&text, &imports))?;
        let schema = self.valid_schema(file, avro::Schema::parse(&text, &[]))?;
        self.valid_schema(file, schema.check_defaults().and(avro::check_decimals(&text)))?;
        Some((text, Arc::new(schema)))
    }

    pub fn json_schema_file(&mut self, file: Setting<'_>) -> Option<String> {
        let text = self.file_text(file)?;
        let parsed = serde_json::from_str::<serde_json::Value>(&text);
        self.valid_schema(file, parsed.map_err(SchemaError::from)).map(|_| text)
    }

    /// The message of a `protobuf` map that has a `file`, and the text of each file by its name.
    pub fn proto_message(
        &mut self,
        map: &CheckedMap<'_>,
        file: Setting<'_>,
    ) -> Option<(MessageDescriptor, Sources)> {
        let (compiled, sources) = self.proto_file(map, file)?;
        let compiled = protobuf::declaring_file(&compiled);
        if map.get("message").is_none() && compiled.messages().len() == 1 {
            return compiled.messages().next().zip(Some(sources));
        }
        let message = self.required(map, "message")?;
        let name = self.text(message)?;
        let found = protobuf::message_named(&compiled, name);
        if found.is_none() {
            let names: Vec<_> = compiled.messages().map(|known| known.name().to_owned()).collect();
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            let error = format!("{} has no message {}", file.node.shown(), message.node.shown());
            self.report.unknown(message.node.at, error, name, &names);
        }
        found.zip(Some(sources))
    }

    /// Imports are looked for in `import_paths`, beside the file, and beside the topology.
    fn proto_file(
        &mut self,
        map: &CheckedMap<'_>,
        file: Setting<'_>,
    ) -> Option<(FileDescriptor, Sources)> {
        let (path, text) = (self.path(file)?, self.file_text(file)?);
        let given = map.get("import_paths").into_iter().flat_map(Setting::each);
        let mut folders: Vec<PathBuf> = given.filter_map(|folder| self.path(folder)).collect();
        folders.extend(path.parent().into_iter().chain([self.folder]).map(Path::to_owned));
        let name = folders.iter().find_map(|folder| path.strip_prefix(folder).ok())?;
        let name = name.to_string_lossy().into_owned();

        let mut wanted = self.valid_schema(file, protobuf::imports(&name, &text))?;
        let mut files = HashMap::from([(name.clone(), text)]);
        while let Some(import) = wanted.pop() {
            if files.contains_key(&import) {
                continue;
            }
            match folders.iter().find_map(|folder| self.outside.file(&folder.join(&import)).ok()) {
                Some(text) => {
                    wanted.extend(self.valid_schema(file, protobuf::imports(&import, &text))?);
                    files.insert(import, text);
                }
                None if protobuf::is_built_in(&import) => {}
                None => {
                    let message = format!("cannot read the imported file {}", quote(&import));
                    self.report.error(file.node.at, message, "name its root in `import_paths`");
                    return None;
                }
            }
            if !self.within_limit(files.len(), MAX_SCHEMA_FILES, "imported files", file.node.at) {
                return None;
            }
        }
        self.valid_schema(file, protobuf::compile(&name, &files)).zip(Some(files))
    }

    /// Warns of a pick that the format's own schema rules out.
    pub fn pick_in_schema(
        &mut self,
        text: &str,
        at: Location,
        steps: &[PathSegment],
        format: &Format,
    ) {
        let Some(Err((index, known))) = types_at(format, steps) else { return };
        let known: Vec<_> = known.iter().map(String::as_str).collect();
        let suggestion = match steps[index].key().and_then(|key| nearest(key, &known)) {
            Some(near) => format!("did you mean {}?", quote(near)),
            None => "pick a part that it has".to_owned(),
        };
        let message = format!("the schema has no {}, so it is always nil", quote(text));
        self.report.warn(at, message, suggestion);
    }
}

/// What a part can be, if the format has its schema in a file.
pub fn types_at(format: &Format, steps: &[PathSegment]) -> Option<PartTypes> {
    let Format::Schema(format) = format else { return None };
    let path: Vec<_> = steps.iter().map(PathSegment::key).collect();
    match &format.language {
        SchemaLanguage::Avro(Some((_, schema))) => Some(schema.types_at(&path)),
        SchemaLanguage::Protobuf { local: Some(message), .. } => {
            Some(protobuf::types_at(message, &path))
        }
        _ => None,
    }
}
