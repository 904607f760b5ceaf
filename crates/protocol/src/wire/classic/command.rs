//! One message from a classic component, taken apart but not yet understood.

use std::borrow::Cow;

use memchr::memmem;
use polybolt_core::plan::Codec;
use polybolt_core::{ChildMessage, Level, Metric, TupleId};

use crate::wire::reader::{
    ID_LIMIT, JsonReader, MsgpackReader, Next, Reader, Scalar, start_of_last_object,
};
use crate::wire::run::Run;
use crate::wire::{Fault, Quote};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What a child took from the offer.
#[derive(Debug, Default)]
pub(in crate::wire) struct Choice<'a> {
    pub version: Scalar<'a>,
    pub codec: Scalar<'a>,
    pub values: Scalar<'a>,
}

/// The keys of any message; those that are absent or null keep their defaults.
#[derive(Debug, Default)]
pub(in crate::wire) struct Command<'a> {
    pub name: Scalar<'a>,
    pub has_pid: bool,
    pub choice: Option<Choice<'a>>,
    /// As it was written.
    pub id: Option<&'a [u8]>,
    pub stream: Option<Cow<'a, str>>,
    pub task: Option<u64>,
    pub declines_task_ids: bool,
    pub msg: Scalar<'a>,
    level: Scalar<'a>,
    metric: Scalar<'a>,
    params: Scalar<'a>,
    /// Text that was printed before or after it.
    pub printed: &'a [u8],
}

/// The parts of an emit, in buffers that serve one message after another.
#[derive(Debug, Default)]
pub(in crate::wire) struct Payload {
    pub(super) run: Run,
    pub(super) anchors: Vec<TupleId>,
    /// The first anchor that the host cannot have sent.
    pub(super) strange_anchor: Option<String>,
}

/// What an id from a bolt stands for.
pub(super) enum Id {
    Tuple(TupleId),
    Heartbeat(u64),
    Strange(String),
}

impl Id {
    fn of(id: &Scalar<'_>) -> Self {
        let text = id.as_text().unwrap_or_default();
        if let Some(id) = id.as_uint().or(text.parse().ok()).filter(|&id| id < ID_LIMIT) {
            return Self::Tuple(id);
        }
        let heartbeat = text.strip_prefix('h').and_then(|number| number.parse().ok());
        heartbeat.map_or_else(|| Self::Strange(id.to_string()), Self::Heartbeat)
    }
}

impl<'a> Command<'a> {
    /// `None` for an empty message.
    pub fn parse(
        codec: Codec,
        message: &'a [u8],
        payload: &mut Payload,
    ) -> Result<Option<Self>, Fault> {
        if codec == Codec::Msgpack {
            return Self::read::<MsgpackReader>(message, payload).map(Some);
        }
        let text = without_mark(message);
        if text.is_empty() {
            return Ok(None);
        }
        let command = match Self::read::<JsonReader>(text, payload) {
            Ok(command) if command.printed.is_empty() => return Ok(Some(command)),
            _ => Self::among_printed(text, payload)?,
        };
        // Passing over an emit or a fail could let an ack commit unfinished work.
        if holds_message(command.printed) { Err(Fault::NoEnd) } else { Ok(Some(command)) }
    }

    /// Printed text is nearly always ahead of the message, and may itself be JSON.
    fn among_printed(text: &'a [u8], payload: &mut Payload) -> Result<Self, Fault> {
        if let Some(start) = start_of_last_object(text).filter(|&start| start > 0) {
            let (printed, last) = (without_mark(&text[..start]), &text[start..]);
            match Self::read::<JsonReader>(last, payload) {
                Ok(last) if last.has_pid || last.name != Scalar::Nil => {
                    return Ok(Self { printed, ..last });
                }
                Err(fault) if holds_message(last) => return Err(fault),
                _ => {}
            }
        }
        Self::read::<JsonReader>(text, payload)
    }

