//! Casts a change's values to their columns.
//!
//! Some come in a form that only the column can explain: bits, shapes, and all that a format without Connect's types
//! has left as Debezium wrote it. Those are rewritten first.

use std::sync::PoisonError;

use polybolt_config::{DecimalText, Epoch};
use polybolt_core::value::{Value, write};
use polybolt_formats::SchemaMismatch;
use polybolt_formats::debezium::{
    ConnectType, INFINITE_COUNT, TimeUnit, Types, UNAVAILABLE, from_base64, part,
};

use super::Replica;
use super::error::ChangeError;
use super::row::Stored;
use crate::dialect::SqlDialect;
use crate::mapping::Binding;
use crate::rows::{cell, refusal};
use crate::table::ColumnType;

/// A larger count of milliseconds would be after the year 9999, and so would one of microseconds a thousand times this.
const MOST_MILLISECONDS: u128 = 253_402_300_800_000;
const MILLISECONDS_A_DAY: u128 = 86_400_000;

/// Why a value cannot be rewritten for its column.
#[derive(Debug, thiserror::Error)]
enum ValueError {
    #[error(
        "JSON without its schema does not say whether this is base64, or with what scale. Set \
         `value.converter.schemas.enable=true` in Debezium, or the sink's `decimals`"
    )]
    Decimal,
    #[error("`decimals: base64` needs a column with a scale")]
    NoScale,
    #[error(
        "its format does not say whether this counts milliseconds or microseconds. Have Debezium \
         write Avro or JSON with its schema, or give the column a `cast`"
    )]
    Unit,
    #[error(transparent)]
    Mismatch(#[from] SchemaMismatch),
}

/// What an event says of how its values are written.
#[derive(Clone, Copy)]
pub struct Origin {
    types: Types,
    is_mysql: bool,
    is_known: bool,
}

impl Origin {
    /// It serves for a tombstone that comes before any event, as one may after a restart.
    pub const UNKNOWN: Self = Self { types: Types::Json, is_mysql: false, is_known: false };

    fn of(event: &[u8]) -> Self {
        let connector = part(event, "source").and_then(|source| part(source, "connector"));
        let is_mysql = matches!(connector.map(Value::of), Some(Value::Text("mysql" | "mariadb")));
        Self { types: Types::of(event), is_mysql, is_known: true }
    }
}

/// Casts the values of one event.
pub struct Caster<'a> {
    replica: &'a Replica,
    origin: Origin,
    /// It has only a key.
    is_tombstone: bool,
    rewritten: Vec<u8>,
    data: Vec<u8>,
}

impl<'a> Caster<'a> {
    /// A tombstone says nothing of itself, so it is read as the last event was.
    pub fn new(replica: &'a Replica, event: &[u8]) -> Self {
        let is_tombstone = Value::of(event) == Value::Nil;
        let mut origin = replica.last_origin.lock().unwrap_or_else(PoisonError::into_inner);
        if !is_tombstone {
            *origin = Origin::of(event);
        }
        Self { replica, origin: *origin, is_tombstone, rewritten: Vec::new(), data: Vec::new() }
    }

    pub fn cast(&mut self, binding: &Binding, value: &[u8]) -> Result<Stored, ChangeError> {
        if Value::of(value) == Value::Text(UNAVAILABLE) {
            return Ok(Stored::Unavailable);
        }
        let refused = |why: &dyn std::error::Error| ChangeError::Cast(refusal(binding, value, why));
        let mut rewritten = std::mem::take(&mut self.rewritten);
        rewritten.clear();
        self.data.clear();
        self.rewrite(binding, &binding.column.kind, value, &mut rewritten)
            .map_err(|e| refused(&e))?;
        let cell = cell(binding, &rewritten, &mut self.data).map_err(|error| refused(&error))?;
        self.rewritten = rewritten;
        Ok(cell.datum(&self.data).into())
    }

