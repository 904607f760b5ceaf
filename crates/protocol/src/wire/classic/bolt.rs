//! What the host remembers of a classic bolt: its heartbeats, and the error that explains its fails.

use std::collections::VecDeque;
use std::io::Write;
use std::time::Duration;

use polybolt_core::plan::Plan;
use polybolt_core::value::write;
use polybolt_core::{ChildMessage, Delivery, Failure, TupleId};
use serde::Serialize;
use serde_json::{Value, json};

use crate::wire::envelope::{MessageEncoder, serialize, text_entry, uint_entry};
use crate::wire::names;

/// Errors are cut to this size, because each fail of a batch carries a copy.
const LONGEST_ERROR_BYTES: usize = 64 << 10;
const MAX_AMBIGUOUS_SYNCS: usize = 8;

/// A tick or a heartbeat, with the keys of any other input in the same order.
#[derive(Serialize)]
struct SystemTuple<'a> {
    id: String,
    comp: Option<&'a str>,
    stream: &'a str,
    task: i64,
    tuple: &'a [Value],
}

#[derive(Debug)]
struct Heartbeat {
    number: u64,
    /// What the engine is sent when the heartbeat is answered. `None` for an extra heartbeat.
    on_answer: Option<ChildMessage>,
}

#[derive(Debug, Default)]
pub(super) struct ClassicBolt {
    /// How many ids it has been sent.
    sent: TupleId,
    heartbeats_sent: u64,
    unanswered: VecDeque<Heartbeat>,
    /// Its last message was an `error`.
    after_error: bool,
    /// It has followed an `error` with something other than `sync`, so it is not pystorm, which always sends one.
    sends_no_extra_sync: bool,
    /// How many syncs were ignored as pystorm's extra one, but may really have answered a heartbeat.
    /// That many extra heartbeats follow each real one. So the real one is answered either way, and never early.
    ambiguous_syncs: usize,
    error: Option<String>,
    failed_under_error: bool,
}

impl ClassicBolt {
    /// Sends the first heartbeat, whose answer shows that the bolt is ready.
    pub fn new(encoder: &mut MessageEncoder, out: &mut Vec<u8>) -> Self {
        let mut bolt = Self::default();
        bolt.send_heartbeat(Some(ChildMessage::Ready), encoder, out);
        bolt
    }

    pub fn tuples(
        &mut self,
        plan: &Plan,
        delivery: &Delivery,
        encoder: &mut MessageEncoder,
        out: &mut Vec<u8>,
    ) {
        let (source, stream) = names(plan, delivery.sender);
        let mut shared = Vec::new();
        text_entry(&mut shared, "comp", source);
        text_entry(&mut shared, "stream", stream);
        uint_entry(&mut shared, "task", delivery.sender.task.0.into());
        // The tuple comes last, so that a shell script can cut it from the end of the line.
        write::text(&mut shared, "tuple");
        for (id, tuple) in delivery.ids.clone().zip(delivery.tuples()) {
            encoder.message(out, |out| {
                write::map(out, 5);
                text_entry(out, "id", decimal(id, &mut [0; 20]));
                out.extend_from_slice(&shared);
                out.extend_from_slice(tuple);
            });
        }
        self.sent = delivery.ids.end;
    }

    pub fn tick(
        &mut self,
        id: TupleId,
        period: Duration,
        encoder: &mut MessageEncoder,
        out: &mut Vec<u8>,
    ) {
        let seconds = match period.subsec_nanos() {
            0 => json!(period.as_secs()),
            _ => json!(period.as_nanos() as f64 / 1e9),
        };
        let tick = SystemTuple {
            id: id.to_string(),
            comp: Some("__system"),
            stream: "__tick",
            task: -1,
            tuple: &[seconds],
        };
        encoder.message(out, |out| serialize(out, &tick));
        self.sent = id + 1;
    }

    pub fn heartbeat(&mut self, encoder: &mut MessageEncoder, out: &mut Vec<u8>) {
        self.send_heartbeat(
            Some(ChildMessage::Progress { read: self.sent, handled: self.sent }),
            encoder,
            out,
        );
        for _ in 0..self.ambiguous_syncs {
            self.send_heartbeat(None, encoder, out);
        }
    }

    fn send_heartbeat(
        &mut self,
        on_answer: Option<ChildMessage>,
        encoder: &mut MessageEncoder,
        out: &mut Vec<u8>,
    ) {
        self.heartbeats_sent += 1;
        let number = self.heartbeats_sent;
        self.unanswered.push_back(Heartbeat { number, on_answer });
        let heartbeat = SystemTuple {
            id: format!("h{number}"),
            comp: None,
            stream: "__heartbeat",
            task: -1,
            tuple: &[],
        };
        encoder.message(out, |out| serialize(out, &heartbeat));
    }

    /// Whether this message is the extra `sync` that pystorm sends after an `error`.
    /// Call it for every message, before handling the message.
    pub fn is_extra_sync(
        &mut self,
        name: Option<&str>,
        encoder: &mut MessageEncoder,
        out: &mut Vec<u8>,
    ) -> bool {
        let after_error = std::mem::replace(&mut self.after_error, name == Some("error"));
        self.sends_no_extra_sync |= after_error && name != Some("sync");
        let extra = after_error && !self.sends_no_extra_sync;
        if extra && !self.unanswered.is_empty() && self.ambiguous_syncs < MAX_AMBIGUOUS_SYNCS {
            self.ambiguous_syncs += 1;
            self.send_heartbeat(None, encoder, out);
        }
        extra
    }

    /// The bolt has answered the heartbeat with this number, or else the oldest.
    pub fn answered(&mut self, number: Option<u64>, messages: &mut Vec<ChildMessage>) {
        self.forget_error();
        let last = number.or(self.unanswered.front().map(|oldest| oldest.number));
        while let Some(heartbeat) = self.unanswered.pop_front_if(|next| Some(next.number) <= last) {
            messages.extend(heartbeat.on_answer);
        }
        if self.unanswered.is_empty() {
            self.ambiguous_syncs = 0;
        }
    }

    pub fn remember_error(&mut self, error: &str) {
        self.error = Some(error[..error.floor_char_boundary(LONGEST_ERROR_BYTES)].to_owned());
        self.failed_under_error = false;
    }

    /// The bolt has moved on to other work, so its last error does not explain later fails.
    pub fn forget_error(&mut self) {
        self.error = None;
        self.failed_under_error = false;
    }

    pub fn failure(&mut self, id: TupleId) -> Failure {
        let continues = std::mem::replace(&mut self.failed_under_error, self.error.is_some());
        let ids = std::iter::once(id..id + 1).collect();
        Failure {
            ids,
            error: self.error.clone(),
            reject: false,
            transient: false,
            call: None,
            continues,
        }
    }
}

fn decimal(id: TupleId, buffer: &mut [u8; 20]) -> &str {
    let mut free = &mut buffer[..];
    // Twenty digits hold any id.
    let unused = write!(free, "{id}").map_or(0, |()| free.len());
    str::from_utf8(&buffer[..20 - unused]).unwrap_or_default()
}
