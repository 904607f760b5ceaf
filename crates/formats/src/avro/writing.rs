//! From a value to Avro.

use std::borrow::Cow;

use polybolt_core::value::{Entries, Value};
use uuid::Uuid;

use super::binary::{write_long, write_sized};
use super::schema::{DURATION_KEYS, Field, LogicalType, Schema, Type, TypeId};
use crate::budget::{DepthBudget, WorkBudget};
use crate::mismatch::{MismatchKind, SchemaMismatch};
use crate::numbers;

type Result<T = ()> = std::result::Result<T, SchemaMismatch>;

const NIL: &[u8] = &[0xc0];

impl Schema {
    /// Appends a value, which must be valid msgpack, as a datum. After an error, `out` may end with a part of it.
    ///
    /// A key that the schema lacks is an error, unless it is in the outermost map and among `optional_keys`.
    pub fn write(&self, value: &[u8], optional_keys: &[String], out: &mut Vec<u8>) -> Result {
        let budget = WorkBudget::new(value, out);
        let mut state = WriteState { schema: self, budget, is_default: false, out };
        state.value(self.root, value, optional_keys, DepthBudget::ALL)
    }

    /// The encoding of a field's default.
    pub(super) fn default_of(&self, field: &Field) -> Result<Vec<u8>> {
        let default =
            field.default.as_ref().ok_or_else(|| SchemaMismatch::new(MismatchKind::Missing))?;
        let (budget, mut out) = (WorkBudget::new(default, &[]), Vec::new());
        let mut state = WriteState { schema: self, budget, is_default: true, out: &mut out };
        state.value(field.kind, default, &[], DepthBudget::ALL)?;
        Ok(out)
    }
}

struct WriteState<'a> {
    schema: &'a Schema,
    budget: WorkBudget,
    /// Whether a default is being written. A default gives bytes as text, with one character for each byte.
    is_default: bool,
    out: &'a mut Vec<u8>,
}

