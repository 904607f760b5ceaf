//! Storm's handshake with the offer of the framed dialect, and the answer to it.

use std::path::Path;
use std::sync::LazyLock;

use polybolt_core::plan::{
    BoltSpec, Codec, Component, Grouping, Input, Kind, Operator, Plan, ProcessSpec, Stream,
};
use polybolt_core::{ComponentId, TaskId};
use regex::Regex;
use serde_json::{Map, Value, json};

use super::WireError;
use super::classic::OfferChoice;
use super::envelope::{END, serialize};
use super::reader::WireScalar;

const VERSION: u64 = 1;

/// Appends the host's first message to one task of a component.
pub(super) fn write_request(
    plan: &Plan,
    id: ComponentId,
    task: TaskId,
    pid_dir: &Path,
    out: &mut Vec<u8>,
) {
    let process = plan.component(id).process();
    let handshake = json!({
        "pidDir": pid_dir.to_string_lossy(),
        "conf": process.map(|process| process.conf.clone()).unwrap_or_default(),
        "context": context(plan, id, task),
    });
    if process.and_then(|process| process.serializer) == Some(Codec::Msgpack) {
        serialize(out, &handshake);
    } else {
        out.extend_from_slice(handshake.to_string().as_bytes());
        out.extend_from_slice(END);
    }
}

/// The codec that a child has chosen for its frames. A version or codec that was not offered is an error.
pub(super) fn accept(
    choice: &OfferChoice<'_>,
    serializer: Option<Codec>,
) -> Result<Codec, WireError> {
    let refusal = |what, chosen: &WireScalar<'_>, offered| WireError::NotOffered {
        what,
        chosen: chosen.to_string(),
        offered,
    };
    if choice.version.as_uint() != Some(VERSION) {
        return Err(refusal("version", &choice.version, VERSION.to_string()));
    }
    let chosen = offered(serializer).find(|&codec| choice.codec.as_text() == Some(name(codec)));
    chosen.ok_or_else(|| {
        let names: Vec<_> = offered(serializer).map(name).collect();
        refusal("codec", &choice.codec, names.join(" and "))
    })
}

fn offered(serializer: Option<Codec>) -> impl Iterator<Item = Codec> {
    let all = [Codec::Msgpack, Codec::Json].into_iter();
    all.filter(move |&codec| serializer.is_none_or(|only| only == codec))
}

fn name(codec: Codec) -> &'static str {
    match codec {
        Codec::Json => "json",
        Codec::Msgpack => "msgpack",
    }
}

fn context(plan: &Plan, id: ComponentId, task: TaskId) -> Value {
    let component = plan.component(id);
    let tasks: Map<_, _> = (plan.tasks().into_iter())
        .filter(|&(_, id)| !plan.is_internal(id))
        .map(|(task, id)| (task.to_string(), json!(plan.component(id).name)))
        .collect();

    let mut targets = json!({});
    for target in plan.components.iter().filter(|it| !matches!(it.kind, Kind::Hop(_))) {
        for input in target.inputs.iter().filter(|input| input.from == id) {
            let stream = &component.outputs[input.stream.0];
            targets[&stream.name][&target.name] = grouping(input, stream);
        }
    }

    let mut groupings = json!({});
    let mut fields = json!({});
    let mut inputs = json!({});
    for input in &component.inputs {
        let source = plan.component(input.from);
        let stream = &source.outputs[input.stream.0];
        groupings[&source.name][&stream.name] = grouping(input, stream);
        inputs[&source.name][&stream.name] = json!(stream.fields);
        for stream in source.outputs.iter().filter(|stream| fits_namedtuple(stream)) {
            fields[&source.name][&stream.name] = json!(stream.fields);
        }
    }

    let outputs: Map<_, _> = component
        .outputs
        .iter()
        .map(|stream| (stream.name.clone(), json!(stream.fields)))
        .collect();
    json!({
        "componentid": component.name,
        "taskid": task.0,
        "task->component": tasks,
        "streams": outputs.keys().collect::<Vec<_>>(),
        "stream->outputfields": outputs,
        "stream->target->grouping": targets,
        "source->stream->fields": fields,
        "source->stream->grouping": groupings,
        "polybolt": component.process().map(|process| offer(plan, component, process, inputs)),
    })
}

fn offer(plan: &Plan, component: &Component, process: &ProcessSpec, inputs: Value) -> Value {
    let mut offer = json!({
        "versions": [VERSION],
        "codecs": offered(process.serializer).map(name).collect::<Vec<_>>(),
        "role": if matches!(component.kind, Kind::Spout(_)) { "spout" } else { "bolt" },
        "inputs": inputs,
        "concurrency": process.concurrency,
        "retry": true,
        "values": true,
        "decimals": true,
        "max_frame_bytes": plan.max_frame_bytes,
    });
    if plan.exactly_once.is_some() {
        offer["exactly_once"] = json!(true);
    }
    if let Kind::Bolt(BoltSpec { shards: Some(shards), .. }) = component.kind {
        offer["state"] = json!({"shards": shards});
    }
    if let Some(state) = &component.state {
        let names = |input: &Input| {
            let from = plan.component(input.from);
            [&from.name, &from.outputs[input.stream.0].name]
        };
        let inputs = Vec::from_iter(component.inputs.iter().map(names));
        let is_keyed = matches!(state.operator, Operator::Keyed { .. });
        offer[if is_keyed { "keyed" } else { "window" }] = json!({"inputs": inputs});
    }
    if let Some(size) = process.batch_size {
        offer["batch"]["size"] = json!(size);
    }
    if let Some(age) = process.batch_age {
        offer["batch"]["age_ms"] = json!(u64::try_from(age.as_millis()).unwrap_or(u64::MAX));
    }
    offer
}

fn grouping(input: &Input, stream: &Stream) -> Value {
    match &input.grouping {
        Grouping::Shuffle => json!({"type": "SHUFFLE"}),
        Grouping::Fields(indexes) => {
            let names: Vec<_> = indexes.iter().map(|&index| &stream.fields[index]).collect();
            json!({"type": "FIELDS", "fields": names})
        }
        Grouping::Global => json!({"type": "FIELDS", "fields": []}),
        Grouping::PartialKey(_) => json!({"type": "CUSTOM_SERIALIZED"}),
        Grouping::All => json!({"type": "ALL"}),
        Grouping::Direct => json!({"type": "DIRECT"}),
    }
}

/// pystorm makes a namedtuple for each stream, and dies if Python refuses the name of a field.
fn fits_namedtuple(stream: &Stream) -> bool {
    const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif \
        else except finally for from global if import in is lambda nonlocal not or pass raise return \
        try while with yield";
    static IDENTIFIER: LazyLock<Result<Regex, regex::Error>> =
        LazyLock::new(|| Regex::new(r"^\p{XID_Start}\p{XID_Continue}*$"));
    let is_identifier = |name: &str| IDENTIFIER.as_ref().is_ok_and(|rule| rule.is_match(name));

    stream.fields.iter().enumerate().all(|(index, field)| {
        is_identifier(field)
            && !KEYWORDS.split(' ').any(|keyword| keyword == field)
            && !stream.fields[..index].contains(field)
    })
}
