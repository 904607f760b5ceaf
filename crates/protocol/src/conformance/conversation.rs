//! One run of one case: the handshake, the steps, and the end.

use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::case::{Case, CaseCodec, CaseDialect, CaseStep, WireMode};
use super::connection::{Received, SubjectConnection};
use super::data::{abbreviate, holds_decimal};
use super::error::{CaseFailure, KitError};
use super::expect::Expectation;
use super::process::{SubjectCommand, SubjectProcess};
use super::state::{SentInput, SubjectState};
use super::subject::Subject;
use super::turns::Turn;
use super::{classic, framed, handshake};

const STARTUP_TIMEOUT: Duration = Duration::from_secs(15);
/// Each message restarts the timeout, but a whole wait lasts at most this many timeouts.
const TIMEOUTS_PER_WAIT: u32 = 3;
const MAX_NEXTS: usize = 200;

pub struct Conversation<'a> {
    case: &'a Case,
    mode: WireMode,
    timeout: Duration,
    pub connection: SubjectConnection,
    state: SubjectState,
    pid_dir: TempDir,
    pid: u64,
    closed: bool,
}

impl<'a> Conversation<'a> {
    pub fn start(
        program: &SubjectCommand<'_>,
        case: &'a Case,
        mode: WireMode,
    ) -> Result<Self, KitError> {
        let pid_dir =
            TempDir::new().map_err(|error| KitError::Write("a temporary folder".into(), error))?;
        let process =
            SubjectProcess::start(program, case.subject.name_and_ability().0, case.byte_by_byte)
                .map_err(|error| KitError::Start(program.command[0].clone(), error))?;
        let limit = case
            .offer
            .get("max_frame_bytes")
            .and_then(Value::as_u64)
            .unwrap_or(handshake::MAX_FRAME_BYTES);
        let connection = SubjectConnection::new(process, mode.codec, limit as usize);
        let takes_values = mode.codec == CaseCodec::Msgpack && case.offer.contains_key("values");
        let state = SubjectState { subject: case.subject, takes_values, ..SubjectState::default() };
        Ok(Self {
            case,
            mode,
            timeout: program.timeout,
            connection,
            state,
            pid_dir,
            pid: 0,
            closed: false,
        })
    }

    pub fn run_case(&mut self) -> Result<(), CaseFailure> {
        self.handshake(Instant::now() + STARTUP_TIMEOUT.max(self.timeout))?;
        for step in &self.case.steps {
            self.step(step)?;
            match step {
                CaseStep::Truncate => return Ok(()),
                CaseStep::Expect(expected) if expected.fatal.is_some() => {
                    return self.after_fatal();
                }
                _ => {}
            }
        }
        if !self.closed {
            self.step(&CaseStep::Close)?;
        }
        self.expect(&Expectation::default())
    }

    /// Asks the subject for its abilities. Any other mistake is left for the cases to find.
    pub fn abilities(&mut self) -> Result<Vec<String>, CaseFailure> {
        let deadline = Instant::now() + STARTUP_TIMEOUT.max(self.timeout);
        self.handshake(deadline)?;
        self.send(&[json!(["abilities", null])], &Map::new());
        loop {
            let message = self.receive(deadline, "the list of its abilities")?;
            let tuple = if self.connection.framed {
                &message["emits"][0]["tuples"][0]
            } else {
                &message["tuple"]
            };
            if !tuple.is_null() {
                let names = serde_json::from_value(tuple[0].clone());
                return names.map_err(|_| {
                    format!("expected a tuple of one list of names, but got {}", abbreviate(tuple))
                        .into()
                });
            }
        }
    }

