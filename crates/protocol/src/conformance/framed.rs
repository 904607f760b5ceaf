//! Records a report from the subject, and enforces every rule of the framed dialect.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::data::abbreviate;
use super::state::{EmittedTuple, FailedInputs, LogEntry, SubjectState, default_stream};
use super::subject::Subject;

const LEVELS: [&str; 5] = ["trace", "debug", "info", "warn", "error"];

type Ranges = Vec<(u64, u64)>;

#[derive(Deserialize)]
struct RunEntry {
    tuples: Option<Vec<Option<Vec<Value>>>>,
    values: Option<Vec<Option<Value>>>,
    from: Option<u64>,
    stream: Option<String>,
    anchors: Option<Vec<Option<Anchor>>>,
    task: Option<u64>,
    id: Option<u64>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an anchor must be an id, a list of ids or null")]
enum Anchor {
    One(u64),
    Several(BTreeSet<u64>),
}

#[derive(Deserialize)]
struct FailEntry {
    ids: Ranges,
    error: Option<String>,
    reject: Option<bool>,
    transient: Option<bool>,
    retry_after_ms: Option<u64>,
    call: Option<u64>,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum MetricEntry {
    Counter { name: String, value: f64 },
    Gauge { name: String, value: f64 },
    Histogram { name: String, values: Vec<f64> },
}

/// The frame that begins an exactly-once batch. `keys` override the default ones.
pub fn begin(keys: &Map<String, Value>) -> Value {
    let mut batch = json!({"attempt": 1, "time": 9, "watermark": 5, "journal_id": "j"});
    if keys.contains_key("shard") {
        batch["last_written"] = 0.into();
        batch["durable"] = true.into();
    }
    for (key, value) in keys {
        batch[key] = value.clone();
    }
    json!({"op": "begin", "batch": batch})
}

/// Takes a key out of a message. Null counts as left out.
pub fn take<T: DeserializeOwned>(message: &mut Value, key: &str) -> Result<Option<T>, String> {
    let value = message.get_mut(key).map(Value::take).unwrap_or_default();
    serde_json::from_value(value).map_err(|error| {
        format!("the subject's `{key}` has the wrong shape: {}", abbreviate(error))
    })
}

/// Like `take`, for a list of maps. Serde alone would take a list in place of a map.
fn records<T: DeserializeOwned>(report: &mut Value, key: &str) -> Result<Vec<T>, String> {
    if report[key].as_array().is_some_and(|items| !items.iter().all(Value::is_object)) {
        return Err(format!(
            "the subject's `{key}` has the wrong shape: it must be a list of maps"
        ));
    }
    Ok(take(report, key)?.unwrap_or_default())
}

pub fn record(state: &mut SubjectState, mut report: Value) -> Result<(), String> {
    let report = &mut report;
    let handled_before = state.handled;
    record_progress(state, take(report, "read")?, take(report, "handled")?)?;
    for run in records(report, "emits")? {
        record_emits(state, run, handled_before)?;
    }
    for result in take::<Vec<Vec<Value>>>(report, "results")?.unwrap_or_default() {
        state.result(turn_id(state, &result)?, &result[1..])?;
    }
    for FailEntry { ids, error, reject, transient, retry_after_ms, call } in
        records(report, "fails")?
    {
        let error = error.unwrap_or_default();
        let reject = reject.unwrap_or_default();
        let transient = transient.unwrap_or_default();
        state.fail(
            &covered(state, &ids)?,
            FailedInputs { error, reject, transient, retry_after_ms, call, ids: BTreeSet::new() },
        )?;
    }
    let acks = covered(state, &take(report, "acks")?.unwrap_or_default())?;
    for &id in &acks {
        state.ack(id)?;
    }
    state.observed.reports_with_acks += usize::from(!acks.is_empty());
    if let Some(fetch) = take::<Vec<Value>>(report, "fetch")? {
        state.fetch(turn_id(state, &fetch)?, &fetch[1..])?;
    }

    for log in records::<LogEntry>(report, "logs")? {
        if !LEVELS.contains(&log.level.as_str()) {
            return Err(format!(
                "the subject logged at the level `{}`, not one of {LEVELS:?}",
                abbreviate(log.level)
            ));
        }
        state.observed.logs.push(log);
    }
    for metric in records(report, "metrics")? {
        record_metric(state, metric);
    }
    state.observed.busy_us += take::<f64>(report, "busy_us")?.unwrap_or_default();
    state.observed.extend_ms = take(report, "extend_ms")?.or(state.observed.extend_ms);
    state.observed.fatal = take(report, "fatal")?.or(state.observed.fatal.take());
    let passed = state.turns.keys().next().filter(|&&id| id < state.handled);
    if let Some(id) = passed.filter(|_| state.observed.fatal.is_none()) {
        return Err(format!(
            "the subject's `handled` passed turn {id}, which has no result and has not failed"
        ));
    }
    if take(report, "ready")? == Some(true) {
        state.ready = true;
        if let Some(kind) = state.subject.kind().filter(|&kind| report["kind"] != kind) {
            return Err(format!("the subject should have reported the `kind` {kind} with `ready`"));
        }
    }
    let ended = take(report, "ended")? == Some(true);
    if take(report, "synced")? == Some(true) {
        state.synced()?;
    } else if ended {
        return Err("the subject reported `ended` without `synced`".into());
    }
    state.ended |= ended;
    Ok(())
}

fn record_progress(
    state: &mut SubjectState,
    read: Option<u64>,
    handled: Option<u64>,
) -> Result<(), String> {
    let before = state.read;
    let sent = state.inputs.len() as u64;
    state.read = read.unwrap_or(before);
    state.handled = handled.or(read).unwrap_or(state.handled);
    let SubjectState { read, handled, .. } = *state;
    if read < before {
        Err(format!("the subject's `read` fell from {before} to {read}"))
    } else if read > sent {
        Err(format!("the subject's `read` is {read}, but it was sent only {sent} ids"))
    } else if handled > read {
        Err(format!("the subject's `handled` is {handled}, above its `read` of {read}"))
    } else {
        Ok(())
    }
}

/// The ids in these ranges, all of which `read` must cover.
fn covered(state: &SubjectState, ranges: &Ranges) -> Result<Vec<u64>, String> {
    let mut ids = Vec::new();
    for &(first, count) in ranges.iter().filter(|(_, count)| *count > 0) {
        let last = first.saturating_add(count - 1);
        if last >= state.inputs.len() as u64 {
            return Err(format!(
                "the subject named the id {last}, which it was never sent; a range is [first, count]"
            ));
        }
        if last >= state.read {
            return Err(format!(
                "the subject named the id {last} while its `read` was {}; `read` must cover every id in a report",
                state.read
            ));
        }
        ids.extend(first..=last);
    }
    Ok(ids)
}

/// The id with which a result or a fetch begins.
fn turn_id(state: &SubjectState, items: &[Value]) -> Result<u64, String> {
    let id = items.first().and_then(Value::as_u64);
    let id = id.ok_or("a result or a fetch must begin with its turn's id")?;
    covered(state, &vec![(id, 1)]).map(|_| id)
}

/// The anchors of a run with `from`: they start at `id`, and each null moves on to the next id.
fn stepped_anchors(mut id: u64, tuples: &[Option<Vec<Value>>]) -> Vec<Option<Anchor>> {
    let mut anchors = Vec::new();
    for tuple in tuples {
        match tuple {
            Some(_) => anchors.push(Some(Anchor::One(id))),
            None => id = id.saturating_add(1),
        }
    }
    anchors
}

fn record_emits(
    state: &mut SubjectState,
    run: RunEntry,
    handled_before: u64,
) -> Result<(), String> {
    let RunEntry { tuples, values, from, stream, mut anchors, task, id } = run;
    let tuples = match (tuples, values) {
        (Some(tuples), None) => tuples,
        (None, Some(values)) if state.takes_values => {
            values.into_iter().map(|value| value.map(|value| vec![value])).collect()
        }
        _ => {
            let rule = "a run must have `tuples`, or else `values` if that is offered in msgpack";
            return Err(rule.into());
        }
    };
    match from {
        Some(from) if anchors.is_none() => anchors = Some(stepped_anchors(from, &tuples)),
        None if tuples.iter().all(Option::is_some) => {}
        _ => {
            return Err(
                "the subject must give `from` in a run with a null, and in none with `anchors`"
                    .into(),
            );
        }
    }
    let tuples: Vec<_> = tuples.into_iter().flatten().collect();
    if anchors.as_ref().is_some_and(|anchors| anchors.len() != tuples.len()) {
        return Err("the subject's `anchors` must have one entry for each tuple of the run".into());
    }
    if let Some(id) = id {
        let due = state.spout_ids.len() as u64;
        if id != due {
            return Err(format!(
                "the subject numbered a run from {id}, but its next tracked tuple is number {due}"
            ));
        }
        state.spout_ids.extend((id..).take(tuples.len()).map(Value::from));
    }
    let stream = stream.unwrap_or_else(default_stream);
    let mut anchors = anchors.into_iter().flatten();
    for tuple in tuples {
        let anchors = match anchors.next().flatten() {
            None => BTreeSet::new(),
            Some(Anchor::One(id)) => [id].into(),
            Some(Anchor::Several(ids)) => ids,
        };
        covered(state, &anchors.iter().map(|&id| (id, 1)).collect())?;
        let early = anchors.first().copied().filter(|&id| id < handled_before);
        let emit = EmittedTuple {
            value: Value::Null,
            stream: stream.clone(),
            anchors,
            task,
            tracked: id.is_some(),
        };
        state.emit(tuple, emit)?;
        if let Some(id) = early.filter(|_| state.subject != Subject::Manual) {
            return Err(format!(
                "the subject's `handled` passed {id} while that tuple's handler was yet to emit"
            ));
        }
    }
    Ok(())
}

fn record_metric(state: &mut SubjectState, metric: MetricEntry) {
    let metrics = &mut state.metrics;
    match metric {
        MetricEntry::Counter { name, value } => {
            metrics.entry(format!("counter {name}")).or_insert(vec![0.0])[0] += value
        }
        MetricEntry::Gauge { name, value } => {
            metrics.insert(format!("gauge {name}"), vec![value]);
        }
        MetricEntry::Histogram { name, values } => {
            metrics.entry(format!("histogram {name}")).or_default().extend(values)
        }
    }
}
