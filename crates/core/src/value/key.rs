//! Equal keys and their hash, as `protocol/values.md` fixes them for good.

use twox_hash::XxHash3_64;

use super::view::as_str;
use super::{Head, MAX_DEPTH, Value, decimal, write};

/// The hash of the given fields of a checked tuple. `scratch` is only working space.
#[inline]
pub fn key_hash(tuple: &[u8], fields: &[usize], scratch: &mut Vec<u8>) -> u64 {
    // A short text is in canonical form already.
    if let ([0], [0x91..=0x9f, marker @ 0xa0..=0xbf, ..]) = (fields, tuple)
        && let Some(text) = tuple.get(1..2 + usize::from(marker & 0x1f))
    {
        return XxHash3_64::oneshot(text);
    }
    hash_canonical(tuple, fields, scratch)
}

fn hash_canonical(tuple: &[u8], fields: &[usize], scratch: &mut Vec<u8>) -> u64 {
    scratch.clear();
    for &index in fields {
        canonical(super::fields(tuple).nth(index).unwrap_or_default(), scratch);
    }
    XxHash3_64::oneshot(scratch)
}

/// Appends the form by which a checked value is hashed. All values that equal it have the same.
pub fn canonical(value: &[u8], out: &mut Vec<u8>) {
    canonical_within(value, out, MAX_DEPTH, canonical_decimal);
}

/// Appends the form by which state is kept. It is [`canonical`], but decimals that differ in any digit stay apart.
#[inline]
pub fn exact(value: &[u8], out: &mut Vec<u8>) {
    canonical_within(value, out, MAX_DEPTH, exact_decimal);
}

fn canonical_within(
    value: &[u8],
    out: &mut Vec<u8>,
    levels: usize,
    decimal: fn(&str, &mut Vec<u8>),
) {
    match Head::read(&mut &*value) {
        Ok(Head::Bool(value)) => write::bool(out, value),
        Ok(Head::Uint(value)) => write::uint(out, value),
        Ok(Head::Negative(value)) => write::int(out, value),
        Ok(Head::Float(value)) => canonical_float(value, out),
        Ok(Head::Decimal(text)) => decimal(as_str(text), out),
        Ok(Head::Text(text)) => write::utf8(out, text),
        Ok(Head::Bytes(bytes)) => write::bytes(out, bytes),
        Ok(Head::List(count)) if levels > 0 => {
            write::list(out, count);
            super::fields(value).for_each(|item| canonical_within(item, out, levels - 1, decimal));
        }
        Ok(Head::Map(count)) if levels > 0 => {
            write::map(out, count);
            let Value::Map(entries) = Value::of(value) else { return };
            let mut entries: Vec<_> = entries.collect();
            entries.sort_unstable_by_key(|&(key, _)| key);
            for (key, item) in entries {
                write::text(out, key);
                canonical_within(item, out, levels - 1, decimal);
            }
        }
        _ => write::nil(out),
    }
}

/// A decimal goes where its float goes, so that a key meets itself after a bolt has read it as a float.
fn canonical_decimal(text: &str, out: &mut Vec<u8>) {
    // JSON reads `1.2345678901234568e18` as a float, which is not quite that integer.
    let is_float =
        text.contains(['.', 'e', 'E']) && decimal::to_float_with_its_digits(text).is_some();
    let whole = decimal::to_integer(text).filter(|_| !is_float);
    match whole.map(|whole| (u64::try_from(whole), i64::try_from(whole))) {
        Some((Ok(whole), _)) => write::uint(out, whole),
        Some((_, Ok(whole))) => write::int(out, whole),
        _ => canonical_float(decimal::to_float(text), out),
    }
}

fn exact_decimal(text: &str, out: &mut Vec<u8>) {
    const PLAIN_ZEROS: i64 = 64;
    let fits = |whole: i128| i64::try_from(whole).is_ok() || u64::try_from(whole).is_ok();
    let has_twin =
        decimal::to_integer(text).is_some_and(fits) || decimal::to_equal_float(text).is_some();
    let Some(number) = decimal::Digits::parse(text).filter(|_| !has_twin) else {
        return canonical_decimal(text, out);
    };
    let (digits, point) = (String::from_iter(number.digits().map(char::from)), number.point);
    let zeros = |count: i64| "0".repeat(count as usize);
    let unsigned = match -number.scale() {
        count @ 0..=PLAIN_ZEROS => digits + &zeros(count),
        ..0 if point > 0 => format!("{}.{}", &digits[..point as usize], &digits[point as usize..]),
        ..0 if point > -PLAIN_ZEROS => format!("0.{}{digits}", zeros(-point)),
        _ => format!("0.{digits}e{point}"),
    };
    write::decimal(out, &format!("{}{unsigned}", if number.negative { "-" } else { "" }));
}

fn canonical_float(value: f64, out: &mut Vec<u8>) {
    const TWO_TO_63: f64 = (1u64 << 63) as f64;
    let whole = value.fract() == 0.0;
    if whole && (0.0..2.0 * TWO_TO_63).contains(&value) {
        write::uint(out, value as u64);
    } else if whole && (-TWO_TO_63..0.0).contains(&value) {
        write::int(out, value as i64);
    } else if value.is_nan() {
        write::float(out, f64::from_bits(0x7ff8 << 48));
    } else {
        write::float(out, value);
    }
}
