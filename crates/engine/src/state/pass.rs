//! One batch's way through one bolt: its tuples are gathered, the keys that are due are added, and each key is worked on.

use polybolt_core::state::Changes;
use polybolt_core::{Batch, ComponentId, Ending};

use super::agenda::{Agenda, Queue};
use super::arrivals::{Arrival, Arrivals, WARMED_KEYS};
use super::head::{Due, HeadRow};
use super::hosted::{Hosted, Worker};
use super::operators::BuiltIn;
use super::output::Output;
use super::rows::{BoltRows, Rows};
use super::scope::{Firing, Horizon, Scope};
use super::table::Table;
use super::turns::{Exclusions, Judge, Turns};
use crate::context::Context;
use crate::dataflow::BatchId;
use crate::time::Mark;

/// A batch takes at least this many keys from each queue of the agenda. The rest wait for the next.
const MIN_DUE_KEYS: usize = 50_000;
/// The engine turns to its other work after about this many keys and tuples.
const SLICE: usize = 16_384;

/// All that is needed to work on a batch's keys, which go by their numbers.
#[derive(Debug)]
pub struct Workspace<'a> {
    pub arrivals: &'a Arrivals,
    pub output: &'a mut Output,
    table: &'a mut Table,
    rows: &'a mut BoltRows,
    agenda: &'a mut Agenda,
    horizon: Horizon,
    row: Vec<u8>,
}

impl Workspace<'_> {
    #[inline]
    pub fn scope<'s>(&'s mut self, number: usize, firing: &'s mut Firing) -> Scope<'s> {
        let (key, group) = self.arrivals.key(number);
        let horizon = Horizon {
            event: self.horizon.event.saturating_add(group.is_ahead.into()),
            ..self.horizon
        };
        Scope {
            rows: Rows::of_key(self.table, self.rows, key),
            output: self.output,
            horizon,
            firing,
            arrivals: self.arrivals,
        }
    }

    /// Call it before each key is taken up.
    #[inline]
    pub fn warm(&mut self, number: usize) {
        if number.is_multiple_of(WARMED_KEYS) {
            let numbers = number..self.arrivals.keys().min(number + WARMED_KEYS);
            self.arrivals.warm(numbers.clone());
            self.rows.warm(self.table, numbers.map(|number| self.arrivals.key(number).0));
        }
    }

    #[inline]
    pub fn save(&mut self, number: usize, head: &HeadRow, body: &[u8], due: Due) {
        let (key, group) = self.arrivals.key(number);
        let rows = &mut Rows::of_key(self.table, self.rows, key);
        head.save(rows, self.agenda, (body, due), group.was_due, &mut self.row);
    }

    /// Runs a built-in bolt on the keys from `next` on, for one slice.
    fn run(&mut self, operator: &mut dyn BuiltIn, next: &mut usize) {
        let (arrivals, mut work) = (self.arrivals, 0);
        let (mut head, mut tuples, mut body) = (HeadRow::default(), Vec::new(), Vec::new());
        while *next < arrivals.keys() && work + self.output.len() < SLICE {
            self.warm(*next);
            tuples.clear();
            tuples.extend(arrivals.of(arrivals.key(*next).1).map(|index| arrivals.get(index)));
            body.clear();
            let mut firing = Firing::new(*next);
            let mut scope = self.scope(*next, &mut firing);
            head.load(&mut scope.rows);
            let due = operator.run(&mut scope, &tuples, head.body(), &mut body);
            self.save(*next, &head, &body, due);
            (*next, work) = (*next + 1, work + 1 + tuples.len());
        }
    }
}

/// The watermarks that a pass goes by, once it has all its tuples.
#[derive(Debug, Clone, Copy)]
struct Limits {
    input: Mark,
    horizon: Horizon,
}

#[derive(Debug)]
pub struct Pass {
    arrivals: Arrivals,
    pub output: Output,
    limits: Option<Limits>,
    /// The number of the first key that has not been taken up.
    next: usize,
    pub turns: Turns,
}

