//! One run of one case: the handshake, the steps, and the end.

use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::case::{Case, Codec, Dialect, Mode, Step, Subject};
use super::data::brief;
use super::expect::Expectation;
use super::ledger::{Input, Ledger};
use super::link::{Heard, Link};
use super::process::{Process, Program};
use super::{Error, Failure, classic, framed, greeting};

const STARTUP: Duration = Duration::from_secs(15);
/// A subject that keeps talking gets this many times the patience to come to the point.
const CHATTER: u32 = 3;
const MAX_NEXTS: usize = 200;

pub struct Conversation<'a> {
    case: &'a Case,
    mode: Mode,
    patience: Duration,
    pub link: Link,
    ledger: Ledger,
    pid_dir: TempDir,
    pid: u64,
    closed: bool,
}

impl<'a> Conversation<'a> {
    pub fn start(program: &Program<'_>, case: &'a Case, mode: Mode) -> Result<Self, Error> {
        let pid_dir =
            TempDir::new().map_err(|error| Error::Write("a temporary folder".into(), error))?;
        let process = Process::start(program, case.subject.name_and_ability().0, case.byte_by_byte)
            .map_err(|error| Error::Start(program.command[0].clone(), error))?;
        let limit = case
            .offer
            .get("max_frame_bytes")
            .and_then(Value::as_u64)
            .unwrap_or(greeting::MAX_FRAME_BYTES);
        let link = Link::new(process, mode.codec, limit as usize);
        let takes_values = mode.codec == Codec::Msgpack && case.offer.contains_key("values");
        let ledger = Ledger { subject: case.subject, takes_values, ..Ledger::default() };
        Ok(Self {
            case,
            mode,
            patience: program.patience,
            link,
            ledger,
            pid_dir,
            pid: 0,
            closed: false,
        })
    }

    pub fn play(&mut self) -> Result<(), Failure> {
        self.greet(Instant::now() + STARTUP.max(self.patience))?;
        for step in &self.case.steps {
            self.step(step)?;
            match step {
                Step::Cut => return Ok(()),
                Step::Expect(due) if due.fatal.is_some() => return self.after_fatal(),
                _ => {}
            }
        }
        if !self.closed {
            self.step(&Step::Close)?;
        }
        self.expect(&Expectation::default())
    }

    /// Asks the subject for its abilities. Whatever else it gets wrong is left to the cases.
    pub fn abilities(&mut self) -> Result<Vec<String>, Failure> {
        let deadline = Instant::now() + STARTUP.max(self.patience);
        self.greet(deadline)?;
        self.send(&[json!(["abilities", null])], &Map::new());
        loop {
            let message = self.hear(deadline, "the list of its abilities")?;
            let tuple = if self.link.framed {
                &message["emits"][0]["tuples"][0]
            } else {
                &message["tuple"]
            };
            if !tuple.is_null() {
                let names = serde_json::from_value(tuple[0].clone());
                return names.map_err(|_| {
                    format!("expected a tuple of one list of names, but got {}", brief(tuple))
                        .into()
                });
            }
        }
    }

    fn greet(&mut self, deadline: Instant) -> Result<(), Failure> {
        let handshake = greeting::handshake(self.case, self.mode, self.pid_dir.path());
        self.link.send(std::slice::from_ref(&handshake));
        let answer = self.hear(deadline, "the answer to the handshake")?;
        let (pid, codec) = greeting::accept(&answer, &handshake, self.mode)?;
        self.pid = pid;
        self.link.framed = codec.is_some();
        self.link.codec = codec.unwrap_or(self.mode.codec);
        let awaited = match (self.mode.dialect, self.case.subject) {
            (Dialect::Framed, _) => "`ready`",
            (Dialect::Classic, Subject::Spout) => return Ok(()),
            (Dialect::Classic, _) => {
                self.step(&Step::Heartbeat)?;
                "the `sync` that answers the first heartbeat"
            }
        };
        while !self.ledger.ready && self.ledger.news.fatal.is_none() {
            let message = self.hear(deadline, awaited)?;
            self.enter(message)?;
        }
        Ok(())
    }

