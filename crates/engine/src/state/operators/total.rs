//! A running total. The body is `[accumulator, latest]`, with the time from which `ttl` counts if there is one.

use polybolt_core::StreamId;
use polybolt_core::value::write;

use super::{BuiltIn, begin_with_key};
use crate::dataflow::{Order, Stamp};
use crate::state::agenda::Queue;
use crate::state::aggregates::{Accumulator, Columns, write_as_map};
use crate::state::arrivals::Arrival;
use crate::state::encoding::{Reader, write_time};
use crate::state::head::Due;
use crate::state::rows::Rows;
use crate::state::scope::Scope;

/// A total is one pane that never closes.
const PANE: u64 = 0;

#[derive(Debug)]
pub struct Total {
    columns: Columns,
    ttl: Option<i64>,
    tuple: Vec<u8>,
}

impl Total {
    pub fn new(columns: Columns, ttl: Option<i64>) -> Self {
        Self { columns, ttl, tuple: Vec::new() }
    }

    /// Emits a total that has changed, in the place of its last tuple and with the time of its latest.
    fn emit(&mut self, scope: &mut Scope<'_>, total: &Accumulator, change: Option<(Order, i64)>) {
        let Some((order, time)) = change else { return };
        begin_with_key(scope.rows.key, self.columns.names().len(), &mut self.tuple);
        self.columns.write_result(&mut scope.rows, &[(PANE, total)], &mut self.tuple);
        scope.output.emit(StreamId(0), order, Stamp::at(time), &self.tuple, &[]);
    }
}

impl BuiltIn for Total {
    fn run(
        &mut self,
        scope: &mut Scope<'_>,
        tuples: &[Arrival<'_>],
        body: &[u8],
        new_body: &mut Vec<u8>,
    ) -> Due {
        let (mut parts, ttl) = (Reader::new(body), self.ttl);
        let (mut total, mut latest) = (self.columns.decode(parts.raw()), parts.int());
        let (mut is_empty, mut change) = (body.is_empty(), None);
        let expiry = |latest: Option<i64>| Some(latest?.saturating_add(ttl?));
        for &tuple in tuples {
            let reached = scope.horizon.reached_by(tuple.stamp);
            if expiry(latest).is_some_and(|expiry| reached >= expiry) {
                self.emit(scope, &total, change.take());
                Columns::forget(&mut scope.rows, PANE, &total);
                (total, latest, is_empty) = (self.columns.decode(&[]), None, true);
            }
            match self.columns.add(&mut scope.rows, PANE, &mut total, tuple) {
                Ok(()) => {
                    let time =
                        change.map_or(tuple.stamp.time, |(_, time)| tuple.stamp.time.max(time));
                    (change, is_empty) = (Some((tuple.order, time)), false);
                    latest = ttl.and(latest.max(Some(reached)));
                }
                Err(why) => scope.output.reject(tuple, &why),
            }
        }
        self.emit(scope, &total, change);
        if is_empty || expiry(latest).is_some_and(|expiry| scope.horizon.expiry >= expiry) {
            Columns::forget(&mut scope.rows, PANE, &total);
            return Due::default();
        }
        write::list(new_body, 2);
        Columns::encode(&mut scope.rows, PANE, &mut total, new_body);
        write_time(new_body, latest);
        Due::at(Queue::Expiry, expiry(latest).map(|expiry| expiry - 1))
    }

    fn describe(&self, rows: &mut Rows<'_>, body: &[u8], out: &mut Vec<u8>) {
        let (total, mut values) = (self.columns.decode(Reader::new(body).raw()), Vec::new());
        write::list(&mut values, self.columns.names().len());
        self.columns.write_result(rows, &[(PANE, &total)], &mut values);
        write_as_map(self.columns.names(), &values, out);
    }
}
