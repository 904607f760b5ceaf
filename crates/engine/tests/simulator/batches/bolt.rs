//! A pretend process of any of the four bolts.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use fastrand::Rng;
use polybolt_core::{
    Anchors, Batch, BoltKind, ChildCommand, ChildMessage, Dialect, Emit, ExitCause, Failure,
    StreamId, TupleId,
};

use super::scenario::{Row, Scenario, decode, encode};
use super::stores::Stores;
use crate::scenario::Style;

const GROUP: usize = 8;

pub struct Turn<'a> {
    pub scenario: &'a Scenario,
    pub stores: &'a mut Stores,
    pub rng: &'a mut Rng,
    pub elapsed: Duration,
}

#[derive(Debug)]
pub struct Bolt {
    name: String,
    style: Style,
    /// `None` ends it.
    pub input: VecDeque<Option<ChildCommand>>,
    pub output: Vec<ChildMessage>,
    pub exit: Option<ExitCause>,
    pub listened_to: bool,
    pub busy_until: Duration,
    read: TupleId,
    gathered: Vec<(TupleId, Row)>,
    share: Option<(Batch, Option<u32>, Vec<Row>)>,
}

impl Bolt {
    pub fn new(name: &str, scenario: &Scenario, ready_at: Duration) -> Self {
        let style = if name == "step" { scenario.style } else { Style::Plain };
        let dialect = if style == Style::Classic { Dialect::Classic } else { Dialect::Framed };
        let kind = match name {
            "sum" => BoltKind::Aggregator,
            "totals" => BoltKind::State,
            _ => BoltKind::Plain,
        };
        Self {
            name: name.to_owned(),
            style,
            input: VecDeque::new(),
            output: vec![
                ChildMessage::Handshake(dialect),
                ChildMessage::Kind(kind),
                ChildMessage::Ready,
            ],
            exit: None,
            listened_to: true,
            busy_until: ready_at,
            read: 0,
            gathered: Vec::new(),
            share: None,
        }
    }

    pub fn wake_at(&self) -> Option<Duration> {
        let speaks = !self.output.is_empty();
        (self.exit.is_some() || if speaks { self.listened_to } else { !self.input.is_empty() })
            .then_some(self.busy_until)
    }

    /// Takes a little input. What it says appears in `output` at `busy_until`.
    pub fn work(&mut self, turn: &mut Turn) {
        self.busy_until = turn.elapsed + Duration::from_micros(turn.rng.u64(30..3000));
        for _ in 0..turn.rng.usize(1..8) {
            match self.input.pop_front().filter(|_| self.exit.is_none()) {
                Some(Some(order)) => self.obey(order, turn),
                Some(None) => self.exit = Some(ExitCause::Status(0)),
                None => break,
            }
        }
        if self.style != Style::Classic && self.exit.is_none() {
            let handled = self.gathered.first().map_or(self.read, |&(id, _)| id);
            self.output.insert(0, ChildMessage::Progress { read: self.read, handled });
        }
    }

    /// A framed adapter's unsent report dies with it.
    pub fn die(&mut self) {
        if self.style != Style::Classic {
            self.output.clear();
        }
        self.exit = Some(ExitCause::Signal("SIGKILL"));
    }

    fn obey(&mut self, order: ChildCommand, turn: &mut Turn) {
        match order {
            ChildCommand::Tuples(delivery) => {
                for (id, row) in delivery.ids.clone().zip(delivery.tuples().map(decode)) {
                    if self.exit.is_none() {
                        self.read = id + 1;
                        self.take(id, row, turn);
                    }
                }
            }
            ChildCommand::Flush => self.step(turn),
            ChildCommand::Heartbeat => {
                self.output.push(ChildMessage::Progress { read: self.read, handled: self.read })
            }
            ChildCommand::Begin(batch, shard) => self.share = Some((batch, shard, Vec::new())),
            ChildCommand::Complete(id) => {
                assert_eq!(std::mem::replace(&mut self.read, id + 1), id);
                self.complete(id, turn);
            }
            ChildCommand::Forget => {}
            other => panic!("a bolt was sent {other:?}"),
        }
    }

    fn take(&mut self, id: TupleId, row: Row, turn: &mut Turn) {
        match self.name.as_str() {
            "step" => {
                self.gathered.push((id, row));
                if self.style != Style::Batching || self.gathered.len() == GROUP {
                    self.step(turn);
                }
            }
            // The spout's rows have no amount.
            "after" if row[2] > 0 => self.answer(id, vec![row]),
            "after" if turn.scenario.late_poison.contains(&row[0]) => self.fail(&[id], false),
            "after" => self.answer(id, Vec::new()),
            _ => {
                self.share.as_mut().expect("a tuple came outside a share").2.push(row);
                self.answer(id, Vec::new());
            }
        }
    }

    fn step(&mut self, Turn { scenario, elapsed, .. }: &mut Turn) {
        let group = std::mem::take(&mut self.gathered);
        let ids: Vec<_> = group.iter().map(|&(id, _)| id).collect();
        let [kills, poisons, rejects] = [&scenario.killers, &scenario.poison, &scenario.rejects]
            .map(|bad| group.iter().any(|(_, row)| bad.contains(&row[0])));
        if kills {
            self.die();
        } else if poisons || rejects || scenario.outage.contains(elapsed) && !ids.is_empty() {
            self.fail(&ids, rejects && self.style != Style::Classic);
        } else {
            for (id, [record, key, _]) in group {
                self.answer(
                    id,
                    (1..=scenario.fan_out).map(|amount| [record, key, amount]).collect(),
                );
            }
        }
    }

    fn complete(&mut self, id: TupleId, Turn { scenario, stores, rng, .. }: &mut Turn) {
        let (batch, shard, rows) =
            self.share.take().expect("a share was completed and never begun");
        if rng.f64() < scenario.mishaps {
            return self.fail(&[id], false);
        }
        let results = match shard {
            Some(shard) => stores.commit_shard(scenario, &batch, shard, &rows),
            None => {
                let mut sums = BTreeMap::new();
                rows.iter().for_each(|&[_, key, amount]| *sums.entry(key).or_default() += amount);
                let mut sums: Vec<_> = sums.into_iter().map(|(key, sum)| [0, key, sum]).collect();
                rng.shuffle(&mut sums);
                sums
            }
        };
        if rng.f64() < scenario.mishaps { self.fail(&[id], true) } else { self.answer(id, results) }
    }

    fn answer(&mut self, id: TupleId, rows: Vec<Row>) {
        if !rows.is_empty() {
            self.output.push(ChildMessage::Emit(Emit {
                stream: StreamId(0),
                anchors: Anchors::Single(vec![id; rows.len()]),
                tuples: rows.into_iter().map(encode).collect(),
                direct: None,
                wants_task_ids: false,
            }));
        }
        self.output.push(ChildMessage::Ack(std::iter::once(id..id + 1).collect()));
    }

    fn fail(&mut self, ids: &[TupleId], reject: bool) {
        let (ids, error) =
            (ids.iter().map(|&id| id..id + 1).collect(), Some("it raised".to_owned()));
        self.output.push(ChildMessage::Fail(Failure {
            ids,
            error,
            reject,
            transient: false,
            continues: false,
        }));
        self.exit = (self.style == Style::Classic).then_some(ExitCause::Status(1));
    }
}
