//! Dead letters as they are stored, and as a redrive reads them back. `docs/dead-letters.md` has the formats.

pub mod line;
#[cfg(test)]
mod tests;
pub mod topic;

use polybolt_core::value::ValueError;
use polybolt_core::{DeadLetter, Origin, Partition};

use crate::decode::Batcher;
use crate::error::{FormatError, Result};
use crate::record::Record;

const VERSION: i64 = 1;

/// Why something is not a dead letter that this release can read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum LetterError {
    #[error("it has format version {0}, and this polybolt reads version {VERSION}")]
    Version(i64),
    #[error("it is damaged ({0})")]
    Damaged(#[from] ValueError),
    #[error("its {0} is missing or of the wrong kind")]
    Part(&'static str),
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

/// A letter on its way to be stored.
#[derive(Debug, Clone, Copy)]
pub struct Letter<'a> {
    /// The name of the spout that read the record.
    pub spout: &'a str,
    /// The record as it was read.
    pub record: Record<'a>,
    /// Where and why it failed.
    pub failure: DeadLetter<'a>,
}

impl<'a> Letter<'a> {
    /// Decodes a tuple that the engine sent to `spout`'s dead-letter sink.
    pub fn from_tuple(spout: &'a str, tuple: &'a [u8]) -> Result<Self> {
        let letter = DeadLetter::decode(tuple).and_then(|failure| {
            Some(Self { spout, record: Record::unpack(failure.raw)?, failure })
        });
        letter.ok_or(FormatError::NotALetter)
    }
}

/// A tuple such as the engine sends when it dead-letters `record`.
#[cfg(any(test, feature = "testing"))]
pub fn sample_tuple(record: &Record<'_>) -> Vec<u8> {
    let mut raw = Vec::new();
    record.pack(&mut raw);
    DeadLetter {
        raw: &raw,
        component: "step",
        error: "boom",
        attempts: 3,
        failed_at_ms: 99,
        receiver: None,
    }
    .encode()
}

/// What a redrive needs of a stored letter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stored<'a> {
    /// The name of the spout that read the record.
    pub spout: &'a str,
    /// The original record, with its own topic, partition and offset.
    pub record: Record<'a>,
    /// False if the key, value and headers were too large to store.
    pub has_content: bool,
}

impl Stored<'_> {
    /// Adds the letter's record to `spout`'s batch, if it is that spout's and there is a record to add.
    pub fn redrive(&self, spout: &str, origin: Origin, batcher: &mut Batcher) {
        if self.spout != spout {
            batcher.pass();
        } else if self.has_content {
            batcher.add(origin, &self.record);
        } else {
            let Record { topic, partition, offset, .. } = self.record;
            let record = Partition::Kafka(topic.to_owned(), partition).record(offset);
            tracing::warn!(
                "{spout}: the dead letter of {record} is passed over: it was stored without its content"
            );
            batcher.skip();
        }
    }
}

fn check_version(version: i64) -> Result<(), LetterError> {
    if version == VERSION { Ok(()) } else { Err(LetterError::Version(version)) }
}
