//! Parses one message from a classic component, without acting on it.

use std::borrow::Cow;

use memchr::memmem;
use polybolt_core::plan::Codec;
use polybolt_core::{ChildMessage, Level, Metric, TupleId};

use crate::wire::reader::{
    ID_LIMIT, JsonReader, MessageReader, MsgpackReader, Next, WireScalar, start_of_last_object,
};
use crate::wire::run::TupleRun;
use crate::wire::{MessageError, Quote};

/// What a child chose from the handshake's offer.
#[derive(Debug, Default)]
pub(in crate::wire) struct OfferChoice<'a> {
    pub version: WireScalar<'a>,
    pub codec: WireScalar<'a>,
    pub values: WireScalar<'a>,
    pub decimals: WireScalar<'a>,
}

/// The keys of any message; those that are absent or null keep their defaults.
#[derive(Debug, Default)]
pub(in crate::wire) struct ClassicMessage<'a> {
    pub name: WireScalar<'a>,
    pub has_pid: bool,
    pub choice: Option<OfferChoice<'a>>,
    /// The id's raw bytes.
    pub id: Option<&'a [u8]>,
    pub stream: Option<Cow<'a, str>>,
    pub task: Option<u64>,
    pub declines_task_ids: bool,
    pub msg: WireScalar<'a>,
    level: WireScalar<'a>,
    metric: WireScalar<'a>,
    params: WireScalar<'a>,
    /// Text that was printed before or after it.
    pub printed: &'a [u8],
}

/// The tuple and anchors of an emit. The buffers are reused from message to message.
#[derive(Debug, Default)]
pub(in crate::wire) struct EmitBuffers {
    pub(super) run: TupleRun,
    pub(super) anchors: Vec<TupleId>,
    /// The first anchor that the host cannot have sent.
    pub(super) unknown_anchor: Option<String>,
}

/// What an id from a bolt stands for.
pub(super) enum Id {
    Tuple(TupleId),
    Heartbeat(u64),
    Unknown(String),
}

impl Id {
    fn of(id: &WireScalar<'_>) -> Self {
        let text = id.as_text().unwrap_or_default();
        if let Some(id) = id.as_uint().or(text.parse().ok()).filter(|&id| id < ID_LIMIT) {
            return Self::Tuple(id);
        }
        let heartbeat = text.strip_prefix('h').and_then(|number| number.parse().ok());
        heartbeat.map_or_else(|| Self::Unknown(id.to_string()), Self::Heartbeat)
    }
}

impl<'a> ClassicMessage<'a> {
    /// `None` for an empty message.
    pub fn parse(
        codec: Codec,
        message: &'a [u8],
        buffers: &mut EmitBuffers,
    ) -> Result<Option<Self>, MessageError> {
        if codec == Codec::Msgpack {
            return Self::read::<MsgpackReader>(message, buffers).map(Some);
        }
        let text = without_bom(message);
        if text.is_empty() {
            return Ok(None);
        }
        let parsed = match Self::read::<JsonReader>(text, buffers) {
            Ok(parsed) if parsed.printed.is_empty() => return Ok(Some(parsed)),
            _ => Self::among_printed(text, buffers)?,
        };
        // Skipping an emit or a fail as printed text could let an ack commit unfinished work.
        if holds_message(parsed.printed) { Err(MessageError::NoEnd) } else { Ok(Some(parsed)) }
    }

    /// Finds a message among printed text. That text nearly always comes first, and may itself be JSON.
    fn among_printed(text: &'a [u8], buffers: &mut EmitBuffers) -> Result<Self, MessageError> {
        if let Some(start) = start_of_last_object(text).filter(|&start| start > 0) {
            let (printed, last) = (without_bom(&text[..start]), &text[start..]);
            match Self::read::<JsonReader>(last, buffers) {
                Ok(last) if last.has_pid || last.name != WireScalar::Nil => {
                    return Ok(Self { printed, ..last });
                }
                Err(cause) if holds_message(last) => return Err(cause),
                _ => {}
            }
        }
        Self::read::<JsonReader>(text, buffers)
    }

