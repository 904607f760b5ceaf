//! Joining a stream to a table. The body is `[row, record_key, time, waiting]`: the latest row or nil, the record key
//! that wrote it, and under `as_of` its time and the stream's [`Timeline`]. Each version then has a row too.

use std::ops::ControlFlow;

use polybolt_core::plan::TableVersion;
use polybolt_core::value::write;

use super::{BuiltIn, Pairs};
use crate::state::agenda::Queue;
use crate::state::arrivals::Arrival;
use crate::state::encoding::{NIL, Reader, sortable, write_time};
use crate::state::head::Due;
use crate::state::rows::{Rows, VERSION};
use crate::state::scope::Scope;
use crate::state::timeline::{Timeline, Waiting};

#[derive(Debug)]
pub struct TableJoin {
    pairs: Pairs,
    version: TableVersion,
}

impl TableJoin {
    pub fn new(pairs: Pairs, version: TableVersion) -> Self {
        Self { pairs, version }
    }

    /// The joined tuple, unless there is none.
    #[inline]
    fn pair(&mut self, left: &[u8], row: &[u8]) -> Option<&[u8]> {
        (row != NIL || self.pairs.join.is_left).then(|| self.pairs.of(left, row))
    }

    /// Joins the tuples that the watermark has passed, and keeps the others.
    fn release(
        &mut self,
        scope: &mut Scope<'_>,
        line: &mut Timeline,
        new: Vec<Waiting<'_>>,
        latest: (&[u8], Option<i64>),
    ) {
        let mut tuples = line.load(&mut scope.rows, i64::MIN..scope.horizon.event);
        tuples.extend(new);
        tuples.sort_unstable_by_key(|tuple| tuple.rank);
        for tuple in &tuples {
            if tuple.time() >= scope.horizon.event {
                line.keep(&mut scope.rows, tuple, false);
                continue;
            }
            let older = latest
                .1
                .filter(|&time| tuple.time() < time)
                .map(|_| version_at(&mut scope.rows, tuple.time()));
            if let Some(pair) = self.pair(&tuple.tuple, older.as_deref().unwrap_or(latest.0)) {
                scope.fire(tuple.stamp(), pair, &tuple.origin);
            }
            line.remove(&mut scope.rows, tuple);
        }
    }
}

impl BuiltIn for TableJoin {
    fn run(
        &mut self,
        scope: &mut Scope<'_>,
        tuples: &[Arrival<'_>],
        body: &[u8],
        new_body: &mut Vec<u8>,
    ) -> Due {
        let (table, is_as_of, mut parts) =
            (self.pairs.join.right, self.version == TableVersion::AsOf, Reader::new(body));
        let (mut row, mut writer, mut time) = (parts.raw(), parts.uint(), parts.int());
        let mut line = Timeline::read(0, parts.raw());
        for change in tuples.iter().filter(|tuple| tuple.input == table) {
            let (stamp, is_deletion) = (change.stamp, change.stamp.is_tombstone());
            // Another record key may have written the row since.
            if is_deletion && writer != 0 && writer != stamp.record_key() {
                continue;
            }
            let new = if is_deletion { NIL } else { change.tuple };
            if is_as_of {
                let name = version(stamp.time);
                let old =
                    if Some(stamp.time) > time { 0 } else { scope.rows.read_listed(&name).len() };
                scope.rows.write_listed(&name, new, old);
            }
            if Some(stamp.time) >= time {
                (row, writer, time) = (new, stamp.record_key(), is_as_of.then_some(stamp.time));
            }
        }
        let stream = tuples.iter().filter(|tuple| tuple.input != table);
        if is_as_of {
            self.release(
                scope,
                &mut line,
                stream.map(|&it| Waiting::new(it)).collect(),
                (row, time),
            );
        } else {
            for &tuple in stream {
                self.pair(tuple.tuple, row).into_iter().for_each(|pair| scope.pass_on(tuple, pair));
            }
        }
        if row != NIL || time.is_some() || line.len() > 0 {
            write::list(new_body, 4);
            new_body.extend_from_slice(row);
            write::uint(new_body, writer);
            write_time(new_body, time);
            line.write(new_body);
        }
        Due { open: line.len(), ..Due::at(Queue::Event, line.earliest()) }
    }

    fn describe(&self, _: &mut Rows<'_>, body: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(Reader::new(body).raw());
    }
}

/// Later versions come first, so that the one of a time is the first from there on.
fn version(time: i64) -> [u8; 9] {
    let mut name = [VERSION; 9];
    name[1..].copy_from_slice(&sortable(!time));
    name
}

fn version_at(rows: &mut Rows<'_>, time: i64) -> Vec<u8> {
    let mut found = NIL.to_vec();
    rows.scan(&version(time), &[VERSION + 1], |_, row| {
        row.clone_into(&mut found);
        ControlFlow::Break(())
    });
    found
}
