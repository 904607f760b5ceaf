//! `format` and `key_format`.

use std::sync::Arc;

use polybolt_formats::{Format, Formats, Framing, SchemaFormat, SchemaLanguage};

use crate::checker::{Checker, Setting, Table};
use crate::diagnostic::Diagnostic;
use crate::keys;

const PLAIN: &[(&str, Format)] =
    &[("text", Format::Text), ("bytes", Format::Bytes), ("json", Format::Json)];
const FRAMINGS: &[(&str, Framing)] = &[
    ("confluent", Framing::Confluent),
    ("confluent_header", Framing::ConfluentHeader),
    ("none", Framing::None),
    ("linkedin", Framing::LinkedIn),
];

/// What a format is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    ReadTopics,
    ReadLines,
    WriteTopics,
}

impl Checker<'_> {
    /// A format that cannot be read is taken to be JSON, which allows every pick.
    pub fn formats(&mut self, table: &Table<'_>, purpose: Purpose) -> Formats {
        let [value, key] = ["format", "key_format"].map(|key| {
            let format = match table.get(key) {
                Some(setting) => self.format(setting, purpose),
                None => (!table.excuses(key)).then_some(Format::Text),
            };
            format.unwrap_or(Format::Json)
        });
        Formats { key, value }
    }

    fn format(&mut self, setting: Setting<'_>, purpose: Purpose) -> Option<Format> {
        if let Some(language @ ("avro" | "protobuf")) = setting.node.text() {
            let file =
                if language == "avro" { "schema: FILE" } else { "file: FILE, message: NAME" };
            let forms = format!(
                "write `{{{language}: {{registry: URL}}}}` or `{{{language}: {{{file}}}}}`"
            );
            self.report.error(setting.node.at, format!("`{language}` needs a schema"), forms);
            return None;
        }
        if setting.node.entries().is_none() {
            return self.choice(setting, PLAIN);
        }
        let table = self.inner(setting, &keys::SCHEMA_LANGUAGES);
        let chosen = self.exclusive(&table)?;
        let (spec, file_key) = match chosen.key {
            "avro" => (&keys::AVRO, "schema"),
            "protobuf" => (&keys::PROTOBUF, "file"),
            _ => (&keys::FRAMED_JSON, "schema"),
        };
        let table = self.inner(chosen, spec);
        let format = self.schema_format(chosen.key, &table, file_key, purpose)?;
        Some(match format {
            SchemaFormat { language: SchemaLanguage::Json(_), framing: Framing::None, .. } => {
                Format::Json
            }
            format => Format::Schema(Arc::new(format)),
        })
    }

    fn schema_format(
        &mut self,
        name: &str,
        table: &Table<'_>,
        file_key: &'static str,
        purpose: Purpose,
    ) -> Option<SchemaFormat> {
        let language = self.language(name, table);
        let registry = table.get("registry").map(|registry| self.registry(registry));
        // Only Avro has LinkedIn's.
        let framings = &FRAMINGS[..FRAMINGS.len() - usize::from(name != "avro")];
        let framing = match table.get("framing") {
            Some(framing) => self.choice(framing, framings),
            None => Some(if registry.is_some() { Framing::Confluent } else { Framing::None }),
        };
        let subject = table.get("subject").and_then(|subject| self.text(subject));
        let registers = table.get("register").and_then(|flag| self.flag(flag));
        let mut format = SchemaFormat {
            language: language?,
            framing: framing?,
            registry: registry.map_or(Some(None), |registry| registry.map(Some))?,
            subject: subject.map(str::to_owned),
            registers: registers.unwrap_or(true),
        };
        if table.excuses(file_key) || table.excuses("registry") {
            return None;
        }
        if let Some((key, message)) = flaw(&format, file_key, purpose, registers.is_some()) {
            let at = table.get(key).map_or(table.node.key_at, |setting| setting.node.key_at);
            self.report.add(Diagnostic::error(at, message));
            return None;
        }
        if purpose == Purpose::ReadLines {
            (format.registry, format.framing) = (None, Framing::None);
        } else if purpose == Purpose::ReadTopics && name == "json" {
            // JSON is read without its schema.
            format.registry = None;
        }
        Some(format)
    }

    fn language(&mut self, name: &str, table: &Table<'_>) -> Option<SchemaLanguage> {
        Some(match (name, table.get(if name == "protobuf" { "file" } else { "schema" })) {
            ("avro", Some(file)) => SchemaLanguage::Avro(Some(self.avro_file(file)?)),
            ("avro", None) => SchemaLanguage::Avro(None),
            ("json", Some(file)) => SchemaLanguage::Json(Some(self.json_schema_file(file)?)),
            ("json", None) => SchemaLanguage::Json(None),
            (_, Some(file)) => SchemaLanguage::Protobuf {
                local: Some(self.proto_message(table, file)?),
                name: None,
            },
            (_, None) => {
                let name = table.get("message").and_then(|name| self.text(name));
                SchemaLanguage::Protobuf { local: None, name: name.map(str::to_owned) }
            }
        })
    }
}

/// Why a format cannot serve its purpose, and the key to point at.
fn flaw(
    format: &SchemaFormat,
    file_key: &str,
    purpose: Purpose,
    sets_register: bool,
) -> Option<(&'static str, String)> {
    let (has_file, has_registry) = (format.language.has_file(), format.registry.is_some());
    let needs_schema = !matches!(format.language, SchemaLanguage::Json(_));
    let (is_framed, writes) = (format.framing != Framing::None, purpose == Purpose::WriteTopics);
    Some(if needs_schema && !has_file && purpose == Purpose::ReadLines {
        (
            "registry",
            format!("a file spout reads JSON lines, which name no schema: give `{file_key}`"),
        )
    } else if needs_schema && !has_file && !has_registry {
        ("registry", format!("this format needs `{file_key}` or `registry`"))
    } else if has_registry && !is_framed {
        ("framing", "with `framing: none` a record has no id to ask the `registry` about".into())
    } else if writes && is_framed && !has_registry {
        ("framing", "a sink gets the id for this framing from a `registry`: name one".into())
    } else if writes && format.framing == Framing::LinkedIn && !(has_file && format.registers) {
        ("framing", "LinkedIn's registry gives an id only for a `schema` that is registered".into())
    } else if sets_register && !(writes && has_file && has_registry) {
        ("register", format!("only a sink with `{file_key}` and `registry` takes `register`"))
    } else {
        return None;
    })
}
