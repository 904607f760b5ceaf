//! What a subject has been sent and has said, and the rules that hold in every case.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;

use serde::Deserialize;
use serde_json::Value;

use super::case::Subject;
use super::data::brief;

/// One emitted tuple, as seen or as expected.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Emit {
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

impl Emit {
    pub fn anchored(value: Value, id: u64) -> Self {
        Self { value, stream: default_stream(), anchors: [id].into(), task: None, tracked: false }
    }
}

impl fmt::Display for Emit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] on the stream `{}`", brief(&self.value), brief(&self.stream))?;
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
pub struct Fail {
    pub ids: BTreeSet<u64>,
    #[serde(default)]
    pub error: String,
    #[serde(default)]
    pub reject: bool,
    pub retry_after_ms: Option<u64>,
}

#[derive(Debug, Deserialize)]
pub struct Log {
    pub level: String,
    pub text: String,
}

/// All that the subject has said since the last expectation was met.
#[derive(Debug, Default)]
pub struct News {
    pub emits: Vec<Emit>,
    pub acks: BTreeSet<u64>,
    pub fails: Vec<Fail>,
    pub logs: Vec<Log>,
    pub reports_with_acks: usize,
    pub busy_us: f64,
    pub extend_ms: Option<f64>,
    pub fatal: Option<String>,
}

#[derive(Debug)]
pub enum Input {
    Open(Value),
    Finished(Value),
    Tick,
}

#[derive(Debug, Default)]
pub struct Ledger {
    pub subject: Subject,
    /// Whether a run may have bare `values`.
    pub takes_values: bool,
    /// What was sent, by id.
    pub inputs: Vec<Input>,
    pub news: News,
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
}

impl Ledger {
    /// `anchors` may name ticks, which count for nothing.
    pub fn emit(&mut self, tuple: Vec<Value>, mut emit: Emit) -> Result<(), String> {
        let Ok([value]) = <[Value; 1]>::try_from(tuple) else {
            return Err("the subject emitted a tuple that does not have exactly one value".into());
        };
        for &id in &emit.anchors {
            if matches!(self.input(id, "anchored to")?, Input::Finished(_)) {
                return Err(format!(
                    "the subject anchored to {id} after finishing it; a tuple's emits must come before its ack"
                ));
            }
        }
        emit.anchors.retain(|&id| !matches!(self.inputs[id as usize], Input::Tick));
        self.news.emits.push(Emit { value, ..emit });
        Ok(())
    }

    pub fn ack(&mut self, id: u64) -> Result<(), String> {
        if self.finish(id, "acked")? {
            self.news.acks.insert(id);
        }
        Ok(())
    }

    /// `how` is the failure but for its ids.
    pub fn fail(&mut self, ids: &[u64], how: Fail) -> Result<(), String> {
        let mut tuples = BTreeSet::new();
        for &id in ids {
            tuples.extend(self.finish(id, "failed")?.then_some(id));
        }
        self.news.fails.extend((!tuples.is_empty()).then_some(Fail { ids: tuples, ..how }));
        Ok(())
    }

    /// A spout has carried out its command.
    pub fn synced(&mut self) -> Result<(), String> {
        match std::mem::take(&mut self.awaiting_sync) {
            true => Ok(()),
            false => Err("the subject synced when no command was waiting for it".into()),
        }
    }

    /// The tuple that was sent with this id.
    pub fn tuple(&self, id: u64) -> &Value {
        match self.inputs.get(id as usize) {
            Some(Input::Open(tuple) | Input::Finished(tuple)) => tuple,
            _ => &Value::Null,
        }
    }

    fn input(&mut self, id: u64, verb: &str) -> Result<&mut Input, String> {
        let input = self.inputs.get_mut(id as usize);
        input.ok_or_else(|| format!("the subject {verb} the id {id}, which it was never sent"))
    }

    /// Returns whether the id is a tuple's.
    fn finish(&mut self, id: u64, verb: &str) -> Result<bool, String> {
        let input = self.input(id, verb)?;
        match input {
            Input::Open(tuple) => *input = Input::Finished(tuple.take()),
            Input::Finished(_) => {
                return Err(format!(
                    "the subject {verb} {id}, which it had already acked or failed"
                ));
            }
            Input::Tick => return Ok(false),
        }
        Ok(true)
    }
}
