//! From Avro to msgpack: the hot path.

use polybolt_core::value::write::{self, Open};
use polybolt_core::value::{Keys, ValueError, is_utf8};
use uuid::Uuid;

use super::binary::{each_item, read_long, take, take_array, take_choice, take_sized};
use super::resolving::{DatumReader, FieldOp, Op, OpId};
use super::schema::{DURATION_KEYS, LogicalType, Type, TypeId};
use crate::budget::{DepthBudget, WorkBudget};
use crate::mismatch::{MismatchKind, SchemaMismatch};
use crate::numbers::write_decimal;

type Result<T = ()> = std::result::Result<T, SchemaMismatch>;

impl DatumReader {
    /// Appends the selected parts of a datum as valid msgpack. After an error, `out` may end with a part of it.
    pub fn read(&self, datum: &[u8], out: &mut Vec<u8>) -> Result {
        match self.read_front(datum, out)? {
            0 => Ok(()),
            left => Err(SchemaMismatch::new(MismatchKind::LeftOver(left))),
        }
    }

    /// The same for the datum at the front of `input`. Returns how many bytes follow it.
    pub fn read_front(&self, mut input: &[u8], out: &mut Vec<u8>) -> Result<usize> {
        ReadState::new(self, input, out).value(0, &mut input, DepthBudget::ALL)?;
        Ok(input.len())
    }

    pub(crate) fn writer(&self) -> &super::Schema {
        &self.writer
    }

    /// Whether the writer's schema is just `bytes`.
    pub fn is_of_bytes(&self) -> bool {
        self.writer.is_bytes()
    }
}

pub(super) struct ReadState<'a> {
    ops: &'a [Op],
    types: &'a [Type],
    budget: WorkBudget,
    out: &'a mut Vec<u8>,
}

impl<'a> ReadState<'a> {
    #[inline]
    pub fn new(reader: &'a DatumReader, datum: &[u8], out: &'a mut Vec<u8>) -> Self {
        let budget = WorkBudget::new(datum, out);
        Self { ops: &reader.ops, types: &reader.writer.types, budget, out }
    }

    pub fn value(&mut self, op: OpId, input: &mut &[u8], depth: DepthBudget) -> Result {
        let out = &mut *self.out;
        match &self.ops[op] {
            Op::Null => write::nil(out),
            Op::Bool => write::bool(out, read_bool(input)?),
            Op::Int => write::int(out, read_int(input)?.into()),
            Op::Long => write::int(out, read_long(input)?),
            Op::IntegerAsFloat => write::single(out, read_long(input)? as f32),
            Op::IntegerAsDouble => write::float(out, read_long(input)? as f64),
            Op::Float => write::single(out, f32::from_le_bytes(take_array(input)?)),
            Op::Double => write::float(out, f64::from_le_bytes(take_array(input)?)),
            Op::Text => write::utf8(out, take_text(input)?),
            Op::Bytes(Some(size), logical_type) => bytes(take(input, *size)?, *logical_type, out)?,
            Op::Bytes(None, logical_type) => bytes(take_sized(input)?, *logical_type, out)?,
            Op::Enum(symbols) => match take_choice(input, symbols)? {
                Ok(symbol) => write::text(out, symbol),
                Err(symbol) => {
                    return Err(SchemaMismatch::new(MismatchKind::UnknownSymbol(symbol.clone())));
                }
            },
            Op::Union(branches) => self.value(*take_choice(input, branches)?, input, depth)?,
            Op::Record(count, steps) => self.record(*count, steps, input, depth.deeper()?)?,
            Op::Array(item) => self.array(*item, input, depth.deeper()?)?,
            Op::Map(value) => self.map(*value, input, depth.deeper()?)?,
            Op::SomeOfMap(wanted, other) => {
                self.some_of_map(wanted, *other, input, depth.deeper()?)?;
            }
            Op::Unresolved { writer, reader } => {
                let (writer, reader) = (writer.clone(), reader.clone());
                return Err(SchemaMismatch::new(MismatchKind::Unresolved { writer, reader }));
            }
        }
        Ok(())
    }

    fn record(
        &mut self,
        count: usize,
        steps: &[FieldOp],
        input: &mut &[u8],
        depth: DepthBudget,
    ) -> Result {
        self.budget.spend(steps.len(), self.out)?;
        write::map(self.out, count);
        for step in steps {
            let (key, read) = match step {
                FieldOp::Skip(kind) => {
                    self.skip(*kind, input, depth)?;
                    continue;
                }
                FieldOp::Read(key, op) => {
                    self.out.extend_from_slice(&key.packed);
                    (key, self.value(*op, input, depth))
                }
                FieldOp::Default(key, op, encoded) => {
                    self.out.extend_from_slice(&key.packed);
                    (key, self.value(*op, &mut encoded.as_slice(), depth))
                }
                FieldOp::Missing(name) => {
                    return Err(SchemaMismatch::new(MismatchKind::Missing).under(name));
                }
            };
            read.map_err(|mismatch| mismatch.under(&key.name))?;
        }
        Ok(())
    }

