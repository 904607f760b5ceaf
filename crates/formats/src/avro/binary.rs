//! Avro's numbers, lengths and blocks.

use crate::misfit::{Fault, Misfit};

/// Takes a zigzag varint off the front of `input`.
#[inline(always)]
pub fn read_long(input: &mut &[u8]) -> Result<i64, Misfit> {
    let zigzag = match input.split_first() {
        Some((&byte, rest)) if byte < 0x80 => {
            *input = rest;
            byte.into()
        }
        _ => read_wide(input)?,
    };
    Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
}

fn read_wide(input: &mut &[u8]) -> Result<u64, Misfit> {
    let mut number = 0;
    for (index, &byte) in input.iter().enumerate() {
        // The tenth byte has only the last bit to give.
        if index == 9 && byte > 1 {
            return Err(Misfit::new(Fault::OutOfRange("a number")));
        }
        number |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *input = &input[index + 1..];
            return Ok(number);
        }
    }
    Err(Misfit::new(Fault::Truncated))
}

/// Appends a zigzag varint.
pub fn write_long(out: &mut Vec<u8>, number: i64) {
    prost_reflect::prost::encoding::encode_varint(
        ((number << 1) ^ (number >> 63)).cast_unsigned(),
        out,
    );
}

pub fn write_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    write_long(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

#[inline(always)]
pub fn take<'a>(input: &mut &'a [u8], count: usize) -> Result<&'a [u8], Misfit> {
    input.split_off(..count).ok_or_else(|| Misfit::new(Fault::Truncated))
}

#[inline(always)]
pub fn take_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], Misfit> {
    let (bytes, rest) = input.split_first_chunk().ok_or_else(|| Misfit::new(Fault::Truncated))?;
    *input = rest;
    Ok(*bytes)
}

/// A length, and that many bytes.
#[inline(always)]
pub fn take_sized<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], Misfit> {
    let length = usize::try_from(read_long(input)?);
    take(input, length.map_err(|_| Misfit::new(Fault::OutOfRange("a length")))?)
}

/// The one of `choices` whose index comes next.
#[inline(always)]
pub fn take_choice<'c, T>(input: &mut &[u8], choices: &'c [T]) -> Result<&'c T, Misfit> {
    let choice = usize::try_from(read_long(input)?).ok().and_then(|index| choices.get(index));
    choice.ok_or_else(|| Misfit::new(Fault::OutOfRange("an index")))
}

/// Calls `item` with the index of each item of an array or map, and returns their number.
#[inline(always)]
pub fn each_item<'a>(
    input: &mut &'a [u8],
    mut item: impl FnMut(&mut &'a [u8], usize) -> Result<(), Misfit>,
) -> Result<usize, Misfit> {
    let mut index = 0;
    loop {
        let count = read_long(input)?;
        match count {
            0 => return Ok(index),
            // The block's size in bytes follows.
            ..0 => drop(read_long(input)?),
            1.. => {}
        }
        for _ in 0..count.unsigned_abs() {
            item(input, index)?;
            index += 1;
        }
    }
}