impl WriteState<'_> {
    fn value(
        &mut self,
        kind: TypeId,
        packed: &[u8],
        optional_keys: &[String],
        depth: DepthBudget,
    ) -> Result {
        self.budget.spend(1, self.out)?;
        let (schema, value) = (self.schema, Value::of(packed));
        match (&schema.types[kind], value) {
            (Type::Union(branches), _) => self.union(kind, branches, packed, optional_keys, depth),
            (Type::Record(_, fields), Value::Map(entries)) => {
                // Each try of a union's branch walks the whole value again.
                self.budget.spend(packed.len() / 8, self.out)?;
                self.record(fields, entries, optional_keys, depth.deeper()?)
            }
            (Type::Array(inner), Value::List(items)) => {
                let depth = depth.deeper()?;
                self.block(items.enumerate(), |this, (index, item)| {
                    this.value(*inner, item, &[], depth).map_err(|mismatch| mismatch.at(index))
                })
            }
            (Type::Map(inner), Value::Map(entries)) => {
                let depth = depth.deeper()?;
                self.block(entries, |this, (key, item)| {
                    write_sized(this.out, key.as_bytes());
                    this.value(*inner, item, &[], depth).map_err(|mismatch| mismatch.under(key))
                })
            }
            (simple, value) => {
                self.simple(simple, &value).ok_or_else(|| schema.wrong_type(&value, kind))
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
            (Type::Bytes(logical_type), _) => {
                let bytes = self.bytes(*logical_type, value)?;
                write_sized(self.out, &bytes);
            }
            (Type::Fixed(_, size, logical_type), _) => {
                let bytes = self.bytes(*logical_type, value)?;
                let padding = size.checked_sub(bytes.len())?;
                if padding > 0 {
                    if !matches!(logical_type, LogicalType::Decimal { .. }) {
                        return None;
                    }
                    self.budget.spend(padding, self.out).ok()?;
                    let sign = if *bytes.first()? < 0x80 { 0 } else { 0xff };
                    self.out.extend(std::iter::repeat_n(sign, padding));
                }
                self.out.extend_from_slice(&bytes);
            }
            _ => return None,
        }
        Some(())
    }

    fn bytes<'v>(&self, logical_type: LogicalType, value: &Value<'v>) -> Option<Cow<'v, [u8]>> {
        Some(match (logical_type, value) {
            (_, Value::Text(text)) if self.is_default => {
                text.chars().map(|character| u8::try_from(character).ok()).collect::<Option<_>>()?
            }
            (LogicalType::Plain, Value::Bytes(bytes)) => Cow::Borrowed(*bytes),
            // Other text is ambiguous: UTF-8 and Avro's JSON encoding give different bytes for it.
            (LogicalType::Plain, Value::Text(text)) if text.is_ascii() => {
                Cow::Borrowed(text.as_bytes())
            }
            (LogicalType::Decimal { precision, scale }, _) => {
                numbers::unscaled(&numbers::decimal(value)?, precision, scale)?.into()
            }
            (LogicalType::BigDecimal, _) => {
                let (unscaled, scale) = numbers::decimal(value)?.into_bigint_and_scale();
                let mut bytes = Vec::new();
                write_sized(&mut bytes, &unscaled.to_signed_bytes_be());
                write_long(&mut bytes, scale);
                bytes.into()
            }
            (LogicalType::Uuid, Value::Text(text)) => {
                Uuid::try_parse(text).ok()?.as_bytes().to_vec().into()
            }
            (LogicalType::Duration, Value::Map(entries))
                if entries.len() == DURATION_KEYS.len() =>
            {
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
        optional_keys: &[String],
        depth: DepthBudget,
    ) -> Result {
        let mut given = vec![None; fields.len()];
        for (index, (key, value)) in entries.enumerate() {
            let in_order = fields.get(index).filter(|field| field.name == key).map(|_| index);
            match in_order.or_else(|| fields.iter().position(|field| field.name == key)) {
                Some(place) => given[place] = Some(value),
                None if optional_keys.iter().any(|name| name == key) => {}
                None => return Err(SchemaMismatch::new(MismatchKind::UnknownField).under(key)),
            }
        }
        for (field, value) in fields.iter().zip(given) {
            let written = match value {
                Some(value) => self.value(field.kind, value, &[], depth),
                None => self.absent(field, depth),
            };
            written.map_err(|mismatch| mismatch.under(&field.name))?;
        }
        Ok(())
    }

    fn absent(&mut self, field: &Field, depth: DepthBudget) -> Result {
        let Some(default) = &field.default else {
            return self
                .value(field.kind, NIL, &[], depth)
                .map_err(|_| SchemaMismatch::new(MismatchKind::Missing));
        };
        let was_default = std::mem::replace(&mut self.is_default, true);
        let written = self.value(field.kind, default, &[], depth);
        self.is_default = was_default;
        written
    }

    /// Writes the first branch that can hold the value, trying the branches in order of [`rank`].
    fn union(
        &mut self,
        kind: TypeId,
        branches: &[TypeId],
        packed: &[u8],
        optional_keys: &[String],
        depth: DepthBudget,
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
        let mut closest: Option<SchemaMismatch> = None;
        for (index, packed) in ranked.chain(labelled(schema, branches, &value)) {
            write_long(self.out, index as i64);
            let Err(mismatch) = self.value(branches[index], packed, optional_keys, depth) else {
                return Ok(());
            };
            self.out.truncate(start);
            self.budget.spend(1, self.out)?;
            if mismatch.depth() > closest.as_ref().map_or(0, SchemaMismatch::depth) {
                closest = Some(mismatch);
            }
        }
        Err(closest.unwrap_or_else(|| schema.wrong_type(&value, kind)))
    }
}

const RANKS: u8 = 3;

/// How well a type suits a kind of value, if at all. Lower is better.
fn rank(kind: &Type, value: &Value<'_>) -> Option<u8> {
    let logical_type = match kind {
        Type::Bytes(logical_type) | Type::Fixed(_, _, logical_type) => Some(*logical_type),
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
        _ => {
            logical_type.map(|logical_type| if logical_type == LogicalType::Plain { 2 } else { 1 })
        }
    }
}

/// The branch and the value of a map such as `{"string": "x"}`, which is how Avro's own JSON writes a union.
fn labelled<'v>(
    schema: &Schema,
    branches: &[TypeId],
    value: &Value<'v>,
) -> Option<(usize, &'v [u8])> {
    let Value::Map(entries) = value else { return None };
    if entries.len() != 1 {
        return None;
    }
    let (label, inner) = entries.clone().next()?;
    Some((branches.iter().position(|branch| schema.types[*branch].label() == label)?, inner))
}
