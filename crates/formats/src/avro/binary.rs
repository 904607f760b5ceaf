//! Avro's numbers, lengths and blocks.

use crate::mismatch::{MismatchKind, SchemaMismatch};

/// Takes a zigzag varint off the front of `input`.
#[inline(always)]
pub fn read_long(input: &mut &[u8]) -> Result<i64, SchemaMismatch> {
    let zigzag = match input.split_first() {
        Some((&byte, rest)) if byte < 0x80 => {
            *input = rest;
            byte.into()
        }
        _ => read_wide(input)?,
    };
    Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
}

fn read_wide(input: &mut &[u8]) -> Result<u64, SchemaMismatch> {
    let mut number = 0;
    for (index, &byte) in input.iter().enumerate() {
        // Nine bytes hold 63 bits, so the tenth may hold only one.
        if index == 9 && byte > 1 {
            return Err(SchemaMismatch::new(MismatchKind::OutOfRange("a number")));
        }
        number |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *input = &input[index + 1..];
            return Ok(number);
        }
    }
    Err(SchemaMismatch::new(MismatchKind::Truncated))
}

/// Appends a zigzag varint.
pub fn write_long(out: &mut Vec<u8>, number: i64) {
    prost_reflect::prost::encoding::encode_varint(
        ((number << 1) ^ (number >> 63)).cast_unsigned(),
        out,
    );
}

/// Appends a length, and then the bytes.
pub fn write_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    write_long(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

#[inline(always)]
pub fn take<'a>(input: &mut &'a [u8], count: usize) -> Result<&'a [u8], SchemaMismatch> {
    input.split_off(..count).ok_or_else(|| SchemaMismatch::new(MismatchKind::Truncated))
}

#[inline(always)]
pub fn take_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], SchemaMismatch> {
    let (bytes, rest) =
        input.split_first_chunk().ok_or_else(|| SchemaMismatch::new(MismatchKind::Truncated))?;
    *input = rest;
    Ok(*bytes)
}

/// Takes a length, and then that many bytes.
#[inline(always)]
pub fn take_sized<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], SchemaMismatch> {
    let length = usize::try_from(read_long(input)?);
    take(input, length.map_err(|_| SchemaMismatch::new(MismatchKind::OutOfRange("a length")))?)
}

/// Takes an index, and returns that one of `choices`.
#[inline(always)]
pub fn take_choice<'c, T>(input: &mut &[u8], choices: &'c [T]) -> Result<&'c T, SchemaMismatch> {
    let choice = usize::try_from(read_long(input)?).ok().and_then(|index| choices.get(index));
    choice.ok_or_else(|| SchemaMismatch::new(MismatchKind::OutOfRange("an index")))
}

/// Calls `item` with the index of each item of an array or map, and returns their number.
#[inline(always)]
pub fn each_item<'a>(
    input: &mut &'a [u8],
    mut item: impl FnMut(&mut &'a [u8], usize) -> Result<(), SchemaMismatch>,
) -> Result<usize, SchemaMismatch> {
    let mut index = 0;
    loop {
        let count = read_long(input)?;
        match count {
            0 => return Ok(index),
            // The block's size in bytes follows.
            ..0 => {
                read_long(input)?;
            }
            1.. => {}
        }
        for _ in 0..count.unsigned_abs() {
            item(input, index)?;
            index += 1;
        }
    }
}