    fn rewrite(
        &self,
        binding: &Binding,
        kind: &ColumnType,
        value: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), ValueError> {
        let opened = Value::of(value);
        if let Some(written_as) = self.written_as(binding, kind, &opened)? {
            let mut meant = Vec::new();
            written_as.convert(value, &mut meant)?;
            fit(kind, &meant, out);
            return Ok(());
        }
        match (kind, opened) {
            (ColumnType::Array(item), Value::List(items)) => {
                write::list(out, items.len());
                for value in items {
                    self.rewrite(binding, item, value, out)?;
                }
            }
            // By default Debezium puts MySQL's BIGINT UNSIGNED in a signed number.
            (ColumnType::Int { range, .. }, Value::Int(number @ ..0))
                if *range == (0..=u64::MAX.into())
                    && (self.origin.is_mysql || self.is_tombstone) =>
            {
                write::uint(out, number as u64);
            }
            (_, Value::Map(_)) if self.write_shape(binding, value, out).is_some() => {}
            _ => fit(kind, value, out),
        }
        Ok(())
    }

    /// The type of a value that its format has not decoded, as far as the column makes that certain.
    fn written_as(
        &self,
        binding: &Binding,
        kind: &ColumnType,
        value: &Value<'_>,
    ) -> Result<Option<ConnectType>, ValueError> {
        use ColumnType::*;
        let is_json = self.origin.types == Types::Json;
        let holds_numbers = matches!(
            kind,
            Int { .. } | Decimal { .. } | Float { .. } | ScaledFloat { .. } | Number
        );
        Ok(Some(match (kind, value) {
            (Timestamp { .. }, Value::Int(_))
                if let Some(unit) = self.replica.units.get(&binding.column.name) =>
            {
                ConnectType::Timestamp(*unit)
            }
            _ if self.origin.types == Types::Connect || binding.epoch.is_some() => return Ok(None),
            (Date { .. }, Value::Int(_)) => ConnectType::Date,
            (Timestamp { digits, .. }, Value::Int(count)) => {
                ConnectType::Timestamp(match count.unsigned_abs() / MOST_MILLISECONDS {
                    0 => coarse_unit(*count, *digits)?,
                    1..1000 if *digits > 3 => TimeUnit::Micros,
                    _ if count.unsigned_abs() >= INFINITE_COUNT.into() => TimeUnit::Micros,
                    // Either its year is after 9999, or its unit is finer than the column's.
                    _ => return Err(ValueError::Unit),
                })
            }
            (Clock { digits, .. } | Duration { digits }, Value::Int(count)) => {
                let is_fine = self.origin.is_mysql || count.unsigned_abs() > MILLISECONDS_A_DAY;
                ConnectType::Time(if is_fine {
                    TimeUnit::Micros
                } else {
                    coarse_unit(*count, *digits)?
                })
            }
            // SQLite has no type for a time of day, nor a limit to its digits.
            (Any { .. }, Value::Int(_)) if is_time(&binding.column.declared) => {
                return self.written_as(binding, &Duration { digits: 6 }, value);
            }
            (Interval(_), Value::Int(_)) => ConnectType::Duration(TimeUnit::Micros),
            (Bits { .. } | BitField { .. }, Value::Text(_) | Value::Bytes(_)) => ConnectType::Bits,
            (Bytes { .. }, Value::Text(_)) if is_json => ConnectType::Bytes,
            (_, Value::Map(_)) if holds_numbers => ConnectType::VariableDecimal,
            (_, Value::Text(text)) if holds_numbers && is_json && *text != "Infinity" => {
                match (self.replica.decimals, kind) {
                    (Some(DecimalText::Digits), _) => return Ok(None),
                    _ if from_base64(text).is_none() => return Ok(None),
                    // Without `decimals`, no event with such a key in base64 has been applied.
                    (None, _) if !self.origin.is_known => return Ok(None),
                    (None, _) => return Err(ValueError::Decimal),
                    (_, Decimal { digits: Some((_, scale)), .. }) => ConnectType::Decimal(*scale),
                    (_, Number) if let Some(scale) = declared_scale(&binding.column.declared) => {
                        ConnectType::Decimal(scale)
                    }
                    _ => return Err(ValueError::NoScale),
                }
            }
            _ => return Ok(None),
        }))
    }

