//! A pretend bolt process.

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;
use polybolt_core::value::{Tuples, write};
use polybolt_core::{
    Anchors, ChildCommand, ChildMessage, Dialect, Emit, ExitCause, Failure, StreamId, TupleId,
};

use crate::observer::Process;
use crate::scenario::{Bolt, Faults, Style};
use crate::tuple::Tuple;

const BATCH_SIZE: usize = 8;
const BATCH_AGE: Duration = Duration::from_millis(50);
const FLOOD_EMITS: usize = 400;
/// Longer than the scenarios' `hold_timeout`.
const LATENESS: Duration = Duration::from_secs(7);

#[derive(Debug)]
enum Input {
    /// The number tells apart the copies of an `all` grouping.
    Tuple(TupleId, Tuple, u64),
    Tick(TupleId),
    Flush,
    Heartbeat,
    End,
}

/// What the process may do in this turn.
pub struct Turn<'a> {
    pub rng: &'a mut Rng,
    pub elapsed: Duration,
    pub faults: Option<&'a Faults>,
    /// Whether killer and poison records still crash and fail the bolt.
    pub bad_records: bool,
    pub flood: Option<u64>,
}

#[derive(Debug)]
pub struct Child {
    bolt: Bolt,
    /// Makes the paths of its emits differ from those of other bolts.
    salt: u64,
    input: VecDeque<Input>,
    pub output: Vec<ChildMessage>,
    pub is_read: bool,
    /// It does nothing before this.
    pub busy_until: Duration,
    pub exit: Option<ExitCause>,
    read: TupleId,
    gathered: Vec<(TupleId, Tuple)>,
    gathered_at: Duration,
    late: VecDeque<(Duration, TupleId)>,
    flooding: Option<(TupleId, Tuple, usize)>,
    pub handled: Vec<Tuple>,
    /// The records that it has asked to be tried later, and for how long.
    pub postponed: Vec<(u64, Duration)>,
    /// How many tuples its handler has been called with, whatever came of it.
    pub calls: usize,
    pub ticks: usize,
    pub process: Process,
}

impl Child {
    pub fn new(bolt: Bolt, salt: u64, ready_at: Duration, process: Process) -> Self {
        let dialect = if bolt.style == Style::Classic { Dialect::Classic } else { Dialect::Framed };
        Self {
            bolt,
            salt,
            input: VecDeque::new(),
            output: vec![ChildMessage::Handshake(dialect), ChildMessage::Ready],
            is_read: true,
            busy_until: ready_at,
            exit: None,
            read: 0,
            gathered: Vec::new(),
            gathered_at: Duration::ZERO,
            late: VecDeque::new(),
            flooding: None,
            handled: Vec::new(),
            postponed: Vec::new(),
            calls: 0,
            ticks: 0,
            process,
        }
    }

    /// `copy` tells apart the copies of an `all` grouping.
    pub fn receive(&mut self, command: ChildCommand, copy: u64) {
        match command {
            ChildCommand::Tuples(delivery) | ChildCommand::Carrying(delivery, _) => {
                let tuples = delivery.ids.clone().zip(delivery.tuples());
                self.input
                    .extend(tuples.map(|(id, bytes)| Input::Tuple(id, Tuple::decode(bytes), copy)));
            }
            ChildCommand::Tick(id) => self.input.push_back(Input::Tick(id)),
            ChildCommand::Flush => self.input.push_back(Input::Flush),
            ChildCommand::Heartbeat => self.input.push_back(Input::Heartbeat),
            other => panic!("a bolt was sent {other:?}"),
        }
    }

    pub fn close_input(&mut self) {
        self.input.push_back(Input::End);
    }

    pub fn has_taken_input(&self) -> bool {
        self.input.is_empty()
    }

    /// When it next has something to do. It is stuck while its output is not read.
    pub fn wake_at(&self) -> Option<Duration> {
        let at_once = self.exit.is_some()
            || self.flooding.is_some()
            || !self.input.is_empty()
            || !self.output.is_empty();
        let batch_due = (self.bolt.style == Style::Batching && !self.gathered.is_empty())
            .then(|| self.gathered_at + BATCH_AGE);
        let next =
            [at_once.then_some(Duration::ZERO), batch_due, self.late.front().map(|(at, _)| *at)];
        let blocked = !self.is_read && !self.output.is_empty() && self.exit.is_none();
        next.into_iter().flatten().min().filter(|_| !blocked).map(|at| at.max(self.busy_until))
    }

    /// Handles a little input. What it says appears in `output` at `busy_until`.
    pub fn work(&mut self, turn: &mut Turn) {
        self.busy_until = turn.elapsed + Duration::from_micros(30);
        while let Some((_, id)) = self.late.pop_front_if(|(at, _)| *at <= turn.elapsed) {
            self.output.push(ChildMessage::Ack(std::iter::once(id..id + 1).collect()));
        }
        if self.bolt.style == Style::Batching && self.gathered_at + BATCH_AGE <= turn.elapsed {
            self.handle_gathered(turn);
        }
        let mut budget = turn.rng.usize(1..200);
        while budget > 0
            && self.exit.is_none()
            && self.busy_until < turn.elapsed + Duration::from_millis(50)
        {
            budget -= 1;
            if self.flooding.is_some() {
                self.flood(turn);
                break;
            }
            let Some(input) = self.input.pop_front() else { break };
            self.take(input, turn);
        }
        if self.bolt.style != Style::Classic && self.exit.is_none() {
            let batch = self
                .gathered
                .first()
                .filter(|_| self.bolt.style == Style::Batching)
                .map(|(id, _)| *id);
            let handled = batch.or(self.flooding.map(|(id, ..)| id)).unwrap_or(self.read);
            self.output.insert(0, ChildMessage::Progress { read: self.read, handled });
        }
    }

