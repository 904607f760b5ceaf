//! A frame from a component.

use std::borrow::Cow;
use std::ops::Range;
use std::time::Duration;

use polybolt_core::plan::{Component, Kind};
use polybolt_core::value::Tuples;
use polybolt_core::{Anchors, BoltKind, ChildMessage, Failure, Level, Metric, TupleId};

use crate::wire::error::MAX_RUNS;
use crate::wire::reader::{MessageReader, Next};
use crate::wire::run::{RunRoute, TupleRun};
use crate::wire::{MessageError, Quote};

/// A decoded report. Its keys may come in any order, but they must be applied in a fixed one.
#[derive(Default)]
pub(super) struct ReportFrame {
    read: Option<TupleId>,
    handled: Option<TupleId>,
    logs: Vec<ChildMessage>,
    emits: Vec<ChildMessage>,
    results: Option<Tuples>,
    fetch: Option<Vec<u8>>,
    fails: Vec<ChildMessage>,
    acks: Vec<Range<TupleId>>,
    busy: Option<Duration>,
    metrics: Vec<ChildMessage>,
    extend: Option<Duration>,
    fatal: Option<String>,
    synced: bool,
    ended: bool,
    kind: Option<BoltKind>,
    ready: bool,
}

impl ReportFrame {
    pub fn read<'a, R: MessageReader<'a>>(
        frame: &'a [u8],
        component: &Component,
    ) -> Result<Self, MessageError> {
        let mut reader = R::new(frame);
        let mut report = Self::default();
        reader.message(|reader, key| report.entry(reader, key, component))?;
        if reader.rest().is_empty() { Ok(report) } else { Err(MessageError::Trailing) }
    }

    fn entry<'a>(
        &mut self,
        reader: &mut impl MessageReader<'a>,
        key: &str,
        component: &Component,
    ) -> Result<(), MessageError> {
        match key {
            "emits" => reader.list("emits", |reader| emit(reader, component, &mut self.emits))?,
            "results" => {
                let mut run = TupleRun::default();
                reader.list("results", |reader| result(reader, &mut run, &mut self.fails))?;
                self.results = Some(run.into_valid("results")?);
            }
            "fetch" => {
                let mut run = TupleRun::default();
                reader.tuple(&mut run)?;
                self.fetch = run.into_valid("fetch")?.iter().next().map(Vec::from);
            }
            "acks" => ranges(reader, "acks", &mut self.acks)?,
            "fails" => each(reader, "fails", failure, &mut self.fails)?,
            "read" => self.read = Some(reader.id("read")?),
            "handled" => self.handled = Some(reader.id("handled")?),
            "busy_us" => self.busy = Some(Duration::from_micros(reader.number("busy_us")? as u64)),
            "logs" => each(reader, "logs", log, &mut self.logs)?,
            "metrics" => each(reader, "metrics", metric, &mut self.metrics)?,
            "extend_ms" => {
                self.extend = Some(Duration::from_millis(reader.number("extend_ms")? as u64));
            }
            "fatal" => self.fatal = Some(reader.text("fatal")?.into_owned()),
            "synced" => self.synced = reader.flag("synced")?,
            "ended" => self.ended = reader.flag("ended")?,
            "kind" => self.kind = Some(kind(&reader.text("kind")?)?),
            "ready" => self.ready = reader.flag("ready")?,
            _ => reader.skip()?,
        }
        Ok(())
    }

    /// Appends the report's messages in the order that the protocol fixes. `read` is the highest `read` so far.
    pub fn deliver(self, read: &mut TupleId, messages: &mut Vec<ChildMessage>) {
        if self.read.or(self.handled).is_some() {
            *read = self.read.unwrap_or(0).max(*read);
            let handled = self.handled.unwrap_or(*read).min(*read);
            messages.push(ChildMessage::Progress { read: *read, handled });
        }
        messages.extend(self.logs);
        messages.extend(self.emits);
        messages.extend(self.results.map(ChildMessage::Results));
        messages.extend(self.fails);
        messages.extend(self.fetch.map(ChildMessage::Fetch));
        if !self.acks.is_empty() {
            messages.push(ChildMessage::Ack(self.acks));
        }
        messages.extend(self.busy.map(ChildMessage::Busy));
        messages.extend(self.metrics);
        messages.extend(self.extend.map(ChildMessage::Extend));
        messages.extend(self.fatal.map(ChildMessage::Fatal));
        messages.extend(self.synced.then_some(ChildMessage::Synced { ended: self.ended }));
        messages.extend(self.kind.map(ChildMessage::Kind));
        messages.extend(self.ready.then_some(ChildMessage::Ready));
    }
}

