//! The handshake of the small topology that every case pretends to be.

use std::path::Path;

use serde_json::{Value, json};

use super::case::{Case, CaseCodec, CaseDialect, WireMode};
use super::data::abbreviate;
use super::subject::Subject;

pub const MAX_FRAME_BYTES: u64 = 64 << 20;

pub fn request(case: &Case, mode: WireMode, pid_dir: &Path) -> Value {
    let is_spout = case.subject == Subject::Spout;
    let by_source = |each: Value| match is_spout {
        true => json!({}),
        false => json!({"feeder": {"default": each}, "second": {"side": each}}),
    };
    let inputs = by_source(json!(["do", "arg"]));
    let shuffle = json!({"type": "SHUFFLE"});
    let mut handshake = json!({
        "pidDir": pid_dir.to_string_lossy(),
        "conf": {"topology.name": "conformance"},
        "context": {
            "componentid": "subject",
            "taskid": 3,
            "task->component": {"1": "feeder", "2": "second", "3": "subject", "4": "taker", "5": "taker"},
            "streams": ["default", "other", "direct"],
            "stream->outputfields": {"default": ["value"], "other": ["value"], "direct": ["value"]},
            "stream->target->grouping": {
                "default": {"taker": {"type": "ALL"}},
                "other": {"taker": shuffle},
                "direct": {"taker": {"type": "DIRECT"}},
            },
            "source->stream->fields": inputs,
            "source->stream->grouping": by_source(shuffle),
        },
    });
    for (key, value) in &case.conf {
        handshake["conf"][key] = value.clone();
    }
    if mode.dialect == CaseDialect::Framed || case.tests_fallback() {
        let offer = &mut handshake["context"]["polybolt"];
        *offer = json!({
            "versions": [1],
            "codecs": [mode.codec.name()],
            "role": if is_spout { "spout" } else { "bolt" },
            "inputs": inputs,
            "concurrency": 1,
            "max_frame_bytes": MAX_FRAME_BYTES,
        });
        if case.subject.kind().is_some() {
            offer["exactly_once"] = true.into();
        }
        let senders = [["feeder", "default"], ["second", "side"]];
        match case.subject {
            Subject::State => offer["state"] = json!({"shards": 4}),
            Subject::Keyed => offer["keyed"] = json!({"inputs": senders}),
            Subject::Window => offer["window"] = json!({"inputs": senders}),
            _ => {}
        }
        if let Some(keys) = offer.as_object_mut() {
            keys.extend(case.offer.clone());
            keys.retain(|_, value| !value.is_null());
        }
    }
    handshake
}

/// The pid in an answer, and the codec of the frames if the dialect has any.
pub fn accept(
    answer: &Value,
    handshake: &Value,
    mode: WireMode,
) -> Result<(u64, Option<CaseCodec>), String> {
    let pid = answer["pid"].as_u64().ok_or("the answer to the handshake has no integer `pid`")?;
    let choice = &answer["polybolt"];
    let offer = &handshake["context"]["polybolt"];
    let offered =
        |key: &str, chosen: &Value| offer[key].as_array().is_some_and(|all| all.contains(chosen));
    let codec = serde_json::from_value(choice["codec"].clone()).ok();
    match (mode.dialect, choice.is_null()) {
        (CaseDialect::Classic, true) => Ok((pid, None)),
        (CaseDialect::Framed, true) => Err("the subject did not take the offer; if it speaks only Storm's dialect, test it with --classic".into()),
        (CaseDialect::Framed, false) if choice["version"] == 1 && codec.is_some() && offered("codecs", &choice["codec"]) => Ok((pid, codec)),
        (_, false) => Err(format!("the subject chose {}, which is not on offer or does not exist", abbreviate(choice))),
    }
}

/// Whether the answer takes decimals. Only a subject that lists that ability is offered them, so it must.
pub fn agrees_to_decimals(answer: &Value, handshake: &Value) -> Result<bool, String> {
    let offered = handshake["context"]["polybolt"]["decimals"] == true;
    match (offered, answer["polybolt"]["decimals"] == true) {
        (true, false) => Err("the subject lists `decimals`, but did not take their offer".into()),
        (false, true) => Err("the subject took `decimals`, which were not on offer".into()),
        (_, agreed) => Ok(agreed),
    }
}
