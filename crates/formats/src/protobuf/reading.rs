//! From Protobuf to msgpack.

use std::borrow::Cow;
use std::collections::HashMap;

use polybolt_core::value::write;
use prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage,
    Value as Proto,
};

use super::{WellKnown, times};
use crate::Selection;
use crate::budget::{DepthBudget, WorkBudget};
use crate::mismatch::{MismatchKind, SchemaMismatch};
use crate::numbers::write_decimal;

type Result<T = ()> = std::result::Result<T, SchemaMismatch>;

/// Parses a record's bytes.
pub fn decode(kind: &MessageDescriptor, bytes: &[u8]) -> Result<DynamicMessage> {
    DynamicMessage::decode(kind.clone(), bytes).map_err(SchemaMismatch::new)
}

/// Appends the selected parts of a message as valid msgpack. After an error, `out` may end with a part of it.
///
/// The size of the `record` that it came from limits the work.
pub fn read(
    message: &DynamicMessage,
    record: &[u8],
    wanted: &Selection,
    out: &mut Vec<u8>,
) -> Result {
    ReadState { budget: WorkBudget::new(record, out), out }.message(
        message,
        wanted,
        DepthBudget::ALL,
    )
}

struct ReadState<'a> {
    budget: WorkBudget,
    out: &'a mut Vec<u8>,
}

impl ReadState<'_> {
    fn message(
        &mut self,
        message: &DynamicMessage,
        wanted: &Selection,
        depth: DepthBudget,
    ) -> Result {
        let kind = message.descriptor();
        let part = |name| message.get_field_by_name(name).unwrap_or(Cow::Owned(Proto::Bool(false)));
        match WellKnown::of(&kind) {
            Some(WellKnown::Timestamp) => {
                let time = part("seconds").as_i64().zip(part("nanos").as_i32());
                let time = time.and_then(|(seconds, nanos)| times::text(seconds, nanos));
                let time =
                    time.ok_or_else(|| SchemaMismatch::new(MismatchKind::OutOfRange("a time")))?;
                write::text(self.out, &time);
                Ok(())
            }
            Some(WellKnown::Decimal) => {
                let (digits, scale) = (part("value"), part("scale").as_i32().unwrap_or_default());
                write_decimal(self.out, digits.as_bytes().map_or(&[], |bytes| bytes), scale.into())
            }
            Some(known) => {
                let is_it = |field: &FieldDescriptor| {
                    known == WellKnown::Wrapper
                        || (message.has_field(field) && field.name() != "null_value")
                };
                match kind.fields().find(is_it) {
                    Some(field) => self.field(message, &field, wanted, depth),
                    None => {
                        write::nil(self.out);
                        Ok(())
                    }
                }
            }
            None => self.fields(message, wanted, depth.deeper()?),
        }
    }

    fn fields(
        &mut self,
        message: &DynamicMessage,
        wanted: &Selection,
        depth: DepthBudget,
    ) -> Result {
        let (map, mut count) = (write::Open::new(self.out), 0);
        for field in message.descriptor().fields() {
            self.budget.spend(1, self.out)?;
            let Some(wanted) = wanted.under(field.name()) else { continue };
            write::text(self.out, field.name());
            self.field(message, &field, wanted, depth).map_err(|why| why.under(field.name()))?;
            count += 1;
        }
        map.close_map(self.out, count);
        Ok(())
    }

    fn field(
        &mut self,
        message: &DynamicMessage,
        field: &FieldDescriptor,
        wanted: &Selection,
        depth: DepthBudget,
    ) -> Result {
        let has_default = field.field_descriptor_proto().default_value.is_some();
        if field.supports_presence() && !message.has_field(field) && !has_default {
            write::nil(self.out);
            return Ok(());
        }
        self.value(&message.get_field(field), &field.kind(), wanted, depth)
    }

    fn value(
        &mut self,
        value: &Proto,
        kind: &Kind,
        wanted: &Selection,
        depth: DepthBudget,
    ) -> Result {
        self.budget.spend(1, self.out)?;
        let out = &mut *self.out;
        match value {
            Proto::Bool(flag) => write::bool(out, *flag),
            Proto::I32(number) => write::int(out, (*number).into()),
            Proto::I64(number) => write::int(out, *number),
            Proto::U32(number) => write::uint(out, (*number).into()),
            Proto::U64(number) => write::uint(out, *number),
            Proto::F32(number) => write::single(out, *number),
            Proto::F64(number) => write::float(out, *number),
            Proto::String(text) => write::text(out, text),
            Proto::Bytes(bytes) => write::bytes(out, bytes),
            Proto::EnumNumber(number) => {
                match kind.as_enum().and_then(|all| all.get_value(*number)) {
                    Some(symbol) => write::text(out, symbol.name()),
                    None => write::int(out, (*number).into()),
                }
            }
            Proto::Message(message) => self.message(message, wanted, depth)?,
            Proto::List(items) => {
                let depth = depth.deeper()?;
                write::list(out, items.len());
                for (index, item) in items.iter().enumerate() {
                    self.value(item, kind, Selection::whole(), depth)
                        .map_err(|why| why.at(index))?;
                }
            }
            Proto::Map(entries) => self.map(entries, kind, depth.deeper()?)?,
        }
        Ok(())
    }

    /// Entries are sorted by key, so that a replay gives the same bytes.
    fn map(
        &mut self,
        entries: &HashMap<MapKey, Proto>,
        entry: &Kind,
        depth: DepthBudget,
    ) -> Result {
        let kind =
            entry.as_message().map_or(Kind::Bool, |entry| entry.map_entry_value_field().kind());
        let mut entries: Vec<_> = entries.iter().collect();
        entries.sort_unstable_by_key(|(key, _)| *key);
        write::map(self.out, entries.len());
        for (key, value) in entries {
            let key = match key {
                MapKey::String(text) => Cow::Borrowed(text.as_str()),
                MapKey::Bool(flag) => flag.to_string().into(),
                MapKey::I32(number) => number.to_string().into(),
                MapKey::I64(number) => number.to_string().into(),
                MapKey::U32(number) => number.to_string().into(),
                MapKey::U64(number) => number.to_string().into(),
            };
            write::text(self.out, &key);
            self.value(value, &kind, Selection::whole(), depth).map_err(|why| why.under(&key))?;
        }
        Ok(())
    }
}
