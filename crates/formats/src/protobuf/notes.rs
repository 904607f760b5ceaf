//! Notes on what a message has that its plain value cannot show.
//!
//! They are a map of `message`, its name; `digest`, that of its value if all of it was read; and `record`, its bytes if
//! the value alone would not give them back.

use polybolt_core::value::{Value, write};
use prost_reflect::{DynamicMessage, MessageDescriptor, ReflectMessage, Value as Proto};

use super::{WellKnown, indexes_of};
use crate::Selection;
use crate::hints::digest;

/// A record's notes, as a writer reads them.
#[derive(Default)]
pub struct Original<'a> {
    /// The full name of its message.
    pub message: Option<&'a str>,
    digest: Option<u64>,
    record: Option<&'a [u8]>,
}

impl<'a> Original<'a> {
    /// Reads notes. Any that are not Protobuf's say nothing.
    pub fn of(notes: &'a [u8]) -> Self {
        let mut original = Self::default();
        let Value::Map(entries) = Value::of(notes) else { return original };
        for (key, value) in entries {
            match (key, Value::of(value)) {
                ("message", Value::Text(name)) => original.message = Some(name),
                ("digest", Value::Int(digest)) => original.digest = Some(digest as u64),
                ("record", Value::Bytes(record)) => original.record = Some(record),
                _ => {}
            }
        }
        original
    }

    /// Whether this is the very value that was read.
    pub fn was_read_as(&self, value: &[u8]) -> bool {
        self.digest.is_some_and(|read| read == digest(value))
    }

    /// The record's bytes, and what a writer's version of its message makes of them.
    pub(super) fn record(&self, kind: &MessageDescriptor) -> Option<(&'a [u8], DynamicMessage)> {
        let record = self.record.filter(|_| self.message == Some(kind.full_name()))?;
        Some((record, DynamicMessage::decode(kind.clone(), record).ok()?))
    }
}

/// What a message has that its value does not show.
#[derive(Default)]
struct Hidden {
    /// An absent field that is read as its declared default.
    absence: bool,
    /// Something that only the record's own bytes keep.
    detail: bool,
    unknown_field: Option<String>,
}

/// Appends the notes on a record that was read as `value`, unless it needs none.
///
/// Returns one of the record's fields that the schema lacks, if there is any.
pub fn note(
    message: &DynamicMessage,
    record: &[u8],
    wanted: &Selection,
    value: &[u8],
    out: &mut Vec<u8>,
) -> Option<String> {
    let (kind, is_whole, mut hidden) =
        (message.descriptor(), wanted.keys().is_none(), Hidden::default());
    hidden.message(message);
    let needs_record = hidden.absence || (hidden.detail && is_whole);
    // A sink that is told no message writes its schema's first.
    if needs_record || indexes_of(&kind) != [0] {
        write::map(out, 1 + usize::from(is_whole) + usize::from(needs_record));
        write::text(out, "message");
        write::text(out, kind.full_name());
        if is_whole {
            write::text(out, "digest");
            write::uint(out, digest(value));
        }
        if needs_record {
            write::text(out, "record");
            write::bytes(out, record);
        }
    }
    hidden.unknown_field.filter(|_| is_whole)
}

impl Hidden {
    fn message(&mut self, message: &DynamicMessage) {
        let kind = message.descriptor();
        let extensions = message.extensions().map(|(field, _)| field.number());
        if let Some(number) =
            message.unknown_fields().map(|it| it.number()).chain(extensions).next()
        {
            self.detail = true;
            self.unknown_field.get_or_insert_with(|| format!("{number} of `{}`", kind.full_name()));
        }
        self.detail |= match WellKnown::of(&kind) {
            // Its text has no precision.
            Some(WellKnown::Decimal) => true,
            // Its null is read as nil, and so is its absence.
            Some(WellKnown::Json) => message.fields().all(|(it, _)| it.name() == "null_value"),
            _ => false,
        };
        for field in kind.fields() {
            if field.supports_presence() && !message.has_field(&field) {
                self.absence |= field.field_descriptor_proto().default_value.is_some();
            } else {
                self.value(&message.get_field(&field));
            }
        }
    }

    fn value(&mut self, value: &Proto) {
        match value {
            Proto::Message(message) => self.message(message),
            Proto::List(items) => items.iter().for_each(|item| self.value(item)),
            Proto::Map(entries) => entries.values().for_each(|item| self.value(item)),
            // prost-reflect takes it for the default, and leaves it out.
            Proto::F32(zero) if *zero == 0.0 => self.detail |= zero.is_sign_negative(),
            Proto::F64(zero) if *zero == 0.0 => self.detail |= zero.is_sign_negative(),
            _ => {}
        }
    }
}
