use std::path::Path;
use std::sync::Arc;

use memchr::memmem;
use polybolt_core::plan::{Codec, Plan};
use polybolt_core::{ChildCommand, ChildMessage, ComponentId, Dialect, Level, TaskId};

use super::classic::{Classic, Command, Payload, Piece, Splitter, holds_message, without_mark};
use super::error::USE_STDERR;
use super::framed::{self, Framed};
use super::reader::Scalar;
use super::{Quote, WireError, handshake};

#[derive(Debug)]
enum State {
    Greeting,
    Classic(Classic),
    Framed(Framed),
    /// After a protocol error or the end of the output, nothing more is read or written.
    Over,
}

/// The host's side of the conversation with one process.
#[derive(Debug)]
pub struct Session {
    plan: Arc<Plan>,
    component: ComponentId,
    state: State,
    /// The answer to the handshake is a classic message too.
    splitter: Splitter,
    payload: Payload,
    /// The answer's `end` stopped at a CR, so an LF may yet come before the first frame.
    after_cr: bool,
    /// The messages of this call alone, as only those may be merged.
    fresh: Vec<ChildMessage>,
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
        handshake::greet(&plan, component, task, pid_dir, out);
        let codec = serializer(&plan, component).unwrap_or(Codec::Json);
        Self {
            splitter: Splitter::new(codec, plan.max_frame_bytes),
            plan,
            component,
            state: State::Greeting,
            payload: Payload::default(),
            after_cr: false,
            fresh: Vec::new(),
        }
    }

    /// Appends an order to `out`. One that has no meaning in the child's dialect adds nothing.
    /// A `Settle` must name at least one unsettled tuple, or a classic spout has nothing to answer.
    pub fn send(&mut self, order: &ChildCommand, out: &mut Vec<u8>) {
        let plan = &*self.plan;
        match &mut self.state {
            State::Framed(framed) => framed.send(plan, order, out),
            State::Classic(classic) => {
                classic.send(plan, plan.component(self.component), order, out)
            }
            State::Greeting | State::Over => {}
        }
    }

    /// Reads the whole messages in `input`, which is all that has not been consumed yet, and returns how much they took.
    /// What the session has to say to the child by itself goes to `out`. Messages ahead of an error are kept.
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
                    self.state = State::Over;
                    break Err(error);
                }
            }
        };
        messages.append(&mut self.fresh);
        outcome
    }

    /// Reads what was left unconsumed when the child closed its output.
    pub fn finish(
        &mut self,
        rest: &[u8],
        messages: &mut Vec<ChildMessage>,
    ) -> Result<(), WireError> {
        let unheard = &mut Vec::new();
        let mut rest = &rest[self.receive(rest, unheard, messages)?..];
        let is_framed = matches!(self.state, State::Framed(_));
        let is_json = !is_framed && self.splitter.codec == Codec::Json;
        let ended;
        if is_json {
            ended = [rest, b"\n"].concat();
            rest = ended[self.receive(&ended, unheard, messages)?..].trim_ascii();
        }
        self.state = State::Over;
        let is_text = if is_json {
            !is_cut_json(rest)
        } else {
            str::from_utf8(rest).is_ok() && (!is_framed || framed::is_printed(rest))
        };
        if !is_text && !rest.is_empty() {
            return Err(WireError::Truncated(Quote::of(rest)));
        }
        log_lines(rest, messages);
        Ok(())
    }

    /// A likely cause to add when the child dies or stays silent before its pid. A child that expects the other codec writes nothing.
    pub fn greeting_hint(&self) -> Option<&'static str> {
        matches!(self.state, State::Greeting).then_some(match self.splitter.codec {
            Codec::Json => "it was greeted in JSON; if it reads msgpack, set `serializer: msgpack`",
            Codec::Msgpack => "it was greeted in msgpack; if it reads JSON, set `serializer: json`",
        })
    }

    /// Reads one frame, message or printed line, and returns its size; 0 if none is whole.
    fn step(&mut self, input: &[u8], out: &mut Vec<u8>) -> Result<usize, WireError> {
        let greeting = match &mut self.state {
            State::Over => return Ok(input.len()),
            State::Framed(framed) => {
                if !input.is_empty() && std::mem::take(&mut self.after_cr) && input[0] == b'\n' {
                    return Ok(1);
                }
                let own = self.plan.component(self.component);
                return framed.receive(input, own, self.plan.max_frame_bytes, &mut self.fresh);
            }
            State::Greeting => true,
            State::Classic(_) => false,
        };
        let Some((piece, size)) = self.splitter.split(input, greeting)? else { return Ok(0) };
        self.after_cr = self.splitter.codec == Codec::Json && input[..size].ends_with(b"\r");
        match piece {
            Piece::Printed(text) => self.printed(text)?,
            Piece::Message(message) => self.message(message, out)?,
        }
        Ok(size)
    }

    fn printed(&mut self, text: &[u8]) -> Result<(), WireError> {
        let text = without_mark(text);
        if text.is_empty() {
            return Ok(());
        }
        let greeting = matches!(self.state, State::Greeting);
        if self.splitter.codec == Codec::Msgpack
            && (holds_message(text) || greeting && holds_pid(text))
        {
            return Err(WireError::SpeaksJson);
        }
        if greeting {
            log_lines(text, &mut self.fresh);
        } else {
            self.fresh
                .push(ChildMessage::Slip(format!("printed {}; {USE_STDERR}", Quote::of(text))));
        }
        Ok(())
    }

    fn message(&mut self, message: &[u8], out: &mut Vec<u8>) -> Result<(), WireError> {
        let codec = self.splitter.codec;
        let parsed = Command::parse(codec, message, &mut self.payload);
        let Some(command) = parsed.map_err(|fault| fault.of(message))? else {
            self.fresh.push(ChildMessage::Slip("sent an empty message".into()));
            return Ok(());
        };
        self.printed(command.printed)?;
        let (own, messages) = (self.plan.component(self.component), &mut self.fresh);
        if let State::Classic(classic) = &mut self.state {
            let obeyed = classic.obey(command, &mut self.payload, own, out, messages);
            return obeyed.map_err(|fault| fault.of(message));
        }
        match &command.choice {
            // storm.js runs the user's start-up code, which may log, before it answers.
            _ if !command.has_pid => {
                let news = command.into_news().map_err(|_| WireError::NoPid(Quote::of(message)))?;
                messages.push(news);
            }
            Some(choice) => {
                let codec = handshake::accept(choice, serializer(&self.plan, self.component))?;
                messages.push(ChildMessage::Greeted(Dialect::Framed));
                self.state = State::Framed(Framed::new(codec, choice.values == Scalar::Bool(true)));
            }
            None => {
                messages.push(ChildMessage::Greeted(Dialect::Classic));
                self.state = State::Classic(Classic::new(codec, own, out, messages));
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

/// Whether text with no `end` after it is a message, rather than something printed on the way out.
fn is_cut_json(text: &[u8]) -> bool {
    let last_line = text.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    holds_message(text) || holds_pid(text) || last_line.starts_with(b"{") && !text.ends_with(b"}")
}

fn log_lines(text: &[u8], messages: &mut Vec<ChildMessage>) {
    let text = String::from_utf8_lossy(text);
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    messages.extend(lines.map(|line| ChildMessage::Log(Level::Info, line.to_owned())));
}
