//! From Protobuf to msgpack.

use std::borrow::Cow;
use std::collections::HashMap;

use polybolt_core::value::write;
use prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage,
    Value as Proto,
};

use super::{Known, times};
use crate::Selection;
use crate::misfit::{Allowance, Fault, Levels, Misfit};
use crate::numbers::write_decimal;

type Result<T = ()> = std::result::Result<T, Misfit>;

/// Appends the wanted parts of a message as a checked value. After an error, `out` may end with a part of it.
pub fn read(
    kind: &MessageDescriptor,
    bytes: &[u8],
    wanted: &Selection,
    out: &mut Vec<u8>,
) -> Result {
    let message = DynamicMessage::decode(kind.clone(), bytes).map_err(Misfit::new)?;
    Reading { allowance: Allowance::new(bytes, out), out }.message(&message, wanted, Levels::ALL)
}

struct Reading<'a> {
    allowance: Allowance,
    out: &'a mut Vec<u8>,
}

impl Reading<'_> {
    fn message(&mut self, message: &DynamicMessage, wanted: &Selection, levels: Levels) -> Result {
        let kind = message.descriptor();
        let part = |name| message.get_field_by_name(name).unwrap_or(Cow::Owned(Proto::Bool(false)));
        match Known::of(&kind) {
            Some(Known::Timestamp) => {
                let time = part("seconds").as_i64().zip(part("nanos").as_i32());
                let time = time.and_then(|(seconds, nanos)| times::text(seconds, nanos));
                let time = time.ok_or_else(|| Misfit::new(Fault::OutOfRange("a time")))?;
                write::text(self.out, &time);
                Ok(())
            }
            Some(Known::Decimal) => {
                let (digits, scale) = (part("value"), part("scale").as_i32().unwrap_or_default());
                write_decimal(self.out, digits.as_bytes().map_or(&[], |bytes| bytes), scale.into())
            }
            Some(known) => {
                let is_it = |field: &FieldDescriptor| {
                    known == Known::Wrapper
                        || (message.has_field(field) && field.name() != "null_value")
                };
                match kind.fields().find(is_it) {
                    Some(field) => self.field(message, &field, wanted, levels),
                    None => {
                        write::nil(self.out);
                        Ok(())
                    }
                }
            }
            None => self.fields(message, wanted, levels.deeper()?),
        }
    }

    fn fields(&mut self, message: &DynamicMessage, wanted: &Selection, levels: Levels) -> Result {
        let (map, mut count) = (write::Open::new(self.out), 0);
        for field in message.descriptor().fields() {
            self.allowance.spend(1, self.out)?;
            let Some(wanted) = wanted.under(field.name()) else { continue };
            write::text(self.out, field.name());
            self.field(message, &field, wanted, levels).map_err(|why| why.under(field.name()))?;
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
        levels: Levels,
    ) -> Result {
        let has_default = field.field_descriptor_proto().default_value.is_some();
        if field.supports_presence() && !message.has_field(field) && !has_default {
            write::nil(self.out);
            return Ok(());
        }
        self.value(&message.get_field(field), &field.kind(), wanted, levels)
    }

    fn value(&mut self, value: &Proto, kind: &Kind, wanted: &Selection, levels: Levels) -> Result {
        self.allowance.spend(1, self.out)?;
        let out = &mut *self.out;
        match value {
            Proto::Bool(flag) => write::bool(out, *flag),
            Proto::I32(number) => write::int(out, (*number).into()),
            Proto::I64(number) => write::int(out, *number),
            Proto::U32(number) => write::uint(out, (*number).into()),
            Proto::U64(number) => write::uint(out, *number),
            Proto::F32(number) => write::float(out, (*number).into()),
            Proto::F64(number) => write::float(out, *number),
            Proto::String(text) => write::text(out, text),
            Proto::Bytes(bytes) => write::bytes(out, bytes),
            Proto::EnumNumber(number) => {
                match kind.as_enum().and_then(|all| all.get_value(*number)) {
                    Some(symbol) => write::text(out, symbol.name()),
                    None => write::int(out, (*number).into()),
                }
            }
            Proto::Message(message) => self.message(message, wanted, levels)?,
            Proto::List(items) => {
                let levels = levels.deeper()?;
                write::list(out, items.len());
                for (index, item) in items.iter().enumerate() {
                    self.value(item, kind, Selection::whole(), levels)
                        .map_err(|why| why.at(index))?;
                }
            }
            Proto::Map(entries) => self.map(entries, kind, levels.deeper()?)?,
        }
        Ok(())
    }

    /// Entries go by their keys' order, so that a replay gives the same bytes.
    fn map(&mut self, entries: &HashMap<MapKey, Proto>, entry: &Kind, levels: Levels) -> Result {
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
            self.value(value, &kind, Selection::whole(), levels).map_err(|why| why.under(&key))?;
        }
        Ok(())
    }
}