    fn array(&mut self, item: OpId, input: &mut &[u8], depth: DepthBudget) -> Result {
        let list = Open::new(self.out);
        let count = each_item(input, |input, index| {
            self.budget.spend(1, self.out)?;
            self.value(item, input, depth).map_err(|mismatch| mismatch.at(index))
        })?;
        list.close_list(self.out, count);
        Ok(())
    }

    fn map(&mut self, value: OpId, input: &mut &[u8], depth: DepthBudget) -> Result {
        let start = self.out.len();
        let (map, mut keys) = (Open::new(self.out), Keys::default());
        let count = each_item(input, |input, _| {
            let key = take_text(input)?;
            keys.note(key);
            self.entry(key, value, input, depth)
        })?;
        map.close_map(self.out, count);
        keys.check_unique(&self.out[start..]).map_err(SchemaMismatch::new)
    }

    fn some_of_map(
        &mut self,
        wanted: &[(String, OpId)],
        other: TypeId,
        input: &mut &[u8],
        depth: DepthBudget,
    ) -> Result {
        let (map, mut count) = (Open::new(self.out), 0);
        each_item(input, |input, _| {
            let key = take_sized(input)?;
            match wanted.iter().find(|(name, _)| name.as_bytes() == key) {
                Some(&(_, op)) => {
                    count += 1;
                    self.entry(key, op, input, depth)
                }
                None => self.skip(other, input, depth),
            }
        })?;
        map.close_map(self.out, count);
        Ok(())
    }

    #[inline]
    fn entry(&mut self, key: &[u8], op: OpId, input: &mut &[u8], depth: DepthBudget) -> Result {
        self.budget.spend(1, self.out)?;
        write::utf8(self.out, key);
        self.value(op, input, depth)
            .map_err(|mismatch| mismatch.under(&String::from_utf8_lossy(key)))
    }

    #[inline(always)]
    pub fn skip(&mut self, kind: TypeId, input: &mut &[u8], depth: DepthBudget) -> Result {
        match &self.types[kind] {
            Type::Text | Type::Bytes(_) => {
                take_sized(input)?;
            }
            Type::Int(_) | Type::Long(_) | Type::Enum(..) => {
                read_long(input)?;
            }
            other => self.skip_other(other, input, depth)?,
        }
        Ok(())
    }

    fn skip_other(&mut self, kind: &Type, input: &mut &[u8], depth: DepthBudget) -> Result {
        match kind {
            Type::Bool => {
                read_bool(input)?;
            }
            Type::Float => {
                take(input, 4)?;
            }
            Type::Double => {
                take(input, 8)?;
            }
            Type::Fixed(_, size, _) => {
                take(input, *size)?;
            }
            Type::Union(branches) => self.skip(*take_choice(input, branches)?, input, depth)?,
            Type::Record(_, fields) => {
                self.budget.spend(fields.len(), self.out)?;
                let depth = depth.deeper()?;
                for field in fields {
                    self.skip(field.kind, input, depth)?;
                }
            }
            Type::Array(inner) | Type::Map(inner) => {
                let depth = depth.deeper()?;
                let has_keys = matches!(kind, Type::Map(_));
                each_item(input, |input, _| {
                    if has_keys {
                        take_sized(input)?;
                    } else {
                        self.budget.spend(1, self.out)?;
                    }
                    self.skip(*inner, input, depth)
                })?;
            }
            _ => {}
        }
        Ok(())
    }
}

#[inline]
fn read_bool(input: &mut &[u8]) -> Result<bool> {
    match take_array(input)? {
        [byte @ (0 | 1)] => Ok(byte == 1),
        _ => Err(SchemaMismatch::new(MismatchKind::OutOfRange("a boolean"))),
    }
}

#[inline]
fn read_int(input: &mut &[u8]) -> Result<i32> {
    read_long(input)?
        .try_into()
        .map_err(|_| SchemaMismatch::new(MismatchKind::OutOfRange("an int")))
}

#[inline(always)]
fn take_text<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let text = take_sized(input)?;
    if is_utf8(text) { Ok(text) } else { Err(SchemaMismatch::new(ValueError::NotUtf8)) }
}

fn bytes(mut bytes: &[u8], logical_type: LogicalType, out: &mut Vec<u8>) -> Result {
    match logical_type {
        LogicalType::Plain => write::bytes(out, bytes),
        LogicalType::Decimal { scale, .. } => {
            write_decimal(out, bytes, scale.try_into().unwrap_or(i64::MAX))?;
        }
        LogicalType::BigDecimal => {
            let unscaled = take_sized(&mut bytes)?;
            write_decimal(out, unscaled, read_long(&mut bytes)?)?;
        }
        LogicalType::Uuid => {
            let uuid = Uuid::from_bytes(take_array(&mut bytes)?);
            write::text(out, uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()));
        }
        LogicalType::Duration => {
            write::map(out, DURATION_KEYS.len());
            for key in DURATION_KEYS {
                write::text(out, key);
                write::uint(out, u32::from_le_bytes(take_array(&mut bytes)?).into());
            }
        }
    }
    Ok(())
}
