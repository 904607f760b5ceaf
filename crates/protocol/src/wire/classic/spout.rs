//! Turns each of the engine's commands into a series of classic spout commands.
//! Only one is sent at a time: the next waits for the spout's `sync`.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use polybolt_core::plan::Codec;
use polybolt_core::value::write;
use polybolt_core::{ChildCommand, ChildMessage, TupleId};

use crate::wire::envelope::{END, text_entry};

/// The most `next` commands for one command of the engine, so that acks get their turn.
const MAX_NEXTS: usize = 64;

/// What is left to send for one command of the engine.
#[derive(Debug)]
enum PendingCommand {
    Once(Option<&'static str>),
    Next { wanted: usize, asked: usize, got: usize },
    Settle(VecDeque<(&'static str, Range<TupleId>)>),
}

#[derive(Debug)]
pub(super) struct ClassicSpout {
    codec: Codec,
    /// The ids of unsettled emits as the spout wrote them, by the host's numbers.
    ids: HashMap<TupleId, Box<[u8]>>,
    tracked: TupleId,
    pending: VecDeque<PendingCommand>,
    /// A command awaits its `sync`.
    waiting: bool,
    /// Emits since the last command.
    emitted: usize,
    /// Commands of the engine that are complete, but not yet reported to it.
    finished: usize,
    /// The next command waits here until all task ids are sent. storm.js syncs before it reads its task ids,
    /// and expects them ahead of the next command, as Storm sends them.
    held: Vec<u8>,
    owed_task_ids: usize,
}

impl ClassicSpout {
    pub fn new(codec: Codec) -> Self {
        Self {
            codec,
            ids: HashMap::new(),
            tracked: 0,
            pending: VecDeque::new(),
            waiting: false,
            emitted: 0,
            finished: 0,
            held: Vec::new(),
            owed_task_ids: 0,
        }
    }

    pub fn send(&mut self, command: &ChildCommand, out: &mut Vec<u8>) {
        match command {
            ChildCommand::Activate => {
                self.pending.push_back(PendingCommand::Once(Some("activate")))
            }
            ChildCommand::Deactivate => {
                self.pending.push_back(PendingCommand::Once(Some("deactivate")))
            }
            &ChildCommand::Next(wanted) => {
                self.pending.push_back(PendingCommand::Next { wanted, asked: 0, got: 0 })
            }
            ChildCommand::Settle { acks, fails } => {
                let acks = acks.iter().map(|ids| ("ack", ids.clone()));
                let fails = fails.iter().map(|ids| ("fail", ids.clone()));
                self.pending.push_back(PendingCommand::Settle(acks.chain(fails).collect()));
            }
            ChildCommand::TaskIds(_) => self.owed_task_ids = self.owed_task_ids.saturating_sub(1),
            _ => {}
        }
        self.advance(out);
    }

    /// Counts an emit, and numbers it if it has an id.
    pub fn emitted(&mut self, id: Option<&[u8]>, wants_task_ids: bool) -> Option<TupleId> {
        self.emitted += 1;
        self.owed_task_ids += usize::from(wants_task_ids);
        self.ids.insert(self.tracked, id?.into());
        self.tracked += 1;
        Some(self.tracked - 1)
    }

    pub fn synced(&mut self, out: &mut Vec<u8>, messages: &mut Vec<ChildMessage>) {
        // A sync cannot answer a command that is still held.
        if self.held.is_empty() {
            self.waiting = false;
            self.advance(out);
        }
        let finished = std::mem::take(&mut self.finished);
        messages.extend(std::iter::repeat_n(ChildMessage::Synced { ended: false }, finished));
    }

    fn advance(&mut self, out: &mut Vec<u8>) {
        while !self.waiting && !self.pending.is_empty() {
            if let Some((name, id)) = self.next_command() {
                write_command(self.codec, name, id.as_deref(), &mut self.held);
                self.waiting = true;
                self.emitted = 0;
            } else {
                self.pending.pop_front();
                self.finished += 1;
            }
        }
        if self.owed_task_ids == 0 {
            out.append(&mut self.held);
        }
    }

    /// The next classic command for the oldest pending one, with the id that it names.
    fn next_command(&mut self) -> Option<(&'static str, Option<Box<[u8]>>)> {
        match self.pending.front_mut()? {
            PendingCommand::Once(name) => Some((name.take()?, None)),
            PendingCommand::Next { wanted, asked, got } => {
                if *asked > 0 {
                    *got += self.emitted;
                    if self.emitted == 0 || got >= wanted || *asked == MAX_NEXTS {
                        return None;
                    }
                }
                *asked += 1;
                Some(("next", None))
            }
            PendingCommand::Settle(outcomes) => loop {
                let (name, numbers) = outcomes.front_mut()?;
                if let Some(id) = numbers.find_map(|number| self.ids.remove(&number)) {
                    return Some((name, Some(id)));
                }
                outcomes.pop_front();
            },
        }
    }
}

/// Written by hand, as the id goes back byte for byte: it need not be in the value model.
fn write_command(codec: Codec, name: &str, id: Option<&[u8]>, out: &mut Vec<u8>) {
    match codec {
        Codec::Json => {
            out.extend_from_slice(format!(r#"{{"command":"{name}","id":"#).as_bytes());
            let on_one_line = |&byte: &u8| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte };
            out.extend(id.unwrap_or(b"\"\"").iter().map(on_one_line));
            out.push(b'}');
            out.extend_from_slice(END);
        }
        Codec::Msgpack => {
            write::map(out, 2);
            text_entry(out, "command", name);
            write::text(out, "id");
            match id {
                Some(id) => out.extend_from_slice(id),
                None => write::text(out, ""),
            }
        }
    }
}