impl Pass {
    pub fn new(
        hosted: &mut Hosted,
        bolt: ComponentId,
        id: BatchId,
        batch: &Batch,
        tuples: usize,
        exclusions: Exclusions,
    ) -> Self {
        hosted.rows.begin(batch.txid);
        let (arrivals, turns) = (
            Arrivals::new(batch.txid, hosted.keys_in_batch, tuples),
            Turns::new(bolt, id, exclusions),
        );
        Self { arrivals, output: Output::default(), limits: None, next: 0, turns }
    }

    /// Returns whether the tuple is late.
    #[inline]
    pub fn add(&mut self, hosted: &mut Hosted, table: &mut Table, tuple: Arrival<'_>) -> bool {
        hosted.take(table, tuple, &mut self.arrivals, &mut self.output)
    }

    pub fn has_begun(&self) -> bool {
        self.limits.is_some()
    }

    /// Adds the keys that are due. `of_records` is the watermark as it would be if the input went on.
    pub fn begin(
        &mut self,
        hosted: &mut Hosted,
        table: &mut Table,
        batch: &Batch,
        (input, of_records): (Mark, i64),
        batch_size: usize,
    ) {
        let previous = hosted.rows.summary.watermark;
        let watermark = previous.max(input.watermark());
        let last = (batch.ending != Ending::Open).then_some(of_records);
        let expiry = last.map_or(watermark, |last| last.min(watermark));
        let most = MIN_DUE_KEYS.max(2 * batch_size);
        let (rows, agenda) = (&mut Rows::of_key(table, &mut hosted.rows, &[]), &mut hosted.agenda);
        let (arrivals, mut taken) = (&mut self.arrivals, Vec::new());
        let each = |key: &[u8], time| taken.push((arrivals.add_due(key, Queue::Event), time));
        let left = agenda.take_due(rows, Queue::Event, watermark, most, each);
        for (index, _) in taken.into_iter().filter(|&(_, time)| Some(time) == left) {
            arrivals.put_ahead(index);
        }
        for (queue, limit) in [(Queue::Batch, batch.time_ms + 1), (Queue::Expiry, expiry)] {
            agenda.take_due(rows, queue, limit, most, |key, _| _ = arrivals.add_due(key, queue));
        }
        arrivals.sort();
        hosted.keys_in_batch = arrivals.keys();
        hosted.rows.read_ahead(table, (0..arrivals.keys()).map(|number| arrivals.key(number).0));
        let horizon = Horizon {
            previous,
            watermark,
            event: left.unwrap_or(watermark),
            expiry,
            last,
            batch_ms: batch.time_ms,
        };
        self.limits = Some(Limits { input, horizon });
    }

    /// Does a slice of the work, and returns whether a built-in bolt has more.
    pub fn work(
        &mut self,
        cx: &mut Context,
        hosted: &mut Hosted,
        table: &mut Table,
        judge: &mut Judge<'_>,
    ) -> bool {
        let Some(Limits { horizon, .. }) = self.limits else { return false };
        let Hosted { rows, agenda, worker, .. } = hosted;
        let (arrivals, output) = (&self.arrivals, &mut self.output);
        let mut workspace =
            Workspace { arrivals, output, table, rows, agenda, horizon, row: Vec::new() };
        match worker {
            Worker::BuiltIn(operator) => workspace.run(&mut **operator, &mut self.next),
            Worker::Process(program) => {
                return self.turns.advance(cx, program, &mut workspace, judge, &mut self.next);
            }
        }
        self.next < arrivals.keys()
    }

    pub fn is_done(&self) -> bool {
        self.has_begun() && self.next == self.arrivals.keys() && self.turns.is_idle()
    }

    /// Returns the rows that it has changed, and the watermark of the bolt's output.
    pub fn end(&self, hosted: &mut Hosted, table: &mut Table) -> Option<(Changes, Mark)> {
        let Limits { input, horizon } = self.limits?;
        let watermark = horizon.previous.max(input.watermark());
        hosted.rows.summary.watermark = watermark;
        let (rows, agenda) = (&mut Rows::of_key(table, &mut hosted.rows, &[]), &mut hosted.agenda);
        // While it is idle another input may take the next bolt further, but not past what this one has yet to emit.
        let next =
            agenda.earliest(rows, Queue::Event, if input.is_idle { i64::MAX } else { watermark });
        hosted.is_behind = next.is_some_and(|next| next < watermark);
        Some((hosted.rows.end(table), input.holding(next.unwrap_or(i64::MAX))))
    }
}
