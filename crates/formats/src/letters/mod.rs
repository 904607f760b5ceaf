//! Dead letters as they are stored, and as a redrive reads them back. `docs/dead-letters.md` has the formats.

pub mod line;
#[cfg(test)]
mod tests;
pub mod topic;
mod tuple;

use polybolt_core::value::ValueError;
use polybolt_core::{DeadLetter, HopRecord, Origin, counted};
pub use tuple::StoredTuple;

use crate::decode::Batcher;
use crate::error::{FormatError, Result};
use crate::record::Record;

/// The format of a letter that holds a record.
const RECORD_VERSION: i64 = 1;
/// The format of a letter that holds a tuple.
const TUPLE_VERSION: i64 = 2;

/// Why a dead letter cannot be stored, or is not one that this run can send again.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum LetterError {
    #[error(
        "a tuple of {1} bytes for `{0}` is too large for the topic of dead letters. Raise the topic's \
         `max.message.bytes` and the producer's `message.max.bytes`, or keep the letters in a file"
    )]
    TooLarge(String, usize),
    #[error(
        "it has format version {0}, and this polybolt reads {RECORD_VERSION} and {TUPLE_VERSION}"
    )]
    Version(i64),
    #[error("it is damaged ({0})")]
    Damaged(#[from] ValueError),
    #[error("its {0} is missing or of the wrong kind")]
    Part(&'static str),
    #[error("its tuple is for `{0}`, and the topology has no bolt or sink of that name now")]
    NoReceiver(String),
    #[error(
        "its tuple is from the stream `{stream}` of `{sender}`, which is no input of `{receiver}` now"
    )]
    NoInput { sender: String, stream: String, receiver: String },
    #[error(
        "its tuple has {}, and the stream `{stream}` of `{sender}` has {} now",
        counted(*values, "value"),
        counted(*fields, "field")
    )]
    Fields { sender: String, stream: String, values: usize, fields: usize },
}

/// A stored letter that stops a redrive.
#[derive(Debug, thiserror::Error)]
#[error("{place} cannot be redriven: {source}. It and the letters after it are kept")]
pub struct BadLetter {
    /// Its line or its offset, in words.
    pub place: String,
    /// What is wrong with it.
    pub source: LetterError,
}

/// What was given up: a record, or a tuple at or after an aggregator or a state.
#[derive(Debug, Clone, Copy)]
pub enum Subject<'a> {
    /// The record as it was read.
    Record(Record<'a>),
    /// The name of the component that the tuple was for, and the tuple.
    Tuple(&'a str, HopRecord<'a>),
}

/// A letter on its way to be stored.
#[derive(Debug, Clone, Copy)]
pub struct Letter<'a> {
    /// The name of the spout whose letter it is.
    pub spout: &'a str,
    /// What it holds.
    pub subject: Subject<'a>,
    /// Where and why it failed.
    pub failure: DeadLetter<'a>,
}

impl<'a> Letter<'a> {
    /// Decodes a tuple that the engine sent to `spout`'s dead-letter sink.
    pub fn from_tuple(spout: &'a str, tuple: &'a [u8]) -> Result<Self> {
        let letter = DeadLetter::decode(tuple).and_then(|failure| {
            let subject = match failure.receiver {
                Some(receiver) => Subject::Tuple(receiver, HopRecord::decode(failure.raw).ok()?),
                None => Subject::Record(Record::unpack(failure.raw)?),
            };
            Some(Self { spout, subject, failure })
        });
        letter.ok_or(FormatError::NotALetter)
    }
}

/// A tuple such as the engine sends when it dead-letters `record`.
#[cfg(any(test, feature = "testing"))]
pub fn sample_tuple(record: &Record<'_>) -> Vec<u8> {
    let mut raw = Vec::new();
    record.pack(&mut raw);
    sample(&raw, None)
}

/// A tuple such as the engine sends when it dead-letters `tuple` on its way to `receiver`.
#[cfg(any(test, feature = "testing"))]
pub fn sample_of_tuple(receiver: &str, tuple: &HopRecord<'_>) -> Vec<u8> {
    let mut raw = Vec::new();
    tuple.encode(&mut raw);
    sample(&raw, Some(receiver))
}

#[cfg(any(test, feature = "testing"))]
fn sample(raw: &[u8], receiver: Option<&str>) -> Vec<u8> {
    DeadLetter { raw, component: "step", error: "boom", attempts: 3, failed_at_ms: 99, receiver }
        .encode()
}

/// What a redrive needs of a stored letter.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stored<'a> {
    /// The name of the spout whose letter it is.
    pub spout: &'a str,
    /// What it holds.
    pub content: Content<'a>,
}

/// What a stored letter holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content<'a> {
    /// The original record, with its own topic, partition and offset.
    Record(Record<'a>),
    /// A tuple.
    Tuple(StoredTuple<'a>),
    /// The record or tuple was too large to store. This names it, for people.
    Omitted(String),
}

impl Stored<'_> {
    /// Adds the letter's record or tuple to `spout`'s batch, if it is that spout's and there is one to add.
    pub fn redrive(
        &self,
        spout: &str,
        origin: Origin,
        batcher: &mut Batcher,
    ) -> Result<(), LetterError> {
        match &self.content {
            _ if self.spout != spout => batcher.pass(),
            Content::Record(record) => batcher.add(origin, record),
            Content::Tuple(tuple) => batcher.add_returned(tuple.returned(batcher.plan(), origin)?),
            Content::Omitted(what) => {
                tracing::warn!(
                    "{spout}: the dead letter of {what} is passed over: it was stored without its content"
                );
                batcher.skip();
            }
        }
        Ok(())
    }
}