/// A bad value fails its own turn, as it fails an emit's anchors: msgpack libraries write any key and any depth.
#[inline]
fn result<'a, R: MessageReader<'a>>(
    reader: &mut R,
    run: &mut TupleRun,
    fails: &mut Vec<ChildMessage>,
) -> Result<(), MessageError> {
    let start = reader.rest();
    reader.tuple(run)?;
    let Some((field, cause)) = run.pop_bad_value() else { return Ok(()) };
    if fails.len() >= MAX_RUNS {
        return Err(MessageError::TooManyRuns);
    }
    let mut ids = Vec::new();
    R::new(start).list("results", |reader| match ids.is_empty() {
        true => reader.id("results").map(|id| ids.push(id..id + 1)),
        false => reader.skip(),
    })?;
    let place = if field == 1 { "the state" } else { "an emit, a list or a map" };
    let error = Some(format!("put a bad value in {place}: {cause}"));
    let failure =
        Failure { ids, error, reject: false, transient: false, call: None, continues: false };
    fails.push(ChildMessage::Fail(failure));
    Ok(())
}

fn kind(name: &str) -> Result<BoltKind, MessageError> {
    match name {
        "aggregator" => Ok(BoltKind::Aggregator),
        "state" => Ok(BoltKind::State),
        "keyed" => Ok(BoltKind::Keyed),
        "window" => Ok(BoltKind::Window),
        _ => Err(MessageError::Shape {
            key: "kind",
            expected: "`aggregator`, `state`, `keyed` or `window`",
        }),
    }
}

fn each<'a, R: MessageReader<'a>>(
    reader: &mut R,
    key: &'static str,
    read: impl Fn(&mut R) -> Result<ChildMessage, MessageError>,
    messages: &mut Vec<ChildMessage>,
) -> Result<(), MessageError> {
    reader.list(key, |reader| {
        messages.push(read(reader)?);
        Ok(())
    })
}

fn emit<'a>(
    reader: &mut impl MessageReader<'a>,
    component: &Component,
    messages: &mut Vec<ChildMessage>,
) -> Result<(), MessageError> {
    let is_spout = matches!(component.kind, Kind::Spout(_));
    let mut run = None;
    let mut stream = Cow::Borrowed("default");
    let mut anchors = Anchors::None;
    let mut from = None;
    let mut direct = None;
    reader.record("emits", |reader, key| {
        match key {
            "tuples" => {
                reader.expect(Next::List, "tuples", "a list")?;
                reader.tuples(run.insert(TupleRun::default()))?;
            }
            "values" => {
                reader.expect(Next::List, "values", "a list")?;
                reader.values(run.insert(TupleRun::default()))?;
            }
            "stream" => stream = reader.text("stream")?,
            "anchors" if !is_spout => {
                anchors = read_anchors(reader, run.as_ref().map_or(0, TupleRun::len))?;
            }
            "from" if !is_spout => from = Some(reader.id("from")?),
            "id" if is_spout => anchors = Anchors::Roots(reader.id("id")?),
            "task" => direct = Some(reader.id("task")?),
            _ => reader.skip()?,
        }
        Ok(())
    })?;
    let mut run = run.ok_or(MessageError::Shape { key: "tuples", expected: "in every run" })?;
    match from {
        Some(from) if anchors == Anchors::None => anchors = Anchors::Single(run.anchors_from(from)),
        None if !run.has_steps() => {}
        _ => {
            return Err(MessageError::Shape {
                key: "from",
                expected: "in a run with a null, and in none with `anchors`",
            });
        }
    }
    let entries = match &anchors {
        Anchors::Single(ids) => ids.len(),
        Anchors::Several(lists) => lists.len(),
        Anchors::None | Anchors::Roots(_) => run.len(),
    };
    if entries != run.len() {
        return Err(MessageError::Shape { key: "anchors", expected: "as long as `tuples`" });
    }
    let route = RunRoute { stream: &stream, anchors, direct, wants_task_ids: false };
    run.deliver(route, &component.outputs, messages)?;
    if messages.len() > MAX_RUNS { Err(MessageError::TooManyRuns) } else { Ok(()) }
}

fn read_anchors<'a>(
    reader: &mut impl MessageReader<'a>,
    expected: usize,
) -> Result<Anchors, MessageError> {
    let mut single = Vec::with_capacity(expected);
    // Empty for as long as every entry is one bare id.
    let mut several: Vec<Vec<TupleId>> = Vec::new();
    reader.list("anchors", |reader| {
        let next = reader.peek()?;
        if next == Next::Scalar && several.is_empty() {
            single.push(reader.id("anchors")?);
            return Ok(());
        }
        let mut ids = Vec::new();
        match next {
            Next::Nil => reader.skip()?,
            Next::List => reader.items(|reader| {
                ids.push(reader.id("anchors")?);
                Ok(())
            })?,
            Next::Scalar | Next::Map => ids.push(reader.id("anchors")?),
        }
        several.extend(single.drain(..).map(|id| vec![id]));
        several.push(ids);
        Ok(())
    })?;
    Ok(if several.is_empty() { Anchors::Single(single) } else { Anchors::Several(several) })
}

