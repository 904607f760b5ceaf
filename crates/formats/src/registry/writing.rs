//! Getting the id of a schema from a file, by registering it or looking it up.

use std::collections::HashMap;

use serde_json::json;
use uuid::Uuid;

use super::reading::{Names, Reference, escaped};
use super::{Client, Result, SchemaId};
use crate::protobuf::{self, FileDescriptor};

impl Client {
    /// `language` is the registry's word for it.
    pub fn enrol(
        &self,
        subject: &str,
        language: &str,
        text: &str,
        registers: bool,
    ) -> Result<Names> {
        self.post(subject, language, text, &[], registers)
    }

    /// Each import is a subject of its own name, as with Confluent's serializers.
    pub fn enrol_proto(
        &self,
        subject: &str,
        file: &FileDescriptor,
        registers: bool,
    ) -> Result<Names> {
        let references = self.imports(file, registers, &mut HashMap::new())?;
        self.post(subject, "PROTOBUF", &protobuf::serialized(file), &references, registers)
    }

    pub fn register_with_linkedin(&self, text: &str) -> Result<SchemaId> {
        let answer = self.ask("", Some(&format!("schema={}", escaped(text))), "this schema")?;
        let id = answer.location.as_ref().and_then(|location| location.rsplit_once("id="));
        let id = id.and_then(|(_, digest)| Uuid::try_parse(digest).ok());
        id.map(SchemaId::LinkedIn).ok_or_else(|| answer.garbled())
    }

    fn imports(
        &self,
        file: &FileDescriptor,
        registers: bool,
        versions: &mut HashMap<String, i64>,
    ) -> Result<Vec<Reference>> {
        let mut references = Vec::new();
        for import in file.dependencies().filter(|import| !protobuf::is_built_in(import.name())) {
            let name = import.name().to_owned();
            if !versions.contains_key(&name) {
                let inner = self.imports(&import, registers, versions)?;
                let text = protobuf::serialized(&import);
                if registers {
                    self.post(&name, "PROTOBUF", &text, &inner, true)?;
                }
                // Only a look-up is sure to say the version. To a registry, -1 is the latest.
                let found = self.post(&name, "PROTOBUF", &text, &inner, false)?;
                versions.insert(name.clone(), found.version.unwrap_or(-1));
            }
            references.push(Reference { version: versions[&name], subject: name.clone(), name });
        }
        Ok(references)
    }

    fn post(
        &self,
        subject: &str,
        language: &str,
        text: &str,
        references: &[Reference],
        registers: bool,
    ) -> Result<Names> {
        let body = json!({"schema": text, "schemaType": language, "references": references});
        let path =
            format!("subjects/{}{}", escaped(subject), if registers { "/versions" } else { "" });
        let wanted = format!("this schema under the subject {subject:?}");
        let answer = self.ask(&path, Some(&body.to_string()), &wanted)?;
        let names: Names = answer.parsed()?;
        if names.number().is_some() { Ok(names) } else { Err(answer.garbled()) }
    }
}
