//! The framed dialect.

mod commands;
mod report;

use polybolt_core::plan::{Codec, Component, Plan};
use polybolt_core::{ChildCommand, ChildMessage, TupleId};

use self::commands::TupleForm;
use self::report::ReportFrame;
use super::classic::OfferChoice;
use super::envelope::MessageEncoder;
use super::reader::{JsonReader, MsgpackReader, WireScalar};
use super::{MessageError, Quote, WireError};

#[derive(Debug)]
pub(super) struct FramedSession {
    encoder: MessageEncoder,
    /// The highest `read` so far.
    read: TupleId,
    form: TupleForm,
}

impl FramedSession {
    pub fn new(codec: Codec, choice: &OfferChoice<'_>) -> Self {
        let takes_decimals = choice.decimals == WireScalar::Bool(true);
        let form = TupleForm {
            bare_values: choice.values == WireScalar::Bool(true) && codec == Codec::Msgpack,
            marks_decimals: takes_decimals && codec == Codec::Json,
        };
        Self { encoder: MessageEncoder::new(codec, takes_decimals), read: 0, form }
    }

    pub fn send(&mut self, plan: &Plan, command: &ChildCommand, out: &mut Vec<u8>) {
        if !matches!(command, ChildCommand::Heartbeat | ChildCommand::TaskIds(_)) {
            self.encoder.frame(out, |out| commands::compose(plan, command, self.form, out));
        }
    }

    /// Reads the frame that `input` starts with, and returns its size; 0 if it is not yet whole.
    /// An invalid frame adds nothing to `messages`.
    pub fn receive(
        &mut self,
        input: &[u8],
        component: &Component,
        limit: usize,
        messages: &mut Vec<ChildMessage>,
    ) -> Result<usize, WireError> {
        let Some((prefix, rest)) = input.split_first_chunk() else { return Ok(0) };
        let length = u32::from_be_bytes(*prefix) as usize;
        if length > limit {
            return Err(if is_printed(prefix) {
                MessageError::NoLength.of(input)
            } else {
                WireError::TooLong { length, limit, bytes: Quote::of(input) }
            });
        }
        let Some(frame) = rest.get(..length) else { return Ok(0) };
        let report = match self.encoder.codec {
            Codec::Msgpack => ReportFrame::read::<MsgpackReader>(frame, component),
            Codec::Json => ReportFrame::read::<JsonReader>(frame, component),
        };
        report.map_err(|cause| cause.of(frame))?.deliver(&mut self.read, messages);
        Ok(prefix.len() + length)
    }
}

/// Whether these bytes look like text, and so not like the start of a length.
pub(super) fn is_printed(bytes: &[u8]) -> bool {
    match bytes {
        [b'\n', ..] | [0xc2..=0xf4, 0x80..=0xbf, ..] => true,
        _ => bytes
            .iter()
            .take(2)
            .all(|byte| matches!(byte, b'\t' | b'\n' | b'\r' | 0x1b | b' '..=b'~')),
    }
}
