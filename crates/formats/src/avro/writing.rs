//! From a value to Avro.

use std::borrow::Cow;

use polybolt_core::value::{Entries, Value};
use uuid::Uuid;

use super::binary::{write_long, write_sized};
use super::notes::{Branches, Place};
use super::schema::{DURATION_KEYS, Field, LogicalType, Schema, Type, TypeId};
use super::unions::RANKS;
use crate::budget::{DepthBudget, WorkBudget};
use crate::mismatch::{MismatchKind, SchemaMismatch};
use crate::{Hints, numbers};

type Result<T = ()> = std::result::Result<T, SchemaMismatch>;

const NIL: &[u8] = &[0xc0];

impl Schema {
    /// Appends a value, which must be valid msgpack, as a datum. After an error, `out` may end with a part of it.
    pub fn write(&self, value: &[u8], hints: Hints<'_>, out: &mut Vec<u8>) -> Result {
        let (budget, noted) = (WorkBudget::new(value, out), Branches::of(hints.notes));
        let at = Position::root(&noted, hints.optional_keys);
        let mut state = WriteState { schema: self, budget, noted, is_default: false, out };
        let Some(name) = hints.type_name else { return state.value(self.root, value, at) };
        let branches = self.branches(&self.root);
        let index = self.branch_named(branches, name);
        let index =
            index.ok_or_else(|| SchemaMismatch::unknown_type(name, self.describe(self.root)))?;
        match self.types[self.root] {
            Type::Union(_) => state.branch(branches, index, value, at),
            _ => state.value(self.root, value, at),
        }
    }

    /// Whether nil is meant as the schema's `null`, and not as a tombstone.
    pub fn takes_nil(&self, hints: Hints<'_>) -> bool {
        let noted = Branches::of(hints.notes);
        hints.type_name.or_else(|| noted.find(NIL, noted.root())) == Some("null")
            && self.branch_named(self.branches(&self.root), "null").is_some()
    }

    /// The encoding of a field's default.
    pub(super) fn default_of(&self, field: &Field) -> Result<Vec<u8>> {
        let default =
            field.default.as_ref().ok_or_else(|| SchemaMismatch::new(MismatchKind::Missing))?;
        let (budget, noted, mut out) = (WorkBudget::new(default, &[]), Branches::default(), vec![]);
        let at = Position::root(&noted, &[]);
        let mut state = WriteState { schema: self, budget, noted, is_default: true, out: &mut out };
        state.value(field.kind, default, at)?;
        Ok(out)
    }
}

/// Where a part is in the whole value.
#[derive(Clone, Copy)]
struct Position<'a> {
    depth: DepthBudget,
    place: Place,
    /// The keys that the schema need not have, if the part is a map.
    optional_keys: &'a [String],
}

impl<'a> Position<'a> {
    fn root(noted: &Branches<'_>, optional_keys: &'a [String]) -> Self {
        Self { depth: DepthBudget::ALL, place: noted.root(), optional_keys }
    }

    fn inside(self, place: Place) -> Result<Self> {
        Ok(Self { depth: self.depth.deeper()?, place, optional_keys: &[] })
    }
}

struct WriteState<'a> {
    schema: &'a Schema,
    budget: WorkBudget,
    noted: Branches<'a>,
    /// Whether a default is being written. A default gives bytes as text, with one character for each byte.
    is_default: bool,
    out: &'a mut Vec<u8>,
}

