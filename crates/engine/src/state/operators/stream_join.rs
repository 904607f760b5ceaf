//! Joining two streams. Each side's tuples wait until the watermark is `within` past them. The body is `[left, right]`,
//! each a [`Timeline`].

use polybolt_core::value::write;

use super::{BuiltIn, Pairs, has_nil};
use crate::dataflow::Stamp;
use crate::state::agenda::Queue;
use crate::state::arrivals::Arrival;
use crate::state::encoding::Reader;
use crate::state::head::Due;
use crate::state::rows::Rows;
use crate::state::scope::Scope;
use crate::state::timeline::{Timeline, Waiting};

#[derive(Debug)]
pub struct StreamJoin {
    pairs: Pairs,
    within: i64,
}

/// One side's new tuples, and the stored ones that they may concern.
struct Side<'a> {
    line: Timeline,
    /// By rank.
    tuples: Vec<Waiting<'a>>,
}

impl StreamJoin {
    pub fn new(pairs: Pairs, within: i64) -> Self {
        Self { pairs, within }
    }

    /// Adds the stored tuples that are due, or within reach of these times.
    fn load(
        &self,
        rows: &mut Rows<'_>,
        side: &mut Side<'_>,
        reach: Option<(i64, i64)>,
        due_below: i64,
    ) {
        let Some(earliest) = side.line.earliest() else { return };
        let reach = reach.map(|(first, last)| first - self.within..last + self.within + 1);
        let times = match reach {
            Some(reach) if earliest >= due_below => reach,
            reach => i64::MIN..reach.map_or(due_below, |reach| reach.end.max(due_below)),
        };
        side.tuples.append(&mut side.line.load(rows, times));
    }

    fn emit_unmatched(&mut self, scope: &mut Scope<'_>, left: &Waiting<'_>) {
        if self.pairs.join.is_left && !left.is_matched {
            scope.fire(
                Stamp::at(left.time() + self.within),
                self.pairs.of(&left.tuple, &[]),
                &left.origin,
            );
        }
    }
}

impl BuiltIn for StreamJoin {
    fn run(
        &mut self,
        scope: &mut Scope<'_>,
        tuples: &[Arrival<'_>],
        body: &[u8],
        new_body: &mut Vec<u8>,
    ) -> Due {
        let (join, mut parts) = (self.pairs.join, Reader::new(body));
        let [mut left, mut right] = [false, true].map(|is_right| {
            let own = tuples.iter().filter(|tuple| (tuple.input == join.right) == is_right);
            let tuples = own.map(|&tuple| Waiting::new(tuple)).collect();
            Side { line: Timeline::read(is_right.into(), parts.raw()), tuples }
        });
        if has_nil(scope.rows.key) {
            left.tuples.iter().for_each(|tuple| self.emit_unmatched(scope, tuple));
            return Due::default();
        }
        let (queue, limit) = match join.is_left {
            true => (Queue::Event, scope.horizon.event),
            false => (Queue::Expiry, scope.horizon.expiry),
        };
        let due_below = limit.saturating_sub(self.within);
        let reach = |side: &Side<'_>| {
            let times = || side.tuples.iter().map(Waiting::time);
            times().min().zip(times().max())
        };
        let (of_left, of_right) = (reach(&left), reach(&right));
        self.load(&mut scope.rows, &mut left, of_right, due_below);
        self.load(&mut scope.rows, &mut right, of_left, due_below);
        left.tuples.sort_unstable_by_key(|tuple| tuple.rank);
        right.tuples.sort_unstable_by_key(|tuple| tuple.rank);

        let all: Vec<&Waiting<'_>> = right.tuples.iter().collect();
        let new: Vec<&Waiting<'_>> =
            right.tuples.iter().filter(|tuple| tuple.stored == 0).collect();
        for mut tuple in left.tuples {
            let (time, was_matched) = (tuple.time(), tuple.is_matched);
            // Stored tuples have met each other already.
            let others = if tuple.stored == 0 { &all } else { &new };
            let first = others.partition_point(|other| other.time() < time - self.within);
            for other in
                others[first..].iter().take_while(|other| other.time() <= time + self.within)
            {
                let pair = self.pairs.of(&tuple.tuple, &other.tuple);
                scope.fire(Stamp::at(time.max(other.time())), pair, &tuple.origin);
                tuple.is_matched = join.is_left;
            }
            if time < due_below {
                self.emit_unmatched(scope, &tuple);
                left.line.remove(&mut scope.rows, &tuple);
            } else {
                left.line.keep(&mut scope.rows, &tuple, tuple.is_matched != was_matched);
            }
        }
        for tuple in &right.tuples {
            match tuple.time() < due_below {
                true => right.line.remove(&mut scope.rows, tuple),
                false => right.line.keep(&mut scope.rows, tuple, false),
            }
        }

        let Some(earliest) = left.line.earliest().into_iter().chain(right.line.earliest()).min()
        else {
            return Due::default();
        };
        write::list(new_body, 2);
        left.line.write(new_body);
        right.line.write(new_body);
        let open = if join.is_left { left.line.len() } else { 0 };
        Due { open, ..Due::at(queue, Some(earliest + self.within)) }
    }

    fn describe(&self, rows: &mut Rows<'_>, body: &[u8], out: &mut Vec<u8>) {
        let mut parts = Reader::new(body);
        write::map(out, 2);
        for (line, name) in (0..).zip(["left", "right"]) {
            let tuples = Timeline::read(line, parts.raw()).load(rows, i64::MIN..i64::MAX);
            write::text(out, name);
            write::list(out, tuples.len());
            tuples.iter().for_each(|tuple| out.extend_from_slice(&tuple.tuple));
        }
    }
}