    fn handshake(&mut self, deadline: Instant) -> Result<(), CaseFailure> {
        let request = handshake::request(self.case, self.mode, self.pid_dir.path());
        self.connection.send(std::slice::from_ref(&request));
        let answer = self.receive(deadline, "the answer to the handshake")?;
        let (pid, codec) = handshake::accept(&answer, &request, self.mode)?;
        self.pid = pid;
        self.connection.has_decimals = handshake::agrees_to_decimals(&answer, &request)?;
        self.connection.framed = codec.is_some();
        self.connection.codec = codec.unwrap_or(self.mode.codec);
        let awaited = match (self.mode.dialect, self.case.subject) {
            (CaseDialect::Framed, _) => "`ready`",
            (CaseDialect::Classic, Subject::Spout) => return Ok(()),
            (CaseDialect::Classic, _) => {
                self.step(&CaseStep::Heartbeat)?;
                "the `sync` that answers the first heartbeat"
            }
        };
        while !self.state.ready && self.state.observed.fatal.is_none() {
            let message = self.receive(deadline, awaited)?;
            self.record(message)?;
        }
        Ok(())
    }

    fn step(&mut self, step: &CaseStep) -> Result<(), CaseFailure> {
        let id = self.state.inputs.len();
        match step {
            CaseStep::Send(tuples) => self.send(tuples, &Map::new()),
            CaseStep::SendWith { tuples, with } => self.send(tuples, with),
            CaseStep::Echo(values) => {
                let tuples: Vec<_> = values.iter().map(|value| json!(["echo", value])).collect();
                self.send(&tuples, &Map::new());
                self.expect(&Expectation::of_echoes(id as u64, values))?;
            }
            CaseStep::Frame(frame) => self.connection.send(std::slice::from_ref(frame)),
            CaseStep::Begin(batch) => self.connection.send(&[framed::begin(batch)]),
            CaseStep::Complete => {
                self.state.inputs.push(SentInput::Open(Value::Null));
                self.connection.send(&[json!({"op": "complete", "id": id})]);
            }
            CaseStep::Turns(turns) => {
                for (id, turn) in (id as u64..).zip(turns) {
                    self.state.inputs.push(SentInput::Open(Value::Null));
                    self.state.turns.insert(id, Turn::new(turn, &self.state.stored));
                }
                self.send_marked(json!({"op": "turns", "id": id, "turns": turns}));
            }
            CaseStep::Stored(stored) => self.state.stored = stored.clone(),
            CaseStep::Tick => {
                self.state.inputs.push(SentInput::Tick);
                let classic = json!({"id": classic::id_text(id), "comp": "__system", "stream": "__tick", "task": -1, "tuple": [5]});
                self.connection.send(&[if self.connection.framed {
                    json!({"op": "tick", "id": id})
                } else {
                    classic
                }]);
            }
            CaseStep::Heartbeat => {
                self.state.heartbeats.push_back(id);
                self.connection.send(&[json!({"id": format!("h{id}"), "comp": null, "stream": "__heartbeat", "task": -1, "tuple": []})]);
            }
            CaseStep::Activate => self.command(json!({"op": "activate"}), "".into())?,
            CaseStep::Deactivate => self.command(json!({"op": "deactivate"}), "".into())?,
            CaseStep::Next(count) => self.take_tuples(*count)?,
            CaseStep::Exhaust => self.exhaust()?,
            CaseStep::Ack(numbers) => self.settle("ack", numbers)?,
            CaseStep::Fail(numbers) => self.settle("fail", numbers)?,
            CaseStep::Close => self.end(true)?,
            CaseStep::Truncate => {
                let mut bytes = self
                    .connection
                    .encode(&self.deliveries(&[json!(["echo", "cut short"])], &Map::new())[0]);
                bytes.truncate(bytes.len() / 2);
                self.connection
                    .note(format!("> (the first {} bytes of a tuple's message)", bytes.len()));
                self.connection.process.write(bytes);
                self.end(false)?;
            }
            CaseStep::Expect(expectation) => self.expect(expectation)?,
        }
        Ok(())
    }

