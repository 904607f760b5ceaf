//! Getting the id of a schema from a file, by registering it or looking it up.

use std::collections::HashMap;

use serde_json::json;
use uuid::Uuid;

use super::reading::{Reference, SchemaIds, escaped};
use super::{RegistryClient, Result, SchemaId};
use crate::protobuf::{self, FileDescriptor};

impl RegistryClient {
    /// Registers a schema, or with `registers` false only looks it up. `language` is the registry's `schemaType`.
    pub fn register_or_look_up(
        &self,
        subject: &str,
        language: &str,
        text: &str,
        registers: bool,
    ) -> Result<SchemaIds> {
        self.post(subject, language, text, &[], registers)
    }

    /// The same for a Protobuf file. Each import goes under a subject named after it, as with Confluent's serializers.
    pub fn register_or_look_up_proto(
        &self,
        subject: &str,
        file: &FileDescriptor,
        registers: bool,
    ) -> Result<SchemaIds> {
        let references = self.imports(file, registers, &mut HashMap::new())?;
        self.post(subject, "PROTOBUF", &protobuf::serialized(file), &references, registers)
    }

    pub fn register_with_linkedin(&self, text: &str) -> Result<SchemaId> {
        let response =
            self.request("", Some(&format!("schema={}", escaped(text))), "this schema")?;
        let id = response.location.as_ref().and_then(|location| location.rsplit_once("id="));
        let id = id.and_then(|(_, digest)| Uuid::try_parse(digest).ok());
        id.map(SchemaId::LinkedIn).ok_or_else(|| response.malformed())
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
    ) -> Result<SchemaIds> {
        let body = json!({"schema": text, "schemaType": language, "references": references});
        let path =
            format!("subjects/{}{}", escaped(subject), if registers { "/versions" } else { "" });
        let wanted = format!("this schema under the subject {subject:?}");
        let response = self.request(&path, Some(&body.to_string()), &wanted)?;
        let ids: SchemaIds = response.parsed()?;
        if ids.number().is_some() { Ok(ids) } else { Err(response.malformed()) }
    }
}
