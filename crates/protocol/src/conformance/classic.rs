//! Enters a classic message in the ledger, refusing whatever Storm would.

use serde_json::{Value, json};

use super::case::Subject;
use super::data::brief;
use super::framed::take;
use super::ledger::{Emit, Fail, Input, Ledger, Log, default_stream};

/// Ids look like Storm's, which no double can hold, and end in the tuple's index.
const ID_PREFIX: &str = "-66400615120643";

pub fn id_text(id: usize) -> String {
    format!("{ID_PREFIX}{id:05}")
}

fn id_of(id: &Value) -> Result<u64, String> {
    let index = id.as_str().and_then(|text| text.strip_prefix(ID_PREFIX)?.parse().ok());
    index.ok_or_else(|| {
        format!("the subject named the id {}, which is not the text of any tuple's id", brief(id))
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

pub fn enter(ledger: &mut Ledger, mut message: Value) -> Result<(), String> {
    let message = &mut message;
    let command: String =
        take(message, "command")?.ok_or("the subject sent a message with no `command`")?;
    let after_error = std::mem::replace(&mut ledger.after_error, command == "error");
    let is_spout = ledger.subject == Subject::Spout;
    match command.as_str() {
        "emit" => emit(ledger, message),
        "sync" if is_spout => ledger.synced(),
        // pystorm's way, which the host knows.
        "sync" if after_error => Ok(()),
        "sync" => heartbeat_answered(ledger),
        "ack" if !is_spout => {
            ledger.error.clear();
            ledger.ack(id_of(&message["id"])?)
        }
        "fail" if !is_spout => {
            let how = Fail { error: ledger.error.clone(), ..Fail::default() };
            ledger.fail(&[id_of(&message["id"])?], how)
        }
        "error" => text(message).map(|text| ledger.error = text),
        "log" => {
            let level = match take::<i64>(message, "level")? {
                Some(0) => "trace",
                Some(1) => "debug",
                Some(3) => "warn",
                Some(4) => "error",
                _ => "info",
            };
            text(message).map(|text| ledger.news.logs.push(Log { level: level.into(), text }))
        }
        "metrics" => Ok(()),
        other => Err(format!(
            "the subject sent the command `{}`, which its role does not have",
            brief(other)
        )),
    }
}

fn text(message: &mut Value) -> Result<String, String> {
    take(message, "msg")?.ok_or_else(|| "the subject sent a log or an error with no `msg`".into())
}

fn emit(ledger: &mut Ledger, message: &mut Value) -> Result<(), String> {
    let anchors = match &message["anchors"] {
        Value::Null => Default::default(),
        Value::Array(ids) => ids.iter().map(id_of).collect::<Result<_, _>>()?,
        id => [id_of(id)?].into(),
    };
    let task = direct_task(message);
    take::<u64>(message, "task")?;
    take::<bool>(message, "need_task_ids")?;
    let id: Option<Value> = take(message, "id")?.filter(|_| ledger.subject == Subject::Spout);
    let stream = take(message, "stream")?.unwrap_or_else(default_stream);
    let emit = Emit { value: Value::Null, stream, anchors, task, tracked: id.is_some() };
    ledger.spout_ids.extend(id);
    ledger.emit(take(message, "tuple")?.unwrap_or_default(), emit)
}

fn heartbeat_answered(ledger: &mut Ledger) -> Result<(), String> {
    let before = ledger
        .heartbeats
        .pop_front()
        .ok_or("the subject sent a `sync` that answers no heartbeat")?;
    let open = ledger.inputs[..before].iter().position(|input| matches!(input, Input::Open(_)));
    if let Some(id) = open.filter(|_| ledger.subject == Subject::Bolt) {
        return Err(format!(
            "the subject answered a heartbeat before it had finished tuple {id}, which came first"
        ));
    }
    ledger.ready = true;
    Ok(())
}
