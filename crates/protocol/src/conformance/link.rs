//! Whole messages to and from a subject, with a record of the latest.

use std::collections::VecDeque;
use std::time::Instant;

use memchr::memmem;
use polybolt_core::value::{self, ValueError};
use serde_json::Value;

use super::Failure;
use super::case::Codec;
use super::data::{brief, pack, unpack};
use super::process::{Output, Process};
use crate::wire::Quote;

const KEPT_FRAMES: usize = 16;
const LONGEST_ANSWER: usize = 1 << 20;
const STRAY: &str = "nothing but the protocol may reach standard output";

/// What came of waiting for a message.
pub enum Heard {
    Message(Value),
    Ended,
    Silence,
}

pub struct Link {
    pub process: Process,
    pub codec: Codec,
    /// Messages have a length in front.
    pub framed: bool,
    pub limit: usize,
    /// The latest messages, `>` from the host and `<` from the subject.
    pub transcript: VecDeque<String>,
    greeted: bool,
    unread: Vec<u8>,
    /// How much of `unread` is known to hold no line `end`.
    searched: usize,
}

impl Link {
    pub fn new(process: Process, codec: Codec, limit: usize) -> Self {
        let (transcript, unread) = Default::default();
        Self {
            process,
            codec,
            framed: false,
            limit,
            transcript,
            greeted: false,
            unread,
            searched: 0,
        }
    }

    pub fn encode(&self, message: &Value) -> Vec<u8> {
        let mut body = Vec::new();
        match self.codec {
            Codec::Json => body = message.to_string().into_bytes(),
            Codec::Msgpack => pack(message, &mut body),
        }
        match (self.framed, self.codec) {
            (true, _) => [&(body.len() as u32).to_be_bytes(), &body[..]].concat(),
            (false, Codec::Json) => [&body[..], b"\nend\n"].concat(),
            (false, Codec::Msgpack) => body,
        }
    }

    /// Sends messages in one write.
    pub fn send(&mut self, messages: &[Value]) {
        self.process.write(
            messages.iter().map(|message| self.encode(message)).collect::<Vec<_>>().concat(),
        );
        for message in &messages[messages.len().saturating_sub(KEPT_FRAMES)..] {
            self.note(format!("> {}", brief(message)));
        }
    }

    pub fn note(&mut self, line: String) {
        if self.transcript.len() == KEPT_FRAMES {
            self.transcript.pop_front();
        }
        self.transcript.push_back(line);
    }

    pub fn hear(&mut self, deadline: Instant) -> Result<Heard, Failure> {
        loop {
            if let Some((message, size)) = self.parse()? {
                self.unread.drain(..size);
                (self.searched, self.greeted) = (0, true);
                self.note(format!("< {}", brief(&message)));
                return Ok(Heard::Message(message));
            }
            if self.unread.len() > self.limit {
                return Err(self.breach("wrote a message longer than max_frame_bytes").into());
            }
            if !self.greeted && self.unread.len() > LONGEST_ANSWER {
                return Err(self.breach("wrote over 1 MiB without answering the handshake").into());
            }
            match self.process.read(deadline)? {
                Output::Bytes(bytes) => self.unread.extend(bytes),
                Output::Ended if self.greeted && !self.unread.is_empty() => {
                    return Err(self
                        .breach(&format!("ended without finishing a message; {STRAY}"))
                        .into());
                }
                output => {
                    if !self.unread.is_empty() {
                        self.note(format!("< (no whole message) {}", Quote::of(&self.unread)));
                    }
                    return Ok(if matches!(output, Output::Ended) {
                        Heard::Ended
                    } else {
                        Heard::Silence
                    });
                }
            }
        }
    }

    fn breach(&self, what: &str) -> String {
        format!("the subject {what}: {}", Quote::of(&self.unread))
    }

    /// The first message and its size, once it is whole.
    fn parse(&mut self) -> Result<Option<(Value, usize)>, String> {
        let bounds = if self.framed { self.frame()? } else { self.classic_message()? };
        let Some((body, size)) = bounds else { return Ok(None) };
        let mut body = &self.unread[body];
        let parsed = match self.codec {
            Codec::Json => serde_json::from_slice(body).map_err(|error| error.to_string()),
            Codec::Msgpack => match unpack(&mut body) {
                Ok(_) if !body.is_empty() => Err("more bytes follow the first value".into()),
                other => other.map_err(|error| error.to_string()),
            },
        };
        let problem = match parsed {
            Ok(message @ Value::Object(_)) => return Ok(Some((message, size))),
            Ok(_) => "it is not a map".into(),
            Err(problem) => problem,
        };
        Err(self.breach(&format!(
            "wrote what is not a message in {} ({problem}); {STRAY}",
            self.codec.name()
        )))
    }

    fn frame(&self) -> Result<Option<Bounds>, String> {
        let Some(prefix) = self.unread.first_chunk() else { return Ok(None) };
        let length = u32::from_be_bytes(*prefix) as usize;
        if length > self.limit {
            let what = format!(
                "began a frame of {length} bytes, over the max_frame_bytes of {}",
                self.limit
            );
            let hint = if prefix[0] == 0 {
                String::new()
            } else {
                format!(" (lengths are big-endian, and {STRAY})")
            };
            return Err(self.breach(&(what + &hint)));
        }
        Ok((self.unread.len() >= 4 + length).then_some((4..4 + length, 4 + length)))
    }

    fn classic_message(&mut self) -> Result<Option<Bounds>, String> {
        // Text before the answer to the handshake is allowed.
        let start = match self.codec {
            _ if self.greeted => 0,
            Codec::Json => memchr::memchr(b'{', &self.unread).unwrap_or(0),
            Codec::Msgpack => self.unread.utf8_chunks().next().map_or(0, |text| text.valid().len()),
        };
        if self.codec == Codec::Msgpack {
            return match value::skip(&self.unread[start..])
                .map(|rest| self.unread.len() - rest.len())
            {
                Ok(size) => Ok(Some((start..size, size))),
                Err(ValueError::Truncated) => Ok(None),
                Err(error) => Err(self.breach(&format!("wrote bad msgpack ({error})"))),
            };
        }
        let from = self.searched.saturating_sub("\nend\r".len());
        self.searched = self.unread.len();
        Ok(memmem::find_iter(&self.unread[from..], b"\nend").find_map(|found| {
            let end = from + found;
            let mut endings = [&b"\nend\n"[..], b"\nend\r\n"].into_iter();
            let ending = endings.find(|ending| self.unread[end..].starts_with(ending))?;
            Some((start.min(end)..end, end + ending.len()))
        }))
    }
}

/// Where a message's body lies, and where the next message starts.
type Bounds = (std::ops::Range<usize>, usize);
