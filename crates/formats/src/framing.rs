//! The schema's id in front of a key or value, or in a header.

use polybolt_core::value::MAX_DEPTH;
use uuid::Uuid;

use crate::avro::{read_long, write_long};
use crate::record::Headers;
use crate::registry::SchemaId;
use crate::{Framing, Side};

#[derive(Debug, thiserror::Error)]
pub enum FramingError {
    #[error("it does not start with a schema id in {0} framing")]
    NoId(&'static str),
    #[error("its header {0} does not hold a schema id")]
    BadHeader(&'static str),
}

/// A key or value, taken apart.
pub struct FramedPayload<'a> {
    pub id: Option<SchemaId>,
    pub body: &'a [u8],
}

/// Strips the framing. If `indexes` is given, Protobuf message indexes follow the id, and are read into it.
#[inline]
pub fn unframe<'a>(
    framing: Framing,
    side: Side,
    mut body: &'a [u8],
    headers: Headers<'_>,
    indexes: Option<&mut Vec<usize>>,
) -> Result<FramedPayload<'a>, FramingError> {
    let id = match framing {
        Framing::None => return Ok(FramedPayload { id: None, body }),
        Framing::LinkedIn => take_linkedin(&mut body).ok_or(FramingError::NoId("LinkedIn's"))?,
        Framing::Confluent | Framing::ConfluentHeader => {
            match headers.iter().filter(|(name, _)| *name == side.header()).last() {
                Some((_, Some(mut header))) => take_confluent(&mut header, indexes)
                    .ok_or(FramingError::BadHeader(side.header()))?,
                _ => take_confluent(&mut body, indexes).ok_or(FramingError::NoId("Confluent's"))?,
            }
        }
    };
    Ok(FramedPayload { id: Some(id), body })
}

fn take_linkedin(input: &mut &[u8]) -> Option<SchemaId> {
    if *input.split_off_first()? != 0 {
        return None;
    }
    Uuid::from_slice(input.split_off(..16)?).ok().map(SchemaId::LinkedIn)
}

#[inline]
fn take_confluent(input: &mut &[u8], indexes: Option<&mut Vec<usize>>) -> Option<SchemaId> {
    let id = match input.split_off_first()? {
        // A negative id is refused here. A registry's answer to one looks like a wrong URL, which would be retried as
        // an outage.
        0 => SchemaId::Number(
            i32::from_be_bytes(input.split_off(..4)?.try_into().ok()?).try_into().ok()?,
        ),
        1 => SchemaId::Guid(Uuid::from_slice(input.split_off(..16)?).ok()?),
        _ => return None,
    };
    if let Some(indexes) = indexes {
        let mut next = || usize::try_from(read_long(input).ok()?).ok();
        indexes.clear();
        match next().filter(|count| *count <= MAX_DEPTH)? {
            // The short form of the first message.
            0 => indexes.push(0),
            count => {
                for _ in 0..count {
                    indexes.push(next()?);
                }
            }
        }
    }
    Some(id)
}

/// What goes in front of a key or value, or in its header.
pub fn prefix(id: SchemaId) -> Vec<u8> {
    match id {
        SchemaId::Number(number) => [&[0][..], &number.to_be_bytes()].concat(),
        SchemaId::Guid(guid) => [&[1][..], guid.as_bytes()].concat(),
        SchemaId::LinkedIn(digest) => [&[0][..], digest.as_bytes()].concat(),
    }
}

/// What follows that in Protobuf.
pub fn indexes(indexes: &[i64]) -> Vec<u8> {
    if indexes == [0] {
        return vec![0];
    }
    let mut encoded = Vec::new();
    write_long(&mut encoded, indexes.len() as i64);
    for &index in indexes {
        write_long(&mut encoded, index);
    }
    encoded
}
