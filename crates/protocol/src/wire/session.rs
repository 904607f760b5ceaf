//! The state of the protocol with one process: the handshake, then the dialect that the process chose.

use std::path::Path;
use std::sync::Arc;

use memchr::memmem;
use polybolt_core::plan::{Codec, Plan};
use polybolt_core::{ChildCommand, ChildMessage, ComponentId, Dialect, Level, TaskId};

use super::classic::{
    ClassicMessage, ClassicSession, EmitBuffers, Piece, Splitter, holds_message, without_bom,
};
use super::error::USE_STDERR;
use super::framed::{self, FramedSession};
use super::{Quote, WireError, handshake};

#[derive(Debug)]
enum SessionState {
    Handshake,
    Classic(ClassicSession),
    Framed(FramedSession),
    /// After a protocol error or the end of the output, nothing more is read or written.
    Closed,
}

/// The host's side of the conversation with one process.
#[derive(Debug)]
pub struct Session {
    plan: Arc<Plan>,
    component: ComponentId,
    state: SessionState,
    /// The answer to the handshake is a classic message too.
    splitter: Splitter,
    buffers: EmitBuffers,
    /// The handshake answer's `end` line stopped at a CR, so an LF may still come before the first frame.
    after_cr: bool,
    /// The messages from the current call of `receive`. They are kept apart because only they may be merged.
    decoded: Vec<ChildMessage>,
}

impl Session {
    /// Starts a conversation for a task of a bolt or command spout, and appends the handshake to `out`.
    pub fn new(
        plan: Arc<Plan>,
        component: ComponentId,
        task: TaskId,
        pid_dir: &Path,
        out: &mut Vec<u8>,
    ) -> Self {
        handshake::write_request(&plan, component, task, pid_dir, out);
        let codec = serializer(&plan, component).unwrap_or(Codec::Json);
        Self {
            splitter: Splitter::new(codec, plan.max_frame_bytes),
            plan,
            component,
            state: SessionState::Handshake,
            buffers: EmitBuffers::default(),
            after_cr: false,
            decoded: Vec::new(),
        }
    }

    /// Appends a command to `out`. A command that the child's dialect lacks adds nothing.
    /// A `Settle` must name at least one unsettled tuple, or a classic spout has nothing to answer.
    pub fn send(&mut self, command: &ChildCommand, out: &mut Vec<u8>) {
        let plan = &*self.plan;
        match &mut self.state {
            SessionState::Framed(framed) => framed.send(plan, command, out),
            SessionState::Classic(classic) => {
                classic.send(plan, plan.component(self.component), command, out)
            }
            SessionState::Handshake | SessionState::Closed => {}
        }
    }

    /// Decodes the complete messages in `input`, and returns how many bytes they took.
    ///
    /// `input` must hold all the bytes that earlier calls did not consume. Anything that the session itself sends
    /// in reply goes to `out`. After an error, `messages` still gets the messages that came before it.
    pub fn receive(
        &mut self,
        input: &[u8],
        out: &mut Vec<u8>,
        messages: &mut Vec<ChildMessage>,
    ) -> Result<usize, WireError> {
        let mut consumed = 0;
        let outcome = loop {
            match self.step(&input[consumed..], out) {
                Ok(0) => break Ok(consumed),
                Ok(size) => consumed += size,
                Err(error) => {
                    self.state = SessionState::Closed;
                    break Err(error);
                }
            }
        };
        messages.append(&mut self.decoded);
        outcome
    }

    /// Reads what was left unconsumed when the child closed its output.
    pub fn finish(
        &mut self,
        rest: &[u8],
        messages: &mut Vec<ChildMessage>,
    ) -> Result<(), WireError> {
        let discarded = &mut Vec::new();
        let mut rest = &rest[self.receive(rest, discarded, messages)?..];
        let is_framed = matches!(self.state, SessionState::Framed(_));
        let is_json = !is_framed && self.splitter.codec == Codec::Json;
        let ended;
        if is_json {
            ended = [rest, b"\n"].concat();
            rest = ended[self.receive(&ended, discarded, messages)?..].trim_ascii();
        }
        self.state = SessionState::Closed;
        let is_text = if is_json {
            !is_truncated_json(rest)
        } else {
            str::from_utf8(rest).is_ok() && (!is_framed || framed::is_printed(rest))
        };
        if !is_text && !rest.is_empty() {
            return Err(WireError::Truncated(Quote::of(rest)));
        }
        log_lines(rest, messages);
        Ok(())
    }

