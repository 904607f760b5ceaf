//! From Avro to msgpack: the hot path.

use polybolt_core::value::write::{self, Open};
use polybolt_core::value::{Keys, ValueError, is_utf8};
use uuid::Uuid;

use super::binary::{each_item, read_long, take, take_array, take_choice, take_sized};
use super::resolving::{Op, OpId, Reader, Step};
use super::schema::{DURATION_KEYS, Meaning, Type, TypeId};
use crate::misfit::{Allowance, Fault, Levels, Misfit};
use crate::numbers::write_decimal;

type Result<T = ()> = std::result::Result<T, Misfit>;

impl Reader {
    /// Appends the wanted parts of a datum as a checked value. After an error, `out` may end with a part of it.
    pub fn read(&self, mut datum: &[u8], out: &mut Vec<u8>) -> Result {
        let allowance = Allowance::new(datum, out);
        let mut reading = Reading { ops: &self.ops, types: &self.writer.types, allowance, out };
        reading.value(0, &mut datum, Levels::ALL)?;
        if datum.is_empty() { Ok(()) } else { Err(Misfit::new(Fault::LeftOver(datum.len()))) }
    }

    /// Whether the writer's schema is just `bytes`.
    pub fn is_of_bytes(&self) -> bool {
        self.writer.is_bytes()
    }
}

struct Reading<'a> {
    ops: &'a [Op],
    types: &'a [Type],
    allowance: Allowance,
    out: &'a mut Vec<u8>,
}

impl Reading<'_> {
    fn value(&mut self, op: OpId, input: &mut &[u8], levels: Levels) -> Result {
        let out = &mut *self.out;
        match &self.ops[op] {
            Op::Null => write::nil(out),
            Op::Bool => write::bool(out, read_bool(input)?),
            Op::Int => write::int(out, read_int(input)?.into()),
            Op::Long => write::int(out, read_long(input)?),
            Op::IntegerAsFloat => write::float(out, (read_long(input)? as f32).into()),
            Op::IntegerAsDouble => write::float(out, read_long(input)? as f64),
            Op::Float => write::float(out, f32::from_le_bytes(take_array(input)?).into()),
            Op::Double => write::float(out, f64::from_le_bytes(take_array(input)?)),
            Op::Text => write::utf8(out, take_text(input)?),
            Op::Bytes(Some(size), meaning) => bytes(take(input, *size)?, *meaning, out)?,
            Op::Bytes(None, meaning) => bytes(take_sized(input)?, *meaning, out)?,
            Op::Enum(symbols) => match take_choice(input, symbols)? {
                Ok(symbol) => write::text(out, symbol),
                Err(symbol) => return Err(Misfit::new(Fault::UnknownSymbol(symbol.clone()))),
            },
            Op::Union(branches) => self.value(*take_choice(input, branches)?, input, levels)?,
            Op::Record(count, steps) => self.record(*count, steps, input, levels.deeper()?)?,
            Op::Array(item) => self.array(*item, input, levels.deeper()?)?,
            Op::Map(value) => self.map(*value, input, levels.deeper()?)?,
            Op::SomeOfMap(wanted, other) => {
                self.some_of_map(wanted, *other, input, levels.deeper()?)?;
            }
            Op::Unresolved { writer, reader } => {
                let (writer, reader) = (writer.clone(), reader.clone());
                return Err(Misfit::new(Fault::Unresolved { writer, reader }));
            }
        }
        Ok(())
    }

    fn record(
        &mut self,
        count: usize,
        steps: &[Step],
        input: &mut &[u8],
        levels: Levels,
    ) -> Result {
        self.allowance.spend(steps.len(), self.out)?;
        write::map(self.out, count);
        for step in steps {
            let (key, read) = match step {
                Step::Skip(kind) => {
                    self.skip(*kind, input, levels)?;
                    continue;
                }
                Step::Read(key, op) => {
                    self.out.extend_from_slice(&key.packed);
                    (key, self.value(*op, input, levels))
                }
                Step::Default(key, op, encoded) => {
                    self.out.extend_from_slice(&key.packed);
                    (key, self.value(*op, &mut encoded.as_slice(), levels))
                }
                Step::Missing(name) => return Err(Misfit::new(Fault::Missing).under(name)),
            };
            read.map_err(|misfit| misfit.under(&key.name))?;
        }
        Ok(())
    }

    fn array(&mut self, item: OpId, input: &mut &[u8], levels: Levels) -> Result {
        let list = Open::new(self.out);
        let count = each_item(input, |input, index| {
            self.allowance.spend(1, self.out)?;
            self.value(item, input, levels).map_err(|misfit| misfit.at(index))
        })?;
        list.close_list(self.out, count);
        Ok(())
    }

    fn map(&mut self, value: OpId, input: &mut &[u8], levels: Levels) -> Result {
        let start = self.out.len();
        let (map, mut keys) = (Open::new(self.out), Keys::default());
        let count = each_item(input, |input, _| {
            let key = take_text(input)?;
            keys.note(key);
            self.entry(key, value, input, levels)
        })?;
        map.close_map(self.out, count);
        keys.check_unique(&self.out[start..]).map_err(Misfit::new)
    }

    fn some_of_map(
        &mut self,
        wanted: &[(String, OpId)],
        other: TypeId,
        input: &mut &[u8],
        levels: Levels,
    ) -> Result {
        let (map, mut count) = (Open::new(self.out), 0);
        each_item(input, |input, _| {
            let key = take_sized(input)?;
            match wanted.iter().find(|(name, _)| name.as_bytes() == key) {
                Some(&(_, op)) => {
                    count += 1;
                    self.entry(key, op, input, levels)
                }
                None => self.skip(other, input, levels),
            }
        })?;
        map.close_map(self.out, count);
        Ok(())
    }

    #[inline]
    fn entry(&mut self, key: &[u8], op: OpId, input: &mut &[u8], levels: Levels) -> Result {
        self.allowance.spend(1, self.out)?;
        write::utf8(self.out, key);
        self.value(op, input, levels).map_err(|misfit| misfit.under(&String::from_utf8_lossy(key)))
    }

    #[inline(always)]
    fn skip(&mut self, kind: TypeId, input: &mut &[u8], levels: Levels) -> Result {
        match &self.types[kind] {
            Type::Text | Type::Bytes(_) => take_sized(input).map(drop),
            Type::Int(_) | Type::Long(_) | Type::Enum(..) => read_long(input).map(drop),
            other => self.skip_other(other, input, levels),
        }
    }

    fn skip_other(&mut self, kind: &Type, input: &mut &[u8], levels: Levels) -> Result {
        match kind {
            Type::Bool => read_bool(input).map(drop),
            Type::Float => take(input, 4).map(drop),
            Type::Double => take(input, 8).map(drop),
            Type::Fixed(_, size, _) => take(input, *size).map(drop),
            Type::Union(branches) => self.skip(*take_choice(input, branches)?, input, levels),
            Type::Record(_, fields) => {
                self.allowance.spend(fields.len(), self.out)?;
                let levels = levels.deeper()?;
                fields.iter().try_for_each(|field| self.skip(field.kind, input, levels))
            }
            Type::Array(inner) | Type::Map(inner) => {
                let (levels, has_keys) = (levels.deeper()?, matches!(kind, Type::Map(_)));
                let skipped = each_item(input, |input, _| {
                    match has_keys {
                        true => drop(take_sized(input)?),
                        false => self.allowance.spend(1, self.out)?,
                    }
                    self.skip(*inner, input, levels)
                });
                skipped.map(drop)
            }
            _ => Ok(()),
        }
    }
}

