//! Fetching a schema, with all that it refers to.

use std::collections::HashSet;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::client::GUIDS;
use super::{RegisteredSchema, RegistryClient, RegistryError, Result, SchemaId};
use crate::{MAX_SCHEMA_FILES, avro, protobuf};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// The limit on the size of a schema together with all that it refers to.
const MOST_BYTES: usize = 16 << 20;
/// What a registry's own Protobuf file is called, since it has no name there.
const UNNAMED: &str = "(registered).proto";

#[derive(Deserialize)]
struct Document {
    schema: String,
    #[serde(rename = "schemaType")]
    language: Option<String>,
    references: Option<Vec<Reference>>,
    #[serde(flatten)]
    ids: SchemaIds,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Reference {
    pub name: String,
    pub subject: String,
    pub version: i64,
}

/// A schema's id, GUID and version, as far as the registry's response gives them.
#[derive(Clone, Default, Deserialize)]
pub struct SchemaIds {
    id: Option<u32>,
    guid: Option<String>,
    pub(super) version: Option<i64>,
}

impl SchemaIds {
    pub fn number(&self) -> Option<SchemaId> {
        self.id.map(SchemaId::Number)
    }

    pub fn guid(&self) -> Option<SchemaId> {
        Uuid::try_parse(self.guid.as_ref()?).ok().map(SchemaId::Guid)
    }
}

pub(super) fn escaped(subject: &str) -> impl std::fmt::Display {
    utf8_percent_encode(subject, ESCAPED)
}

impl RegistryClient {
    /// The schema that a record names.
    pub fn schema(&self, id: SchemaId) -> Result<RegisteredSchema> {
        let wanted = format!("schema {id}");
        let document = match id {
            SchemaId::Number(_) => {
                self.request(&format!("schemas/ids/{id}"), None, &wanted)?.parsed()?
            }
            SchemaId::Guid(_) => self.request(&format!("{GUIDS}/{id}"), None, &wanted)?.parsed()?,
            SchemaId::LinkedIn(_) => {
                let response = self.request(&format!("id={id}"), None, &wanted)?;
                response.parsed::<serde::de::IgnoredAny>()?;
                let ids = SchemaIds::default();
                Document { schema: response.body, language: None, references: None, ids }
            }
        };
        self.compile(document, wanted)
    }

    /// The newest version of a subject.
    pub fn latest(&self, subject: &str) -> Result<(SchemaIds, RegisteredSchema)> {
        let wanted = format!("the subject {subject:?}");
        let path = format!("subjects/{}/versions/latest", escaped(subject));
        let document: Document = self.request(&path, None, &wanted)?.parsed()?;
        Ok((document.ids.clone(), self.compile(document, wanted)?))
    }

    fn compile(&self, document: Document, wanted: String) -> Result<RegisteredSchema> {
        let compiled = match document.language.as_deref().unwrap_or("AVRO") {
            "AVRO" => {
                let references = self.references(&document, &wanted)?;
                let texts: Vec<_> = references.iter().map(|(_, text)| text.as_str()).collect();
                avro::Schema::parse(&document.schema, &texts)
                    .map(Arc::new)
                    .map(RegisteredSchema::Avro)
            }
            "PROTOBUF" => {
                let references = self.references(&document, &wanted)?.into_iter();
                let files = references.chain([(UNNAMED.to_owned(), document.schema)]).collect();
                protobuf::compile(UNNAMED, files).map(RegisteredSchema::Protobuf)
            }
            _ => Ok(RegisteredSchema::Json),
        };
        compiled.map_err(|source| RegistryError::Invalid { wanted, source })
    }

    /// Fetches the name and text of every schema that `root` refers to, in dependency order.
    fn references(&self, root: &Document, wanted: &str) -> Result<Vec<(String, String)>> {
        let waiting =
            |references: Option<Vec<Reference>>| references.unwrap_or_default().into_iter();
        let mut trail = vec![(None, waiting(root.references.clone()))];
        let (mut found, mut seen, mut bytes) = (Vec::new(), HashSet::new(), root.schema.len());
        while let Some((own, rest)) = trail.last_mut() {
            let Some(Reference { name, subject, version }) = rest.next() else {
                found.extend(own.take());
                trail.pop();
                continue;
            };
            if !seen.insert(name.clone()) {
                continue;
            }
            if seen.len() > MAX_SCHEMA_FILES || bytes > MOST_BYTES {
                let megabytes = MOST_BYTES >> 20;
                let flaw =
                    format!("refers to more than {MAX_SCHEMA_FILES} schemas or {megabytes} MiB");
                return Err(RegistryError::Unsuitable { wanted: wanted.to_owned(), flaw });
            }
            // Old records still need a version that has since been deleted.
            let path = format!("subjects/{}/versions/{version}?deleted=true", escaped(&subject));
            let what =
                format!("version {version} of the subject {subject:?}, which {wanted} refers to");
            let document: Document = self.request(&path, None, &what)?.parsed()?;
            bytes += document.schema.len();
            trail.push((Some((name, document.schema)), waiting(document.references)));
        }
        Ok(found)
    }
}