    /// A framed adapter's unsent report dies with it.
    pub fn die(&mut self, cause: ExitCause) {
        if self.bolt.style != Style::Classic {
            self.output.clear();
        }
        self.exit = Some(cause);
    }

    fn take(&mut self, input: Input, turn: &mut Turn) {
        match input {
            Input::Tuple(id, tuple, copy) => {
                self.read = id + 1;
                self.busy_until += self.bolt.per_tuple;
                if self.gathered.is_empty() {
                    self.gathered_at = turn.elapsed;
                }
                if turn.flood == Some(tuple.record)
                    && tuple.attempt == 1
                    && self.bolt.style == Style::Plain
                {
                    self.flooding = Some((id, tuple.step(copy), FLOOD_EMITS));
                    return;
                }
                self.gathered.push((id, tuple.step(copy)));
                match self.bolt.style {
                    Style::Keeping => {}
                    Style::Batching if self.gathered.len() < BATCH_SIZE => {}
                    _ => self.handle_gathered(turn),
                }
            }
            Input::Tick(id) => {
                self.read = id + 1;
                self.ticks += 1;
                self.busy_until += self.bolt.per_tick;
                for kept in std::mem::take(&mut self.gathered) {
                    self.handle(&[kept], turn);
                }
            }
            Input::Flush if self.bolt.style == Style::Batching => self.handle_gathered(turn),
            Input::Flush => {}
            Input::Heartbeat => {
                self.output.push(ChildMessage::Progress { read: self.read, handled: self.read })
            }
            Input::End => self.exit = Some(ExitCause::Status(0)),
        }
    }

    fn flood(&mut self, turn: &mut Turn) {
        let Some((id, tuple, left)) = self.flooding.take() else { return };
        if left == 0 {
            self.handle(&[(id, tuple)], turn);
            return;
        }
        let mut padding = Vec::new();
        write::list(&mut padding, 1);
        write::bytes(&mut padding, &[0; 1000]);
        self.emit(
            StreamId(1),
            std::iter::repeat_n(&padding, 64).collect(),
            Anchors::Single(vec![id; 64]),
        );
        self.flooding = Some((id, tuple, left - 1));
    }

    fn handle_gathered(&mut self, turn: &mut Turn) {
        let batch = std::mem::take(&mut self.gathered);
        self.handle(&batch, turn);
    }

    fn handle(&mut self, batch: &[(TupleId, Tuple)], turn: &mut Turn) {
        if batch.is_empty() || self.exit.is_some() {
            return;
        }
        // The rate limit counts a kept tuple's call as made when its handler returned, so it is not
        // counted here.
        self.calls += if self.bolt.style == Style::Keeping { 0 } else { batch.len() };
        let holds = |bad: &std::collections::BTreeSet<u64>| {
            batch.iter().any(|(_, tuple)| bad.contains(&tuple.record))
        };
        if turn.bad_records && holds(&self.bolt.killers) {
            self.die(ExitCause::Signal("SIGSEGV"));
            return;
        }
        let ids: Vec<_> = batch.iter().map(|(id, _)| *id).collect();
        let ranges: Vec<_> = ids.iter().map(|&id| id..id + 1).collect();
        let faults = turn.faults.cloned().unwrap_or_default();
        let poisoned = turn.bad_records && holds(&self.bolt.poison);
        if poisoned || self.bolt.outage.contains(&turn.elapsed) || turn.rng.f64() < faults.fail {
            let error = Some("it raised".to_owned());
            self.output.push(ChildMessage::Fail(Failure {
                ids: ranges,
                error,
                reject: false,
                transient: false,
                continues: false,
            }));
            self.exit = (self.bolt.style == Style::Classic).then_some(ExitCause::Status(1));
            return;
        }
        if faults.later > 0.0 && self.bolt.style != Style::Classic && turn.rng.f64() < faults.later
        {
            let wait = Duration::from_millis(turn.rng.u64(200..2000));
            self.postponed.extend(batch.iter().map(|(_, tuple)| (tuple.record, wait)));
            let failure = Failure {
                ids: ranges,
                error: None,
                reject: false,
                transient: false,
                continues: false,
            };
            self.output.push(ChildMessage::Postpone(failure, wait));
            return;
        }
        self.handled.extend(batch.iter().map(|(_, tuple)| tuple));
        let emitted = batch
            .iter()
            .flat_map(|(_, tuple)| (0..self.bolt.fan_out).map(|part| tuple.step(self.salt + part)));
        let tuples: Tuples = emitted.map(Tuple::encode).collect();
        let anchors = match ids[..] {
            [only] => Anchors::Single(vec![only; tuples.len()]),
            _ => Anchors::Several(vec![ids.clone(); tuples.len()]),
        };
        self.emit(StreamId(0), tuples, anchors);
        if turn.rng.f64() < faults.late_ack {
            self.late.extend(ids.into_iter().map(|id| (turn.elapsed + LATENESS, id)));
            return;
        }
        let times = if turn.rng.f64() < faults.double_ack { 2 } else { 1 };
        self.output.extend(std::iter::repeat_n(ChildMessage::Ack(ranges), times));
    }

    fn emit(&mut self, stream: StreamId, tuples: Tuples, anchors: Anchors) {
        if !tuples.is_empty() {
            self.output.push(ChildMessage::Emit(Emit {
                stream,
                tuples,
                anchors,
                direct: None,
                wants_task_ids: false,
            }));
        }
    }
}
