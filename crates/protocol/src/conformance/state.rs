//! Tracks what a subject was sent and what it answered, and enforces the rules common to all cases.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;

use serde::Deserialize;
use serde_json::Value;

use super::data::abbreviate;
use super::subject::Subject;
use super::turns::{Stored, Turn};

/// One emitted tuple, as seen or as expected.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmittedTuple {
    pub value: Value,
    #[serde(default = "default_stream")]
    pub stream: String,
    #[serde(default)]
    pub anchors: BTreeSet<u64>,
    pub task: Option<u64>,
    #[serde(default)]
    pub tracked: bool,
}

pub fn default_stream() -> String {
    "default".into()
}

impl EmittedTuple {
    pub fn anchored(value: Value, id: u64) -> Self {
        Self { value, stream: default_stream(), anchors: [id].into(), task: None, tracked: false }
    }
}

impl fmt::Display for EmittedTuple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] on the stream `{}`", abbreviate(&self.value), abbreviate(&self.stream))?;
        if let Some(task) = self.task {
            write!(f, " to task {task}")?;
        }
        match (self.tracked, self.anchors.is_empty()) {
            (true, _) => write!(f, " with an id"),
            (false, true) => write!(f, " with no anchor or id"),
            (false, false) => write!(f, " anchored to {:?}", Vec::from_iter(&self.anchors)),
        }
    }
}

/// Inputs that failed together, as seen or as expected.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FailedInputs {
    pub ids: BTreeSet<u64>,
    #[serde(default)]
    pub error: String,
    #[serde(default)]
    pub reject: bool,
    #[serde(default)]
    pub transient: bool,
    pub retry_after_ms: Option<u64>,
    pub call: Option<u64>,
}

#[derive(Debug, Deserialize)]
pub struct LogEntry {
    pub level: String,
    pub text: String,
}

/// Everything that the subject has sent since the last expectation was met.
#[derive(Debug, Default)]
pub struct Observed {
    pub emits: Vec<EmittedTuple>,
    pub acks: BTreeSet<u64>,
    pub fails: Vec<FailedInputs>,
    /// The turns that have their results, in the order of those.
    pub results: Vec<(u64, Turn)>,
    pub logs: Vec<LogEntry>,
    pub reports_with_acks: usize,
    pub busy_us: f64,
    pub extend_ms: Option<f64>,
    pub fatal: Option<String>,
}

#[derive(Debug)]
pub enum SentInput {
    Open(Value),
    Finished(Value),
    Tick,
}

#[derive(Debug, Default)]
pub struct SubjectState {
    pub subject: Subject,
    /// Whether a run may have bare `values`.
    pub takes_values: bool,
    /// What was sent, by id.
    pub inputs: Vec<SentInput>,
    pub observed: Observed,
    pub ready: bool,
    pub read: u64,
    pub handled: u64,
    /// By `KIND NAME`: a counter's sum, a gauge's last value, a histogram's values.
    pub metrics: BTreeMap<String, Vec<f64>>,
    /// Classic: for each unanswered heartbeat, how many ids went before it.
    pub heartbeats: VecDeque<usize>,
    /// Classic: the reason for the fails that follow.
    pub error: String,
    pub after_error: bool,
    /// The ids of a spout's tracked emits, as it wrote them.
    pub spout_ids: Vec<Value>,
    pub awaiting_sync: bool,
    pub ended: bool,
    /// What the key of a new turn begins with.
    pub stored: Stored,
    /// The turns that have neither a result nor a failure.
    pub turns: BTreeMap<u64, Turn>,
    /// The answer to a fetch, until it is sent.
    pub answer: Option<Value>,
}

impl SubjectState {
    /// Records an emit. Anchors that name ticks are allowed, and ignored.
    pub fn emit(&mut self, tuple: Vec<Value>, mut emit: EmittedTuple) -> Result<(), String> {
        let Ok([value]) = <[Value; 1]>::try_from(tuple) else {
            return Err("the subject emitted a tuple that does not have exactly one value".into());
        };
        for &id in &emit.anchors {
            if matches!(self.input(id, "anchored to")?, SentInput::Finished(_)) {
                return Err(format!(
                    "the subject anchored to {id} after finishing it; a tuple's emits must come before its ack"
                ));
            }
        }
        emit.anchors.retain(|&id| !matches!(self.inputs[id as usize], SentInput::Tick));
        self.observed.emits.push(EmittedTuple { value, ..emit });
        Ok(())
    }

    pub fn ack(&mut self, id: u64) -> Result<(), String> {
        if self.finish(id, "acked")? {
            self.observed.acks.insert(id);
        }
        Ok(())
    }

    /// Records a turn's result, given less its id.
    pub fn result(&mut self, id: u64, result: &[Value]) -> Result<(), String> {
        self.finish(id, "gave a result for")?;
        let mut turn =
            self.turns.remove(&id).ok_or(format!("{id} has a result, but is no turn"))?;
        turn.finish(result).map_err(|why| format!("the result of turn {id} is wrong: {why}"))?;
        self.observed.results.push((id, turn));
        Ok(())
    }

    /// Records a fetch, given less its id, and makes its answer.
    pub fn fetch(&mut self, id: u64, fetch: &[Value]) -> Result<(), String> {
        let turn =
            self.turns.get_mut(&id).ok_or(format!("{id} has a fetch, but is no open turn"))?;
        let answer =
            turn.fetch(fetch).map_err(|why| format!("the fetch of turn {id} is wrong: {why}"))?;
        self.answer = Some(answer);
        Ok(())
    }

    /// Records a failure of `ids`. `details` gives every other field.
    pub fn fail(&mut self, ids: &[u64], details: FailedInputs) -> Result<(), String> {
        let mut tuples = BTreeSet::new();
        for &id in ids {
            if self.finish(id, "failed")? {
                tuples.insert(id);
                self.turns.remove(&id);
            }
        }
        if !tuples.is_empty() {
            self.observed.fails.push(FailedInputs { ids: tuples, ..details });
        }
        Ok(())
    }

    /// Records that a spout has finished its command.
    pub fn synced(&mut self) -> Result<(), String> {
        match std::mem::take(&mut self.awaiting_sync) {
            true => Ok(()),
            false => Err("the subject synced when no command was waiting for it".into()),
        }
    }

    /// The tuple that was sent with this id.
    pub fn tuple(&self, id: u64) -> &Value {
        match self.inputs.get(id as usize) {
            Some(SentInput::Open(tuple) | SentInput::Finished(tuple)) => tuple,
            _ => &Value::Null,
        }
    }

    fn input(&mut self, id: u64, verb: &str) -> Result<&mut SentInput, String> {
        let input = self.inputs.get_mut(id as usize);
        input.ok_or_else(|| format!("the subject {verb} the id {id}, which it was never sent"))
    }

    /// Marks an input as finished. Returns false for a tick.
    fn finish(&mut self, id: u64, verb: &str) -> Result<bool, String> {
        let input = self.input(id, verb)?;
        match input {
            SentInput::Open(tuple) => *input = SentInput::Finished(tuple.take()),
            SentInput::Finished(_) => {
                return Err(format!(
                    "the subject {verb} {id}, which it had already acked or failed"
                ));
            }
            SentInput::Tick => return Ok(false),
        }
        Ok(true)
    }
}
