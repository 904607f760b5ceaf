//! Turns a feed's JSON lines into the records that a spout's formats expect.

use std::sync::Arc;

use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::{Value, ValueError};

use crate::error::{FormatError, Result};
use crate::{Encoder, Format, Formats, Framing, Hints, Side, WriteError};

/// Why a line gives no record.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum LineError {
    #[error(transparent)]
    Json(#[from] ValueError),
    #[error(transparent)]
    Write(#[from] WriteError),
}

/// Encodes the lines that are fed to one topic.
pub struct FeedEncoder {
    key: Encoder,
    value: Encoder,
    /// Whether a line may be `{"key": …, "value": …}`.
    has_keys: bool,
}

/// A record's key or value, which may be null.
type Encoded = Option<Vec<u8>>;

impl FeedEncoder {
    /// Uses the formats of the topic's first spout that needs its lines encoded. Returns `None` if all of them take the
    /// lines as they are.
    pub fn for_topic<'a>(
        topic: &str,
        spouts: impl Iterator<Item = &'a Formats>,
    ) -> Result<Option<Self>> {
        let mut encoded = spouts.filter(|Formats { key, value, .. }| {
            key.has_parts() || matches!(value, Format::Schema(_))
        });
        let Some(Formats { key, value, .. }) = encoded.next() else { return Ok(None) };
        Ok(Some(Self {
            key: encoder(key, Side::Key, topic)?,
            value: encoder(value, Side::Value, topic)?,
            has_keys: key.has_parts(),
        }))
    }

    /// Fetches the schemas. Outages are waited out silently, since the spout uses the same registry and reports them.
    pub fn prepare(&mut self, topic: &str) -> Result<()> {
        self.key.start::<FormatError>(Some(topic), &mut |_| Ok(()))?;
        self.value.start(Some(topic), &mut |_| Ok(()))
    }

    /// Turns a line into a record's key and value.
    pub fn encode(&self, topic: &str, line: &[u8]) -> Result<(Encoded, Encoded), LineError> {
        let mut packed = Vec::new();
        let parsed = json::parse(line, Mode::Tagged, &mut packed);
        match parsed.as_ref().ok().and_then(|()| pair(&packed)).filter(|_| self.has_keys) {
            Some((key, value)) => {
                Ok((encode_side(&self.key, topic, key)?, encode_side(&self.value, topic, value)?))
            }
            None if self.value.has_schema() => {
                parsed?;
                Ok((None, encode_side(&self.value, topic, &packed)?))
            }
            None => Ok((None, Some(line.to_vec()))),
        }
    }
}

fn encoder(format: &Format, side: Side, topic: &str) -> Result<Encoder> {
    let mut format = format.clone();
    if let Format::Schema(format) = &mut format {
        match format.framing {
            Framing::LinkedIn if format.registry.is_some() => {
                return Err(FormatError::FeedWithoutSchema(topic.to_owned()));
            }
            // A spout takes either form, and a feed writes no headers.
            Framing::ConfluentHeader => Arc::make_mut(format).framing = Framing::Confluent,
            _ => {}
        }
    }
    Ok(Encoder::new(&format, side))
}

fn pair(packed: &[u8]) -> Option<(&[u8], &[u8])> {
    let Value::Map(entries) = Value::of(packed) else { return None };
    let part = |wanted| entries.clone().find(|(key, _)| *key == wanted).map(|(_, part)| part);
    part("key").zip(part("value")).filter(|_| entries.len() == 2)
}

fn encode_side(encoder: &Encoder, topic: &str, value: &[u8]) -> Result<Encoded, WriteError> {
    if Value::of(value) == Value::Nil {
        return Ok(None);
    }
    let mut out = Vec::new();
    encoder.write(value, topic, Hints::default(), &mut out, &mut Vec::new())?;
    Ok(Some(out))
}
