//! A simulated bolt process: its pipes, and when it calls its handlers.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::time::Duration;

use polybolt_core::{
    Batch, BoltKind, ChildCommand, ChildMessage, Dialect, ExitCause, TaskId, TupleId,
};

use super::handler::Turn;
use super::keyed::Calls;
use crate::ms;
use crate::scenario::Role;
use crate::tuple::Tuple;

const BATCH_SIZE: usize = 8;
const BATCH_AGE: Duration = ms(50);
/// A long frame is reported on after this long.
const REPORT_PERIOD: Duration = ms(50);

pub type Held = (TupleId, Tuple);

#[derive(Debug)]
enum Input {
    Tuple(Held),
    Calls(TupleId, Calls),
    Command(ChildCommand),
    End,
}

/// What has come of a tuple.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Acked,
    Failed,
    Postponed(Duration),
    /// It is kept for longer than `hold_timeout`.
    Kept,
    /// It is acked too late, or only put in a share, so that is no success.
    Released,
}

#[derive(Debug, Default)]
pub struct Child {
    pub node: usize,
    pub process: usize,
    pub is_classic: bool,
    /// The tasks of each bolt that it emits to directly.
    pub direct_tasks: Vec<Vec<TaskId>>,

    input: VecDeque<Input>,
    /// It appears at `busy_until`, and so do the outcomes, which are in the order of the calls.
    pub output: Vec<ChildMessage>,
    pub outcomes: Vec<(Held, Outcome)>,
    pub exit: Option<ExitCause>,
    pub busy_until: Duration,
    pub is_read: bool,
    pub is_ready: bool,
    pub is_closing: bool,
    pub is_hung: bool,
    /// It has stood still since it last said anything.
    pub is_stalled: bool,
    pub is_wedged: bool,

    /// What it was sent and, as far as the host knows, has not answered.
    pub open: BTreeMap<TupleId, Tuple>,
    read: TupleId,
    pub ticks: usize,
    gathered: Vec<Held>,
    /// When its partial batch is to be handled.
    batch_due: Option<Duration>,
    pub late: VecDeque<(Duration, Held)>,
    /// The tuple whose handler floods, and the emits that are left.
    pub flooding: Option<(Held, usize)>,
    /// The batch and the shard of its open share. The tuples stay until the next begins.
    pub begun: Option<(Batch, Option<u32>)>,
    pub share: Vec<Tuple>,
}

impl Child {
    pub fn new(node: usize, role: Role, process: usize, ready_at: Duration) -> Self {
        let is_classic = role == Role::Classic;
        let dialect = if is_classic { Dialect::Classic } else { Dialect::Framed };
        let kind = match role {
            Role::Aggregator => Some(ChildMessage::Kind(BoltKind::Aggregator)),
            Role::State(_) => Some(ChildMessage::Kind(BoltKind::State)),
            Role::Keyed => Some(ChildMessage::Kind(BoltKind::Keyed)),
            _ => None,
        };
        let greeting = [Some(ChildMessage::Handshake(dialect)), kind, Some(ChildMessage::Ready)];
        let output = greeting.into_iter().flatten().collect();
        let (busy_until, is_read) = (ready_at, true);
        Self { node, process, is_classic, output, busy_until, is_read, ..Self::default() }
    }

    pub fn is_running(&self) -> bool {
        self.is_ready && !self.is_closing && !self.is_hung && self.exit.is_none()
    }

    pub fn receive_tuple(&mut self, held: Held) {
        self.open.insert(held.0, held.1);
        self.input.push_back(Input::Tuple(held));
    }

    /// Only the first call of a turn can be charged.
    pub fn receive_calls(&mut self, id: TupleId, calls: Calls) {
        self.open.insert(id, calls.tuples[0]);
        self.input.push_back(Input::Calls(id, calls));
    }

    pub fn receive(&mut self, command: ChildCommand) {
        self.input.push_back(Input::Command(command));
    }

    pub fn close_input(&mut self) {
        self.is_closing = true;
        self.input.push_back(Input::End);
    }

    /// Stalls never add up, so they stay below `timeout`.
    pub fn stall(&mut self, until: Duration) {
        if !mem::replace(&mut self.is_stalled, true) {
            self.busy_until = self.busy_until.max(until);
        }
    }

    /// When it next has something to do. It is stuck while its output is not read.
    pub fn wake_at(&self) -> Option<Duration> {
        let at = match self.exit {
            Some(_) => Duration::ZERO,
            None if !self.output.is_empty() => self.is_read.then_some(Duration::ZERO)?,
            None if self.is_hung => return None,
            None if self.flooding.is_some() || !self.input.is_empty() => Duration::ZERO,
            None => self.batch_due.into_iter().chain(self.late.front().map(|it| it.0)).min()?,
        };
        Some(at.max(self.busy_until))
    }