    fn step(&mut self, step: &Step) -> Result<(), Failure> {
        let id = self.ledger.inputs.len();
        match step {
            Step::Send(tuples) => self.send(tuples, &Map::new()),
            Step::SendWith { tuples, with } => self.send(tuples, with),
            Step::Echo(values) => {
                let tuples: Vec<_> = values.iter().map(|value| json!(["echo", value])).collect();
                self.send(&tuples, &Map::new());
                self.expect(&Expectation::of_echoes(id as u64, values))?;
            }
            Step::Frame(frame) => self.link.send(std::slice::from_ref(frame)),
            Step::Begin(batch) => self.link.send(&[framed::begin(batch)]),
            Step::Complete => {
                self.ledger.inputs.push(Input::Open(Value::Null));
                self.link.send(&[json!({"op": "complete", "id": id})]);
            }
            Step::Tick => {
                self.ledger.inputs.push(Input::Tick);
                let classic = json!({"id": classic::id_text(id), "comp": "__system", "stream": "__tick", "task": -1, "tuple": [5]});
                self.link.send(&[if self.link.framed {
                    json!({"op": "tick", "id": id})
                } else {
                    classic
                }]);
            }
            Step::Heartbeat => {
                self.ledger.heartbeats.push_back(id);
                self.link.send(&[json!({"id": format!("h{id}"), "comp": null, "stream": "__heartbeat", "task": -1, "tuple": []})]);
            }
            Step::Activate => self.command(json!({"op": "activate"}), "".into())?,
            Step::Deactivate => self.command(json!({"op": "deactivate"}), "".into())?,
            Step::Next(count) => self.take_tuples(*count)?,
            Step::Exhaust => self.exhaust()?,
            Step::Ack(numbers) => self.settle("ack", numbers)?,
            Step::Fail(numbers) => self.settle("fail", numbers)?,
            Step::Close => self.end(true)?,
            Step::Cut => {
                let mut bytes = self
                    .link
                    .encode(&self.deliveries(&[json!(["echo", "cut short"])], &Map::new())[0]);
                bytes.truncate(bytes.len() / 2);
                self.link.note(format!("> (the first {} bytes of a tuple's message)", bytes.len()));
                self.link.process.write(bytes);
                self.end(false)?;
            }
            Step::Expect(expectation) => self.expect(expectation)?,
        }
        Ok(())
    }

    fn send(&mut self, tuples: &[Value], with: &Map<String, Value>) {
        self.link.send(&self.deliveries(tuples, with));
        self.ledger.inputs.extend(tuples.iter().cloned().map(Input::Open));
    }

    /// The frame, or the classic messages, that would carry these tuples next.
    fn deliveries(&self, tuples: &[Value], with: &Map<String, Value>) -> Vec<Value> {
        let (first, framed) = (self.ledger.inputs.len(), self.link.framed);
        let mut messages = if framed {
            vec![
                json!({"op": "tuples", "source": "feeder", "stream": "default", "task": 1, "id": first, "tuples": tuples}),
            ]
        } else {
            let message = |(id, tuple)| json!({"id": classic::id_text(id), "comp": "feeder", "stream": "default", "task": 1, "tuple": tuple});
            (first..).zip(tuples).map(message).collect()
        };
        for message in &mut messages {
            for (key, value) in with {
                message[if key == "source" && !framed { "comp" } else { key }] = value.clone();
            }
            // Some components cut the tuple from the end of the line.
            if let Some(entries) = message.as_object_mut() {
                let tuple = entries.shift_remove_entry("tuple");
                entries.extend(tuple);
            }
        }
        messages
    }

    /// Sends a spout one frame, or in classic its `op` as a command with this id, and waits for the sync.
    fn command(&mut self, frame: Value, id: Value) -> Result<(), Failure> {
        let awaited = format!("the sync that answers {}", frame["op"]);
        self.link.send(&[if self.link.framed {
            frame
        } else {
            json!({"command": frame["op"], "id": id})
        }]);
        self.ledger.awaiting_sync = true;
        self.wait_for(|ledger| ledger.awaiting_sync.then(|| awaited.clone()))
    }

    /// Returns how many tuples came.
    fn next(&mut self, count: usize) -> Result<usize, Failure> {
        let before = self.ledger.news.emits.len();
        self.command(json!({"op": "next", "count": count}), "".into())?;
        match self.ledger.news.emits.len() - before {
            got if got > count => {
                Err(format!("the subject emitted {got} tuples when asked for {count}").into())
            }
            got => Ok(got),
        }
    }

