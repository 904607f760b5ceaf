//! From a value to Avro.

use std::borrow::Cow;

use polybolt_core::value::{Entries, Value};
use uuid::Uuid;

use super::binary::{write_long, write_sized};
use super::schema::{DURATION_KEYS, Field, Meaning, Schema, Type, TypeId};
use crate::misfit::{Allowance, Fault, Levels, Misfit};
use crate::numbers;

type Result<T = ()> = std::result::Result<T, Misfit>;

const NIL: &[u8] = &[0xc0];

impl Schema {
    /// Appends a checked value as a datum. After an error, `out` may end with a part of it.
    ///
    /// A key that the schema lacks is an error, unless it is one of `spare` in the outermost map.
    pub fn write(&self, value: &[u8], spare: &[String], out: &mut Vec<u8>) -> Result {
        let allowance = Allowance::new(value, out);
        let mut writing = Writing { schema: self, allowance, is_default: false, out };
        writing.value(self.root, value, spare, Levels::ALL)
    }

    /// The encoding of a field's default.
    pub(super) fn default_of(&self, field: &Field) -> Result<Vec<u8>> {
        let default = field.default.as_ref().ok_or_else(|| Misfit::new(Fault::Missing))?;
        let (allowance, mut out) = (Allowance::new(default, &[]), Vec::new());
        let mut writing = Writing { schema: self, allowance, is_default: true, out: &mut out };
        writing.value(field.kind, default, &[], Levels::ALL).map(|()| out)
    }
}

struct Writing<'a> {
    schema: &'a Schema,
    allowance: Allowance,
    /// A default spells bytes as text, a character for each.
    is_default: bool,
    out: &'a mut Vec<u8>,
}