#[inline]
fn read_bool(input: &mut &[u8]) -> Result<bool> {
    match take_array(input)? {
        [byte @ (0 | 1)] => Ok(byte == 1),
        _ => Err(Misfit::new(Fault::OutOfRange("a boolean"))),
    }
}

#[inline]
fn read_int(input: &mut &[u8]) -> Result<i32> {
    read_long(input)?.try_into().map_err(|_| Misfit::new(Fault::OutOfRange("an int")))
}

#[inline(always)]
fn take_text<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let text = take_sized(input)?;
    if is_utf8(text) { Ok(text) } else { Err(Misfit::new(ValueError::NotUtf8)) }
}

fn bytes(mut bytes: &[u8], meaning: Meaning, out: &mut Vec<u8>) -> Result {
    match meaning {
        Meaning::Plain => write::bytes(out, bytes),
        Meaning::Decimal { scale, .. } => {
            write_decimal(out, bytes, scale.try_into().unwrap_or(i64::MAX))?;
        }
        Meaning::BigDecimal => {
            let unscaled = take_sized(&mut bytes)?;
            write_decimal(out, unscaled, read_long(&mut bytes)?)?;
        }
        Meaning::Uuid => {
            let uuid = Uuid::from_bytes(take_array(&mut bytes)?);
            write::text(out, uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()));
        }
        Meaning::Duration => {
            write::map(out, DURATION_KEYS.len());
            for key in DURATION_KEYS {
                write::text(out, key);
                write::uint(out, u32::from_le_bytes(take_array(&mut bytes)?).into());
            }
        }
    }
    Ok(())
}
