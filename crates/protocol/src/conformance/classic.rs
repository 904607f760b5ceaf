//! Records a classic message from the subject, and refuses whatever Storm would refuse.

use serde_json::{Value, json};

use super::data::abbreviate;
use super::framed::take;
use super::state::{EmittedTuple, FailedInputs, LogEntry, SentInput, SubjectState, default_stream};
use super::subject::Subject;

/// Like Storm's, our ids are too large for a double. They end in the tuple's index.
const ID_PREFIX: &str = "-66400615120643";

pub fn id_text(id: usize) -> String {
    format!("{ID_PREFIX}{id:05}")
}

fn id_of(id: &Value) -> Result<u64, String> {
    let index = id.as_str().and_then(|text| text.strip_prefix(ID_PREFIX)?.parse().ok());
    index.ok_or_else(|| {
        format!(
            "the subject named the id {}, which is not the text of any tuple's id",
            abbreviate(id)
        )
    })
}

/// The host's answer to a message, if it needs one.
pub fn reply(message: &Value) -> Option<Value> {
    let asks = message["command"] == "emit" && message["need_task_ids"] != false;
    (asks && direct_task(message).is_none()).then(|| json!([4, 5]))
}

fn direct_task(emit: &Value) -> Option<u64> {
    emit["task"].as_u64().filter(|&task| task != 0)
}

pub fn record(state: &mut SubjectState, mut message: Value) -> Result<(), String> {
    let message = &mut message;
    let command: String =
        take(message, "command")?.ok_or("the subject sent a message with no `command`")?;
    let after_error = std::mem::replace(&mut state.after_error, command == "error");
    let is_spout = state.subject == Subject::Spout;
    match command.as_str() {
        "emit" => emit(state, message),
        "sync" if is_spout => state.synced(),
        // pystorm follows each `error` with a `sync`, which the host allows.
        "sync" if after_error => Ok(()),
        "sync" => heartbeat_answered(state),
        "ack" if !is_spout => {
            state.error.clear();
            state.ack(id_of(&message["id"])?)
        }
        "fail" if !is_spout => {
            let details = FailedInputs { error: state.error.clone(), ..FailedInputs::default() };
            state.fail(&[id_of(&message["id"])?], details)
        }
        "error" => {
            state.error = text(message)?;
            Ok(())
        }
        "log" => {
            let level = match take::<i64>(message, "level")? {
                Some(0) => "trace",
                Some(1) => "debug",
                Some(3) => "warn",
                Some(4) => "error",
                _ => "info",
            };
            state.observed.logs.push(LogEntry { level: level.into(), text: text(message)? });
            Ok(())
        }
        "metrics" => Ok(()),
        other => Err(format!(
            "the subject sent the command `{}`, which its role does not have",
            abbreviate(other)
        )),
    }
}

fn text(message: &mut Value) -> Result<String, String> {
    take(message, "msg")?.ok_or_else(|| "the subject sent a log or an error with no `msg`".into())
}

fn emit(state: &mut SubjectState, message: &mut Value) -> Result<(), String> {
    let anchors = match &message["anchors"] {
        Value::Null => Default::default(),
        Value::Array(ids) => ids.iter().map(id_of).collect::<Result<_, _>>()?,
        id => [id_of(id)?].into(),
    };
    let task = direct_task(message);
    take::<u64>(message, "task")?;
    take::<bool>(message, "need_task_ids")?;
    let id: Option<Value> = take(message, "id")?.filter(|_| state.subject == Subject::Spout);
    let stream = take(message, "stream")?.unwrap_or_else(default_stream);
    let emit = EmittedTuple { value: Value::Null, stream, anchors, task, tracked: id.is_some() };
    state.spout_ids.extend(id);
    state.emit(take(message, "tuple")?.unwrap_or_default(), emit)
}

fn heartbeat_answered(state: &mut SubjectState) -> Result<(), String> {
    let before = state
        .heartbeats
        .pop_front()
        .ok_or("the subject sent a `sync` that answers no heartbeat")?;
    let open = state.inputs[..before].iter().position(|input| matches!(input, SentInput::Open(_)));
    if let Some(id) = open.filter(|_| state.subject == Subject::Bolt) {
        return Err(format!(
            "the subject answered a heartbeat before it had finished tuple {id}, which came first"
        ));
    }
    state.ready = true;
    Ok(())
}
