//! Appends msgpack in its shortest form. Lengths are below 4 GiB, as every input's limit is.

#[inline]
fn marked<const N: usize>(out: &mut Vec<u8>, marker: u8, bytes: [u8; N]) {
    out.push(marker);
    out.extend_from_slice(&bytes);
}

/// A length in 16 bits after `marker`, or in 32 after the marker that follows it.
#[inline]
fn wide(out: &mut Vec<u8>, marker: u8, length: usize) {
    match u16::try_from(length) {
        Ok(length) => marked(out, marker, length.to_be_bytes()),
        Err(_) => marked(out, marker + 1, (length as u32).to_be_bytes()),
    }
}

/// Appends nil.
#[inline]
pub fn nil(out: &mut Vec<u8>) {
    out.push(0xc0);
}

/// Appends a bool.
#[inline]
pub fn bool(out: &mut Vec<u8>, value: bool) {
    out.push(0xc2 + u8::from(value));
}

/// Appends an integer.
#[inline]
pub fn int(out: &mut Vec<u8>, value: i64) {
    match value {
        0.. => uint(out, value as u64),
        -0x20.. => out.push(value as u8),
        -0x80.. => marked(out, 0xd0, [value as u8]),
        -0x8000.. => marked(out, 0xd1, (value as i16).to_be_bytes()),
        -0x8000_0000.. => marked(out, 0xd2, (value as i32).to_be_bytes()),
        _ => marked(out, 0xd3, value.to_be_bytes()),
    }
}

/// Appends an integer from 0 up.
#[inline]
pub fn uint(out: &mut Vec<u8>, value: u64) {
    match value {
        0..=0x7f => out.push(value as u8),
        0x80..=0xff => marked(out, 0xcc, [value as u8]),
        0x100..=0xffff => marked(out, 0xcd, (value as u16).to_be_bytes()),
        0x1_0000..=0xffff_ffff => marked(out, 0xce, (value as u32).to_be_bytes()),
        _ => marked(out, 0xcf, value.to_be_bytes()),
    }
}

/// Appends a 64-bit float.
#[inline]
pub fn float(out: &mut Vec<u8>, value: f64) {
    marked(out, 0xcb, value.to_be_bytes());
}

/// Appends a 32-bit float.
#[inline]
pub fn single(out: &mut Vec<u8>, value: f32) {
    marked(out, 0xca, value.to_be_bytes());
}

/// Appends a decimal, from text that is [valid](super::decimal::is_valid).
#[inline]
pub fn decimal(out: &mut Vec<u8>, text: &str) {
    match text.len() {
        length @ (1 | 2 | 4 | 8 | 16) => out.push(0xd4 + length.ilog2() as u8),
        length @ 0..256 => marked(out, 0xc7, [length as u8]),
        length => wide(out, 0xc8, length),
    }
    out.push(super::decimal::EXT_TYPE);
    out.extend_from_slice(text.as_bytes());
}

/// Appends text.
#[inline]
pub fn text(out: &mut Vec<u8>, value: &str) {
    utf8(out, value.as_bytes());
}

/// Appends text that is known to be UTF-8.
#[inline]
pub fn utf8(out: &mut Vec<u8>, value: &[u8]) {
    match value.len() {
        length @ 0..32 => out.push(0xa0 | length as u8),
        length @ 32..256 => marked(out, 0xd9, [length as u8]),
        length => wide(out, 0xda, length),
    }
    out.extend_from_slice(value);
}

/// Appends bytes.
#[inline]
pub fn bytes(out: &mut Vec<u8>, value: &[u8]) {
    match u8::try_from(value.len()) {
        Ok(length) => marked(out, 0xc4, [length]),
        Err(_) => wide(out, 0xc5, value.len()),
    }
    out.extend_from_slice(value);
}

/// Starts a list, or a tuple; `count` values must follow.
#[inline]
pub fn list(out: &mut Vec<u8>, count: usize) {
    if count < 16 { out.push(0x90 | count as u8) } else { wide(out, 0xdc, count) }
}

/// Starts a map; `count` pairs of a text and a value must follow.
#[inline]
pub fn map(out: &mut Vec<u8>, count: usize) {
    if count < 16 { out.push(0x80 | count as u8) } else { wide(out, 0xde, count) }
}

/// A list or map that is written before its count is known.
#[must_use]
pub struct Open(usize);

impl Open {
    /// Leaves room for the shortest header.
    #[inline]
    pub fn new(out: &mut Vec<u8>) -> Self {
        out.push(0);
        Self(out.len() - 1)
    }

    /// Makes all that was written since a list of `count` values.
    #[inline]
    pub fn close_list(self, out: &mut Vec<u8>, count: usize) {
        self.close(out, |out| list(out, count));
    }

    /// Makes all that was written since a map of `count` pairs.
    #[inline]
    pub fn close_map(self, out: &mut Vec<u8>, count: usize) {
        self.close(out, |out| map(out, count));
    }

    #[inline]
    fn close(self, out: &mut Vec<u8>, header: impl FnOnce(&mut Vec<u8>)) {
        let end = out.len();
        header(out);
        // The header is now at the end. Its marker goes in the reserved byte, and its length bytes right after that.
        out[self.0] = out.remove(end);
        let length_bytes = out.len() - end;
        if length_bytes > 0 {
            out[self.0 + 1..].rotate_right(length_bytes);
        }
    }
}
