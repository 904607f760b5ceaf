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
    canonical_within(value, out, MAX_DEPTH);
}

fn canonical_within(value: &[u8], out: &mut Vec<u8>, levels: usize) {
    match Head::read(&mut &*value) {
        Ok(Head::Bool(value)) => write::bool(out, value),
        Ok(Head::Uint(value)) => write::uint(out, value),
        Ok(Head::Negative(value)) => write::int(out, value),
        Ok(Head::Float(value)) => canonical_float(value, out),
        Ok(Head::Decimal(text)) => canonical_decimal(as_str(text), out),
        Ok(Head::Text(text)) => write::utf8(out, text),
        Ok(Head::Bytes(bytes)) => write::bytes(out, bytes),
        Ok(Head::List(count)) if levels > 0 => {
            write::list(out, count);
            super::fields(value).for_each(|item| canonical_within(item, out, levels - 1));
        }
        Ok(Head::Map(count)) if levels > 0 => {
            write::map(out, count);
            let Value::Map(entries) = Value::of(value) else { return };
            let mut entries: Vec<_> = entries.collect();
            entries.sort_unstable_by_key(|&(key, _)| key);
            for (key, item) in entries {
                write::text(out, key);
                canonical_within(item, out, levels - 1);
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
