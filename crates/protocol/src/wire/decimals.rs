//! Finds the decimals in checked msgpack, and replaces them for a child that has not agreed to read them.

use polybolt_core::value::{Head, decimal, write};

/// Whether a run of checked values holds a decimal.
pub(super) fn is_in(mut values: &[u8]) -> bool {
    may_be_in(values)
        && std::iter::from_fn(|| Head::read(&mut values).ok())
            .any(|head| matches!(head, Head::Decimal(_)))
}

/// Replaces each decimal in the checked values that start at `start`.
#[inline]
pub(super) fn replace(out: &mut Vec<u8>, start: usize) {
    if may_be_in(&out[start..]) {
        rewrite(&out.split_off(start), out);
    }
}

/// Looks for a decimal's header without parsing, so text and bytes may give a false alarm.
fn may_be_in(values: &[u8]) -> bool {
    memchr::memchr_iter(decimal::EXT_TYPE, values).any(|at| {
        matches!(values.get(at + 1), Some(b'-' | b'0'..=b'9'))
            && matches!(
                values[..at],
                [.., 0xd4..=0xd8] | [.., 0xc7, _] | [.., 0xc8, _, _] | [.., 0xc9, _, _, _, _]
            )
    })
}

fn rewrite(mut rest: &[u8], out: &mut Vec<u8>) {
    let mut uncopied = rest;
    loop {
        let before = uncopied.len() - rest.len();
        match Head::read(&mut rest) {
            Ok(Head::Decimal(text)) => {
                out.extend_from_slice(&uncopied[..before]);
                write_nearest(str::from_utf8(text).unwrap_or_default(), out);
                uncopied = rest;
            }
            Ok(_) => {}
            Err(_) => return out.extend_from_slice(uncopied),
        }
    }
}

/// A number that no 64-bit type stands for goes as text: an id is never rounded, and nothing becomes infinite.
fn write_nearest(text: &str, out: &mut Vec<u8>) {
    if let Ok(integer) = text.parse() {
        return write::int(out, integer);
    }
    if let Ok(integer) = text.parse() {
        return write::uint(out, integer);
    }
    match decimal::to_float(text) {
        float if float.is_finite() && text.contains(['.', 'e', 'E']) => write::float(out, float),
        _ => write::text(out, text),
    }
}