    fn read<R: MessageReader<'a>>(
        message: &'a [u8],
        buffers: &mut EmitBuffers,
    ) -> Result<Self, MessageError> {
        buffers.run.clear();
        buffers.anchors.clear();
        buffers.unknown_anchor = None;
        let mut reader = R::new(message);
        let mut parsed = Self::default();
        reader.message(|reader, key| parsed.entry(reader, key, buffers))?;
        Ok(Self { printed: reader.rest(), ..parsed })
    }

    fn entry(
        &mut self,
        reader: &mut impl MessageReader<'a>,
        key: &str,
        buffers: &mut EmitBuffers,
    ) -> Result<(), MessageError> {
        match key {
            "command" => self.name = reader.scalar()?,
            "id" => self.id = Some(reader.raw()?),
            "tuple" => {
                buffers.run.clear();
                reader.tuple(&mut buffers.run)?;
            }
            "anchors" if reader.peek()? == Next::List => {
                reader.items(|reader| {
                    buffers.anchor(&reader.scalar()?);
                    Ok(())
                })?;
            }
            "anchors" => buffers.anchor(&reader.scalar()?),
            "stream" => self.stream = Some(reader.text("stream")?),
            "task" => self.task = Some(reader.id("task")?).filter(|&task| task != 0),
            "need_task_ids" => self.declines_task_ids = !reader.flag("need_task_ids")?,
            "msg" => self.msg = reader.scalar()?,
            "level" => self.level = reader.scalar()?,
            "name" => self.metric = reader.scalar()?,
            "params" => self.params = reader.scalar()?,
            "pid" => {
                reader.skip()?;
                self.has_pid = true;
            }
            "polybolt" => {
                reader.expect(Next::Map, "polybolt", "a map with `version` and `codec`")?;
                let choice = self.choice.insert(OfferChoice::default());
                reader.entries(|reader, key| {
                    match key {
                        "version" => choice.version = reader.scalar()?,
                        "codec" => choice.codec = reader.scalar()?,
                        "values" => choice.values = reader.scalar()?,
                        "decimals" => choice.decimals = reader.scalar()?,
                        _ => reader.skip()?,
                    }
                    Ok(())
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

    /// Converts a `log`, `error` or `metrics`, which any component may send at any time.
    /// For any other command, the error holds its name.
    pub fn into_log_or_metric(self) -> Result<ChildMessage, WireScalar<'a>> {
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

impl EmitBuffers {
    fn anchor(&mut self, id: &WireScalar<'_>) {
        match Id::of(id) {
            Id::Tuple(id) => self.anchors.push(id),
            // An old storm.py hands heartbeats to the user's code, which anchors to them.
            Id::Heartbeat(_) => {}
            Id::Unknown(id) => {
                self.unknown_anchor.get_or_insert(id);
            }
        }
    }
}

fn measurement(name: String, params: &WireScalar<'_>) -> ChildMessage {
    match params.as_float().filter(|value| value.is_finite()) {
        Some(value) => ChildMessage::Metric(name, Metric::Histogram(vec![value])),
        None if *params == WireScalar::Nil => ChildMessage::Metric(name, Metric::Counter(1.0)),
        None => ChildMessage::ProtocolViolation(format!(
            "sent the metric {} with params that are not a number",
            Quote::of(name.as_bytes())
        )),
    }
}

pub(in crate::wire) fn without_bom(text: &[u8]) -> &[u8] {
    polybolt_core::without_bom(text.trim_ascii()).trim_ascii_start()
}

/// Whether text that looks like stray output contains one of the protocol's JSON messages.
pub(in crate::wire) fn holds_message(text: &[u8]) -> bool {
    let holds = |word: &str| memmem::find(text, format!("\"{word}\"").as_bytes()).is_some();
    holds("command") && ["emit", "ack", "fail", "sync", "error", "log"].into_iter().any(holds)
}
