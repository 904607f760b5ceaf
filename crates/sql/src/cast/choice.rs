//! MySQL's `ENUM` and `SET`. The server would take a number for a member's place, and ignore case and spaces.

use polybolt_core::value::Value;

use super::{CastError, write_text};

const NOT_A_MEMBER: CastError = CastError::NotA("one of the column's values");

pub fn write_one(encoded: &[u8], choices: &[String], out: &mut Vec<u8>) -> Result<(), CastError> {
    let start = out.len();
    write_text(&Value::of(encoded), encoded, out)?;
    is_among(&out[start..], choices).then_some(()).ok_or(NOT_A_MEMBER)
}

/// Takes a list, or the members joined by commas.
pub fn write_set(encoded: &[u8], choices: &[String], out: &mut Vec<u8>) -> Result<(), CastError> {
    let (start, value) = (out.len(), Value::of(encoded));
    if let Value::List(members) = value {
        for (index, member) in members.enumerate() {
            out.extend_from_slice(if index == 0 { b"" } else { b"," });
            write_one(member, choices, out)?;
        }
        return Ok(());
    }
    write_text(&value, encoded, out)?;
    let mut members = out[start..].split(|&byte| byte == b',');
    let is_set = out.len() == start || members.all(|member| is_among(member, choices));
    is_set.then_some(()).ok_or(NOT_A_MEMBER)
}

/// The catalogue shows `?` for a character beyond U+FFFF, such as an emoji. The server then has the last word.
fn is_among(text: &[u8], choices: &[String]) -> bool {
    choices.iter().any(|choice| choice.as_bytes() == text) || {
        let shown = String::from_utf8_lossy(text).replace(|c| c > '\u{ffff}', "?");
        choices.contains(&shown)
    }
}