    /// A framed adapter's unsent report is never sent.
    pub fn hang(&mut self) {
        self.is_hung = true;
        if !self.is_classic {
            self.output.clear();
            self.outcomes.clear();
        }
    }

    pub fn die(&mut self, cause: ExitCause) {
        self.hang();
        self.exit = Some(cause);
    }

    pub fn has_stopped(&self) -> bool {
        self.is_hung || self.exit.is_some()
    }

    /// Handles a little input.
    pub fn work(&mut self, turn: &mut Turn) {
        self.busy_until = turn.now + Duration::from_micros(turn.rng.u64(30..300));
        while let Some((_, held)) = self.late.pop_front_if(|(at, _)| *at <= turn.now) {
            self.succeed(&[held], Outcome::Released, turn);
        }
        if self.batch_due.is_some_and(|due| due <= turn.now) {
            self.handle_batch(turn);
        }
        let most = if turn.rng.bool() { 8 } else { 200 };
        for _ in 0..turn.rng.usize(1..most) {
            if self.has_stopped() || self.busy_until >= turn.now + REPORT_PERIOD {
                break;
            }
            if self.flooding.is_some() {
                self.flood(turn);
                break;
            }
            match self.input.pop_front() {
                Some(Input::Tuple(held)) => self.take(held, turn),
                Some(Input::Calls(id, calls)) => {
                    self.read = id + 1;
                    self.busy_until += turn.node(self).per_tuple;
                    self.make_calls(id, calls, turn);
                }
                Some(Input::Command(command)) => self.obey(command, turn),
                Some(Input::End) => {
                    self.handle_batch(turn);
                    self.exit.get_or_insert(ExitCause::Status(0));
                }
                None => break,
            }
        }
        if !self.is_classic && !self.is_hung {
            self.close_report();
        }
    }

    /// The host applies a report's emits, then its fails, then its acks.
    fn close_report(&mut self) {
        let batch = self.batch_due.and(self.gathered.first());
        let unhandled = batch.or(self.flooding.as_ref().map(|(held, _)| held));
        let handled = unhandled.map_or(self.read, |&(id, _)| id);
        self.output.push(ChildMessage::Progress { read: self.read, handled });
        self.output.sort_by_key(|message| match message {
            ChildMessage::Progress { .. } => 0,
            ChildMessage::Emit(_) => 1,
            ChildMessage::Ack(_) => 3,
            _ => 2,
        });
        self.output.dedup_by(super::handler::merge);
    }

    fn take(&mut self, held: Held, turn: &mut Turn) {
        let node = turn.node(self);
        self.read = held.0 + 1;
        self.busy_until += node.per_tuple;
        match node.role {
            Role::Aggregator | Role::State(_) => self.gather_share(held, turn),
            Role::Keeping => self.gathered.push(held),
            Role::Batching => {
                self.gathered.push(held);
                self.batch_due.get_or_insert(turn.now + BATCH_AGE);
                if self.gathered.len() == BATCH_SIZE {
                    self.handle_batch(turn);
                }
            }
            Role::Joining => match self.gathered.iter().position(|it| it.1.id.key == held.1.id.key)
            {
                Some(partner) => {
                    let partner = self.gathered.remove(partner);
                    self.handle(&[partner, held], turn);
                }
                None => self.gathered.push(held),
            },
            _ if self.starts_flood(held, turn) => {}
            _ => self.handle(&[held], turn),
        }
    }

    fn obey(&mut self, command: ChildCommand, turn: &mut Turn) {
        match command {
            ChildCommand::Tick(id) => {
                self.read = id + 1;
                self.ticks += 1;
                self.busy_until += turn.node(self).per_tick;
                self.tick(turn);
                for kept in mem::take(&mut self.gathered) {
                    self.handle(&[kept], turn);
                }
            }
            ChildCommand::Flush => self.handle_batch(turn),
            ChildCommand::Heartbeat => {
                self.output.push(ChildMessage::Progress { read: self.read, handled: self.read });
            }
            ChildCommand::Begin(batch, shard) => {
                self.begun = Some((batch, shard));
                self.share.clear();
            }
            ChildCommand::Complete(id) => {
                assert_eq!(mem::replace(&mut self.read, id + 1), id, "an id was left out");
                self.complete(id, turn);
            }
            ChildCommand::Forget => self.begun = None,
            other => panic!("a bolt was sent {other:?}"),
        }
    }

    fn handle_batch(&mut self, turn: &mut Turn) {
        if self.batch_due.take().is_some() {
            let batch = mem::take(&mut self.gathered);
            self.handle(&batch, turn);
        }
    }
}
