use super::{ValueError, decimal};

/// One msgpack token, unchecked: a whole scalar, or the header of a list or map.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Head<'a> {
    Nil,
    Bool(bool),
    /// An integer from 0 up, whichever form it had.
    Uint(u64),
    Negative(i64),
    Float(f64),
    /// Not yet known to be a number.
    Decimal(&'a [u8]),
    /// Not yet known to be UTF-8.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    /// This many values follow.
    List(usize),
    /// This many pairs follow.
    Map(usize),
    /// Any ext type but the decimal.
    Ext,
}

impl<'a> Head<'a> {
    /// Takes a token off the front of `input`, which is unspecified after an error.
    #[inline(always)]
    pub fn read(input: &mut &'a [u8]) -> Result<Self, ValueError> {
        let [marker] = fixed(input)?;
        Ok(match marker {
            0x00..=0x7f => Self::Uint(marker.into()),
            0x80..=0x8f => Self::Map((marker & 0x0f).into()),
            0x90..=0x9f => Self::List((marker & 0x0f).into()),
            0xa0..=0xbf => Self::Text(take(input, (marker & 0x1f).into())?),
            0xc0 => Self::Nil,
            0xc1 => return Err(ValueError::Reserved),
            0xc2 => Self::Bool(false),
            0xc3 => Self::Bool(true),
            0xc4..=0xc6 => Self::Bytes(sized(input, marker - 0xc4)?),
            0xc7..=0xc9 => length(input, marker - 0xc7).and_then(|size| Self::ext(input, size))?,
            0xca => Self::Float(f32::from_be_bytes(fixed(input)?).into()),
            0xcb => Self::Float(f64::from_be_bytes(fixed(input)?)),
            0xcc => Self::Uint(u8::from_be_bytes(fixed(input)?).into()),
            0xcd => Self::Uint(u16::from_be_bytes(fixed(input)?).into()),
            0xce => Self::Uint(u32::from_be_bytes(fixed(input)?).into()),
            0xcf => Self::Uint(u64::from_be_bytes(fixed(input)?)),
            0xd0 => Self::signed(i8::from_be_bytes(fixed(input)?).into()),
            0xd1 => Self::signed(i16::from_be_bytes(fixed(input)?).into()),
            0xd2 => Self::signed(i32::from_be_bytes(fixed(input)?).into()),
            0xd3 => Self::signed(i64::from_be_bytes(fixed(input)?)),
            0xd4..=0xd8 => Self::ext(input, 1 << (marker - 0xd4))?,
            0xd9..=0xdb => Self::Text(sized(input, marker - 0xd9)?),
            0xdc | 0xdd => Self::List(length(input, marker - 0xdb)?),
            0xde | 0xdf => Self::Map(length(input, marker - 0xdd)?),
            0xe0..=0xff => Self::Negative(marker.cast_signed().into()),
        })
    }

    /// How many values follow as part of this one.
    #[inline]
    pub fn children(self) -> u64 {
        match self {
            Self::List(count) => count as u64,
            Self::Map(count) => 2 * count as u64,
            _ => 0,
        }
    }

    #[inline(always)]
    fn ext(input: &mut &'a [u8], size: usize) -> Result<Self, ValueError> {
        let ([kind], content) = (fixed(input)?, take(input, size)?);
        Ok(if kind == decimal::EXT_TYPE { Self::Decimal(content) } else { Self::Ext })
    }

    #[inline]
    fn signed(value: i64) -> Self {
        u64::try_from(value).map_or(Self::Negative(value), Self::Uint)
    }
}

#[inline(always)]
fn fixed<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], ValueError> {
    let Some((bytes, rest)) = input.split_first_chunk() else { return Err(ValueError::Truncated) };
    *input = rest;
    Ok(*bytes)
}

#[inline(always)]
fn take<'a>(input: &mut &'a [u8], count: usize) -> Result<&'a [u8], ValueError> {
    let Some((bytes, rest)) = input.split_at_checked(count) else {
        return Err(ValueError::Truncated);
    };
    *input = rest;
    Ok(bytes)
}

/// A length of `2^width` bytes.
#[inline(always)]
fn length(input: &mut &[u8], width: u8) -> Result<usize, ValueError> {
    Ok(match width {
        0 => u8::from_be_bytes(fixed(input)?).into(),
        1 => u16::from_be_bytes(fixed(input)?).into(),
        _ => u32::from_be_bytes(fixed(input)?) as usize,
    })
}

#[inline(always)]
fn sized<'a>(input: &mut &'a [u8], width: u8) -> Result<&'a [u8], ValueError> {
    let count = length(input, width)?;
    take(input, count)
}
