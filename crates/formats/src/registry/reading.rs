//! Fetching a schema, with all that it refers to.

use std::collections::HashSet;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::client::GUIDS;
use super::rules::{Access, RuleSet};
use super::{RegisteredSchema, RegistryClient, RegistryError, Result, SchemaId};
use crate::{MAX_SCHEMA_FILES, avro, protobuf};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// The limit on the size of a schema together with all that it refers to.
const MOST_BYTES: usize = 16 << 20;
/// What a registry's own Protobuf file is called, since it has no name there.
const UNNAMED: &str = "(registered).proto";

#[derive(Deserialize)]
pub(super) struct Document {
    schema: String,
    #[serde(rename = "schemaType")]
    language: Option<String>,
    references: Option<Vec<Reference>>,
    subject: Option<String>,
    #[serde(rename = "ruleSet")]
    rules: Option<RuleSet>,
    #[serde(flatten)]
    ids: SchemaIds,
}

impl Document {
    fn check_rules(&self, access: Access, wanted: &str) -> Result<()> {
        self.rules.as_ref().map_or(Ok(()), |rules| rules.check(access, wanted))
    }
}

/// A version that a sink may write by.
pub struct SubjectVersion {
    pub ids: SchemaIds,
    document: Document,
    subject: String,
}

impl SubjectVersion {
    /// Its schema, as readers will get it.
    pub fn schema(&self, client: &RegistryClient) -> Result<RegisteredSchema> {
        client.compile(&self.document, &self.subject, the_subject(&self.subject))
    }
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

fn the_subject(subject: &str) -> String {
    format!("the subject {subject:?}")
}

/// A subject that a schema refers to. It is in the context of that schema's subject, `:.CONTEXT:NAME`, or names its own.
fn in_context_of(parent: &str, subject: String) -> String {
    match parent.strip_prefix(":.").and_then(|rest| rest.split_once(':')) {
        Some((context, _)) if !subject.starts_with(":.") => format!(":.{context}:{subject}"),
        _ => subject,
    }
}

impl RegistryClient {
    /// The schema that a record names. `subject` is that of the record's topic.
    pub fn schema(&self, id: SchemaId, subject: &str) -> Result<RegisteredSchema> {
        let wanted = format!("schema {id}");
        let document = self.document(id, subject, &wanted)?;
        document.check_rules(Access::Read, &wanted)?;
        self.compile(&document, subject, wanted)
    }

    /// The newest version of a subject.
    pub fn latest(&self, subject: &str) -> Result<SubjectVersion> {
        self.version(self.latest_ids(subject)?, subject)
    }

    /// The ids of a subject's newest version, unless that has rules for writers.
    pub(super) fn latest_ids(&self, subject: &str) -> Result<SchemaIds> {
        let wanted = the_subject(subject);
        let path = format!("subjects/{}/versions/latest", escaped(subject));
        let response = self.request(&path, None, &wanted)?;
        let document: Document = response.parsed()?;
        document.check_rules(Access::Write, &wanted)?;
        document.ids.number().map(|_| document.ids).ok_or_else(|| response.malformed())
    }

    /// Fetches a version by its id. No other answer is sure to have its kind of schema and its rules.
    pub(super) fn version(&self, mut ids: SchemaIds, subject: &str) -> Result<SubjectVersion> {
        let wanted = the_subject(subject);
        let id = SchemaId::Number(ids.id.unwrap_or_default());
        let document = self.document(id, subject, &wanted)?;
        document.check_rules(Access::Write, &wanted)?;
        ids.guid = ids.guid.or_else(|| document.ids.guid.clone());
        Ok(SubjectVersion { ids, document, subject: subject.to_owned() })
    }

    fn document(&self, id: SchemaId, subject: &str, wanted: &str) -> Result<Document> {
        let get = |path: String| self.request(&path, None, wanted);
        match id {
            // A linked schema is in a context, which only its subject leads to. A topic may have other subjects, too.
            SchemaId::Number(_) => {
                match get(format!("schemas/ids/{id}?subject={}", escaped(subject))) {
                    Err(RegistryError::Unknown { .. } | RegistryError::Denied { .. }) => {
                        get(format!("schemas/ids/{id}"))?.parsed()
                    }
                    found => found?.parsed(),
                }
            }
            SchemaId::Guid(_) => get(format!("{GUIDS}/{id}"))?.parsed(),
            SchemaId::LinkedIn(_) => {
                let response = get(format!("id={id}"))?;
                response.parsed::<serde::de::IgnoredAny>()?;
                let (language, references, subject, rules, ids) = Default::default();
                Ok(Document { schema: response.body, language, references, subject, rules, ids })
            }
        }
    }

    fn compile(
        &self,
        document: &Document,
        subject: &str,
        wanted: String,
    ) -> Result<RegisteredSchema> {
        let subject = document.subject.as_deref().unwrap_or(subject);
        let compiled = match document.language.as_deref().unwrap_or("AVRO") {
            "AVRO" => {
                let references = self.references(document, subject, &wanted)?;
                let texts: Vec<_> = references.iter().map(|(_, text)| text.as_str()).collect();
                avro::Schema::parse(&document.schema, &texts)
                    .map(Arc::new)
                    .map(RegisteredSchema::Avro)
            }
            "PROTOBUF" => {
                let references = self.references(document, subject, &wanted)?.into_iter();
                let files =
                    references.chain([(UNNAMED.to_owned(), document.schema.clone())]).collect();
                protobuf::compile(UNNAMED, &files).map(RegisteredSchema::Protobuf)
            }
            _ => Ok(RegisteredSchema::Json),
        };
        compiled.map_err(|source| RegistryError::Invalid { wanted, source })
    }

    /// Fetches the name and text of every schema that `root` refers to, in dependency order.
    fn references(
        &self,
        root: &Document,
        subject: &str,
        wanted: &str,
    ) -> Result<Vec<(String, String)>> {
        let waiting = |references: Option<Vec<Reference>>, parent: &str| {
            let qualified =
                |it: Reference| Reference { subject: in_context_of(parent, it.subject), ..it };
            references.into_iter().flatten().map(qualified).collect::<Vec<_>>().into_iter()
        };
        let mut trail = vec![(None, waiting(root.references.clone(), subject))];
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
            trail.push((Some((name, document.schema)), waiting(document.references, &subject)));
        }
        Ok(found)
    }
}
