//! Sends and receives whole messages, and keeps a transcript of the latest ones.

use std::collections::VecDeque;
use std::time::Instant;

use memchr::memmem;
use polybolt_core::value::{self, ValueError};
use serde_json::Value;

use super::case::CaseCodec;
use super::data::{abbreviate, from_json_with_decimals, pack, to_json, unpack};
use super::error::CaseFailure;
use super::process::{PipeRead, SubjectProcess};
use crate::wire::Quote;

const KEPT_FRAMES: usize = 16;
const MAX_HANDSHAKE_ANSWER_BYTES: usize = 1 << 20;
const STDOUT_RULE: &str = "nothing but the protocol may reach standard output";

/// The result of waiting for a message.
pub enum Received {
    Message(Value),
    Eof,
    Timeout,
}

pub struct SubjectConnection {
    pub process: SubjectProcess,
    pub codec: CaseCodec,
    /// Messages have a length in front.
    pub framed: bool,
    /// The subject has agreed to decimals.
    pub has_decimals: bool,
    pub limit: usize,
    /// The latest messages, `>` from the host and `<` from the subject.
    pub transcript: VecDeque<String>,
    handshake_done: bool,
    unread: Vec<u8>,
    /// How much of `unread` is known to hold no line `end`.
    searched: usize,
}

impl SubjectConnection {
    pub fn new(process: SubjectProcess, codec: CaseCodec, limit: usize) -> Self {
        Self {
            process,
            codec,
            framed: false,
            has_decimals: false,
            limit,
            transcript: VecDeque::new(),
            handshake_done: false,
            unread: Vec::new(),
            searched: 0,
        }
    }

    pub fn encode(&self, message: &Value) -> Vec<u8> {
        let mut body = Vec::new();
        match self.codec {
            CaseCodec::Json => body = to_json(message).into_bytes(),
            CaseCodec::Msgpack => pack(message, &mut body),
        }
        match (self.framed, self.codec) {
            (true, _) => [&(body.len() as u32).to_be_bytes(), &body[..]].concat(),
            (false, CaseCodec::Json) => [&body[..], b"\nend\n"].concat(),
            (false, CaseCodec::Msgpack) => body,
        }
    }

    /// Sends messages in one write.
    pub fn send(&mut self, messages: &[Value]) {
        self.process.write(
            messages.iter().map(|message| self.encode(message)).collect::<Vec<_>>().concat(),
        );
        for message in &messages[messages.len().saturating_sub(KEPT_FRAMES)..] {
            self.note(format!("> {}", abbreviate(message)));
        }
    }

    pub fn note(&mut self, line: String) {
        if self.transcript.len() == KEPT_FRAMES {
            self.transcript.pop_front();
        }
        self.transcript.push_back(line);
    }

    pub fn receive(&mut self, deadline: Instant) -> Result<Received, CaseFailure> {
        loop {
            if let Some((message, size)) = self.parse()? {
                self.unread.drain(..size);
                self.searched = 0;
                self.handshake_done = true;
                self.note(format!("< {}", abbreviate(&message)));
                return Ok(Received::Message(message));
            }
            if self.unread.len() > self.limit {
                return Err(self.violation("wrote a message longer than max_frame_bytes").into());
            }
            if !self.handshake_done && self.unread.len() > MAX_HANDSHAKE_ANSWER_BYTES {
                return Err(self
                    .violation("wrote over 1 MiB without answering the handshake")
                    .into());
            }
            match self.process.read(deadline)? {
                PipeRead::Bytes(bytes) => self.unread.extend(bytes),
                PipeRead::Eof if self.handshake_done && !self.unread.is_empty() => {
                    return Err(self
                        .violation(&format!("ended without finishing a message; {STDOUT_RULE}"))
                        .into());
                }
                output => {
                    if !self.unread.is_empty() {
                        self.note(format!("< (no whole message) {}", Quote::of(&self.unread)));
                    }
                    return Ok(if matches!(output, PipeRead::Eof) {
                        Received::Eof
                    } else {
                        Received::Timeout
                    });
                }
            }
        }
    }

    fn violation(&self, what: &str) -> String {
        format!("the subject {what}: {}", Quote::of(&self.unread))
    }

    /// The first message and its size, once it is whole.
    fn parse(&mut self) -> Result<Option<(Value, usize)>, String> {
        let bounds = if self.framed { self.frame()? } else { self.classic_message()? };
        let Some((body, size)) = bounds else { return Ok(None) };
        let mut body = &self.unread[body];
        let parsed = match self.codec {
            CaseCodec::Json if self.has_decimals => {
                from_json_with_decimals(body).map_err(|error| error.to_string())
            }
            CaseCodec::Json => serde_json::from_slice(body).map_err(|error| error.to_string()),
            CaseCodec::Msgpack => match unpack(&mut body) {
                Ok(_) if !body.is_empty() => Err("more bytes follow the first value".into()),
                other => other.map_err(|error| error.to_string()),
            },
        };
        let problem = match parsed {
            Ok(message @ Value::Object(_)) => return Ok(Some((message, size))),
            Ok(_) => "it is not a map".into(),
            Err(problem) => problem,
        };
        Err(self.violation(&format!(
            "wrote what is not a message in {} ({problem}); {STDOUT_RULE}",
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
                format!(" (lengths are big-endian, and {STDOUT_RULE})")
            };
            return Err(self.violation(&(what + &hint)));
        }
        Ok((self.unread.len() >= 4 + length).then_some((4..4 + length, 4 + length)))
    }

    fn classic_message(&mut self) -> Result<Option<Bounds>, String> {
        // Text before the answer to the handshake is allowed.
        let start = match self.codec {
            _ if self.handshake_done => 0,
            CaseCodec::Json => memchr::memchr(b'{', &self.unread).unwrap_or(0),
            CaseCodec::Msgpack => {
                self.unread.utf8_chunks().next().map_or(0, |text| text.valid().len())
            }
        };
        if self.codec == CaseCodec::Msgpack {
            return match value::skip(&self.unread[start..])
                .map(|rest| self.unread.len() - rest.len())
            {
                Ok(size) => Ok(Some((start..size, size))),
                Err(ValueError::Truncated) => Ok(None),
                Err(error) => Err(self.violation(&format!("wrote bad msgpack ({error})"))),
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