    /// Writes one of Debezium's points or geometries as the column takes it, if the column is one of shapes.
    fn write_shape(&self, binding: &Binding, shape: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let declared = binding.column.declared.as_str();
        let is_mysql = self.replica.dialect == SqlDialect::Mysql;
        let is_for_shapes = match self.replica.dialect {
            SqlDialect::Postgres => ["point", "geometry", "geography"].as_slice(),
            SqlDialect::Mysql => &["point", "geom", "linestring", "polygon"],
            SqlDialect::Sqlite => &[],
        };
        is_for_shapes.iter().find(|word| declared.contains(**word))?;
        let binary = match Value::of(part(shape, "wkb")?) {
            Value::Bytes(bytes) => bytes.to_vec(),
            Value::Text(text) => from_base64(text)?,
            _ => return None,
        };
        let system = match part(shape, "srid").map(Value::of) {
            Some(Value::Int(id)) => u32::try_from(id).ok()?,
            _ => 0,
        };
        if is_mysql {
            write::bytes(out, &[&system.to_le_bytes()[..], &binary].concat());
        } else if declared.starts_with("point") {
            let [x, y] = ["x", "y"].map(|axis| match Value::of(part(shape, axis)?) {
                Value::Float(float) => Some(format!("{float:e}")),
                Value::Int(number) => Some(number.to_string()),
                Value::Decimal(text) | Value::Text(text) => Some(text.to_owned()),
                _ => None,
            });
            write::text(out, &format!("({},{})", x?, y?));
        } else {
            let digits: String = binary.iter().map(|byte| format!("{byte:02X}")).collect();
            write::text(out, &format!("SRID={system};{digits}"));
        }
        Some(())
    }
}

fn is_time(declared: &str) -> bool {
    declared.split(['(', ' ']).next().is_some_and(|name| name.eq_ignore_ascii_case("time"))
}

/// The scale in `NUMERIC(12, 2)` or `NUMERIC(12)`, which SQLite itself ignores.
fn declared_scale(declared: &str) -> Option<i64> {
    let sizes = declared.split_once('(')?.1.strip_suffix(')')?;
    sizes.split_once(',').map_or("0", |(_, scale)| scale).trim().parse().ok()
}

/// The unit of a count that could be either. Debezium uses milliseconds for a column that has no finer digits.
fn coarse_unit(count: i128, digits: u32) -> Result<TimeUnit, ValueError> {
    if digits <= 3 || count == 0 { Ok(TimeUnit::Millis) } else { Err(ValueError::Unit) }
}

/// The unit in which a `cast` says that a column's timestamps are counted, if it is one of Debezium's.
pub fn timestamp_unit(kind: &ColumnType, epoch: Epoch) -> Option<TimeUnit> {
    match (kind, epoch) {
        (ColumnType::Array(item), _) => timestamp_unit(item, epoch),
        (ColumnType::Timestamp { .. }, Epoch::Milliseconds) => Some(TimeUnit::Millis),
        (ColumnType::Timestamp { .. }, Epoch::Microseconds) => Some(TimeUnit::Micros),
        (ColumnType::Timestamp { .. }, Epoch::Nanoseconds) => Some(TimeUnit::Nanos),
        _ => None,
    }
}

/// Appends a value, in the cast's spelling where Debezium has its own.
fn fit(kind: &ColumnType, value: &[u8], out: &mut Vec<u8>) {
    match (kind, Value::of(value)) {
        (ColumnType::Bits { length }, Value::Int(bits @ 0..)) => {
            write::text(out, &padded(&format!("{bits:b}"), *length.start()));
        }
        (ColumnType::Bits { length }, Value::Text(bits)) => {
            write::text(out, &padded(bits, *length.start()));
        }
        (ColumnType::Decimal { .. }, Value::Text("POSITIVE_INFINITY")) => {
            write::text(out, "Infinity")
        }
        (ColumnType::Decimal { .. }, Value::Text("NEGATIVE_INFINITY")) => {
            write::text(out, "-Infinity")
        }
        _ => out.extend_from_slice(value),
    }
}

fn padded(bits: &str, length: usize) -> String {
    "0".repeat(length.saturating_sub(bits.len())) + bits
}
