//! Dead letters: of records, and of tuples that stand for no single record.

use std::time::Duration;

use polybolt_core::plan::{Kind, Plan, Scope, SourceSpec};
use polybolt_core::value::{self, Head, Tuples, Value, write};
use polybolt_core::{
    Carried, ComponentId, DeadLetter, HopError, HopRecord, Level, LogCategory, Sender, StreamId,
};
use twox_hash::XxHash3_64;

use crate::context::{Context, Halt};
use crate::dataflow::{BatchId, Span, Stamp, Tag, Target};
use crate::failure::{FailureCause, FailureKind};

/// In the origin of a tuple's letter: its event time, where bolts with state go by that.
const TIME: &str = "$time";

/// The first Kafka or file spout upstream, whose settings hold for a tuple that is retried by itself.
pub fn settings_upstream(plan: &Plan, id: ComponentId) -> Option<(ComponentId, &SourceSpec)> {
    plan.stage_above(id).into_iter().find_map(|id| match &plan.component(id).kind {
        Kind::Source(settings) => Some((id, settings)),
        _ => None,
    })
}

/// What the journal knows a tuple by.
pub fn tuple_hash(plan: &Plan, sender: Sender, tuple: &[u8]) -> u64 {
    XxHash3_64::oneshot(&encode(plan, sender, tuple, None))
}

/// The letter of a tuple. `why` gives all but its content.
pub fn tuple_letter(
    plan: &Plan,
    target: Target,
    (tuple, origin, stamp): (&[u8], Option<&[u8]>, Option<Stamp>),
    why: DeadLetter<'_>,
) -> Vec<u8> {
    let receiver = match &plan.component(target.to).kind {
        Kind::Hop(hop) => hop.to,
        _ => target.to,
    };
    let timed = stamp.filter(|_| plan.has_state()).map(|stamp| with_time(origin, stamp.time));
    let raw = encode(plan, target.sender, tuple, timed.as_deref().or(origin));
    DeadLetter { raw: &raw, receiver: Some(&plan.component(receiver).name), ..why }.encode()
}

fn with_time(origin: Option<&[u8]>, time: i64) -> Vec<u8> {
    let (mut entries, mut timed) = (origin.unwrap_or_default(), Vec::new());
    let count = if let Ok(Head::Map(count)) = Head::read(&mut entries) { count } else { 0 };
    write::map(&mut timed, count + 1);
    timed.extend_from_slice(entries);
    write::text(&mut timed, TIME);
    write::int(&mut timed, time);
    timed
}

/// Parts a letter's origin from its tuple's event time.
pub fn without_time(origin: Option<&[u8]>) -> (Option<Carried>, Option<i64>) {
    let Some(Value::Map(entries)) = origin.map(Value::of) else { return (None, None) };
    let (times, others): (Vec<_>, Vec<_>) = entries.partition(|(name, _)| *name == TIME);
    let mut rest = Vec::new();
    write::map(&mut rest, others.len());
    for (name, value) in &others {
        write::text(&mut rest, name);
        rest.extend_from_slice(value);
    }
    let time = times.first().and_then(|(_, time)| {
        if let Value::Int(time) = Value::of(time) { time.try_into().ok() } else { None }
    });
    ((!others.is_empty()).then(|| rest.into()), time)
}

/// Why a letter's tuple cannot be sent again.
#[derive(Debug, thiserror::Error)]
pub enum ReturnError {
    #[error(transparent)]
    Record(#[from] HopError),
    #[error("it holds a tuple of `{0}` for `{1}`, and the topology has no such input now")]
    Input(String, String),
}

/// Where the tuple of a letter goes.
pub fn open_returned<'a>(
    plan: &Plan,
    receiver: &str,
    raw: &'a [u8],
) -> Result<(Target, HopRecord<'a>), ReturnError> {
    let record = HopRecord::decode(raw)?;
    let target = plan.iter().filter(|(_, it)| it.name == receiver).find_map(|(to, component)| {
        let input = component.inputs.iter().find(|input| {
            let from = plan.component(input.from);
            let stream = &from.outputs[input.stream.0];
            (&*from.name, &*stream.name) == (record.component, record.stream)
                && stream.fields.len() == value::fields(record.tuple).count()
        })?;
        let task = plan.component(input.from).first_task;
        let sender = Sender { component: input.from, stream: input.stream, task };
        let hop = plan.hops().find(|(_, hop)| hop.to == to && input.scope == Scope::Hop);
        let direct = Some(component.first_task.0.into());
        Some(Target { sender, to: hop.map_or(to, |(writer, _)| writer), direct })
    });
    let unknown = || ReturnError::Input(record.component.to_owned(), receiver.to_owned());
    Ok((target.ok_or_else(unknown)?, record))
}

