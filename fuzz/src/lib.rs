//! What must hold of each decoder on any bytes at all. Each function is one fuzz target.

pub mod schemas;
pub mod stored;

use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use polybolt_config::Environment;
use polybolt_core::plan::Plan;
use polybolt_core::value::json::Mode;
use polybolt_core::{Anchors, ChildCommand, ChildMessage, TaskId, value};
use polybolt_protocol::wire::Session;

/// A checked value survives JSON, with the same key.
pub fn msgpack(data: &[u8]) {
    let Ok(rest) = value::check(data) else { return };
    assert_eq!(value::skip(data), Ok(rest));
    let (mut text, mut back) = (Vec::new(), Vec::new());
    value::json::write(data, &mut text);
    value::json::parse(&text, Mode::Tagged, &mut back).unwrap();
    let hash = |value: &[u8]| value::key_hash(&[&[0x91], value].concat(), &[0], &mut Vec::new());
    assert_eq!(hash(data), hash(&back));
}

/// Whatever JSON is accepted becomes a checked value.
pub fn json(data: &[u8]) {
    for mode in [Mode::Tagged, Mode::Plain] {
        let mut packed = Vec::new();
        if value::json::parse(data, mode, &mut packed).is_ok() {
            assert_eq!(value::check(&packed), Ok(&[][..]));
            msgpack(&packed);
        }
    }
}

/// A topology file gives a plan or says why not.
pub fn topology(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else { return };
    let parsed = polybolt_config::parse(text, Path::new("/"), &Nothing);
    assert!(parsed.topology.is_some() || !parsed.diagnostics.is_empty());
}

/// A child's output from its first byte.
pub fn handshake(data: &[u8]) {
    converse(data, |_, output| output.to_vec());
}

/// One report, and then the same bytes as a stream of frames.
pub fn framed(data: &[u8]) {
    converse(data, |codec, output| {
        let answer = format!(r#"{{"pid": 1, "polybolt": {{"version": 1, "codec": "{codec}"}}}}"#);
        let length = (output.len() as u32).to_be_bytes();
        [&message(codec, &answer), &length[..], output, output].concat()
    });
}

/// A classic child's output after its pid.
pub fn classic(data: &[u8]) {
    converse(data, |codec, output| [&message(codec, r#"{"pid": 1}"#), output].concat());
}

struct Nothing;

impl Environment for Nothing {
    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    fn file(&self, _: &Path) -> io::Result<String> {
        Err(io::ErrorKind::NotFound.into())
    }
}

const CODECS: [&str; 2] = ["json", "msgpack"];

static PLANS: LazyLock<[Arc<Plan>; 2]> = LazyLock::new(|| {
    CODECS.map(|codec| {
        let process = format!("command: [cat], serializer: {codec}, outputs: [value]");
        let text = format!(
            "name: fuzz\nspouts: {{a: {{{process}}}}}\nbolts: {{b: {{{process}, inputs: [a]}}}}"
        );
        polybolt_config::parse(&text, Path::new("/"), &Nothing).topology.unwrap().plan
    })
});

fn message(codec: &str, text: &str) -> Vec<u8> {
    if codec == "json" {
        return format!("{text}\nend\n").into_bytes();
    }
    let mut packed = Vec::new();
    value::json::parse(text.as_bytes(), Mode::Plain, &mut packed).unwrap();
    packed
}

/// The first byte picks the codec, the role and the size of a read.
/// Only checked tuples come out, and the same ones however the reads fall.
fn converse(data: &[u8], whole_output: impl Fn(&str, &[u8]) -> Vec<u8>) {
    let Some((&choice, output)) = data.split_first() else { return };
    let (codec, task) = (usize::from(choice & 1), TaskId(1 + u32::from(choice >> 1 & 1)));
    let output = whole_output(CODECS[codec], output);
    let tuples = |size| emitted(&PLANS[codec], task, output.chunks(size));
    assert_eq!(tuples(usize::MAX), tuples(1 + usize::from(choice >> 2)));
}

fn emitted<'a>(
    plan: &Arc<Plan>,
    task: TaskId,
    reads: impl Iterator<Item = &'a [u8]>,
) -> Vec<Vec<u8>> {
    let (mut out, mut unread, mut messages) = Default::default();
    let (_, component) = plan.tasks()[task.index()];
    let mut session = Session::new(Arc::clone(plan), component, task, Path::new("/"), &mut out);
    for read in reads {
        Vec::extend_from_slice(&mut unread, read);
        let Ok(consumed) = session.receive(&unread, &mut out, &mut messages) else { break };
        unread.drain(..consumed);
        for order in [ChildCommand::Next(2), ChildCommand::Heartbeat] {
            session.send(&order, &mut out);
        }
    }
    let _ = session.finish(&unread, &mut messages);

    let mut tuples = Vec::new();
    for message in messages {
        let ChildMessage::Emit(emit) = message else { continue };
        match &emit.anchors {
            Anchors::Single(ids) => assert_eq!(ids.len(), emit.tuples.len()),
            Anchors::Several(lists) => assert_eq!(lists.len(), emit.tuples.len()),
            Anchors::None | Anchors::Roots(_) => {}
        }
        for tuple in emit.tuples.iter() {
            assert_eq!(value::fields(tuple).map(value::check).collect::<Vec<_>>(), [Ok(&[][..])]);
            tuples.push(tuple.to_vec());
        }
    }
    tuples
}
