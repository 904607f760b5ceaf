//! Parses the times in records and tuples.

use polybolt_core::value::{Value, decimal};

/// Epoch milliseconds from a number, from the text of a number, or from RFC 3339. A time before 1970 is refused.
pub fn epoch_ms(value: &Value<'_>) -> Option<i64> {
    let time = match *value {
        Value::Int(number) => number.try_into().ok()?,
        Value::Float(number) if (0.0..i64::MAX as f64).contains(&number) => number as i64,
        Value::Decimal(text) => return epoch_ms(&Value::Float(decimal::to_float(text))),
        Value::Text(text) => match text.parse() {
            Ok(number) => number,
            Err(_) => text.parse::<jiff::Timestamp>().ok()?.as_millisecond(),
        },
        _ => return None,
    };
    (time >= 0).then_some(time)
}