fn ranges<'a>(
    reader: &mut impl MessageReader<'a>,
    key: &'static str,
    ranges: &mut Vec<Range<TupleId>>,
) -> Result<(), MessageError> {
    const EXPECTED: &str = "a list of ranges, each [first, count]";
    reader.list(key, |reader| {
        reader.expect(Next::List, key, EXPECTED)?;
        let (mut first, mut count) = (0, 0);
        let mut parts = 0usize;
        reader.items(|reader| {
            first = count;
            count = reader.id(key)?;
            parts += 1;
            Ok(())
        })?;
        if parts != 2 {
            return Err(MessageError::Shape { key, expected: EXPECTED });
        }
        if count > 0 {
            ranges.push(first..first + count);
        }
        Ok(())
    })
}

fn failure<'a>(reader: &mut impl MessageReader<'a>) -> Result<ChildMessage, MessageError> {
    let mut ids = None;
    let mut error = None;
    let mut reject = false;
    let mut transient = false;
    let mut after_ms = None;
    let mut call = None;
    reader.record("fails", |reader, key| {
        match key {
            "ids" => ranges(reader, "ids", ids.insert(Vec::new()))?,
            "error" => error = Some(reader.text("error")?.into_owned()),
            "call" => call = Some(reader.id("call")? as usize),
            "reject" => reject = reader.flag("reject")?,
            "transient" => transient = reader.flag("transient")?,
            "retry_after_ms" => after_ms = Some(reader.number("retry_after_ms")?),
            _ => reader.skip()?,
        }
        Ok(())
    })?;
    let ids = ids.ok_or(MessageError::Shape { key: "ids", expected: "in every failure" })?;
    let failure =
        Failure { ids, error, reject, transient: transient && !reject, call, continues: false };
    Ok(match after_ms.filter(|_| !reject) {
        Some(after) => ChildMessage::Postpone(failure, Duration::from_millis(after.ceil() as u64)),
        None => ChildMessage::Fail(failure),
    })
}

fn log<'a>(reader: &mut impl MessageReader<'a>) -> Result<ChildMessage, MessageError> {
    let mut level = Level::Info;
    let mut text = None;
    reader.record("logs", |reader, key| {
        match key {
            "level" => {
                level = match &*reader.text("level")? {
                    "trace" => Level::Trace,
                    "debug" => Level::Debug,
                    "warn" => Level::Warn,
                    "error" => Level::Error,
                    _ => Level::Info,
                };
            }
            "text" => text = Some(reader.text("text")?.into_owned()),
            _ => reader.skip()?,
        }
        Ok(())
    })?;
    Ok(ChildMessage::Log(
        level,
        text.ok_or(MessageError::Shape { key: "text", expected: "in every log" })?,
    ))
}

fn metric<'a>(reader: &mut impl MessageReader<'a>) -> Result<ChildMessage, MessageError> {
    let mut name = None;
    let mut kind = None;
    let mut value = None;
    let mut values = Vec::new();
    reader.record("metrics", |reader, key| {
        match key {
            "name" => name = Some(reader.text("name")?.into_owned()),
            "kind" => kind = Some(reader.text("kind")?),
            "value" => value = Some(metric_value(reader, "value")?),
            "values" => reader.list("values", |reader| {
                values.push(metric_value(reader, "values")?);
                Ok(())
            })?,
            _ => reader.skip()?,
        }
        Ok(())
    })?;
    let name = name.ok_or(MessageError::Shape { key: "name", expected: "in every metric" })?;
    values.retain(|value| value.is_finite());
    Ok(match (kind.as_deref(), value.filter(|value| value.is_finite())) {
        (Some("counter"), Some(value)) => ChildMessage::Metric(name, Metric::Counter(value)),
        (Some("gauge"), Some(value)) => ChildMessage::Metric(name, Metric::Gauge(value)),
        (Some("histogram"), _) => ChildMessage::Metric(name, Metric::Histogram(values)),
        _ => ChildMessage::ProtocolViolation(format!(
            "reported the metric {} with an unknown kind or no finite value",
            Quote::of(name.as_bytes())
        )),
    })
}

/// Reads a metric's value. In JSON a non-finite float is a map. It becomes NaN, which the caller drops,
/// as it is no reason to kill the process.
fn metric_value<'a>(
    reader: &mut impl MessageReader<'a>,
    key: &'static str,
) -> Result<f64, MessageError> {
    match reader.peek()? {
        Next::Map => {
            reader.skip()?;
            Ok(f64::NAN)
        }
        _ => reader.number(key),
    }
}
