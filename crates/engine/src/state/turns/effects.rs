//! Reading what a turn has done.

use polybolt_core::StreamId;
use polybolt_core::plan::Stream;
use polybolt_core::value::Value;

use crate::state::agenda::Queue;
use crate::state::encoding::Reader;
use crate::state::rejection::{MAX_KEY_BYTES, Rejection};

#[derive(Debug, Clone, Copy)]
pub enum Effect<'a> {
    Emit(Emit<'a>),
    Timer(&'a str, i64, Queue),
    Cancel(&'a str),
    Append(&'a str, &'a [u8]),
    Put(&'a str, &'a [u8], &'a [u8]),
    Remove(&'a str, &'a [u8]),
    Drop(&'a str),
    Clear,
}

#[derive(Debug, Clone, Copy)]
pub struct Emit<'a> {
    pub call: usize,
    stream: &'a str,
    pub tuple: &'a [u8],
}

impl<'a> Effect<'a> {
    #[inline]
    pub fn read(encoded: &'a [u8]) -> Result<Self, Rejection> {
        let mut parts = Reader::new(encoded);
        let kind = parts.text().unwrap_or_default();
        if kind == "emit" {
            let (call, stream) = (parts.uint() as usize, parts.text().unwrap_or("default"));
            return Ok(Self::Emit(Emit { call, stream, tuple: parts.raw() }));
        } else if kind == "clear" {
            return Ok(Self::Clear);
        }
        let name = parts.text().ok_or(Rejection::Protocol("an effect has no name"))?;
        Rejection::check_size("a name", name.len(), MAX_KEY_BYTES)?;
        Ok(match kind {
            "timer" => {
                let time = parts
                    .int()
                    .ok_or(Rejection::Protocol("a timer's time is no integer of 64 bits"))?;
                match parts.text() {
                    Some("event") | None => Self::Timer(name, time, Queue::Event),
                    Some("batch") => Self::Timer(name, time, Queue::Batch),
                    Some(_) => {
                        return Err(Rejection::Protocol(
                            "a timer's clock is neither `event` nor `batch`",
                        ));
                    }
                }
            }
            "cancel" => Self::Cancel(name),
            "append" => Self::Append(name, parts.raw()),
            "put" => Self::Put(name, parts.raw(), parts.raw()),
            "remove" => Self::Remove(name, parts.raw()),
            "drop" => Self::Drop(name),
            _ => return Err(Rejection::Protocol("an effect is of an unknown kind")),
        })
    }
}

impl Emit<'_> {
    /// Its stream, if it fits that and one of the calls that were made.
    #[inline]
    pub fn check(&self, outputs: &[Stream], calls: usize) -> Result<StreamId, Rejection> {
        let index = outputs.iter().position(|stream| stream.name == self.stream);
        let index = index.ok_or_else(|| Rejection::Stream(polybolt_core::cut(self.stream, 100)))?;
        let Stream { name, fields } = &outputs[index];
        match Value::of(self.tuple) {
            _ if self.call >= calls => {
                Err(Rejection::Protocol("an emit is of a call that was not made"))
            }
            Value::List(values) if values.len() == fields.len() => Ok(StreamId(index)),
            Value::List(values) => Err(Rejection::Fields {
                values: values.len(),
                stream: name.clone(),
                fields: fields.join(", "),
            }),
            _ => Err(Rejection::Protocol("an emit's values are not a list")),
        }
    }
}
