//! From the forms in which Connect's converters write values, to the values.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use polybolt_core::value::{Value, decimal, write};

use super::times::{self, TimeUnit};
use super::{UNAVAILABLE, from_base64, part};
use crate::mismatch::{MismatchKind, SchemaMismatch};
use crate::numbers::write_decimal;

type Result<T = ()> = std::result::Result<T, SchemaMismatch>;

/// The placeholder's other forms: in base64, as an `hstore`, and as an item of `uuid[]`.
const UNAVAILABLE_BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
const UNAVAILABLE_HSTORE: &str =
    r#"{"__debezium_unavailable_value":"__debezium_unavailable_value"}"#;
const UNAVAILABLE_UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";

/// A type of Connect's or Debezium's, as far as it changes a value.
#[derive(Debug, Clone, Default)]
pub enum ConnectType {
    /// It is the value already.
    #[default]
    Plain,
    /// A map with these fields, and how deep its types nest.
    Struct(Arc<HashMap<String, ConnectType>>, usize),
    /// A list of these, or a map whose values are.
    Each(Arc<ConnectType>),
    /// A 32-bit float, or the text of one that JSON has no number for.
    Single,
    /// The same with 64 bits.
    Double,
    /// Bytes, or their base64.
    Bytes,
    /// The bytes of a decimal's digits, with this scale; or the number.
    Decimal(i64),
    /// A decimal that its reader has made text.
    DecimalText,
    /// A map of a `scale`, and the digits in `value`.
    VariableDecimal,
    /// Bytes, with the lowest first.
    Bits,
    /// Days since 1970.
    Date,
    /// Since midnight.
    Time(TimeUnit),
    /// Since 1970.
    Timestamp(TimeUnit),
    /// A length of time.
    Duration(TimeUnit),
    /// `google.type.Date`.
    DateParts,
    /// `google.type.TimeOfDay`.
    TimeParts,
}

impl ConnectType {
    /// Appends what a value in valid msgpack stands for. After an error, `out` may end with a part of that.
    pub fn convert(&self, value: &[u8], out: &mut Vec<u8>) -> Result {
        match (self, Value::of(value)) {
            (Self::Plain, _) | (_, Value::Nil) => out.extend_from_slice(value),
            (Self::Struct(..) | Self::Each(_), Value::Map(entries)) => {
                write::map(out, entries.len());
                for (name, value) in entries {
                    write::text(out, name);
                    self.of_part(name).convert(value, out).map_err(|why| why.under(name))?;
                }
            }
            (Self::Each(item), Value::List(items)) => {
                write::list(out, items.len());
                for (index, value) in items.enumerate() {
                    item.convert(value, out).map_err(|why| why.at(index))?;
                }
            }
            (Self::Single, Value::Text(text) | Value::Decimal(text))
                if let Ok(float) = text.parse() =>
            {
                write::single(out, float);
            }
            (Self::Double, Value::Text(text) | Value::Decimal(text))
                if let Ok(float) = text.parse() =>
            {
                write::float(out, float);
            }
            // Rounding the 64-bit float would round twice.
            (Self::Single, Value::Float(wide)) if let Ok(float) = format!("{wide:e}").parse() => {
                write::single(out, float);
            }
            (Self::Single | Self::Double, Value::Float(_) | Value::Int(_))
            | (Self::Decimal(_), Value::Decimal(_)) => out.extend_from_slice(value),
            (Self::Decimal(_), Value::Int(number)) => write::decimal(out, &number.to_string()),
            (Self::Decimal(_), Value::Float(float)) if float.is_finite() => {
                write::decimal(out, &format!("{float:?}"));
            }
            (Self::DecimalText, Value::Text(text)) if decimal::is_valid(text.as_bytes()) => {
                write::decimal(out, text);
            }
            (Self::Decimal(scale), digits) => write_exact(&bytes(&digits)?, *scale, out)?,
            (Self::VariableDecimal, Value::Map(_)) => {
                let digits = Value::of(part(value, "value").unwrap_or_default());
                write_exact(&bytes(&digits)?, number(value, "scale")?, out)?;
            }
            (Self::Bytes, value) => write::bytes(out, &bytes(&value)?),
            (Self::Bits, value) => write_bits(&bytes(&value)?, out),
            (Self::DateParts, _) => {
                let [year, month, day] = ["year", "month", "day"].map(|name| number(value, name));
                write::text(out, &format!("{:04}-{:02}-{:02}", year?, month?, day?));
            }
            (Self::TimeParts, _) => {
                let [h, m, s, n] =
                    ["hours", "minutes", "seconds", "nanos"].map(|it| number(value, it));
                write::text(out, &format!("{:02}:{:02}:{:02}.{:09}", h?, m?, s?, n?));
            }
            (Self::Date, days) => write::text(out, &times::day(count(&days)?)),
            (Self::Time(unit), it) => write::text(out, &times::time(count(&it)?, *unit)),
            (Self::Timestamp(unit), it) => write::text(out, &times::timestamp(count(&it)?, *unit)),
            (Self::Duration(unit), it) => write::text(out, &times::duration(count(&it)?, *unit)),
            (_, other) => return Err(SchemaMismatch::wrong_type(&other, "its type in the schema")),
        }
        Ok(())
    }

