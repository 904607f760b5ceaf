//! Exact numbers. A decimal is a msgpack ext value that holds the text of a JSON number, such as `19.90`.

use std::io::Cursor;

use jiter::Jiter;

/// Its msgpack ext type.
pub const EXT_TYPE: u8 = 1;
/// The longest text of a decimal. PostgreSQL's longest declared `numeric` has 1,000 digits.
pub const MAX_BYTES: usize = 4096;
/// So many digits always survive a float.
const FLOAT_DIGITS: usize = 15;

/// Whether a text is a JSON number, and short enough for a decimal.
pub fn is_valid(text: &[u8]) -> bool {
    let mut json = Jiter::new(text);
    text.len() <= MAX_BYTES && json.next_number_bytes().is_ok_and(|it| it.len() == text.len())
}

/// The nearest float, which is infinite beyond their range.
pub fn to_float(text: &str) -> f64 {
    text.parse().unwrap_or(f64::NAN)
}

/// Its value, if that is whole and has at most 38 digits.
pub fn to_integer(text: &str) -> Option<i128> {
    let number = Digits::parse(text)?;
    let length = usize::try_from(number.point).ok().filter(|_| number.scale() <= 0)?;
    let digits = (length <= 38).then(|| number.digits().chain(std::iter::repeat(b'0')))?;
    let size = digits.take(length).fold(0, |sum, digit| 10 * sum + i128::from(digit - b'0'));
    Some(if number.negative { -size } else { size })
}

/// The float whose shortest text has the same value, if there is one: `19.9` for `19.90`.
pub fn to_equal_float(text: &str) -> Option<f64> {
    let float = to_float(text);
    let mut shortest = Cursor::new([0; 32]);
    serde_json::to_writer(&mut shortest, &float).ok()?;
    let shortest = str::from_utf8(&shortest.get_ref()[..shortest.position() as usize]).ok()?;
    (Digits::parse(text)? == Digits::parse(shortest)?).then_some(float)
}

/// The float that is written back with the digits of this JSON number, if there is one.
#[inline]
pub(super) fn to_float_with_its_digits(text: &str) -> Option<f64> {
    let exponent_at = text.bytes().position(|byte| byte | 0x20 == b'e');
    let mantissa = &text[..exponent_at.unwrap_or(text.len())];
    if mantissa.ends_with('0') && !mantissa.ends_with(".0") && mantissa.contains('.') {
        None
    } else if exponent_at.is_none() && text.len() <= FLOAT_DIGITS + ".".len() {
        text.parse().ok()
    } else {
        to_equal_float(text)
    }
}

/// A number's value, as `0.DIGITS × 10^point`. The digits have no zero at either end, so zero has none.
#[derive(Debug, Clone, Copy)]
pub struct Digits<'a> {
    /// Whether it is below zero.
    pub negative: bool,
    /// They come in two parts, as they were written around the point.
    parts: [&'a str; 2],
    /// How many digits stand before the point. It is negative for a number below 0.1.
    pub point: i64,
}

impl<'a> Digits<'a> {
    /// Reads a JSON number, or one with a `+`, leading zeros, or no digit on one side of its point.
    pub fn parse(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mut all = whole.bytes().chain(fraction.bytes()).peekable();
        if all.peek().is_none() || !all.all(|byte| byte.is_ascii_digit()) {
            return None;
        }

        let mut parts = [whole.trim_start_matches('0'), fraction];
        let mut point = i64::from(exponent.parse::<i32>().ok()?) + parts[0].len() as i64;
        if parts[0].is_empty() {
            parts[1] = fraction.trim_start_matches('0');
            point -= (fraction.len() - parts[1].len()) as i64;
        }
        parts[1] = parts[1].trim_end_matches('0');
        if parts[1].is_empty() {
            parts[0] = parts[0].trim_end_matches('0');
        }
        let zero = parts == ["", ""];
        let negative = text.starts_with('-') && !zero;
        Some(Self { negative, parts, point: if zero { 0 } else { point } })
    }

    /// The digits, in ASCII.
    pub fn digits(&self) -> impl Iterator<Item = u8> + use<'a> {
        self.parts[0].bytes().chain(self.parts[1].bytes())
    }

    /// How many digits there are.
    pub fn length(&self) -> i64 {
        (self.parts[0].len() + self.parts[1].len()) as i64
    }

    /// How many digits it needs after the point. It is negative for a whole number that ends in zeros.
    pub fn scale(&self) -> i64 {
        self.length() - self.point
    }
}

impl PartialEq for Digits<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.negative, self.point) == (other.negative, other.point)
            && self.digits().eq(other.digits())
    }
}