impl Writing<'_> {
    fn value(&mut self, kind: TypeId, packed: &[u8], spare: &[String], levels: Levels) -> Result {
        self.allowance.spend(1, self.out)?;
        let (schema, value) = (self.schema, Value::of(packed));
        match (&schema.types[kind], value) {
            (Type::Union(branches), _) => self.union(kind, branches, packed, spare, levels),
            (Type::Record(_, fields), Value::Map(entries)) => {
                // Each try of a union's branch walks the whole value again.
                self.allowance.spend(packed.len() / 8, self.out)?;
                self.record(fields, entries, spare, levels.deeper()?)
            }
            (Type::Array(inner), Value::List(items)) => {
                let levels = levels.deeper()?;
                self.block(items.enumerate(), |this, (index, item)| {
                    this.value(*inner, item, &[], levels).map_err(|misfit| misfit.at(index))
                })
            }
            (Type::Map(inner), Value::Map(entries)) => {
                let levels = levels.deeper()?;
                self.block(entries, |this, (key, item)| {
                    write_sized(this.out, key.as_bytes());
                    this.value(*inner, item, &[], levels).map_err(|misfit| misfit.under(key))
                })
            }
            (simple, value) => {
                self.simple(simple, &value).ok_or_else(|| schema.unfit(&value, kind))
            }
        }
    }

    fn simple(&mut self, kind: &Type, value: &Value<'_>) -> Option<()> {
        match (kind, value) {
            (Type::Null, Value::Nil) => {}
            (Type::Bool, Value::Bool(flag)) => self.out.push((*flag).into()),
            (Type::Int(_), _) => write_long(self.out, numbers::whole::<i32>(value)?.into()),
            (Type::Long(_), _) => write_long(self.out, numbers::whole(value)?),
            (Type::Float, _) => self.out.extend(numbers::single(value)?.to_le_bytes()),
            (Type::Double, _) => self.out.extend(numbers::double(value)?.to_le_bytes()),
            (Type::Text, Value::Text(text)) => write_sized(self.out, text.as_bytes()),
            (Type::Enum(_, symbols, _), Value::Text(text)) => {
                write_long(self.out, symbols.iter().position(|symbol| symbol == text)? as i64);
            }
            (Type::Bytes(meaning), _) => {
                let bytes = self.bytes(*meaning, value)?;
                write_sized(self.out, &bytes);
            }
            (Type::Fixed(_, size, meaning), _) => {
                let bytes = self.bytes(*meaning, value)?;
                let padding = size.checked_sub(bytes.len())?;
                if padding > 0 {
                    matches!(meaning, Meaning::Decimal { .. }).then_some(())?;
                    self.allowance.spend(padding, self.out).ok()?;
                    let sign = if *bytes.first()? < 0x80 { 0 } else { 0xff };
                    self.out.extend(std::iter::repeat_n(sign, padding));
                }
                self.out.extend_from_slice(&bytes);
            }
            _ => return None,
        }
        Some(())
    }

    fn bytes<'v>(&self, meaning: Meaning, value: &Value<'v>) -> Option<Cow<'v, [u8]>> {
        Some(match (meaning, value) {
            (_, Value::Text(text)) if self.is_default => {
                text.chars().map(|character| u8::try_from(character).ok()).collect::<Option<_>>()?
            }
            (Meaning::Plain, Value::Bytes(bytes)) => Cow::Borrowed(*bytes),
            // Any other text is one thing in UTF-8, and another in Avro's own JSON.
            (Meaning::Plain, Value::Text(text)) if text.is_ascii() => {
                Cow::Borrowed(text.as_bytes())
            }
            (Meaning::Decimal { precision, scale }, _) => {
                numbers::unscaled(&numbers::decimal(value)?, precision, scale)?.into()
            }
            (Meaning::BigDecimal, _) => {
                let (unscaled, scale) = numbers::decimal(value)?.into_bigint_and_scale();
                let mut bytes = Vec::new();
                write_sized(&mut bytes, &unscaled.to_signed_bytes_be());
                write_long(&mut bytes, scale);
                bytes.into()
            }
            (Meaning::Uuid, Value::Text(text)) => {
                Uuid::try_parse(text).ok()?.as_bytes().to_vec().into()
            }
            (Meaning::Duration, Value::Map(entries)) if entries.len() == DURATION_KEYS.len() => {
                let part = |wanted| {
                    let (_, part) = entries.clone().find(|(key, _)| *key == wanted)?;
                    numbers::whole(&Value::of(part)).map(u32::to_le_bytes)
                };
                DURATION_KEYS.into_iter().map(part).collect::<Option<Vec<_>>>()?.concat().into()
            }
            _ => return None,
        })
    }

    fn block<T>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result,
    ) -> Result {
        if items.len() > 0 {
            write_long(self.out, items.len() as i64);
        }
        for item in items {
            write(self, item)?;
        }
        write_long(self.out, 0);
        Ok(())
    }

    fn record(
        &mut self,
        fields: &[Field],
        entries: Entries<'_>,
        spare: &[String],
        levels: Levels,
    ) -> Result {
        let mut given = vec![None; fields.len()];
        for (index, (key, value)) in entries.enumerate() {
            let in_order = fields.get(index).filter(|field| field.name == key).map(|_| index);
            match in_order.or_else(|| fields.iter().position(|field| field.name == key)) {
                Some(place) => given[place] = Some(value),
                None if spare.iter().any(|name| name == key) => {}
                None => return Err(Misfit::new(Fault::UnknownField).under(key)),
            }
        }
        for (field, value) in fields.iter().zip(given) {
            let written = match value {
                Some(value) => self.value(field.kind, value, &[], levels),
                None => self.absent(field, levels),
            };
            written.map_err(|misfit| misfit.under(&field.name))?;
        }
        Ok(())
    }

    fn absent(&mut self, field: &Field, levels: Levels) -> Result {
        let Some(default) = &field.default else {
            return self
                .value(field.kind, NIL, &[], levels)
                .map_err(|_| Misfit::new(Fault::Missing));
        };
        let was_default = std::mem::replace(&mut self.is_default, true);
        let written = self.value(field.kind, default, &[], levels);
        self.is_default = was_default;
        written
    }

    /// Takes the first branch that fits, of those that suit the value's kind best.
    fn union(
        &mut self,
        kind: TypeId,
        branches: &[TypeId],
        packed: &[u8],
        spare: &[String],
        levels: Levels,
    ) -> Result {
        let (schema, value, start) = (self.schema, Value::of(packed), self.out.len());
        let is_default = self.is_default;
        let ranked = (0..RANKS).flat_map(|wanted| {
            let value = &value;
            let suits = move |index: &usize| {
                // A default belongs to the first branch that can hold it.
                let rank = rank(&schema.types[branches[*index]], value);
                rank.map(|rank| if is_default { 0 } else { rank }) == Some(wanted)
            };
            (0..branches.len()).filter(suits).map(|index| (index, packed))
        });
        let mut closest: Option<Misfit> = None;
        for (index, packed) in ranked.chain(labelled(schema, branches, &value)) {
            write_long(self.out, index as i64);
            let Err(misfit) = self.value(branches[index], packed, spare, levels) else {
                return Ok(());
            };
            self.out.truncate(start);
            self.allowance.spend(1, self.out)?;
            if misfit.depth() > closest.as_ref().map_or(0, Misfit::depth) {
                closest = Some(misfit);
            }
        }
        Err(closest.unwrap_or_else(|| schema.unfit(&value, kind)))
    }
}

const RANKS: u8 = 3;

/// How well a type suits a kind of value, if at all. Lower is better.
fn rank(kind: &Type, value: &Value<'_>) -> Option<u8> {
    let meaning = match kind {
        Type::Bytes(meaning) | Type::Fixed(_, _, meaning) => Some(*meaning),
        _ => None,
    };
    match (value, kind) {
        (Value::Nil, Type::Null)
        | (Value::Bool(_), Type::Bool)
        | (Value::Int(_), Type::Int(_) | Type::Long(_))
        | (Value::Float(_), Type::Double)
        | (Value::Text(_), Type::Text | Type::Enum(..))
        | (Value::List(_), Type::Array(_))
        | (Value::Map(_), Type::Record(..) | Type::Map(_)) => Some(0),
        (Value::Int(_), Type::Double) | (Value::Float(_), Type::Float) => Some(1),
        (Value::Int(_), Type::Float) | (Value::Float(_), Type::Int(_) | Type::Long(_)) => Some(2),
        (Value::Nil | Value::Bool(_) | Value::List(_), _) => None,
        _ => meaning.map(|meaning| if meaning == Meaning::Plain { 2 } else { 1 }),
    }
}

/// The branch and the value of a map such as `{"string": "x"}`, which is how Avro's own JSON writes a union.
fn labelled<'v>(
    schema: &Schema,
    branches: &[TypeId],
    value: &Value<'v>,
) -> Option<(usize, &'v [u8])> {
    let Value::Map(entries) = value else { return None };
    let (label, inner) = (entries.len() == 1).then(|| entries.clone().next())??;
    Some((branches.iter().position(|branch| schema.types[*branch].label() == label)?, inner))
}