    fn send(&mut self, tuples: &[Value], with: &Map<String, Value>) {
        self.connection.send(&self.deliveries(tuples, with));
        self.state.inputs.extend(tuples.iter().cloned().map(SentInput::Open));
    }

    /// Sends a frame, which in JSON says whether it holds a decimal.
    fn send_marked(&mut self, mut frame: Value) {
        if self.connection.codec == CaseCodec::Json && holds_decimal(&frame) {
            frame["decimals"] = true.into();
        }
        self.connection.send(&[frame]);
    }

    /// The frame, or the classic messages, that would carry these tuples next.
    fn deliveries(&self, tuples: &[Value], with: &Map<String, Value>) -> Vec<Value> {
        let first = self.state.inputs.len();
        let framed = self.connection.framed;
        let mut messages = if framed {
            vec![
                json!({"op": "tuples", "source": "feeder", "stream": "default", "task": 1, "id": first, "tuples": tuples}),
            ]
        } else {
            let message = |(id, tuple)| json!({"id": classic::id_text(id), "comp": "feeder", "stream": "default", "task": 1, "tuple": tuple});
            (first..).zip(tuples).map(message).collect()
        };
        let is_json = self.connection.codec == CaseCodec::Json;
        for message in &mut messages {
            if is_json && tuples.iter().any(holds_decimal) {
                message["decimals"] = true.into();
            }
            for (key, value) in with {
                message[if key == "source" && !framed { "comp" } else { key }] = value.clone();
            }
            // The tuple goes last, as some components cut it from the end of the line.
            if let Some(entries) = message.as_object_mut()
                && let Some(tuple) = entries.shift_remove("tuple")
            {
                entries.insert("tuple".into(), tuple);
            }
        }
        messages
    }

    /// Sends a spout one frame and waits for the sync. In classic, it sends the frame's `op` as a command with `id`.
    fn command(&mut self, frame: Value, id: Value) -> Result<(), CaseFailure> {
        let awaited = format!("the sync that answers {}", frame["op"]);
        self.connection.send(&[if self.connection.framed {
            frame
        } else {
            json!({"command": frame["op"], "id": id})
        }]);
        self.state.awaiting_sync = true;
        self.wait_for(|state| state.awaiting_sync.then(|| awaited.clone()))
    }

    /// Asks a spout for up to `count` tuples, and returns how many it emitted.
    fn next(&mut self, count: usize) -> Result<usize, CaseFailure> {
        let before = self.state.observed.emits.len();
        self.command(json!({"op": "next", "count": count}), "".into())?;
        match self.state.observed.emits.len() - before {
            got if got > count => {
                Err(format!("the subject emitted {got} tuples when asked for {count}").into())
            }
            got => Ok(got),
        }
    }

    fn take_tuples(&mut self, mut wanted: usize) -> Result<(), CaseFailure> {
        while wanted > 0 {
            match self.next(wanted)? {
                0 => {
                    return Err("the subject emitted nothing at a `next`, with tuples left"
                        .to_owned()
                        .into());
                }
                got => wanted -= got,
            }
        }
        Ok(())
    }

    fn exhaust(&mut self) -> Result<(), CaseFailure> {
        for _ in 0..MAX_NEXTS {
            if self.next(64)? == 0 && !self.connection.framed || self.state.ended {
                return Ok(());
            }
        }
        Err(format!("the subject had not `ended` after {MAX_NEXTS} times `next`").into())
    }

    fn settle(&mut self, outcome: &str, numbers: &[u64]) -> Result<(), CaseFailure> {
        if self.connection.framed {
            let runs = numbers.chunk_by(|one, next| one + 1 == *next);
            let mut frame = json!({"op": "settle", "acks": [], "fails": []});
            frame[format!("{outcome}s")] = runs.map(|run| json!([run[0], run.len()])).collect();
            return self.command(frame, Value::Null);
        }
        for &number in numbers {
            let id = self.state.spout_ids.get(number as usize).cloned().unwrap_or_default();
            self.command(json!({"op": outcome}), id)?;
        }
        Ok(())
    }