impl WriteState<'_> {
    fn value(&mut self, kind: TypeId, packed: &[u8], at: Position<'_>) -> Result {
        self.budget.spend(1, self.out)?;
        let (schema, value) = (self.schema, Value::of(packed));
        match (&schema.types[kind], value) {
            (Type::Union(branches), _) => self.union(kind, branches, packed, at),
            (Type::Record(_, fields), Value::Map(entries)) => {
                // Each try of a union's branch walks the whole value again.
                self.budget.spend(packed.len() / 8, self.out)?;
                self.record(fields, entries, at)
            }
            (Type::Array(inner), Value::List(items)) => {
                let list = at.place.list(packed);
                self.block(items.enumerate(), |this, (index, item)| {
                    let written = this.value(*inner, item, at.inside(list.item(index))?);
                    written.map_err(|mismatch| mismatch.at(index))
                })
            }
            (Type::Map(inner), Value::Map(entries)) => self.block(entries, |this, (key, item)| {
                write_sized(this.out, key.as_bytes());
                let written = this.value(*inner, item, at.inside(at.place.key(key))?);
                written.map_err(|mismatch| mismatch.under(key))
            }),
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
            // JSON has no such numbers, so a default has them in quotes.
            (
                Type::Float | Type::Double,
                Value::Text(text @ ("NaN" | "Infinity" | "-Infinity")),
            ) if self.is_default => {
                self.simple(kind, &Value::Float(text.parse().ok()?))?;
            }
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

    fn record(&mut self, fields: &[Field], entries: Entries<'_>, at: Position<'_>) -> Result {
        let mut given = vec![None; fields.len()];
        for (index, (key, value)) in entries.enumerate() {
            let in_order = fields.get(index).filter(|field| field.name == key).map(|_| index);
            match in_order.or_else(|| fields.iter().position(|field| field.name == key)) {
                Some(place) => given[place] = Some(value),
                None if at.optional_keys.iter().any(|name| name == key) => {}
                None => return Err(SchemaMismatch::new(MismatchKind::UnknownField).under(key)),
            }
        }
        for (field, value) in fields.iter().zip(given) {
            let at = at.inside(at.place.key(&field.name))?;
            let written = match value {
                Some(value) => self.value(field.kind, value, at),
                None => self.absent(field, at),
            };
            written.map_err(|mismatch| mismatch.under(&field.name))?;
        }
        Ok(())
    }

    fn absent(&mut self, field: &Field, at: Position<'_>) -> Result {
        let Some(default) = &field.default else {
            let written = self.value(field.kind, NIL, at);
            return written.map_err(|_| SchemaMismatch::new(MismatchKind::Missing));
        };
        let was_default = std::mem::replace(&mut self.is_default, true);
        let written = self.value(field.kind, default, at);
        self.is_default = was_default;
        written
    }

    /// Writes the branch that the value had when it was read, or that it names, or else the one that suits it best.
    fn union(
        &mut self,
        kind: TypeId,
        branches: &[TypeId],
        packed: &[u8],
        at: Position<'_>,
    ) -> Result {
        let (schema, value) = (self.schema, Value::of(packed));
        let has_lookalikes = !self.is_default && schema.has_lookalikes(branches);
        if has_lookalikes {
            self.budget.spend(packed.len() / 8, self.out)?;
            let noted = self.noted.find(packed, at.place);
            if let Some(index) = noted.and_then(|name| schema.branch_named(branches, name)) {
                return self.branch(branches, index, packed, at);
            }
        }
        let mut closest = None;
        // Among lookalikes a name comes first, or a `map` might leave no way to give one.
        let label = schema.labelled(branches, &value);
        let (first, last) = if has_lookalikes { (label, None) } else { (None, label) };
        if self.only_fit(branches, first, at, &mut closest)? {
            return Ok(());
        }
        let is_default = self.is_default;
        for wanted in 0..RANKS {
            let suits = |index: &usize| {
                // A default belongs to the first branch that can hold it.
                let rank = schema.types[branches[*index]].rank(&value);
                rank.map(|rank| if is_default { 0 } else { rank }) == Some(wanted)
            };
            let tries = (0..branches.len()).filter(suits).map(|index| (index, packed));
            if self.only_fit(branches, tries, at, &mut closest)? {
                return Ok(());
            }
        }
        if self.only_fit(branches, last, at, &mut closest)? {
            return Ok(());
        }
        Err(closest.unwrap_or_else(|| schema.wrong_type(&value, kind)))
    }

    /// Tries values in branches, and says whether one was written. It is an error if two fit and differ in meaning.
    ///
    /// `closest` keeps the mismatch that came furthest.
    fn only_fit<'v>(
        &mut self,
        branches: &[TypeId],
        tries: impl IntoIterator<Item = (usize, &'v [u8])>,
        at: Position<'_>,
        closest: &mut Option<SchemaMismatch>,
    ) -> Result<bool> {
        let mut fitting: Option<&Type> = None;
        for (index, packed) in tries {
            let (kind, start) = (&self.schema.types[branches[index]], self.out.len());
            if fitting.is_some_and(|first| self.is_default || first.means_the_same_as(kind)) {
                continue;
            }
            match (self.branch(branches, index, packed, at), fitting) {
                (Ok(()), None) => fitting = Some(kind),
                (Ok(()), Some(first)) => {
                    let names = [first, kind].map(|kind| kind.label().to_owned());
                    return Err(SchemaMismatch::new(MismatchKind::TwoBranches(names)));
                }
                // To go on with the other branches would be to guess.
                (Err(mismatch), _) if mismatch.is_ambiguity() => return Err(mismatch),
                (Err(mismatch), _) => {
                    self.out.truncate(start);
                    self.budget.spend(1, self.out)?;
                    if mismatch.depth() > closest.as_ref().map_or(0, SchemaMismatch::depth) {
                        *closest = Some(mismatch);
                    }
                }
            }
        }
        Ok(fitting.is_some())
    }

    fn branch(
        &mut self,
        branches: &[TypeId],
        index: usize,
        packed: &[u8],
        at: Position<'_>,
    ) -> Result {
        write_long(self.out, index as i64);
        self.value(branches[index], packed, at)
    }
}
