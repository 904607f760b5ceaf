//! Tests write both sides in JSON. A [`Peer`] transcodes, so that one suite serves both codecs.

#![allow(clippy::single_range_in_vec_init)]

mod classic_bolt;
mod classic_spout;
mod decimals;
mod framed;
mod handshake;
mod properties;
mod spec;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use polybolt_core::plan::builder::{PlanBuilder, input};
use polybolt_core::plan::*;
use polybolt_core::value::samples::{packed, shown};
use polybolt_core::value::{self, Tuples};
use polybolt_core::*;

use super::{Session, WireError};

const CODECS: [Codec; 2] = [Codec::Json, Codec::Msgpack];
const SPOUT: TaskId = TaskId(1);
const BOLT: TaskId = TaskId(2);
const LIMIT: usize = 100_000;

/// The command spout `lines` feeds the bolt `split`, which feeds the two tasks of `tally`.
fn plan(serializer: Option<Codec>) -> Plan {
    let process = ProcessSpec {
        command: vec!["true".into()],
        env: Default::default(),
        cwd: "/".into(),
        conf: serde_json::from_str(r#"{"min_length": 2, "ratio": -0.5}"#).unwrap(),
        serializer,
        concurrency: 1,
        batch_size: None,
        batch_age: None,
        timeout: Duration::from_secs(30),
        hold_timeout: Duration::from_secs(600),
        startup_timeout: Duration::from_secs(120),
        max_memory: None,
        debugged: false,
    };
    let pending = PendingLimit { count: 100, bytes: 1 << 20 };
    let spout = Kind::Spout(SpoutSpec { process: process.clone(), pending });
    let bolt = Kind::Bolt(BoltSpec {
        process,
        tick: Some(Duration::from_secs(5)),
        shards: None,
        pacing: Default::default(),
    });
    let mut plan = PlanBuilder::default();
    let lines = plan.add("lines", spout, 1, vec![], &[("default", &["value"]), ("odd", &["a-b"])]);
    let words: &[(&str, &[&str])] = &[("default", &["word"]), ("pairs", &["left", "right"])];
    let split = plan.add("split", bolt.clone(), 1, vec![input(lines, Grouping::Shuffle)], words);
    plan.add("tally", bolt, 2, vec![input(split, Grouping::Fields(vec![0]))], &[]);
    Plan { max_frame_bytes: LIMIT, ..plan.build(None, Duration::from_secs(25)) }
}

/// A child's end of a session.
struct Peer {
    session: Session,
    codec: Codec,
    framed: bool,
    unread: Vec<u8>,
    out: Vec<u8>,
    messages: Vec<ChildMessage>,
}

impl Peer {
    /// The host has sent the handshake, and the peer has not read it yet.
    fn start(plan: Plan, task: TaskId) -> Self {
        let codec = plan.components[0].process().unwrap().serializer.unwrap_or(Codec::Json);
        let mut out = Vec::new();
        let (_, component) = plan.tasks()[task.index()];
        let session = Session::new(Arc::new(plan), component, task, Path::new("/pids"), &mut out);
        Self { session, codec, framed: false, unread: Vec::new(), out, messages: Vec::new() }
    }

    fn greeted(codec: Codec, task: TaskId) -> Self {
        let mut peer = Self::start(plan(Some(codec)), task);
        peer.received();
        peer
    }

    fn framed(codec: Codec, task: TaskId) -> Self {
        Self::choosing(codec, task, "")
    }

    fn with_decimals(codec: Codec) -> Self {
        Self::choosing(codec, BOLT, r#", "decimals": true"#)
    }

    fn choosing(codec: Codec, task: TaskId, more: &str) -> Self {
        let mut peer = Self::greeted(codec, task);
        let name = format!("{codec:?}").to_lowercase();
        let answer =
            format!(r#"{{"pid": 7, "polybolt": {{"version": 1, "codec": "{name}"{more}}}}}"#);
        assert_eq!(peer.sends(&[&answer]), [ChildMessage::Handshake(Dialect::Framed)]);
        Self { framed: true, ..peer }
    }

    /// A classic child that is ready.
    fn classic(codec: Codec, task: TaskId) -> Self {
        let mut peer = Self::greeted(codec, task);
        let messages = peer.sends(&[r#"{"pid": 7}"#, SYNC]);
        assert_eq!(messages, [ChildMessage::Handshake(Dialect::Classic), ChildMessage::Ready]);
        peer.received();
        peer
    }

    fn wrap(&self, body: &[u8]) -> Vec<u8> {
        match (self.framed, self.codec) {
            (true, _) => [&(body.len() as u32).to_be_bytes(), body].concat(),
            (false, Codec::Json) => [body, b"\nend\n"].concat(),
            (false, Codec::Msgpack) => body.to_vec(),
        }
    }

    fn encode(&self, texts: &[&str]) -> Vec<u8> {
        let encode = |text: &&str| match self.codec {
            Codec::Json => self.wrap(text.as_bytes()),
            Codec::Msgpack => self.wrap(&packed(text)),
        };
        texts.iter().flat_map(encode).collect()
    }

    fn writes(&mut self, bytes: &[u8]) -> Result<Vec<ChildMessage>, WireError> {
        self.unread.extend_from_slice(bytes);
        let consumed = self.session.receive(&self.unread, &mut self.out, &mut self.messages)?;
        self.unread.drain(..consumed);
        Ok(std::mem::take(&mut self.messages))
    }

    fn sends(&mut self, texts: &[&str]) -> Vec<ChildMessage> {
        self.writes(&self.encode(texts)).unwrap()
    }

    /// The message of the protocol error that these bytes cause.
    fn error_message(&mut self, bytes: &[u8]) -> String {
        self.writes(bytes).unwrap_err().to_string()
    }

    fn exits_after(&mut self, bytes: &[u8]) -> Result<Vec<ChildMessage>, WireError> {
        let mut messages = self.writes(bytes)?;
        self.session.finish(&self.unread, &mut messages).map(|()| messages)
    }

    fn receives(&mut self, command: ChildCommand) -> Vec<String> {
        self.session.send(&command, &mut self.out);
        self.received()
    }

    /// What the host has written since last time, in JSON.
    fn received(&mut self) -> Vec<String> {
        let (out, mut received) = (std::mem::take(&mut self.out), Vec::new());
        let mut rest = &out[..];
        while !rest.is_empty() {
            let (body, after) = match (self.framed, self.codec) {
                (true, _) => {
                    let (length, rest) = rest.split_first_chunk().unwrap();
                    rest.split_at(u32::from_be_bytes(*length) as usize)
                }
                (false, Codec::Json) => {
                    let (line, rest) = rest.split_at(memchr::memchr(b'\n', rest).unwrap());
                    (line, rest.strip_prefix(b"\nend\n").unwrap())
                }
                (false, _) => rest.split_at(rest.len() - value::skip(rest).unwrap().len()),
            };
            received.push(match self.codec {
                Codec::Json => String::from_utf8(body.to_vec()).unwrap(),
                Codec::Msgpack => shown(body),
            });
            rest = after;
        }
        received
    }
}

const SYNC: &str = r#"{"command": "sync"}"#;

fn tuples(texts: &[&str]) -> Tuples {
    texts.iter().map(|text| packed(text)).collect()
}

fn delivery(first: TupleId, tuples: Tuples) -> Delivery {
    Delivery {
        sender: Sender { component: ComponentId(0), stream: StreamId(0), task: SPOUT },
        ids: first..first + tuples.len() as u64,
        slices: vec![tuples.into()],
        keys: Vec::new(),
    }
}

fn run(texts: &[&str], anchors: Anchors) -> Emit {
    Emit {
        stream: StreamId(0),
        tuples: tuples(texts),
        anchors,
        direct: None,
        wants_task_ids: false,
    }
}

fn emit(texts: &[&str], anchors: Anchors) -> ChildMessage {
    ChildMessage::Emit(run(texts, anchors))
}

fn bad_emit(anchors: &[TupleId], error: &str) -> ChildMessage {
    ChildMessage::BadEmit { anchors: anchors.to_vec(), error: error.into(), wants_task_ids: false }
}

fn log(level: Level, text: &str) -> ChildMessage {
    ChildMessage::Log(level, text.into())
}

fn progress(read: TupleId, handled: TupleId) -> ChildMessage {
    ChildMessage::Progress { read, handled }
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}