    /// [`convert`](Self::convert) for a table's row, in which any form of the placeholder becomes [`UNAVAILABLE`].
    pub(super) fn convert_row(&self, row: &[u8], out: &mut Vec<u8>) -> Result {
        let Value::Map(columns) = Value::of(row) else { return self.convert(row, out) };
        write::map(out, columns.len());
        for (name, value) in columns {
            write::text(out, name);
            if is_unavailable(value) {
                write::text(out, UNAVAILABLE);
            } else {
                self.of_part(name).convert(value, out).map_err(|why| why.under(name))?;
            }
        }
        Ok(())
    }

    pub(super) fn of_part(&self, name: &str) -> &Self {
        match self {
            Self::Struct(fields, _) => fields.get(name).unwrap_or(&Self::Plain),
            Self::Each(value) => value,
            _ => &Self::Plain,
        }
    }
}

fn is_unavailable(value: &[u8]) -> bool {
    let is_itself = |value| match Value::of(value) {
        Value::Text(text) => [UNAVAILABLE, UNAVAILABLE_BASE64, UNAVAILABLE_HSTORE].contains(&text),
        Value::Bytes(bytes) => bytes == UNAVAILABLE.as_bytes(),
        _ => false,
    };
    match Value::of(value) {
        Value::List(mut items) if items.len() == 1 => {
            items.any(|item| is_itself(item) || Value::of(item) == Value::Text(UNAVAILABLE_UUID))
        }
        Value::List(items) => {
            items.map(Value::of).eq(UNAVAILABLE.bytes().map(|byte| Value::Int(byte.into())))
        }
        Value::Map(entries) => {
            entries.len() == 1 && part(value, UNAVAILABLE).is_some_and(is_itself)
        }
        _ => is_itself(value),
    }
}

fn bytes<'a>(value: &Value<'a>) -> Result<Cow<'a, [u8]>> {
    match *value {
        Value::Bytes(bytes) => Ok(bytes.into()),
        Value::Text(text) if let Some(bytes) = from_base64(text) => Ok(bytes.into()),
        _ => Err(SchemaMismatch::wrong_type(value, "bytes, which JSON has in base64")),
    }
}

fn count(value: &Value<'_>) -> Result<i64> {
    match *value {
        Value::Int(number) if let Ok(number) = number.try_into() => Ok(number),
        _ => Err(SchemaMismatch::wrong_type(value, "a 64-bit integer")),
    }
}

fn number(map: &[u8], name: &str) -> Result<i64> {
    let found = part(map, name).ok_or_else(|| SchemaMismatch::new(MismatchKind::Missing));
    found.and_then(|part| count(&Value::of(part))).map_err(|why| why.under(name))
}

fn write_exact(digits: &[u8], scale: i64, out: &mut Vec<u8>) -> Result {
    let mut text = Vec::new();
    write_decimal(&mut text, digits, scale)?;
    ConnectType::DecimalText.convert(&text, out)
}

/// Appends a number, or the text of its bits if it has more than 64.
fn write_bits(lowest_first: &[u8], out: &mut Vec<u8>) {
    let highest_first = || lowest_first.iter().rev().skip_while(|byte| **byte == 0);
    if highest_first().count() <= size_of::<u64>() {
        write::uint(out, highest_first().fold(0, |bits, byte| bits << 8 | u64::from(*byte)));
    } else {
        let bits: String = highest_first().map(|byte| format!("{byte:08b}")).collect();
        write::text(out, bits.trim_start_matches('0'));
    }
}
