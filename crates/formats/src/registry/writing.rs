//! Getting the id of a schema from a file, by registering it or looking it up.

use std::collections::HashMap;

use serde_json::json;
use uuid::Uuid;

use super::reading::{Reference, SchemaIds, SubjectVersion, escaped};
use super::{RegistryClient, RegistryError, Result, SchemaId};
use crate::protobuf::{self, FileDescriptor};

/// A schema as it is posted.
struct Posted<'a> {
    /// The registry's `schemaType`.
    language: &'a str,
    /// What is registered.
    text: String,
    /// A Protobuf file's source, which others may have registered in its descriptor's place.
    source: Option<&'a str>,
    references: Vec<Reference>,
}

impl RegistryClient {
    /// Registers a schema, or with `registers` false only looks it up. `language` is the registry's `schemaType`.
    pub fn version_with(
        &self,
        subject: &str,
        language: &str,
        text: &str,
        registers: bool,
    ) -> Result<SubjectVersion> {
        self.check_rules_of(subject)?;
        let posted = Posted { language, text: text.to_owned(), source: None, references: vec![] };
        self.version_of(subject, &posted, registers)
    }

    /// The same for a Protobuf file. Each import goes under a subject named after it, as with Confluent's serializers.
    pub fn version_with_proto(
        &self,
        subject: &str,
        file: &FileDescriptor,
        sources: &HashMap<String, String>,
        registers: bool,
    ) -> Result<SubjectVersion> {
        self.check_rules_of(subject)?;
        let posted = self.with_imports(file, sources, registers, &mut HashMap::new())?;
        self.version_of(subject, &posted, registers)
    }

    pub fn register_with_linkedin(&self, text: &str) -> Result<SchemaId> {
        let response =
            self.request("", Some(&format!("schema={}", escaped(text))), "this schema")?;
        let id = response.location.as_ref().and_then(|location| location.rsplit_once("id="));
        let id = id.and_then(|(_, digest)| Uuid::try_parse(digest).ok());
        id.map(SchemaId::LinkedIn).ok_or_else(|| response.malformed())
    }

    /// A subject's rules hold even where an older version, from before them, has our schema.
    fn check_rules_of(&self, subject: &str) -> Result<()> {
        match self.latest_ids(subject) {
            Ok(_) | Err(RegistryError::Unknown { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn version_of(
        &self,
        subject: &str,
        posted: &Posted<'_>,
        registers: bool,
    ) -> Result<SubjectVersion> {
        let ids =
            if registers { self.register(subject, posted) } else { self.look_up(subject, posted) };
        self.version(ids?, subject)
    }

    fn with_imports<'a>(
        &self,
        file: &FileDescriptor,
        sources: &'a HashMap<String, String>,
        registers: bool,
        versions: &mut HashMap<String, i64>,
    ) -> Result<Posted<'a>> {
        let mut references = Vec::new();
        for import in file.dependencies().filter(|import| !protobuf::is_built_in(import.name())) {
            let name = import.name().to_owned();
            if !versions.contains_key(&name) {
                let posted = self.with_imports(&import, sources, registers, versions)?;
                if registers {
                    self.register(&name, &posted)?;
                }
                // Only a look-up is sure to say the version. To a registry, -1 is the latest.
                versions.insert(name.clone(), self.look_up(&name, &posted)?.version.unwrap_or(-1));
            }
            references.push(Reference { version: versions[&name], subject: name.clone(), name });
        }
        let source = sources.get(file.name()).map(String::as_str);
        Ok(Posted { language: "PROTOBUF", text: protobuf::serialized(file), source, references })
    }

    fn register(&self, subject: &str, posted: &Posted<'_>) -> Result<SchemaIds> {
        self.post(subject, "/versions", &posted.text, posted)
    }

    /// A registry finds a schema only in the form in which it was registered, normalized or not.
    fn look_up(&self, subject: &str, posted: &Posted<'_>) -> Result<SchemaIds> {
        let mut found = self.post(subject, "", &posted.text, posted);
        let normalized = "?normalize=true";
        for (query, text) in
            [(normalized, Some(&*posted.text)), ("", posted.source), (normalized, posted.source)]
        {
            if let (Err(RegistryError::Unknown { .. }), Some(text)) = (&found, text) {
                found = self.post(subject, query, text, posted);
            }
        }
        found
    }

    fn post(
        &self,
        subject: &str,
        suffix: &str,
        text: &str,
        posted: &Posted<'_>,
    ) -> Result<SchemaIds> {
        let Posted { language, references, .. } = posted;
        let body = json!({"schema": text, "schemaType": language, "references": references});
        let path = format!("subjects/{}{suffix}", escaped(subject));
        let wanted = format!("this schema under the subject {subject:?}");
        let response = self.request(&path, Some(&body.to_string()), &wanted)?;
        let ids: SchemaIds = response.parsed()?;
        if ids.number().is_some() { Ok(ids) } else { Err(response.malformed()) }
    }
}
