//! `format` and `key_format`.

use std::sync::Arc;

use polybolt_formats::{Format, Formats, Framing, SchemaFormat, SchemaLanguage};

use crate::checker::{CheckedMap, Checker, Setting};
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
pub(super) enum FormatUse {
    ReadTopics,
    ReadLines,
    WriteTopics,
}

impl Checker<'_> {
    /// A format that cannot be read is taken to be JSON, which allows every pick.
    pub fn formats(&mut self, map: &CheckedMap<'_>, purpose: FormatUse) -> Formats {
        let debezium = map.get("format").is_some_and(|it| it.node.get("debezium").is_some());
        let [value, key] = ["format", "key_format"].map(|key| {
            let format = match map.get(key) {
                Some(setting) if setting.node.get("debezium").is_some() => {
                    self.debezium_format(setting, purpose, debezium)
                }
                Some(setting) => self.format(setting, purpose, &keys::FORMAT_MAP),
                None => (!map.explains_absence(key)).then_some(Format::Text),
            };
            format.unwrap_or(Format::Json)
        });
        match map.get("format").filter(|_| debezium && map.get("key_format").is_none()) {
            Some(setting) if purpose == FormatUse::ReadTopics => {
                Formats { key: self.key_format_like(&value, setting), value, debezium }
            }
            _ => Formats { key, value, debezium },
        }
    }

    /// The format inside `{debezium: …}`.
    fn debezium_format(
        &mut self,
        setting: Setting<'_>,
        purpose: FormatUse,
        has_events: bool,
    ) -> Option<Format> {
        let map = self.nested_map(setting, &keys::FORMAT_MAP);
        let inner = self.exclusive(&map)?;
        let format = match inner.node.text() {
            Some(word) if !["avro", "protobuf"].contains(&word) => {
                self.choice(inner, &[("json", Format::Json)])
            }
            _ => self.format(inner, purpose, &keys::SCHEMA_LANGUAGES),
        };
        if purpose == FormatUse::WriteTopics || !has_events {
            let message = "`debezium` is for a spout's `format`";
            self.report.error(inner.node.key_at, message, "name just the encoding here");
            return None;
        }
        format
    }

    /// Connect writes keys as it does values, but by a schema of their own.
    fn key_format_like(&mut self, value: &Format, setting: Setting<'_>) -> Format {
        let Format::Schema(format) = value else { return Format::Json };
        let language = match format.language {
            SchemaLanguage::Json(_) => SchemaLanguage::Json(None),
            _ if format.registry.is_none() => {
                let message = "without a `registry`, the keys need a schema too";
                self.report.error(setting.node.key_at, message, "give its file in `key_format`");
                return Format::Json;
            }
            SchemaLanguage::Avro(_) => SchemaLanguage::Avro(None),
            SchemaLanguage::Protobuf { .. } => {
                SchemaLanguage::Protobuf { local: None, name: None, sources: Default::default() }
            }
        };
        Format::Schema(Arc::new(SchemaFormat {
            language,
            subject: None,
            ..SchemaFormat::clone(format)
        }))
    }

    fn format(
        &mut self,
        setting: Setting<'_>,
        purpose: FormatUse,
        choices: &'static keys::MapSpec,
    ) -> Option<Format> {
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
        let map = self.nested_map(setting, choices);
        let chosen = self.exclusive(&map)?;
        let (spec, file_key) = match chosen.key {
            "avro" => (&keys::AVRO, "schema"),
            "protobuf" => (&keys::PROTOBUF, "file"),
            _ => (&keys::FRAMED_JSON, "schema"),
        };
        let map = self.nested_map(chosen, spec);
        let format = self.schema_format(chosen.key, &map, file_key, purpose)?;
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
        map: &CheckedMap<'_>,
        file_key: &'static str,
        purpose: FormatUse,
    ) -> Option<SchemaFormat> {
        let language = self.language(name, map);
        let registry = map.get("registry").map(|registry| self.registry(registry));
        // LinkedIn's framing, which comes last, is only for Avro.
        let framings = &FRAMINGS[..FRAMINGS.len() - usize::from(name != "avro")];
        let framing = match map.get("framing") {
            Some(framing) => self.choice(framing, framings),
            None => Some(if registry.is_some() { Framing::Confluent } else { Framing::None }),
        };
        let subject = map.get("subject").and_then(|subject| self.text(subject));
        let registers = map.get("register").and_then(|flag| self.flag(flag));
        let mut format = SchemaFormat {
            language: language?,
            framing: framing?,
            registry: match registry {
                Some(checked) => Some(checked?),
                None => None,
            },
            subject: subject.map(str::to_owned),
            registers: registers.unwrap_or(true),
            is_relayed: false,
        };
        if map.explains_absence(file_key) || map.explains_absence("registry") {
            return None;
        }
        if let Some((key, message)) = find_conflict(&format, file_key, purpose, registers.is_some())
        {
            let at = map.get(key).map_or(map.node.key_at, |setting| setting.node.key_at);
            self.report.add(Diagnostic::error(at, message));
            return None;
        }
        if purpose == FormatUse::ReadLines {
            format.registry = None;
            format.framing = Framing::None;
        } else if purpose == FormatUse::ReadTopics && name == "json" {
            // JSON is read without its schema.
            format.registry = None;
        }
        Some(format)
    }

    fn language(&mut self, name: &str, map: &CheckedMap<'_>) -> Option<SchemaLanguage> {
        Some(match (name, map.get(if name == "protobuf" { "file" } else { "schema" })) {
            ("avro", Some(file)) => SchemaLanguage::Avro(Some(self.avro_file(map, file)?)),
            ("avro", None) => {
                self.refuse_keys(map, &["imports"], "a format with `schema`", "remove it");
                SchemaLanguage::Avro(None)
            }
            ("json", Some(file)) => SchemaLanguage::Json(Some(self.json_schema_file(file)?)),
            ("json", None) => SchemaLanguage::Json(None),
            (_, Some(file)) => {
                let (message, sources) = self.proto_message(map, file)?;
                SchemaLanguage::Protobuf {
                    local: Some(message),
                    name: None,
                    sources: sources.into(),
                }
            }
            (_, None) => {
                let name = map.get("message").and_then(|name| self.text(name));
                SchemaLanguage::Protobuf {
                    local: None,
                    name: name.map(str::to_owned),
                    sources: Arc::default(),
                }
            }
        })
    }
}

/// Why a format cannot serve its purpose, and the key to point at.
fn find_conflict(
    format: &SchemaFormat,
    file_key: &str,
    purpose: FormatUse,
    sets_register: bool,
) -> Option<(&'static str, String)> {
    let (has_file, has_registry) = (format.language.has_file(), format.registry.is_some());
    let needs_schema = !matches!(format.language, SchemaLanguage::Json(_));
    let (is_framed, writes) = (format.framing != Framing::None, purpose == FormatUse::WriteTopics);
    Some(if needs_schema && !has_file && purpose == FormatUse::ReadLines {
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
