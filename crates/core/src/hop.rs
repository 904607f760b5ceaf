//! The records of internal topics, which carry tuples from one stage to the next.
//!
//! They are encoded by hand, as this runs for every tuple and copies the tuple's msgpack as it is.

use crate::value::{self, Head, write};

/// The stored format. Every later release reads it.
pub const HOP_VERSION: u64 = 1;

/// One tuple between hosts. As a record's value it is the msgpack list `[version, component, stream, tuple, origin]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HopRecord<'a> {
    /// The component that emitted it.
    pub component: &'a str,
    /// Its stream.
    pub stream: &'a str,
    /// The encoded list of its values.
    pub tuple: &'a [u8],
    /// The encoded map of what its spout carries.
    pub origin: Option<&'a [u8]>,
}

/// Why a record's value is not a [`HopRecord`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum HopError {
    /// A later release wrote it.
    #[error("it has the format {0}, and this release reads only {HOP_VERSION}; upgrade this host")]
    Version(u64),
    /// Another program wrote it, or it is corrupt.
    #[error("it was not written by polybolt")]
    Foreign,
}

impl<'a> HopRecord<'a> {
    /// Appends the record's value.
    pub fn encode(&self, out: &mut Vec<u8>) {
        write::list(out, 5);
        write::uint(out, HOP_VERSION);
        write::text(out, self.component);
        write::text(out, self.stream);
        out.extend_from_slice(self.tuple);
        match self.origin {
            Some(origin) => out.extend_from_slice(origin),
            None => write::nil(out),
        }
    }

    /// Reads a record's value, which may hold any bytes. The tuple and the origin are validated.
    pub fn decode(mut bytes: &'a [u8]) -> Result<Self, HopError> {
        let bytes = &mut bytes;
        match (Head::read(bytes), Head::read(bytes)) {
            (Ok(Head::List(5)), Ok(Head::Uint(HOP_VERSION))) => {}
            (Ok(Head::List(_)), Ok(Head::Uint(later))) if later > HOP_VERSION => {
                return Err(HopError::Version(later));
            }
            _ => return Err(HopError::Foreign),
        }
        let mut name = || match Head::read(bytes) {
            Ok(Head::Text(name)) => str::from_utf8(name).map_err(|_| HopError::Foreign),
            _ => Err(HopError::Foreign),
        };
        let (component, stream) = (name()?, name()?);
        let tuple = *bytes;
        let Ok(Head::List(fields)) = Head::read(bytes) else { return Err(HopError::Foreign) };
        for _ in 0..fields {
            check_next(bytes)?;
        }
        let tuple = &tuple[..tuple.len() - bytes.len()];
        let origin = check_next(bytes)?;
        let origin = match Head::read(&mut &*origin) {
            Ok(Head::Nil) if bytes.is_empty() => None,
            Ok(Head::Map(_)) if bytes.is_empty() => Some(origin),
            _ => return Err(HopError::Foreign),
        };
        Ok(Self { component, stream, tuple, origin })
    }
}

/// Takes one value off the front of `bytes`, if it is valid.
fn check_next<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], HopError> {
    let rest = value::check(bytes).map_err(|_| HopError::Foreign)?;
    bytes.split_off(..bytes.len() - rest.len()).ok_or(HopError::Foreign)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `[1, "split", "default", ["a"], {"offset": 7}]`
    const STORED: &[u8] = b"\x95\x01\xa5split\xa7default\x91\xa1a\x81\xa6offset\x07";

    #[test]
    fn version_1_is_written_and_read_as_it_always_was() {
        let origin = Some(&b"\x81\xa6offset\x07"[..]);
        let record =
            HopRecord { component: "split", stream: "default", tuple: b"\x91\xa1a", origin };
        let mut written = Vec::new();
        record.encode(&mut written);
        assert_eq!(written, STORED);
        assert_eq!(HopRecord::decode(STORED), Ok(record));
    }

    #[test]
    fn a_cut_a_padded_and_a_later_record_are_refused() {
        for size in 0..STORED.len() {
            assert_eq!(HopRecord::decode(&STORED[..size]), Err(HopError::Foreign));
        }
        assert_eq!(HopRecord::decode(&[STORED, b"\0"].concat()), Err(HopError::Foreign));
        assert_eq!(HopRecord::decode(b"\x92\x02\xc0"), Err(HopError::Version(2)));
    }
}