    /// A likely cause to mention when the child dies or stays silent before it answers the handshake.
    /// A child that expects the other codec writes nothing.
    pub fn handshake_hint(&self) -> Option<&'static str> {
        matches!(self.state, SessionState::Handshake).then_some(match self.splitter.codec {
            Codec::Json => "it was greeted in JSON; if it reads msgpack, set `serializer: msgpack`",
            Codec::Msgpack => "it was greeted in msgpack; if it reads JSON, set `serializer: json`",
        })
    }

    /// Reads one frame, message or printed line, and returns its size; 0 if none is whole.
    fn step(&mut self, input: &[u8], out: &mut Vec<u8>) -> Result<usize, WireError> {
        let in_handshake = match &mut self.state {
            SessionState::Closed => return Ok(input.len()),
            SessionState::Framed(framed) => {
                if !input.is_empty() && std::mem::take(&mut self.after_cr) && input[0] == b'\n' {
                    return Ok(1);
                }
                let component = self.plan.component(self.component);
                return framed.receive(
                    input,
                    component,
                    self.plan.max_frame_bytes,
                    &mut self.decoded,
                );
            }
            SessionState::Handshake => true,
            SessionState::Classic(_) => false,
        };
        let Some((piece, size)) = self.splitter.split(input, in_handshake)? else { return Ok(0) };
        self.after_cr = self.splitter.codec == Codec::Json && input[..size].ends_with(b"\r");
        match piece {
            Piece::Printed(text) => self.printed(text)?,
            Piece::Message(message) => self.message(message, out)?,
        }
        Ok(size)
    }

    fn printed(&mut self, text: &[u8]) -> Result<(), WireError> {
        let text = without_bom(text);
        if text.is_empty() {
            return Ok(());
        }
        let in_handshake = matches!(self.state, SessionState::Handshake);
        if self.splitter.codec == Codec::Msgpack
            && (holds_message(text) || in_handshake && holds_pid(text))
        {
            return Err(WireError::SpeaksJson);
        }
        if in_handshake {
            log_lines(text, &mut self.decoded);
        } else {
            self.decoded.push(ChildMessage::ProtocolViolation(format!(
                "printed {}; {USE_STDERR}",
                Quote::of(text)
            )));
        }
        Ok(())
    }

    fn message(&mut self, message: &[u8], out: &mut Vec<u8>) -> Result<(), WireError> {
        let codec = self.splitter.codec;
        let outcome = ClassicMessage::parse(codec, message, &mut self.buffers);
        let Some(parsed) = outcome.map_err(|cause| cause.of(message))? else {
            self.decoded.push(ChildMessage::ProtocolViolation("sent an empty message".into()));
            return Ok(());
        };
        self.printed(parsed.printed)?;
        let component = self.plan.component(self.component);
        let messages = &mut self.decoded;
        if let SessionState::Classic(classic) = &mut self.state {
            let handled = classic.handle(parsed, &mut self.buffers, component, out, messages);
            return handled.map_err(|cause| cause.of(message));
        }
        match &parsed.choice {
            // storm.js runs the user's start-up code, which may log, before it answers.
            _ if !parsed.has_pid => {
                let log_or_metric = parsed
                    .into_log_or_metric()
                    .map_err(|_| WireError::NoPid(Quote::of(message)))?;
                messages.push(log_or_metric);
            }
            Some(choice) => {
                let codec = handshake::accept(choice, serializer(&self.plan, self.component))?;
                messages.push(ChildMessage::Handshake(Dialect::Framed));
                self.state = SessionState::Framed(FramedSession::new(codec, choice));
            }
            None => {
                messages.push(ChildMessage::Handshake(Dialect::Classic));
                self.state =
                    SessionState::Classic(ClassicSession::new(codec, component, out, messages));
            }
        }
        Ok(())
    }
}

fn serializer(plan: &Plan, component: ComponentId) -> Option<Codec> {
    plan.component(component).process()?.serializer
}

fn holds_pid(text: &[u8]) -> bool {
    text.starts_with(b"{") && memmem::find(text, b"\"pid\"").is_some()
}

/// Whether text with no `end` after it is a truncated message, rather than something printed before exiting.
fn is_truncated_json(text: &[u8]) -> bool {
    let last_line = text.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    holds_message(text) || holds_pid(text) || last_line.starts_with(b"{") && !text.ends_with(b"}")
}

fn log_lines(text: &[u8], messages: &mut Vec<ChildMessage>) {
    let text = String::from_utf8_lossy(text);
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    messages.extend(lines.map(|line| ChildMessage::Log(Level::Info, line.to_owned())));
}