    fn read<R: Reader<'a>>(message: &'a [u8], payload: &mut Payload) -> Result<Self, Fault> {
        payload.run.clear();
        payload.anchors.clear();
        payload.strange_anchor = None;
        let (mut reader, mut command) = (R::new(message), Self::default());
        reader.message(|reader, key| command.entry(reader, key, payload))?;
        Ok(Self { printed: reader.rest(), ..command })
    }

    fn entry(
        &mut self,
        reader: &mut impl Reader<'a>,
        key: &str,
        payload: &mut Payload,
    ) -> Result<(), Fault> {
        match key {
            "command" => self.name = reader.scalar()?,
            "id" => self.id = Some(reader.raw()?),
            "tuple" => {
                payload.run.clear();
                reader.tuple(&mut payload.run)?;
            }
            "anchors" if reader.peek()? == Next::List => {
                reader.items(|reader| reader.scalar().map(|id| payload.anchor(&id)))?;
            }
            "anchors" => payload.anchor(&reader.scalar()?),
            "stream" => self.stream = Some(reader.text("stream")?),
            "task" => self.task = Some(reader.id("task")?).filter(|&task| task != 0),
            "need_task_ids" => self.declines_task_ids = !reader.flag("need_task_ids")?,
            "msg" => self.msg = reader.scalar()?,
            "level" => self.level = reader.scalar()?,
            "name" => self.metric = reader.scalar()?,
            "params" => self.params = reader.scalar()?,
            "pid" => self.has_pid = reader.skip().map(|()| true)?,
            "polybolt" => {
                reader.expect(Next::Map, "polybolt", "a map with `version` and `codec`")?;
                let choice = self.choice.insert(Choice::default());
                reader.entries(|reader, key| match key {
                    "version" => reader.scalar().map(|version| choice.version = version),
                    "codec" => reader.scalar().map(|codec| choice.codec = codec),
                    "values" => reader.scalar().map(|values| choice.values = values),
                    _ => reader.skip(),
                })?;
            }
            _ => reader.skip()?,
        }
        Ok(())
    }

    /// The id of an ack or a fail.
    pub(super) fn input(&self, codec: Codec) -> Id {
        let id = self.id.map(|raw| match codec {
            Codec::Json => JsonReader::new(raw).scalar(),
            Codec::Msgpack => MsgpackReader::new(raw).scalar(),
        });
        Id::of(&id.and_then(Result::ok).unwrap_or_default())
    }

    /// The message for a `log`, `error` or `metrics`, which any component may send at any time.
    pub fn into_news(self) -> Result<ChildMessage, Scalar<'a>> {
        Ok(match self.name.as_text() {
            Some("log") => {
                let level = match self.level.as_uint() {
                    Some(0) => Level::Trace,
                    Some(1) => Level::Debug,
                    Some(3) => Level::Warn,
                    Some(4) => Level::Error,
                    _ => Level::Info,
                };
                ChildMessage::Log(level, self.msg.into_string())
            }
            Some("error") => ChildMessage::Log(Level::Error, self.msg.into_string()),
            Some("metrics") => measurement(self.metric.into_string(), &self.params),
            _ => return Err(self.name),
        })
    }
}

impl Payload {
    fn anchor(&mut self, id: &Scalar<'_>) {
        match Id::of(id) {
            Id::Tuple(id) => self.anchors.push(id),
            // An old storm.py hands heartbeats to the user's code, which anchors to them.
            Id::Heartbeat(_) => {}
            Id::Strange(id) => drop(self.strange_anchor.get_or_insert(id)),
        }
    }
}

fn measurement(name: String, params: &Scalar<'_>) -> ChildMessage {
    match params.as_float().filter(|value| value.is_finite()) {
        Some(value) => ChildMessage::Metric(name, Metric::Histogram(vec![value])),
        None if *params == Scalar::Nil => ChildMessage::Metric(name, Metric::Counter(1.0)),
        None => ChildMessage::Slip(format!(
            "sent the metric {} with params that are not a number",
            Quote::of(name.as_bytes())
        )),
    }
}

pub(in crate::wire) fn without_mark(text: &[u8]) -> &[u8] {
    let text = text.trim_ascii();
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    text.trim_ascii_start()
}

/// Whether text that would pass as printed has one of the protocol's JSON messages in it.
pub(in crate::wire) fn holds_message(text: &[u8]) -> bool {
    let holds = |word: &str| memmem::find(text, format!("\"{word}\"").as_bytes()).is_some();
    holds("command") && ["emit", "ack", "fail", "sync", "error", "log"].into_iter().any(holds)
}
