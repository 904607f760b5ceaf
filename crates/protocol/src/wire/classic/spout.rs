//! Turns the engine's orders into a classic spout's single commands, strictly in lock-step.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use polybolt_core::plan::Codec;
use polybolt_core::value::write;
use polybolt_core::{ChildCommand, ChildMessage, TupleId};

use crate::wire::envelope::{END, text_entry};

/// The most `next` commands for one order, so that acks get their turn.
const MAX_NEXTS: usize = 64;

/// What is left to do of one order.
#[derive(Debug)]
enum Job {
    Once(Option<&'static str>),
    Next { wanted: usize, asked: usize, got: usize },
    Settle(VecDeque<(&'static str, Range<TupleId>)>),
}

#[derive(Debug)]
pub(super) struct Spout {
    codec: Codec,
    /// The ids of unsettled emits as the spout wrote them, by the host's numbers.
    ids: HashMap<TupleId, Box<[u8]>>,
    tracked: TupleId,
    jobs: VecDeque<Job>,
    /// A command awaits its `sync`.
    waiting: bool,
    /// Emits since the last command.
    emitted: usize,
    /// Orders that are carried out, of which the engine has yet to hear.
    finished: usize,
    /// storm.js syncs before it reads its task ids, but Storm writes those first; the next command waits here.
    held: Vec<u8>,
    owed_task_ids: usize,
}

impl Spout {
    pub fn new(codec: Codec) -> Self {
        Self {
            codec,
            ids: HashMap::new(),
            tracked: 0,
            jobs: VecDeque::new(),
            waiting: false,
            emitted: 0,
            finished: 0,
            held: Vec::new(),
            owed_task_ids: 0,
        }
    }

    pub fn order(&mut self, order: &ChildCommand, out: &mut Vec<u8>) {
        match order {
            ChildCommand::Activate => self.jobs.push_back(Job::Once(Some("activate"))),
            ChildCommand::Deactivate => self.jobs.push_back(Job::Once(Some("deactivate"))),
            &ChildCommand::Next(wanted) => {
                self.jobs.push_back(Job::Next { wanted, asked: 0, got: 0 })
            }
            ChildCommand::Settle { acks, fails } => {
                let acks = acks.iter().map(|ids| ("ack", ids.clone()));
                let fails = fails.iter().map(|ids| ("fail", ids.clone()));
                self.jobs.push_back(Job::Settle(acks.chain(fails).collect()));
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
        while !self.waiting && !self.jobs.is_empty() {
            if let Some((name, id)) = self.next_command() {
                command(self.codec, name, id.as_deref(), &mut self.held);
                (self.waiting, self.emitted) = (true, 0);
            } else {
                self.jobs.pop_front();
                self.finished += 1;
            }
        }
        if self.owed_task_ids == 0 {
            out.append(&mut self.held);
        }
    }

    /// The next command of the oldest order, with the id that it names.
    fn next_command(&mut self) -> Option<(&'static str, Option<Box<[u8]>>)> {
        match self.jobs.front_mut()? {
            Job::Once(name) => Some((name.take()?, None)),
            Job::Next { wanted, asked, got } => {
                if *asked > 0 {
                    *got += self.emitted;
                    if self.emitted == 0 || got >= wanted || *asked == MAX_NEXTS {
                        return None;
                    }
                }
                *asked += 1;
                Some(("next", None))
            }
            Job::Settle(outcomes) => loop {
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
fn command(codec: Codec, name: &str, id: Option<&[u8]>, out: &mut Vec<u8>) {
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