    fn take_tuples(&mut self, mut wanted: usize) -> Result<(), Failure> {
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

    fn exhaust(&mut self) -> Result<(), Failure> {
        for _ in 0..MAX_NEXTS {
            if self.next(64)? == 0 && !self.link.framed || self.ledger.ended {
                return Ok(());
            }
        }
        Err(format!("the subject had not `ended` after {MAX_NEXTS} times `next`").into())
    }

    fn settle(&mut self, outcome: &str, numbers: &[u64]) -> Result<(), Failure> {
        if self.link.framed {
            let runs = numbers.chunk_by(|one, next| one + 1 == *next);
            let mut frame = json!({"op": "settle", "acks": [], "fails": []});
            frame[format!("{outcome}s")] = runs.map(|run| json!([run[0], run.len()])).collect();
            return self.command(frame, Value::Null);
        }
        numbers.iter().try_for_each(|&number| {
            let id = self.ledger.spout_ids.get(number as usize).cloned().unwrap_or_default();
            self.command(json!({"op": outcome}), id)
        })
    }

    fn expect(&mut self, expectation: &Expectation) -> Result<(), Failure> {
        let framed = self.link.framed;
        if !self.closed {
            self.wait_for(|ledger| expectation.awaited(ledger, framed))?;
        }
        expectation.judge(&mut self.ledger, framed)?;
        if expectation.pid_file && !self.pid_dir.path().join(self.pid.to_string()).is_file() {
            return Err(format!("the subject made no file named {} in `pidDir`", self.pid).into());
        }
        Ok(())
    }

    /// The subject may now end in any way, but must still not ack.
    fn after_fatal(&mut self) -> Result<(), Failure> {
        self.link.process.close();
        let deadline = Instant::now() + self.patience;
        while let Heard::Message(message) = self.link.hear(deadline)? {
            self.enter(message)?;
        }
        match self.ledger.news.acks.first() {
            Some(id) => Err(format!("the subject should not have acked {id} after `fatal`").into()),
            None => Ok(()),
        }
    }

    /// Closes the subject's input, and reads until it exits.
    fn end(&mut self, cleanly: bool) -> Result<(), Failure> {
        self.link.process.close();
        self.link.note("> (end of input)".into());
        self.closed = true;
        let last = Instant::now() + CHATTER * self.patience;
        let deadline = loop {
            let deadline = last.min(Instant::now() + self.patience);
            match self.link.hear(deadline)? {
                Heard::Message(message) if cleanly => self.enter(message)?,
                Heard::Message(_) => {}
                Heard::Ended | Heard::Silence => break deadline,
            }
        };
        match self.link.process.wait(deadline)? {
            None => Err(Failure::Hang("the subject did not exit at the end of its input".into())),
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

    /// Reads until `awaited` names nothing more.
    fn wait_for(&mut self, awaited: impl Fn(&Ledger) -> Option<String>) -> Result<(), Failure> {
        let last = Instant::now() + CHATTER * self.patience;
        while let Some(what) = awaited(&self.ledger) {
            let message = self.hear(last.min(Instant::now() + self.patience), &what)?;
            self.enter(message)?;
        }
        Ok(())
    }

    fn hear(&mut self, deadline: Instant, awaited: &str) -> Result<Value, Failure> {
        match self.link.hear(deadline)? {
            Heard::Message(message) => {
                if let Some(reply) = classic::reply(&message).filter(|_| !self.link.framed) {
                    self.link.send(&[reply]);
                }
                Ok(message)
            }
            Heard::Silence => Err(Failure::Hang(format!("timed out waiting for {awaited}"))),
            Heard::Ended => {
                let status = self.link.process.wait(Instant::now() + Duration::from_secs(1))?;
                let how = status
                    .map_or("closed its output".into(), |status| format!("ended with {status}"));
                Err(format!("the subject {how} while the host was waiting for {awaited}").into())
            }
        }
    }

    fn enter(&mut self, message: Value) -> Result<(), String> {
        let enter = if self.link.framed { framed::enter } else { classic::enter };
        enter(&mut self.ledger, message)
    }
}
