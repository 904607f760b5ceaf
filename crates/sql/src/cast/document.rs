//! JSON documents.

use std::io::Write;

use jiter::Jiter;
use polybolt_core::value::{Head, Value, json};

use super::{CastError, number};

/// What is tried on a number's last digits, so that MySQL reads it right.
const NUDGES: [i64; 13] = [0, 1, -1, 4, -4, 12, -12, 30, -30, 70, -70, 150, -150];

/// Appends a value as JSON, which has no infinity.
pub fn export(encoded: &[u8], out: &mut Vec<u8>) -> Result<(), CastError> {
    let mut rest = encoded;
    while let Ok(head) = Head::read(&mut rest) {
        if matches!(head, Head::Float(float) if float.is_infinite()) {
            return Err(CastError::Infinite);
        }
    }
    json::export(encoded, out);
    Ok(())
}

/// Appends the document for a JSON column. Text is a document already.
pub fn write(value: &Value<'_>, encoded: &[u8], out: &mut Vec<u8>) -> Result<(), CastError> {
    match value {
        Value::Text(text) if is_json(text) => out.extend_from_slice(text.as_bytes()),
        Value::Text(_) => return Err(CastError::NotA("JSON")),
        _ => export(encoded, out)?,
    }
    Ok(())
}

fn is_json(text: &str) -> bool {
    let mut json = Jiter::new(text.as_bytes());
    json.next_skip().and_then(|()| json.finish()).is_ok()
}

pub fn is_number(value: &Value<'_>) -> bool {
    let begins_one = |first: char| first == '-' || first.is_ascii_digit();
    match *value {
        Value::Text(text) => text.trim_start().starts_with(begins_one) && is_json(text),
        Value::Float(float) => float.is_finite(),
        _ => matches!(value, Value::Int(_) | Value::Decimal(_)),
    }
}

/// Appends a document for MySQL's own `JSON`, which keeps each number as a 64-bit integer or a double.
pub fn write_for_mysql(document: &[u8], round: bool, out: &mut Vec<u8>) -> Result<(), CastError> {
    let mut rest = document;
    while let Some(&first) = rest.first() {
        let token;
        (token, rest) = rest.split_at(token_length(rest));
        let is_number = first == b'-' || first.is_ascii_digit();
        match is_number.then(|| str::from_utf8(token).unwrap_or_default()) {
            Some(text) if !is_read_right(text) => {
                write_double(number::float(&Value::Text(text), false, round)?, round, out)?;
            }
            _ => out.extend_from_slice(token),
        }
    }
    Ok(())
}

/// The length of the string or number at the start of valid JSON. Anything else counts as one byte.
fn token_length(json: &[u8]) -> usize {
    let mut is_escaped = false;
    let ends_string = |&byte: &u8| {
        let ends = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    };
    match json[0] {
        b'"' => json[1..].iter().position(ends_string).map_or(json.len(), |at| at + 2),
        b'-' | b'0'..=b'9' => json.iter().take_while(|c| b"0123456789+-.eE".contains(c)).count(),
        _ => 1,
    }
}

/// Whether it is an integer that fits, or so short that the server's arithmetic is exact.
fn is_read_right(number: &str) -> bool {
    let is_short = number.len() <= 15 && !number.contains(['e', 'E']);
    is_short || number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok()
}

/// The server's parser misses one long number in ten by its last bit. So this looks for digits that it reads as
/// this very double. They are nearly always digits that an exact parser reads so too.
fn write_double(float: f64, round: bool, out: &mut Vec<u8>) -> Result<(), CastError> {
    let (negative, size) = (float.is_sign_negative(), float.abs());
    let sign = if negative { "-" } else { "" };
    // A spelling is 15 to 18 digits, zeros after them, and a power of ten.
    let shapes = (14..17).map(|places| (places, 0)).chain((0..280).map(|zeros| (17, zeros)));
    let spellings = shapes.flat_map(|(places, zeros)| {
        let scientific = format!("{size:.places$e}").replace('.', "");
        let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
        let digits: u64 = digits.parse().unwrap_or_default();
        let power = exponent.parse::<i32>().unwrap_or_default() - places as i32 - zeros;
        NUDGES.map(|nudge| (digits.saturating_add_signed(nudge), zeros, power))
    });
    let mut right = spellings
        .filter(|&(digits, zeros, power)| as_mysql_reads(digits, zeros, power, negative) == size);
    let is_exact = |&(digits, zeros, power): &(u64, i32, i32)| {
        format!("{digits}e{}", power + zeros).parse() == Ok(size)
    };
    let found = right.clone().find(is_exact).or_else(|| right.next());
    let _ = match found {
        Some((digits, zeros, power)) => {
            write!(out, "{sign}{digits}{}e{power}", "0".repeat(zeros as usize))
        }
        None if round => write!(out, "{float:e}"),
        None => return Err(CastError::Inexact),
    };
    Ok(())
}

/// The server gathers digits in an integer while they fit and then in a double, which it scales by a power of ten.
fn as_mysql_reads(mut digits: u64, mut zeros: i32, power: i32, negative: bool) -> f64 {
    let largest = if negative { 1 << 63 } else { u64::MAX };
    while zeros > 0 && digits <= largest / 10 {
        (digits, zeros) = (10 * digits, zeros - 1);
    }
    let gathered = (0..zeros).fold(digits as f64, |number, _| 10.0 * number);
    let ten_to = |power: i32| format!("1e{power}").parse().unwrap_or(f64::NAN);
    match power {
        0.. => gathered * ten_to(power),
        -308..0 => gathered / ten_to(-power),
        _ => gathered / 1e308 / ten_to(-power - 308),
    }
}