    fn expect(&mut self, expectation: &Expectation) -> Result<(), CaseFailure> {
        let framed = self.connection.framed;
        if !self.closed {
            self.wait_for(|state| expectation.awaited(state, framed))?;
        }
        expectation.check(&mut self.state, framed)?;
        if expectation.pid_file && !self.pid_dir.path().join(self.pid.to_string()).is_file() {
            return Err(format!("the subject made no file named {} in `pidDir`", self.pid).into());
        }
        Ok(())
    }

    /// After `fatal` the subject may exit in any way, but it must not ack.
    fn after_fatal(&mut self) -> Result<(), CaseFailure> {
        self.connection.process.close();
        let deadline = Instant::now() + self.timeout;
        while let Received::Message(message) = self.connection.receive(deadline)? {
            self.record(message)?;
        }
        match self.state.observed.acks.first() {
            Some(id) => Err(format!("the subject should not have acked {id} after `fatal`").into()),
            None => Ok(()),
        }
    }

    /// Closes the subject's input, and reads until it exits.
    fn end(&mut self, cleanly: bool) -> Result<(), CaseFailure> {
        self.connection.process.close();
        self.connection.note("> (end of input)".into());
        self.closed = true;
        let last = Instant::now() + TIMEOUTS_PER_WAIT * self.timeout;
        let deadline = loop {
            let deadline = last.min(Instant::now() + self.timeout);
            match self.connection.receive(deadline)? {
                Received::Message(message) if cleanly => self.record(message)?,
                Received::Message(_) => {}
                Received::Eof | Received::Timeout => break deadline,
            }
        };
        match self.connection.process.wait(deadline)? {
            None => {
                Err(CaseFailure::Timeout("the subject did not exit at the end of its input".into()))
            }
            Some(status) if status.success() == cleanly => Ok(()),
            Some(status) if cleanly => Err(format!(
                "at the end of its input the subject should exit with 0, but ended with {status}"
            )
            .into()),
            Some(_) => {
                Err("the subject exited with 0 although its input ended in the middle of a message"
                    .to_owned()
                    .into())
            }
        }
    }

    /// Reads messages until `awaited`, which describes what is still missing, returns `None`.
    fn wait_for(
        &mut self,
        awaited: impl Fn(&SubjectState) -> Option<String>,
    ) -> Result<(), CaseFailure> {
        let last = Instant::now() + TIMEOUTS_PER_WAIT * self.timeout;
        while let Some(what) = awaited(&self.state) {
            let message = self.receive(last.min(Instant::now() + self.timeout), &what)?;
            self.record(message)?;
        }
        Ok(())
    }

    fn receive(&mut self, deadline: Instant, awaited: &str) -> Result<Value, CaseFailure> {
        match self.connection.receive(deadline)? {
            Received::Message(message) => {
                if let Some(reply) = classic::reply(&message).filter(|_| !self.connection.framed) {
                    self.connection.send(&[reply]);
                }
                Ok(message)
            }
            Received::Timeout => {
                Err(CaseFailure::Timeout(format!("timed out waiting for {awaited}")))
            }
            Received::Eof => {
                let status =
                    self.connection.process.wait(Instant::now() + Duration::from_secs(1))?;
                let how = status
                    .map_or("closed its output".into(), |status| format!("ended with {status}"));
                Err(format!("the subject {how} while the host was waiting for {awaited}").into())
            }
        }
    }

    fn record(&mut self, message: Value) -> Result<(), String> {
        let record = if self.connection.framed { framed::record } else { classic::record };
        record(&mut self.state, message)?;
        if let Some(answer) = self.state.answer.take() {
            self.send_marked(json!({"op": "entries", "answer": answer}));
        }
        Ok(())
    }
}