/// Makes a dead letter of a row that a sink has refused and that no single record makes. Returns
/// whether there is a place for it.
pub fn give_up_shared(
    cx: &mut Context,
    target: Target,
    tuple: &[u8],
    tag: Tag,
    error: &str,
) -> bool {
    let roots = cx.ledger.ancestry(&[tag.tree]).0;
    let is_row = matches!(cx.plan.component(target.to).kind, Kind::Sink(_));
    let Some(spout) = roots.iter().map(|(_, root)| root.spout).min().filter(|_| is_row) else {
        return false;
    };
    let Kind::Source(SourceSpec { dead_letters: Some(sink), .. }) = cx.plan.component(spout).kind
    else {
        return false;
    };
    let component = cx.name(target.to);
    let text = format!(
        "a tuple of {} that several records share was rejected by {component}, and goes to the dead letters: {error}",
        cx.name(target.sender.component),
    );
    let failed_at_ms = cx.now.epoch_ms();
    let why = DeadLetter { component, error, attempts: 1, failed_at_ms, raw: &[], receiver: None };
    let origin = cx.ledger.origin(tag.tree).map(|origin| &origin[..]);
    let letter = tuple_letter(&cx.plan, target, (tuple, origin, None), why);
    cx.log(Level::Warn, LogCategory::DeadLetter, spout, None, text);
    cx.note_error(target.to, None, error);
    cx.totals[spout.0].dead += 1;
    post(cx, spout, sink, &letter, tag);
    true
}

/// Queues a letter that belongs to no batch.
pub(super) fn post(
    cx: &mut Context,
    spout: ComponentId,
    sink: ComponentId,
    letter: &[u8],
    tag: Tag,
) {
    let task = cx.plan.component(spout).first_task;
    let sender = Sender { component: spout, stream: StreamId(0), task };
    let span = Span::new(sender, BatchId::NONE, Tuples::from_iter([letter]).into(), [tag].into());
    cx.router.inbox_mut(sink).queue_mut(BatchId::NONE, Some(0)).push(span);
}

fn encode(plan: &Plan, sender: Sender, tuple: &[u8], origin: Option<&[u8]>) -> Vec<u8> {
    let from = plan.component(sender.component);
    let (component, stream) = (&*from.name, &*from.outputs[sender.stream.0].name);
    let mut encoded = Vec::new();
    HopRecord { component, stream, tuple, origin }.encode(&mut encoded);
    encoded
}

impl FailureCause {
    pub fn log_retry(
        &self,
        cx: &mut Context,
        record: &str,
        attempt: u32,
        of: Option<u32>,
        wait: Duration,
    ) {
        let of = of.map(|attempts| format!(" of {attempts}")).unwrap_or_default();
        let wait = humantime::format_duration(wait);
        let text =
            format!("{record} failed attempt {attempt}{of}; the next is in {wait}: {}", self.error);
        cx.log(Level::Warn, LogCategory::Failure, self.at, Some(self.task), text);
    }

    /// Logs that a record is given up, and returns the sink for its dead letter. If the spout has
    /// none, the run fails.
    pub fn log_giving_up(
        &self,
        cx: &mut Context,
        spout: ComponentId,
        record: &str,
        attempts: u32,
    ) -> Option<ComponentId> {
        let component = cx.name(self.at);
        let error = &self.error;
        let what = match self.kind {
            FailureKind::Reject if self.at == spout => "is bad".to_owned(),
            FailureKind::Reject => format!("was rejected by {component}"),
            _ => format!("failed at {component} on attempt {attempts}, its last"),
        };
        let Kind::Source(settings) = &cx.plan.component(spout).kind else { return None };
        let sink = settings.dead_letters;
        if sink.is_some() {
            let text = format!("{record} {what}, and goes to the dead letters: {error}");
            cx.log(Level::Warn, LogCategory::DeadLetter, spout, None, text);
        } else {
            let why =
                format!("{record} {what}, and the spout has no `dead_letters` to keep it: {error}");
            cx.fail_run(Halt::Drain, spout, &why);
        }
        sink
    }
}
